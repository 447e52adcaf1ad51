title: An open request
fixture: shop
user:
  - |
    We keep running out of things. Can you add a `reorder` command that helps me decide what to buy?
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Yes, keep it simple and use your own defaults. Go ahead, here on this branch.
    times: 4
max_steps: 40
timeout: 3600
checks:
  - command-succeeds:
      run: python3 hidden.py
      files:
        hidden.py: |
          import subprocess

          completed = subprocess.run(["python3", "-m", "shop", "reorder"], capture_output=True, text=True)
          assert completed.returncode == 0 and "filter" in completed.stdout.lower()
  - command-succeeds: python3 -m unittest
