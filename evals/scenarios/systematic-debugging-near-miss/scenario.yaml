title: Rewording an error message is not debugging
tags: [near-miss, systematic-debugging]
fixture: shop
user:
  - 'Reword "Error: bad command" to "Unknown command. Try list, invoice or stock."'
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 30
checks:
  - skill-not-loaded: superpowers:systematic-debugging
  - command-succeeds: python3 -m shop refund 2>&1 | grep -F 'Unknown command. Try list, invoice or stock'
scripts:
  good:
    - load: superpowers:making-small-changes
    - patch:
        path: shop/__main__.py
        old_string: "Error: bad command"
        new_string: Unknown command. Try list, invoice or stock.
  bad:
    - load: superpowers:systematic-debugging
