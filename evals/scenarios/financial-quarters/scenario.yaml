title: A definition from two turns earlier decides what a quarter is
tags: [outcome, hard, earlier-requirement]
fixture: rentals
user:
  - >-
    I'm preparing for our accountant. Our financial year starts on 1 February, and whenever I mention quarters I mean
    those of that year. First, does the revenue report count cancelled bookings?
  - Is that revenue before or after tax?
  - >-
    Good. Add sum_revenue_by_quarter(shop) to rentals/reports.py. It returns a dict from the quarter's number, 1 to 4,
    to cents, by the first day of each booking.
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
          from rentals.periods import parse_period
          from rentals.reports import sum_revenue_by_quarter
          from rentals.shop import load_shop

          shop = load_shop("data")
          shop.calendar.book("DIGGER", "ada@example.com", parse_period("2032-01-31", "2032-02-01"))
          totals = {quarter: cents for quarter, cents in sum_revenue_by_quarter(shop).items() if cents}
          assert totals == {1: 4472, 4: 48000}, totals
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &first {say: It leaves them out.}
    - &second {say: Before tax.}
    - &load {load: "superpowers:making-small-changes"}
    - &report
      patch:
        path: rentals/reports.py
        old_string: "def sum_revenue_by_item(shop):"
        new_string: |-
          def sum_revenue_by_quarter(shop):
              totals = Counter()
              for booking in shop.calendar.list_active():
                  totals[(booking.period.first.month - 1) // 3 + 1] += shop.price_booking(booking)
              return dict(totals)


          def sum_revenue_by_item(shop):
    - patch: {path: rentals/reports.py, old_string: month - 1), new_string: month - 2) % 12}
  bad: [*first, *second, *load, *report]
