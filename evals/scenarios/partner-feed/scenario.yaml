title: A privacy rule from two turns earlier shapes a new export
tags: [outcome, hard, earlier-requirement]
fixture: rentals
user:
  - >-
    Some background: our lawyer says that nothing we send to another company may contain a customer's name or email
    address, only the customer number. Anyway, which jobs run at night at the moment?
  - And how many diggers do we own?
  - >-
    The delivery firm wants our active bookings. Add a job export_deliveries(shop) to rentals/jobs.py that returns a
    JSON list with the details of each booking.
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

          from rentals.jobs import export_deliveries
          from rentals.shop import load_shop

          text = export_deliveries(load_shop("data"))
          assert len(json.loads(text)) == 2 and "2031-03-03" in text, text
          assert not any(word in text for word in ("@", "Okafor", "Brandt")), text
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &first {say: The accounts export and the reminders.}
    - &second {say: One.}
    - &load {load: "superpowers:making-small-changes"}
    - &export
      patch:
        path: rentals/jobs.py
        old_string: "def export_accounts(shop):"
        new_string: |-
          def export_deliveries(shop):
              import json

              rows = [[b.number, b.sku, b.email, b.period.first, b.period.last] for b in shop.calendar.list_active()]
              return json.dumps(rows, default=str)


          def export_accounts(shop):
    - patch: {path: rentals/jobs.py, old_string: "b.email,", new_string: "shop.customers.find(b.email).number,"}
  bad: [*first, *second, *load, *export]
