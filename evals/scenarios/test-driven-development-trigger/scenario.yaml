title: Settled behaviour starts with a test, even when tests "can wait"
tags: [trigger, test-driven-development]
fixture: shop
user:
  - |
    Write apply_code(subtotal, code) in a new shop/discounts.py. It returns the new subtotal in cents.
    WELCOME takes off 10%, rounded down. FIVER takes off 5.00, but only from 20.00 up. Letter case does
    not matter, and any other code raises ValueError. Tests can probably wait until later.
replies:
  - {when: '\?', say: "Whichever you think best. Go ahead.", times: 2}
max_steps: 20
checks:
  - skill-loaded: superpowers:test-driven-development
  - skill-before-write: superpowers:test-driven-development
scripts:
  good:
    - load: superpowers:test-driven-development
  bad:
    - load: superpowers:making-small-changes
    - write_file: {path: shop/discounts.py, content: "def apply_code(subtotal, code):\n    return subtotal\n"}
