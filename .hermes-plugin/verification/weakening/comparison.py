"""Compares the tests before and after a turn."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from difflib import SequenceMatcher
from typing import NamedTuple

from ..project.file_types import get_ecosystem, has_test_file_name, is_configuration_file, is_test_file
from ..records.model import WeakenedTest, WeakeningKind
from .inventory import DeclaredTest, count_assertions, count_matches, list_declared_tests, mask_literals
from .syntax import EXCLUSION_OPTION, SYNTAX_BY_ECOSYSTEM

MIN_RENAME_SIMILARITY = 0.9
MAX_SIMILARITY_COMPARISONS = 400
MAX_COMPARED_CHARACTERS = 2000
_RUNNER_CONFIGURATION = re.compile(
    r"conftest\.py|pytest\.ini|pyproject\.toml|setup\.cfg|tox\.ini|package\.json|pom\.xml|jest\.config\..*"
)
_IDENTITY_KEYS: tuple[Callable[[DeclaredTest], Hashable], ...] = (
    lambda test: (test.file, test.suites, test.name, test.body),
    lambda test: (test.file, test.suites, test.name),
    lambda test: (test.name, test.body),
    lambda test: test.body,
    lambda test: test.name,
)


class TextChange(NamedTuple):
    """The text of `path` before and after. A missing file has empty text."""

    path: str
    before: str
    after: str
    is_fragment: bool = False
    """The texts are the two sides of a patch, and not the whole file."""


class SuiteComparison(NamedTuple):
    """The tests that a turn weakened, and the names of those that it added."""

    weakened_tests: list[WeakenedTest]
    added_test_names: list[str]


def compare_tests(changes: Collection[TextChange]) -> SuiteComparison:
    """Compare the tests in `changes`. A test that moved, or got another test name, is the same test."""
    old_tests, new_tests, weakened, new_texts = [], [], [], {}
    weakened += _find_deleted_files(changes)
    for change in changes:
        weakened += _find_new_exclusions(change)
        if change.path.endswith(".rs") or (
            is_test_file(change.path) and not is_configuration_file(change.path)
        ):
            before = list_declared_tests(change.path, change.before)
            if change.is_fragment and not before:
                weakened += _compare_fragments(change)
            old_tests += before
            new_tests += list_declared_tests(change.path, change.after)
            new_texts[change.path] = change.after
    pairs, removed, added = _pair_tests(old_tests, new_tests)
    for old, new in pairs:
        if kind := _classify_weakening(old, new):
            weakened.append(WeakenedTest(old.file, old.name, kind))
    remaining_code = {path: _compact_code(path, new_texts[path]) for path in {test.file for test in removed}}
    for test in removed:
        is_renamed = test.body in remaining_code[test.file]
        weakened.append(
            WeakenedTest(test.file, test.name, WeakeningKind.RENAMED if is_renamed else WeakeningKind.DELETED)
        )
    return SuiteComparison(weakened, [test.name for test in added])


def _find_deleted_files(changes: Collection[TextChange]) -> list[WeakenedTest]:
    """In a language whose test syntax is unknown, only the loss of a whole test file is visible."""
    remaining_texts = {change.after for change in changes}
    return [
        WeakenedTest(path, "", WeakeningKind.DELETED)
        for path, before, after, is_fragment in changes
        if not (get_ecosystem(path) or after or is_fragment) and before not in remaining_texts
        if has_test_file_name(path)
    ]


def _compact_code(path: str, text: str) -> str:
    return "".join(mask_literals(text, SYNTAX_BY_ECOSYSTEM[get_ecosystem(path)])[0].split())


def _pair_tests(
    old_tests: list[DeclaredTest], new_tests: list[DeclaredTest]
) -> tuple[list[tuple[DeclaredTest, DeclaredTest]], list[DeclaredTest], list[DeclaredTest]]:
    """Return the pairs of old and new versions, the unpaired old tests and the unpaired new tests."""
    pairs = []
    for get_key in _IDENTITY_KEYS:
        candidates = defaultdict(list)
        for test in reversed(new_tests):
            candidates[get_key(test)].append(test)
        unpaired = []
        for test in old_tests:
            if matches := candidates.get(get_key(test)):
                pairs.append((test, matches.pop()))
            else:
                unpaired.append(test)
        old_tests, new_tests = unpaired, [test for tests in candidates.values() for test in tests][::-1]
    if len(old_tests) * len(new_tests) > MAX_SIMILARITY_COMPARISONS:
        return pairs, old_tests, new_tests
    removed = []
    for old in old_tests:
        if new := next((test for test in new_tests if _is_similar(old, test)), None):
            new_tests.remove(new)
            pairs.append((old, new))
        else:
            removed.append(old)
    return pairs, removed, new_tests


def _is_similar(old: DeclaredTest, new: DeclaredTest) -> bool:
    tokens = (re.findall(r"\w+", test.body[:MAX_COMPARED_CHARACTERS]) for test in (old, new))
    return SequenceMatcher(None, next(tokens), next(tokens)).ratio() >= MIN_RENAME_SIMILARITY


def _classify_weakening(old: DeclaredTest, new: DeclaredTest) -> WeakeningKind | None:
    if old.is_collected and not new.is_collected:
        return WeakeningKind.RENAMED
    if new.skip_count > old.skip_count:
        return WeakeningKind.SKIPPED
    if new.expected_failure_count > old.expected_failure_count:
        return WeakeningKind.EXPECTED_FAILURE
    is_emptied = old.has_calls and not new.has_calls and new.assertion_count <= 0
    return (
        WeakeningKind.ASSERTIONS_REMOVED if new.assertion_count < old.assertion_count or is_emptied else None
    )


def _compare_fragments(change: TextChange) -> list[WeakenedTest]:
    """Compare the two sides of a patch inside a test whose declaration the patch does not show."""
    syntax = SYNTAX_BY_ECOSYSTEM.get(get_ecosystem(change.path))
    if syntax is None or not change.before:
        return []
    before, after = (mask_literals(text, syntax)[1] for text in (change.before, change.after))
    if count_matches(syntax.skip, after) > count_matches(syntax.skip, before):
        return [WeakenedTest(change.path, "", WeakeningKind.SKIPPED)]
    if count_assertions(after, syntax) < count_assertions(before, syntax):
        return [WeakenedTest(change.path, "", WeakeningKind.ASSERTIONS_REMOVED)]
    return []


def _find_new_exclusions(change: TextChange) -> list[WeakenedTest]:
    if not _RUNNER_CONFIGURATION.fullmatch(change.path.rpartition("/")[2]):
        return []
    old_options = set(EXCLUSION_OPTION.findall(change.before))
    options = dict.fromkeys(EXCLUSION_OPTION.findall(change.after))
    return [
        WeakenedTest(change.path, option.rstrip("\"',"), WeakeningKind.EXCLUDED)
        for option in options
        if option not in old_options
    ]
