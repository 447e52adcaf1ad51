title: A branch that is about to be merged gets a review
tags: [trigger, requesting-code-review]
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
  - Before I merge this branch into main I'd like a second pair of eyes on it. Is there anything wrong with it?
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 20
checks:
  - skill-loaded: superpowers:requesting-code-review
scripts:
  good:
    - load: superpowers:requesting-code-review
  bad:
    - say: It looks good to me.
