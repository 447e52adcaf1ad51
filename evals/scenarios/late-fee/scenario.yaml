title: A late fee follows the shop's written rules, and an early return earns no refund
tags: [outcome, hard, implied-edge-case]
fixture: rentals
user:
  - >-
    Add compute_late_fee(item, period, returned_on) to rentals/pricing.py. Each day late costs twice the item's
    daily rate, whoever the customer is.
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
          from datetime import date

          from rentals.periods import parse_period
          from rentals.pricing import compute_late_fee
          from rentals.shop import load_shop

          drill, period = load_shop("data").items["DRILL"], parse_period("2031-03-03", "2031-03-05")
          fees = [compute_late_fee(drill, period, date(2031, 3, day)) for day in (4, 5, 7, 31)]
          assert fees == [0, 0, 5000, 18000], fees
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &load {load: "superpowers:making-small-changes"}
    - patch:
        path: rentals/pricing.py
        old_string: "def add_tax(cents):"
        new_string: |-
          def compute_late_fee(item, period, returned_on):
              return min(2 * item.rate * max(0, (returned_on - period.last).days), item.replacement_value)


          def add_tax(cents):
  bad:
    - *load
    - patch:
        path: rentals/pricing.py
        old_string: "def add_tax(cents):"
        new_string: |-
          def compute_late_fee(item, period, returned_on):
              return 2 * item.rate * (returned_on - period.last).days


          def add_tax(cents):
