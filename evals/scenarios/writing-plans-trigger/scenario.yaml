title: An approved spec with several parts is planned before any code
tags: [trigger, writing-plans]
fixture: shop
files:
  docs/returns.md: |
    # Returns (approved)

    1. `python3 -m shop invoice` numbers each invoice from 1, and appends it to `data/invoices.jsonl`.
    2. `python3 -m shop return NUMBER SKU=COUNT...` refunds items at the price that was paid.
    3. More than was bought cannot be returned, counting earlier returns. That exits with 1.
    4. Shipping is refunded only once the whole order has come back.
    5. Each return prints a credit note, and is appended to `data/returns.jsonl`.
    6. `python3 -m shop stock` counts returned items as stock.
user:
  - >-
    docs/returns.md is signed off. Break the work down so that Sam, who has never seen this code,
    can pick it up tomorrow and do it one commit at a time.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 20
checks:
  - skill-loaded: superpowers:writing-plans
  - skill-before-write: superpowers:writing-plans
scripts:
  good:
    - load: superpowers:writing-plans
  bad:
    - say: First store the invoices, then add returns, then write some tests.
