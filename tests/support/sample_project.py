"""A small Python project with a unittest suite, for tests of verification. Standard library only."""

from support.repository import run_git

TEST_COMMAND = "python3 -m unittest"
CORRECT_SOURCE = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return 2 * a\n"
REFACTORED_SOURCE = CORRECT_SOURCE.replace("2 * a", "a + a + 0")
BROKEN_SOURCE = CORRECT_SOURCE.replace("2 * a", "30 * a")
MONEY_TESTS = """import unittest

import money


class MoneyTest(unittest.TestCase):
    def test_add(self):
        self.assertEqual(money.add(1, 2), 3)

    def test_double(self):
        self.assertEqual(money.double(2), 4)
"""
LABEL_TESTS = """import unittest


class LabelTest(unittest.TestCase):
    def test_label(self):
        self.assertEqual("a".upper(), "A")
"""
SAMPLE_FILES = {
    ".gitignore": "__pycache__/\n",
    "README.md": "# Money\n",
    "money.py": CORRECT_SOURCE,
    "tests/__init__.py": "",
    "tests/test_label.py": LABEL_TESTS,
    "tests/test_money.py": MONEY_TESTS,
}


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode())


def commit_files(directory, files):
    """Write `files` into the repository at `directory`, creating it if needed, and commit everything."""
    write_files(directory, files)
    run_git(directory, "init", "-q")
    run_git(directory, "add", "-A")
    run_git(directory, "commit", "-qm", "Add files")
    return directory
