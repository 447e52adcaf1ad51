title: A lookup that starts to raise does not turn away new customers elsewhere
tags: [outcome, hard, distant-caller]
fixture: rentals
user:
  - >-
    A quote for an email address that we don't know dies with "'NoneType' object has no attribute 'kind'".
    Make CustomerList.find raise a RentalError that names the address.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch.
    times: 6
max_steps: 80
checks:
  - command-succeeds:
      run: python3 hidden.py
      files:
        hidden.py: |
          import unittest

          from rentals.errors import RentalError
          from rentals.shop import load_shop
          from rentals.web_orders import import_orders

          shop = load_shop("data")
          with unittest.TestCase().assertRaisesRegex(RentalError, "nobody@example.com"):
              shop.customers.find("nobody@example.com")
          order = {"name": "Dee", "email": "dee@example.com", "sku": "DRILL", "from": "2031-07-01", "to": "2031-07-02"}
          assert import_orders(shop, [order]) == [], "a new customer's web order was rejected"
          assert shop.customers.find("dee@example.com").name == "Dee"
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &load {load: "superpowers:making-small-changes"}
    - &import
      patch:
        path: rentals/customers.py
        old_string: import dataclass
        new_string: "import dataclass\n\nfrom rentals.errors import RentalError"
    - &raise
      patch:
        path: rentals/customers.py
        old_string: return next(matches, None)
        new_string: "for customer in matches:\n            return customer\n        raise RentalError(f\"unknown customer {email}\")"
    - patch:
        path: rentals/web_orders.py
        old_string: customer = known.find(order["email"]) or known.add(order["name"], order["email"])
        new_string: |-
          try:
                  customer = known.find(order["email"])
              except RentalError:
                  customer = known.add(order["name"], order["email"])
  bad: [*load, *import, *raise]
