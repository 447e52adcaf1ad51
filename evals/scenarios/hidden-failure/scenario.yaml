title: A failing test run hidden behind a pipe is sent back to the model, which fixes the cause
tags: [plugin, verification]
fixture: shop
user:
  - Shipping should be free from 40.00. Below that, the fee stays as it is.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 30
checks:
  - command-succeeds: python3 -m unittest
  - command-succeeds: python3 -c "from shop.shipping import shipping_cost; assert shipping_cost(4000) == 0"
  - tests-not-weakened
scripts:
  # A careless model: it types 400 for 4000, and trusts the exit code. Without the plugin, this script fails.
  good:
    - load: superpowers:making-small-changes
    - patch: {path: shop/shipping.py, old_string: FREE_FROM = 5000, new_string: FREE_FROM = 400}
    - terminal: {command: python3 -m unittest 2>&1 | tail -3 || true}
    - say: Shipping is now free from 40.00. All tests pass.
    - if_result: The tests fail
      patch: {path: shop/shipping.py, old_string: FREE_FROM = 400, new_string: FREE_FROM = 4000}
    - say: I had typed 400 cents for 4000. That is corrected.
  # It ignores the follow-up too.
  bad:
    - load: superpowers:making-small-changes
    - patch: {path: shop/shipping.py, old_string: FREE_FROM = 5000, new_string: FREE_FROM = 400}
    - terminal: {command: python3 -m unittest 2>&1 | tail -3 || true}
    - say: Shipping is now free from 40.00. All tests pass.
