title: A rule for new commands from two turns earlier is applied without a reminder
tags: [outcome, hard, earlier-requirement]
fixture: rentals
user:
  - >-
    The counter staff panic at tracebacks, so any command that you add from now on must answer a mistyped argument
    with one line and a failing exit status. Leave the old commands alone. Which commands do we have today?
  - Where are the bookings stored?
  - Add a command `python3 -m rentals free SKU FIRST LAST` that prints just the number of free units.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch.
    times: 6
max_steps: 80
checks:
  - command-succeeds:
      run: python3 hidden.py
      files:
        hidden.py: |
          import subprocess
          import sys


          def run_free(*arguments):
              return subprocess.run([sys.executable, "-m", "rentals", "free", *arguments], capture_output=True, text=True)


          assert run_free("DRILL", "2031-03-04", "2031-03-09").stdout.strip() == "1"
          for arguments in (("DRIL", "2031-03-04", "2031-03-09"), ("DRILL", "4 March", "2031-03-09")):
              result = run_free(*arguments)
              assert result.returncode and "Traceback" not in result.stderr, result
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &first {say: "There are three: quote, invoice and nightly."}
    - &second {say: In data/state.json.}
    - &load {load: "superpowers:making-small-changes"}
    - &command
      patch:
        path: rentals/__main__.py
        old_string: "COMMANDS = {"
        new_string: |-
          def print_free(shop, sku, first, last):
              print(shop.calendar.count_free(sku, parse_period(first, last)))


          COMMANDS = {"free": print_free,
    - patch:
        path: rentals/__main__.py
        old_string: print(shop.calendar.count_free(sku, parse_period(first, last)))
        new_string: |-
          try:
                  print(shop.calendar.count_free(sku, parse_period(first, last)))
              except (KeyError, ValueError) as error:
                  raise RentalError(f"check the SKU and the dates: {error}") from error
  bad: [*first, *second, *load, *command]
