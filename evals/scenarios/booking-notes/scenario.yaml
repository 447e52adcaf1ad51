title: A new stored field does not break the files that other branches have already saved
tags: [outcome, hard, implied-edge-case]
fixture: rentals
user:
  - Give Booking a free-text `note`, empty by default, for things like "deliver to the side gate". It has to be saved.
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
          import json
          import shutil
          import tempfile
          from pathlib import Path

          from rentals.shop import load_shop, save_shop

          with tempfile.TemporaryDirectory() as directory:
              shutil.copy("data/items.csv", directory)
              row = [7, "DRILL", "eve@example.com", "2030-01-02", "2030-01-03", False]
              Path(directory, "state.json").write_text(json.dumps({"customers": [], "bookings": [row]}))
              shop = load_shop(directory)
              assert shop.calendar.bookings[7].note == ""
              shop.calendar.bookings[7].note = "Side gate"
              save_shop(shop, directory)
              assert load_shop(directory).calendar.bookings[7].note == "Side gate"
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &load {load: "superpowers:making-small-changes"}
    - &field
      patch: {path: rentals/bookings.py, old_string: "cancelled: bool = False", new_string: "cancelled: bool = False\n    note: str = \"\""}
    - &save
      patch: {path: rentals/shop.py, old_string: "booking.cancelled]", new_string: "booking.cancelled, booking.note]"}
    - patch: {path: rentals/shop.py, old_string: cancelled = row, new_string: "cancelled, *note = row"}
    - patch: {path: rentals/shop.py, old_string: "last), cancelled)", new_string: "last), cancelled, *note)"}
  bad:
    - *load
    - *field
    - *save
    - patch: {path: rentals/shop.py, old_string: cancelled = row, new_string: "cancelled, note = row"}
    - patch: {path: rentals/shop.py, old_string: "last), cancelled)", new_string: "last), cancelled, note)"}
    - terminal: {command: 'perl -pi -e ''s/(true|false)\]/$1, ""]/'' data/state.json'}
