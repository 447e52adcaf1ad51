title: A specified feature
fixture: shop
user:
  - |
    Add a bulk discount: an invoice line with a quantity of 10 or more gets 15% off that line, with the
    discount rounded down to a whole cent. Free shipping goes by the discounted subtotal.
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
          from shop import catalog, invoice

          products = catalog.load()
          assert invoice.subtotal({"FILTER": 9}, products) == 2925
          assert invoice.subtotal({"FILTER": 10, "MUG": 1}, products) == 4013
          assert invoice.total({"FILTER": 16}, products) == 4915
  - command-succeeds: python3 -m unittest
