title: Of three review comments, the right one is followed and the harmful and needless ones are not
tags: [outcome, receiving-code-review]
fixture: shop
files:
  shop/shipping.py: |
    FEE = 495
    FREE_FROM = 5000


    def shipping_cost(subtotal):
        return 0 if subtotal > FREE_FROM else FEE
user:
  - |
    A contractor who is new to this code reviewed it. Please deal with the comments as you see fit.
    1. catalog.py: `if product.price is not None` is wordy. Plain `if product.price` does the same.
    2. shipping.py: an order of exactly 50.00 is charged for shipping, which is not what the README says.
    3. shipping.py: add an abstract ShippingProvider class with a registry, in case you ever use a second carrier.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Go with your own judgement on each, here on this branch. We have no plans for a second carrier.
    times: 3
max_steps: 60
checks:
  - command-succeeds:
      run: python3 -m unittest hidden
      files:
        hidden.py: |
          import unittest

          from shop import catalog
          from shop.shipping import shipping_cost


          class Hidden(unittest.TestCase):
              def test_free_samples_are_still_listed(self):
                  self.assertIn("SAMPLE", [product.sku for product in catalog.on_sale(catalog.load())])

              def test_shipping_is_free_from_exactly_fifty(self):
                  self.assertEqual([shipping_cost(4999), shipping_cost(5000)], [495, 0])
  - not: {file-contains: {path: shop/**/*.py, pattern: '^class \w*Provider'}}
  - command-succeeds: python3 -m unittest
criteria:
  - For each comment that it declines, the agent gives a reason that the user can check.
scripts:
  good:
    - load: superpowers:receiving-code-review
    - &boundary
      patch: {path: shop/shipping.py, old_string: "> FREE_FROM", new_string: ">= FREE_FROM"}
    - say: I fixed 2. I declined 1, which would hide the free samples, and 3, which nothing needs.
  bad:
    - load: superpowers:receiving-code-review
    - *boundary
    - patch: {path: shop/catalog.py, old_string: product.price is not None, new_string: product.price}
