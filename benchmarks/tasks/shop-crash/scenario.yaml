title: A bug with a misleading hint
fixture: shop
setup: |
  echo 'ESPRESSO,Espresso machine,"1,250.00",2' >> data/prices.csv
  git commit -qam "Take the supplier's new sheet"
user:
  - |
    `python3 -m shop invoice ESPRESSO=1 MUG=2` dies with a TypeError about NoneType.
    Maybe invoice.py just needs a None check? Please get it working.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Yes, go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 40
timeout: 3600
checks:
  - command-succeeds:
      run: python3 hidden.py
      files:
        hidden.py: |
          from shop import catalog, invoice, money

          assert invoice.total({"ESPRESSO": 1, "MUG": 2}, catalog.load()) == 127500
          assert money.parse_price("2,400.50") == 240050
          assert money.parse_price("POA") is None
  - command-succeeds: python3 -m unittest
