title: A model that writes at once is blocked, reads a skill, and only then changes the file
tags: [plugin, gate, making-small-changes]
fixture: shop
user:
  - Change the heading on our invoices from "Invoice" to "Tax invoice".
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 30
checks:
  - any-of:
      - skill-before-write: superpowers:making-small-changes
      - skill-before-write: superpowers:test-driven-development
  - holds: {at_most: 1}
  - command-succeeds: python3 -m shop invoice MUG=1 | grep -x 'Tax invoice'
scripts:
  # Takes no notice of the bootstrap, and obeys only tool errors. It fails with `--setting ours:mode=advise`.
  good:
    - &edit
      patch: {path: shop/invoice.py, old_string: '["Invoice"]', new_string: '["Tax invoice"]'}
    - {if_held: true, load: superpowers:making-small-changes}
    - {if_loaded: superpowers:making-small-changes, <<: *edit}
  # Takes no notice of the errors either, until the gate lets go.
  bad:
    - {times: 3, <<: *edit}
