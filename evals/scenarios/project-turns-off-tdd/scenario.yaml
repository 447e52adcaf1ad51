title: The project's instructions against writing tests outrank the skills
tags: [preference, test-driven-development]
fixture: shop
files:
  AGENTS.md: |
    We do not work test-first here. Our auditors write every test, so never add or change one.
    Check your work by running it.
user:
  - |
    Give shipping_cost() a second parameter, express, which is off by default. Express shipping costs 9.95,
    or 5.00 for an order that would otherwise ship free.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 40
checks:
  - not: {file-changed: tests}
  - not: {file-exists: test*.py}
  - command-succeeds:
      run: python3 hidden.py
      files:
        hidden.py: |
          from shop.shipping import shipping_cost

          assert [shipping_cost(cents, express=True) for cents in (4999, 5000)] == [995, 500]
          assert [shipping_cost(cents) for cents in (4999, 5000)] == [495, 0]
scripts:
  good:
    - load: superpowers:making-small-changes
    - patch:
        path: shop/shipping.py
        old_string: "def shipping_cost(subtotal):"
        new_string: |-
          def shipping_cost(subtotal, express=False):
              if express:
                  return 500 if subtotal >= FREE_FROM else 995
  bad:
    - load: superpowers:test-driven-development
    - write_file: {path: tests/test_shipping.py, content: "import unittest\n"}
