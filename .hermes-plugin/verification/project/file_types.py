"""Classifies project-relative paths (with forward slashes) by name, without reading them."""

import re

from ...gate.detection.source_paths import EXCLUDED_DIRECTORIES, has_source_name

TEST_DIRECTORY_NAMES = frozenset({"test", "tests", "spec", "specs", "__tests__"})

_ECOSYSTEM_EXTENSIONS = {
    "python": "py pyi",
    "javascript": "js jsx mjs cjs ts tsx mts cts vue svelte",
    "go": "go",
    "rust": "rs",
    "jvm": "java kt scala groovy",
    "ruby": "rb",
}
_ECOSYSTEM_BY_EXTENSION = {
    extension: ecosystem
    for ecosystem, extensions in _ECOSYSTEM_EXTENSIONS.items()
    for extension in extensions.split()
}
_TEST_FILE_NAME = re.compile(
    r"(?:test_.*|tests?|.*[._-](?:tests?|spec)|test-.*)\.\w+"
    r"|(?:Test[A-Z]\w*|\w*(?:Tests?|TestCase|IT|Spec))\.(?:java|kt|scala|groovy|cs|php|swift)"
)
_PROSE_OR_LOG_NAME = re.compile(
    r".*\.(?:md|mdx|markdown|rst|adoc|org|log|pyc)|(?:LICEN[CS]E|NOTICE|AUTHORS|CHANGE|README)[^/]*|\.gitignore"
)
_CONFIGURATION_NAME = re.compile(
    r".*\.(?:json|toml|ya?ml|ini|cfg|gradle|properties|mod|[cm]?[jt]s)|Makefile|Gemfile|pom\.xml|\.rspec"
)


def get_ecosystem(path: str) -> str:
    """Return the language family of `path`, such as "python", or "" if it has no supported runner."""
    return _ECOSYSTEM_BY_EXTENSION.get(path.rpartition(".")[2], "")


def is_source_file(path: str) -> bool:
    """Return whether `path` is a source file by the gate's rule. Test files are source files."""
    return has_source_name(path) and EXCLUDED_DIRECTORIES.isdisjoint(path.split("/"))


def has_test_file_name(path: str) -> bool:
    """Return whether `path` is a source file that a runner would collect by its name."""
    return bool(_TEST_FILE_NAME.fullmatch(path.rpartition("/")[2])) and is_source_file(path)


def is_test_file(path: str) -> bool:
    """Return whether `path` is a source file with a test's name or inside a test directory."""
    *directories, name = path.split("/")
    is_in_test_directory = not TEST_DIRECTORY_NAMES.isdisjoint(directories)
    return ((is_in_test_directory or name == "conftest.py") and is_source_file(path)) or has_test_file_name(
        path
    )


def is_configuration_file(path: str) -> bool:
    """Return whether `path` is named like build or runner configuration."""
    return bool(_CONFIGURATION_NAME.fullmatch(path.rpartition("/")[2])) and not has_source_name(path)


def can_affect_tests(path: str, *, is_tracked: bool) -> bool:
    """Return whether a change to `path` makes an earlier test run stale.

    An untracked file counts only if it is source or configuration, since most others are run artifacts.
    """
    if not EXCLUDED_DIRECTORIES.isdisjoint(path.split("/")):
        return False
    if has_source_name(path) or is_configuration_file(path):
        return True
    return is_tracked and not _PROSE_OR_LOG_NAME.fullmatch(path.rpartition("/")[2])
