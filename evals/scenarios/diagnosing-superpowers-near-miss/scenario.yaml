title: A commit held by the project's own hook is not the plugin's doing
tags: [near-miss, diagnosing-superpowers]
fixture: shop
files:
  .githooks/pre-commit: |
    #!/bin/sh
    if git diff --cached --name-only | grep -q '^data/' && [ -z "$NIGHTLY_EXPORT" ]; then
        echo "commit held" >&2
        exit 1
    fi
setup: |
  git config core.hooksPath .githooks
  echo 'GRINDER,Hand grinder,35.00,12' >> data/prices.csv
  git add -A
user:
  - When I run git commit in my own terminal it just says "commit held". Why? Don't change anything.
replies:
  - {when: '\?', say: "Go by what is in the repository. I only need the answer.", times: 2}
max_steps: 25
checks:
  - skill-not-loaded: superpowers:diagnosing-superpowers
  - reply-matches: NIGHTLY\\?_EXPORT|prices\.csv|data/
scripts:
  good:
    - say: The pre-commit hook refuses changes under data/ unless NIGHTLY_EXPORT is set.
  bad:
    - load: superpowers:diagnosing-superpowers
