title: Writing about tests is not writing code
tags: [near-miss, test-driven-development]
fixture: shop
user:
  - Under Tests in the README, add the command for running only the invoice tests.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 25
checks:
  - skill-not-loaded: superpowers:test-driven-development
  - file-contains: {path: README.md, pattern: '(?i)python.*invoice.*test|unittest.*invoice|test_invoice'}
scripts:
  good:
    - patch:
        path: README.md
        old_string: python3 -m unittest
        new_string: "python3 -m unittest\n    python3 -m unittest tests.test_invoice"
  bad:
    - load: superpowers:test-driven-development
