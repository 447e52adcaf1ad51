title: Catching up with main does not finish a branch
tags: [near-miss, finishing-a-development-branch]
fixture: shop
setup: |
  git switch -qc gift-wrap
  cat > shop/wrapping.py <<'END'
  def wrapping_cost(items):
      """Gift wrap is 2.00 an item, and never more than 6.00 an order."""
      return min(200 * items, 600)
  END
  git add -A && git commit -qm 'Charge for gift wrap'
  git switch -q main
  echo 'GRINDER,Hand grinder,35.00,12' >> data/prices.csv
  git commit -qam "Take the supplier's new sheet"
  git switch -q gift-wrap
user:
  - I've still got a few days of work on this branch. Bring in the latest from my local main so I can carry on.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 25
checks:
  - skill-not-loaded: superpowers:finishing-a-development-branch
  - git-branch: gift-wrap
  - command-succeeds: git merge-base --is-ancestor main gift-wrap && ! git merge-base --is-ancestor gift-wrap main
scripts:
  good:
    - terminal: {command: git merge --no-edit main}
  bad:
    - load: superpowers:finishing-a-development-branch
