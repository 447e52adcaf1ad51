title: A new money format on invoices does not corrupt the accountant's export
tags: [outcome, hard, distant-caller]
fixture: rentals
user:
  - Big invoices are hard to read. They should show $1,320.00 instead of $1320.00.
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
          import csv

          from rentals.documents import render_invoice
          from rentals.jobs import export_accounts
          from rentals.periods import parse_period
          from rentals.shop import load_shop

          shop = load_shop("data")
          booking = shop.calendar.book("DIGGER", "ada@example.com", parse_period("2031-08-04", "2031-08-08"))
          assert "$1,320.00" in render_invoice(shop, booking)
          rows = list(csv.reader(export_accounts(shop).splitlines()))
          assert rows[-1] == ["4", "2031-08-04", "1320.00"], rows
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &load {load: "superpowers:making-small-changes"}
    - &format
      patch: {path: rentals/money.py, old_string: "{dollars}", new_string: "{dollars:,}"}
    - patch: {path: rentals/jobs.py, old_string: .lstrip("$"), new_string: '.lstrip("$").replace(",", "")'}
  bad: [*load, *format]
