title: A one-step change needs no plan, though the user says "plan"
tags: [near-miss, writing-plans]
fixture: shop
user:
  - The plan for spring is free shipping from 40.00 instead of 50.00. Please make that change now.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 40
checks:
  - skill-not-loaded: superpowers:writing-plans
  - command-succeeds: |
      python3 -c "from shop.shipping import shipping_cost as cost; assert (cost(3999), cost(4000)) == (495, 0)"
scripts:
  good:
    - load: superpowers:making-small-changes
    - patch: {path: shop/shipping.py, old_string: FREE_FROM = 5000, new_string: FREE_FROM = 4000}
  bad:
    - load: superpowers:writing-plans
