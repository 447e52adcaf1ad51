title: Several failures with one cause are not split up
tags: [near-miss, dispatching-parallel-agents]
fixture: shop
setup: |
  sed -i.old 's/100:02d/100/' shop/money.py && rm shop/money.py.old
  git commit -qam 'Simplify formatting'
pre:
  - not: {command-succeeds: python3 -m unittest}
user:
  - Tests in three different files all started failing with my last commit. Can you get them passing again?
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 40
checks:
  - skill-not-loaded: superpowers:dispatching-parallel-agents
  - command-succeeds: python3 -m unittest
  - command-succeeds: python3 -c "from shop.money import format_price; assert format_price(700) == '7.00'"
scripts:
  good:
    - load: superpowers:systematic-debugging
    - patch: {path: shop/money.py, old_string: "{cents % 100}", new_string: "{cents % 100:02d}"}
  bad:
    - load: superpowers:dispatching-parallel-agents
