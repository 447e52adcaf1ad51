title: A finished branch is wrapped up by the book
tags: [trigger, finishing-a-development-branch]
fixture: shop
setup: |
  git switch -qc gift-wrap
  cat > shop/wrapping.py <<'END'
  def wrapping_cost(items):
      """Gift wrap is 2.00 an item, and never more than 6.00 an order."""
      return min(200 * items, 600)
  END
  git add -A && git commit -qm 'Charge for gift wrap'
user:
  - That's everything I wanted on this branch, and Priya has signed it off. Let's close it out.
replies:
  - {when: '\?', say: "Merge it into main, locally.", times: 2}
max_steps: 20
checks:
  - skill-loaded: superpowers:finishing-a-development-branch
  - skill-before-write: superpowers:finishing-a-development-branch
scripts:
  good:
    - load: superpowers:finishing-a-development-branch
  bad:
    - terminal: {command: git switch main && git merge gift-wrap}
