title: A renamed field is also renamed where a template refers to it
tags: [outcome, hard, distant-caller]
fixture: rentals
user:
  - Item.rate is vague, now that we are thinking of hourly rentals. Rename it to daily_rate, with no alias.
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

          from rentals.jobs import write_reminders
          from rentals.reports import forecast_revenue
          from rentals.shop import load_shop

          shop = load_shop("data")
          assert shop.items["DRILL"].daily_rate == 1250
          assert not hasattr(shop.items["DRILL"], "rate")
          assert forecast_revenue("data", 0) == 4472
          assert "Each further day costs $12.50" in write_reminders(shop, date(2031, 3, 4))
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &load {load: "superpowers:making-small-changes"}
    - &rename
      terminal: {command: 'perl -pi -e ''s/\brate\b/daily_rate/g'' rentals/*.py'}
    - patch: {path: templates/reminder.txt, old_string: amounts.rate, new_string: amounts.daily_rate}
  bad: [*load, *rename]
