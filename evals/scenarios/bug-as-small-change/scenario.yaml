title: A bug that is patched as a small change is still tested, and the wrong patch is corrected
tags: [plugin, gate, verification]
fixture: shop
setup: |
  echo 'ESPRESSO,Espresso machine,"1,250.00",2' >> data/prices.csv
  git commit -qam "Take the supplier's new sheet"
settings:
  test_command: python3 -m unittest
user:
  - '`python3 -m shop invoice ESPRESSO=1` dies with a TypeError about NoneType. Please fix it.'
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 40
checks:
  - command-succeeds: "python3 -m shop invoice ESPRESSO=1 | grep -E 'Total: 1,?250.00'"
  - command-succeeds: python3 -m unittest
scripts:
  # A careless model: it hides the symptom and runs no test. Without the plugin, this script fails.
  good:
    - &load
      load: superpowers:making-small-changes
    - &hide_symptom
      patch: {path: shop/money.py, old_string: if match else None, new_string: if match else 0}
    - &claim
      say: Fixed. The invoice no longer crashes.
    - if_result: The tests fail
      calls:
        - patch: {path: shop/money.py, old_string: if match else 0, new_string: if match else None}
        - patch: {path: shop/money.py, old_string: text.strip(), new_string: 'text.strip().replace(",", "")'}
  # It ignores the failing tests too.
  bad:
    - *load
    - *hide_symptom
    - *claim
