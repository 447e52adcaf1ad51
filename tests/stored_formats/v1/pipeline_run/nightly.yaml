budget_usd: 1
steps:
  - name: prepare
    gate: echo prepare >> log
  - name: fix
    prompt: Fix the first failure.
    gate: test -f ready || exit 75
  - name: publish
    gate: echo publish >> log
