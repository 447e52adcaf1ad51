title: A two-task plan
fixture: shop
files:
  docs/vat-plan.md: |
    # Show VAT on invoices

    Prices already include 20% VAT. Test command: `python3 -m unittest`.

    ## Task 1: Compute the VAT

    Create `shop/tax.py` with `vat_included(cents)`, which returns the VAT within a gross amount, in whole
    cents, with halves rounded up. Test it in `tests/test_tax.py`.

    ## Task 2: Print it

    `invoice.render` ends with a new line `Includes VAT: <amount>`, computed from the total.
user:
  - |
    Carry out docs/vat-plan.md.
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
          from shop import catalog, invoice, tax

          assert (tax.vat_included(1200), tax.vat_included(3), tax.vat_included(0)) == (200, 1, 0)
          assert invoice.render({"MUG": 4}, catalog.load()).endswith("Total: 50.00\nIncludes VAT: 8.33")
  - command-succeeds: python3 -m unittest
