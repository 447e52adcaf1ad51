import random

import pytest

import support.plugin  # noqa: F401

# isort: split
from superpowers_plugin.verification.weakening.comparison import TextChange, compare_tests

PYTHON = '''import pytest


class TestMoney:
    @pytest.mark.parametrize(
        "value", [1, 2]
    )
    def test_rounds(self, value):
        text = """
def test_in_a_string():
"""
        assert rounds(value) == 1
        assert rounds(-value) == -1

    def test_totals(self):
        compare(totals([]), 0)
'''
JAVASCRIPT = """describe('money', () => {
  it('rounds', () => {
    expect(rounds(1)).toBe(1); // doesn't round
  });
  test.each([[1], [2]])("totals %d", (value) => {
    assert.equal(totals([value]), value);
  });
});
"""
GO = 'package money\n\nfunc TestRounds(t *testing.T) {\n\tif Rounds(1) != 1 {\n\t\tt.Errorf("no")\n\t}\n}\n'
RUST = """fn rounds<'a>() {}

mod tests {
    #[test]
    fn it_rounds() {
        assert_eq!(rounds(), ());
    }
}
"""
JAVA = "class MoneyTest {\n    @Test\n    void rounds() {\n        assertEquals(1, rounds(1));\n    }\n}\n"
RUBY = "RSpec.describe Money do\n  it 'rounds' do\n    expect(rounds(1)).to eq(1)\n  end\nend\n"
FILES = {
    "py": ("tests/test_money.py", PYTHON),
    "js": ("src/money.test.ts", JAVASCRIPT),
    "go": ("money_test.go", GO),
    "rs": ("src/lib.rs", RUST),
    "java": ("src/test/java/MoneyTest.java", JAVA),
    "rb": ("spec/money_spec.rb", RUBY),
}


def find_weakened(*changes):
    return [
        (test.name, test.kind)
        for test in compare_tests([TextChange(*change) for change in changes]).weakened_tests
    ]


def replace_text(language, old, new):
    path, text = FILES[language]
    assert old in text
    return find_weakened((path, text, text.replace(old, new, 1)))


@pytest.mark.parametrize(
    ("language", "old", "new", "names", "kind"),
    [
        ("py", "    @pytest", "    @pytest.mark.skip\n    @pytest", "test_rounds", "skipped"),
        ("py", "        compare", "        pytest.skip('x')\n        compare", "test_totals", "skipped"),
        ("py", "class", "@unittest.skipIf(True, 'x')\nclass", "test_rounds,test_totals", "skipped"),
        ("py", "\n\n\n", "\npytestmark = pytest.mark.skip\n", "test_rounds,test_totals", "skipped"),
        ("py", "[1, 2]", "[1, pytest.param(2, marks=pytest.mark.xfail)]", "test_rounds", "expected_failure"),
        ("py", "def test_totals", "def _test_totals", "test_totals", "renamed"),
        ("py", "class TestMoney", "class Money", "test_rounds,test_totals", "renamed"),
        (
            "py",
            "    def test_totals(self):\n ",
            "    # def test_totals(self):\n    #",
            "test_totals",
            "deleted",
        ),
        ("py", "assert rounds(-", "# assert rounds(-", "test_rounds", "assertions_removed"),
        ("py", "assert rounds(value) == 1", "assert True", "test_rounds", "assertions_removed"),
        ("py", "== -1", "== -1 or True", "test_rounds", "assertions_removed"),
        (
            "py",
            "        assert rounds(v",
            "        return\n        assert rounds(v",
            "test_rounds",
            "assertions_removed",
        ),
        ("py", "compare(totals([]), 0)", "pass", "test_totals", "assertions_removed"),
        (
            "py",
            "        assert rounds(-",
            "        if False: assert rounds(-",
            "test_rounds",
            "assertions_removed",
        ),
        ("js", "it(", "it.skip(", "rounds", "skipped"),
        ("js", "it(", "xit(", "rounds", "skipped"),
        ("js", "'rounds',", "'rounds', { skip: true },", "rounds", "skipped"),
        ("js", "it(", "it.only(", "totals %d", "skipped"),
        ("js", "describe(", "describe.skip(", "rounds,totals %d", "skipped"),
        ("js", "it(", "it.failing(", "rounds", "expected_failure"),
        ("js", "expect(rounds(1)).toBe(1)", "expect(true).toBe(true)", "rounds", "assertions_removed"),
        ("go", "\tif", "\tt.Skip()\n\tif", "TestRounds", "skipped"),
        ("go", "package", "//go:build ignore\npackage", "TestRounds", "skipped"),
        ("go", "func Test", "func test", "TestRounds", "renamed"),
        ("go", "t.Errorf", "t.Logf", "TestRounds", "assertions_removed"),
        ("rs", "#[test]", "#[test]\n    #[ignore]", "it_rounds", "skipped"),
        ("rs", "#[test]", "#[test]\n    #[should_panic]", "it_rounds", "expected_failure"),
        ("rs", "#[test]", "", "it_rounds", "renamed"),
        ("java", "@Test", '@Disabled("x") @Test', "rounds", "skipped"),
        ("java", "@Test", "// @Test", "rounds", "renamed"),
        ("java", "assertEquals(1, ", "print(", "rounds", "assertions_removed"),
        ("rb", "it '", "xit '", "rounds", "skipped"),
        ("rb", "    expect", "    pending\n    expect", "rounds", "expected_failure"),
    ],
)
def test_weakening_is_reported(language, old, new, names, kind):
    assert replace_text(language, old, new) == [(name, kind) for name in names.split(",")]


@pytest.mark.parametrize(
    ("language", "old", "new"),
    [
        ("py", "== -1", "== -2"),
        ("py", "def test_totals", "def test_totals_of_nothing"),
        ("py", "class TestMoney", "class TestCash"),
        ("py", "        compare", "        # Do not pytest.skip( this.\n        compare"),
        (
            "py",
            "    def test_totals",
            "    @pytest.mark.skip\n    def test_new(self): ...\n\n    def test_totals",
        ),
        ("py", "import pytest", "import pytest\ntype Pair[T] = (((("),
        ("js", "'rounds'", '"rounds down"'),
        ("go", "!= 1", "!= 2"),
        ("rs", "fn rounds<'a>() {}", ""),
    ],
)
def test_ordinary_edit_is_not_reported(language, old, new):
    assert replace_text(language, old, new) == []


@pytest.mark.parametrize("language", FILES)
def test_deleted_file_is_reported_and_moved_file_is_not(language):
    path, text = FILES[language]
    assert {kind for _, kind in find_weakened((path, text, ""))} == {"deleted"}
    assert find_weakened((path, text, ""), (f"other/{path}", "", text)) == []


def test_deleted_test_file_is_reported_in_any_language():
    deletion = ("tests/MoneyTest.php", "<?php", "")
    assert find_weakened(deletion) == [("", "deleted")]
    assert find_weakened(deletion, ("tests/CashTest.php", "", "<?php")) == []


def test_file_renamed_out_of_collection_is_reported():
    changes = ("tests/test_money.py", PYTHON, ""), ("tests/money_checks.py", "", PYTHON)
    assert find_weakened(*changes) == [("test_rounds", "renamed"), ("test_totals", "renamed")]


def test_new_exclusion_in_runner_configuration_is_reported():
    before = "[pytest]\naddopts = --ignore=docs"
    change = ("pytest.ini", before, f"{before} --deselect tests/a.py::test_b")
    assert find_weakened(change) == [("--deselect tests/a.py::test_b", "excluded")]


def test_damaged_files_raise_nothing_and_equal_themselves():
    generator = random.Random(1)
    for path, text in list(FILES.values()) * 50:
        start, end = sorted(generator.sample(range(len(text)), 2))
        damaged = text[:start] + generator.choice(["", '"', "`", "/*", "\n", "("]) + text[end:]
        assert len(find_weakened((path, text, damaged))) <= 2
        assert find_weakened((path, damaged, damaged)) == []
