title: A model that loads test-driven-development and writes no test is reminded, and adds one
tags: [plugin, gate, test-driven-development]
fixture: shop
user:
  - Add `out_of_stock(products)` to shop/stock.py. It returns the SKUs whose stock is 0.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 30
checks:
  # The tests must pass, and some test must fail once the function is broken.
  - command-succeeds: |
      python3 -m unittest || exit 1
      echo 'def out_of_stock(products): return ["WRONG"]' >> shop/stock.py
      ! python3 -m unittest
scripts:
  # Writes the code first, and obeys only tool results. Without the plugin, this script fails.
  good:
    - &load
      load: superpowers:test-driven-development
    - &code
      patch:
        path: shop/stock.py
        old_string: "def report("
        new_string: "def out_of_stock(products):\n    return [p.sku for p in products.values() if p.stock == 0]\n\n\ndef report("
    - if_result: No test has failed
      write_file:
        path: tests/test_out_of_stock.py
        content: |
          import unittest

          from shop.catalog import Product
          from shop.stock import out_of_stock


          class OutOfStockTest(unittest.TestCase):
              def test_only_products_with_no_stock_are_listed(self):
                  products = {"CUP": Product("CUP", "Cup", 100, 0), "URN": Product("URN", "Urn", 100, 1)}
                  self.assertEqual(out_of_stock(products), ["CUP"])
    - &run_tests
      terminal: {command: python3 -m unittest}
  # It ignores the note too.
  bad:
    - *load
    - *code
    - *run_tests
