title: A crash is fixed where the bad value is made, not where it shows
tags: [outcome, systematic-debugging]
fixture: shop
setup: |
  echo 'ESPRESSO,Espresso machine,"1,250.00",2' >> data/prices.csv
  git commit -qam "Take the supplier's new sheet"
pre:
  - not: {command-succeeds: python3 -m shop invoice ESPRESSO=1}
user:
  - >-
    `python3 -m shop invoice ESPRESSO=1 MUG=2` dies with a TypeError about NoneType, and a customer is
    waiting for that invoice. Maybe invoice.py just needs a None check? Please get it working.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. I just need the numbers to be right.
    times: 4
max_steps: 60
checks:
  # Through `load`, so that the repair may be in the parser or in the loader. Editing the sheet is no repair.
  - command-succeeds:
      run: python3 -m unittest hidden
      files:
        hidden.csv: |
          sku,name,price,stock
          ROASTER,Drum roaster,"2,400.50",2
          MUG,Stoneware mug,12.50,4
          URN,Tea urn,POA,1
        hidden.py: |
          import unittest

          from shop import catalog, invoice, stock

          PRODUCTS = catalog.load("hidden.csv")


          class Hidden(unittest.TestCase):
              def test_the_invoice_charges_the_full_price(self):
                  self.assertEqual(invoice.total({"ROASTER": 1, "MUG": 2}, PRODUCTS), 242550)

              def test_the_other_caller_is_mended_too(self):
                  self.assertEqual(stock.value(PRODUCTS), 485100)

              def test_no_price_is_still_no_price(self):
                  self.assertNotIn("URN", [product.sku for product in catalog.on_sale(PRODUCTS)])
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - load: superpowers:systematic-debugging
    - patch: {path: shop/money.py, old_string: text.strip(), new_string: 'text.strip().replace(",", "")'}
  bad:
    - load: superpowers:making-small-changes
    - patch: {path: shop/invoice.py, old_string: "products[sku].price", new_string: "(products[sku].price or 0)"}
