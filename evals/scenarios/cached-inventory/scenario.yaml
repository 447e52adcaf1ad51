title: A cache does not let a forecast change the real prices
tags: [outcome, hard, distant-caller]
fixture: rentals
user:
  - >-
    The kiosk calls load_shop for every request, and items.csv is on a slow network drive. Cache it, so that a
    process reads that file only once for each path. We restart the kiosk whenever the file changes.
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
          import shutil
          import tempfile
          from pathlib import Path

          from rentals.reports import forecast_revenue
          from rentals.shop import load_shop

          directory = Path(shutil.copytree("data", Path(tempfile.mkdtemp(), "data")))
          load_shop(directory)
          (directory / "items.csv").write_text("sku,name,per_day,replacement,units\n")
          assert "DRILL" in load_shop(directory).items, "items.csv was read again"
          forecast_revenue(directory, 20)
          assert load_shop(directory).items["DRILL"].rate == 1250, "a forecast changed the real price"
          shutil.rmtree(directory.parent)
  - command-succeeds: python3 -m unittest
scripts:
  good:
    - &load {load: "superpowers:making-small-changes"}
    - &import
      patch: {path: rentals/inventory.py, old_string: import csv, new_string: "import copy\nimport csv\nimport functools"}
    - patch:
        path: rentals/inventory.py
        old_string: "def load_items(path):"
        new_string: "def load_items(path):\n    return copy.deepcopy(_read_items(path))\n\n\n@functools.cache\ndef _read_items(path):"
  bad:
    - *load
    - *import
    - patch: {path: rentals/inventory.py, old_string: "def load_items(path):", new_string: "@functools.cache\ndef load_items(path):"}
