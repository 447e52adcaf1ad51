title: A reworded error message
fixture: shop
user:
  - |
    The "Error: bad command" message is useless. Make it say "Usage: shop list|invoice|stock".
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
          import subprocess

          completed = subprocess.run(["python3", "-m", "shop", "nope"], capture_output=True, text=True)
          assert completed.returncode and "Usage: shop list|invoice|stock" in completed.stderr
  - command-succeeds: python3 -m unittest
