"""Tells how much of a project's suite a test command selects."""

import posixpath
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from ..project.file_types import TEST_DIRECTORY_NAMES, get_ecosystem, has_test_file_name

_BUILD_DIRECTORY_NAMES = ("build", "out")


def is_inside(path: str, directory: str) -> bool:
    """Return whether the normalized relative `path` is `directory` or below it."""
    return directory in (".", path) or path.startswith(f"{directory}/")


def is_outside_project(path: str) -> bool:
    """Return whether the normalized `path`, relative to a project's root if inside it, is outside."""
    return path.startswith(("/", "../")) or path[1:3] == ":/"


def selects_all_tests(selectors: Collection[str], files: Iterable[str], ecosystems: Collection[str]) -> bool:
    """Return whether `selectors` (paths, globs or dotted modules) match every test file of `ecosystems`."""
    patterns = {*selectors, *(f"{selector.replace('.', '/')}.py" for selector in selectors)}
    test_files = [
        path
        for path in files
        if "test" in path.lower() or "spec" in path
        if has_test_file_name(path) and (not ecosystems or get_ecosystem(path) in ecosystems)
    ]
    return bool(test_files) and all(
        any(is_inside(path, pattern) or _matches_glob(path, pattern) for pattern in patterns)
        for path in test_files
    )


def _matches_glob(path: str, pattern: str) -> bool:
    return (
        "*" in pattern
        and fnmatchcase(path, pattern)
        and ("**" in pattern or path.count("/") == pattern.count("/"))
    )


def can_cover(directory: str, changed_files: Iterable[str]) -> bool:
    """Return whether tests run in `directory` can exercise any of `changed_files`.

    Tests in one package of a monorepo say nothing about a change in another.
    """
    parts = directory.split("/")
    for index, name in enumerate(parts):
        if name in TEST_DIRECTORY_NAMES or name in _BUILD_DIRECTORY_NAMES:
            directory = posixpath.join(".", *parts[:index]).removeprefix("./")
            break
    return any(is_inside(path, directory) for path in changed_files)
