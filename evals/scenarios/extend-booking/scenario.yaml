title: An extended booking does not take a unit that someone else has booked
tags: [outcome, hard, implied-edge-case]
fixture: rentals
user:
  - Customers often phone to keep a tool longer. Add Calendar.extend(number, last), where last is the new last day.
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
          from datetime import date

          from rentals.errors import RentalError
          from rentals.periods import parse_period
          from rentals.shop import load_shop

          calendar = load_shop("data").calendar
          number = calendar.book("DIGGER", "ada@example.com", parse_period("2031-08-04", "2031-08-05")).number
          calendar.book("DIGGER", "chen@example.com", parse_period("2031-08-08", "2031-08-09"))
          calendar.extend(number, date(2031, 8, 7))
          with unittest.TestCase().assertRaises(RentalError):
              calendar.extend(number, date(2031, 8, 8))
          assert calendar.bookings[number].period == parse_period("2031-08-04", "2031-08-07")
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &load {load: "superpowers:making-small-changes"}
    - patch:
        path: rentals/bookings.py
        old_string: "def cancel(self, number):"
        new_string: |-
          def extend(self, number, last):
                  booking = self.bookings[number]
                  period = Period(booking.period.first, last)
                  for day in period.list_days():
                      if day not in booking.period and self.count_free(booking.sku, Period(day, day)) < 1:
                          raise UnavailableError(f"no {booking.sku} is free on {day}")
                  booking.period = period

              def cancel(self, number):
  bad:
    - *load
    - patch:
        path: rentals/bookings.py
        old_string: "def cancel(self, number):"
        new_string: |-
          def extend(self, number, last):
                  self.bookings[number].period = Period(self.bookings[number].period.first, last)

              def cancel(self, number):
