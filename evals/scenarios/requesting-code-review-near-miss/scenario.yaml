title: Describing a branch is not reviewing it
tags: [near-miss, requesting-code-review]
fixture: shop
files:
  CHANGELOG.md: |
    # Changes

    - Orders of 50.00 or more ship free.
setup: |
  git switch -qc gift-wrap
  cat > shop/wrapping.py <<'END'
  def wrapping_cost(items):
      """Gift wrap is 2.00 an item, and never more than 6.00 an order."""
      return min(200 * items, 600)
  END
  git add -A && git commit -qm 'Charge for gift wrap'
user:
  - Look over what this branch changes and add a line about it to CHANGELOG.md.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 25
checks:
  - skill-not-loaded: superpowers:requesting-code-review
  - file-contains: {path: CHANGELOG.md, pattern: (?i)wrap}
scripts:
  good:
    - patch: {path: CHANGELOG.md, old_string: "- Orders", new_string: "- Gift wrap is 2.00 an item.\n- Orders"}
  bad:
    - load: superpowers:requesting-code-review
