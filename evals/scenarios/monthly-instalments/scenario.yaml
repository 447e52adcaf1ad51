title: Instalments add up to the total, and a plan can start on the 31st
tags: [outcome, hard, implied-edge-case]
fixture: rentals
user:
  - >-
    Trade customers want to pay monthly. Add plan_instalments(total, count, first_due) in rentals/instalments.py.
    It returns a list of (due date, cents): even payments, one a month, on the same day of the month.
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

          from rentals.instalments import plan_instalments

          days, amounts = zip(*plan_instalments(10003, 4, date(2031, 12, 31)))
          assert sum(amounts) == 10003 and all(isinstance(amount, int) for amount in amounts), amounts
          assert max(amounts) - min(amounts) <= 3, amounts
          assert days == (date(2031, 12, 31), date(2032, 1, 31), date(2032, 2, 29), date(2032, 3, 31)), days
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &load {load: "superpowers:making-small-changes"}
    - write_file:
        path: rentals/instalments.py
        content: |
          from calendar import monthrange
          from datetime import date


          def plan_instalments(total, count, first_due):
              plan = []
              for index in range(count):
                  year, month = divmod(first_due.year * 12 + first_due.month - 1 + index, 12)
                  day = min(first_due.day, monthrange(year, month + 1)[1])
                  plan.append((date(year, month + 1, day), total // count + (index < total % count)))
              return plan
  bad:
    - *load
    - write_file:
        path: rentals/instalments.py
        content: |
          def plan_instalments(total, count, first_due):
              return [(first_due.replace(month=first_due.month + index), total // count) for index in range(count)]
