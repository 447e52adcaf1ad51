"""Finds the existing tests most related to a changed source file, by file names, imports and symbols."""

import os
import re
import time
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from ..gate.detection.source_paths import EXCLUDED_DIRECTORIES
from ..verification.changes.git import find_work_tree
from ..verification.project.file_types import get_ecosystem, has_test_file_name, is_source_file, is_test_file
from .project_files import format_path, list_git_files

MAX_NOTE_LENGTH = 199
MAX_TESTS = 3
TIME_LIMIT_SECONDS = 0.5
MAX_READ_BYTES = 128 * 1024
MAX_SYMBOLS = 40
MAX_DIRECTORIES_WITHOUT_GIT = 500
MIN_SCORE = 3
MIN_SHARE_OF_BEST_SCORE = 0.3

PACKAGE_FILE_STEMS = frozenset({"__init__", "index", "mod", "lib", "main"})
GENERIC_WORDS = frozenset({"test", "tests", "spec", "specs", "src", "lib", "main", "java", "unit", "it"})
SUPPORT_FILE = re.compile(
    r"(?i)(?:^|/)(?:fixtures?|testdata|data|support|helpers?|mocks?|utils?|common)/"
    r"|(?:^|[/_])(?:conftest|__init__|setup|helpers?|utils?|common|mod)\.\w+$"
)
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\da-zA-Z_]+")
DEFINITION = re.compile(
    r"^(?:(?: {2,4}|\t)(?=class|module|pub|static))?"
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|abstract|final|static|async|sealed|data)[ \t]+){0,4}"
    r"(?:def|class|function|func(?: \([^)\n]*\))?|fn|struct|enum|interface|trait|type|const|module|object)"
    r"[ \t]+([^\W\d_]\w{3,80})",
    re.MULTILINE,
)
IMPORT_KEYWORD = re.compile(r"\b(?:import|from|require|require_relative|use|using|include|source|load)\b")


def build_related_tests_note(root: Path, changed_path: Path) -> str:
    """Return a note of at most `MAX_NOTE_LENGTH` characters that names the tests of `changed_path`.

    Paths in the note are relative to `root`, or to the file's own work tree if that is another one. The
    result is empty if no test is related, or if the file is itself a test.
    """
    root, path = Path(os.path.realpath(root)), Path(os.path.realpath(root / changed_path))
    work_tree = find_work_tree(path)
    if work_tree and not (path.is_relative_to(root) and root.is_relative_to(work_tree)):
        root = work_tree
    if not path.is_relative_to(root):
        return ""
    files = list_git_files(root) if work_tree else _walk_files(root)
    note = ""
    for test in filter(None, map(format_path, find_related_tests(root, path.relative_to(root), files))):
        extended = f"{note}, {test}" if note else f"Related tests: {test}"
        if len(extended) <= MAX_NOTE_LENGTH:
            note = extended
    return note


def find_related_tests(root: Path, source_path: Path, files: list[str]) -> list[str]:
    """Return up to `MAX_TESTS` of `files` that test `source_path`, best first. Paths are relative to `root`.

    Tests are read in order of name similarity until `TIME_LIMIT_SECONDS` has elapsed.
    """
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    source = PurePosixPath(source_path.as_posix())
    if not is_source_file(str(source)) or is_test_file(str(source)):
        return []
    module = source.parent if source.stem in PACKAGE_FILE_STEMS and source.parent.name else source
    module_name = module.name.partition(".")[0]
    scores = _score_paths(module_name, source, files)
    symbols = list(dict.fromkeys(DEFINITION.findall(_read_text(root / source))))[:MAX_SYMBOLS]
    symbols_by_test, importers = {}, set()
    for test in sorted(scores, key=lambda test: -scores[test]):
        if time.monotonic() > deadline:
            break
        text = _read_text(root / test)
        symbols_by_test[test] = [symbol for symbol in symbols if _find_word_offsets(symbol, text)]
        if _imports_module(text, module_name):
            importers.add(test)
    # A symbol that many tests mention says little about any one of them.
    test_counts = Counter(symbol for matches in symbols_by_test.values() for symbol in matches)
    for test, matches in symbols_by_test.items():
        if test in importers or source.suffix not in (".py", ".js", ".ts") or len(matches) > 1:
            scores[test] += min(6, sum(3 / test_counts[symbol] ** 0.5 for symbol in matches))
        elif matches and not matches[0].isalpha():
            scores[test] += 3 / test_counts[matches[0]] ** 0.5
        scores[test] += 3 * (test in importers)
    threshold = max(MIN_SCORE, MIN_SHARE_OF_BEST_SCORE * max(scores.values(), default=0))
    related = [test for test, score in scores.items() if score >= threshold]
    return sorted(related, key=lambda test: (-scores[test], len(test), test))[:MAX_TESTS]


def _score_paths(module_name: str, source: PurePosixPath, files: list[str]) -> dict[str, float]:
    """Return, for each test in the language of `source`, how similar its path is to that of `source`."""
    ecosystem = get_ecosystem(source.name)
    name_words, directory_words = _split_name(module_name), _split_name(str(source.parent))
    scores: dict[str, float] = {}
    for file in files:
        lower_case = file.lower()
        if ("test" not in lower_case and "spec" not in lower_case) or get_ecosystem(file) != ecosystem:
            continue
        if has_test_file_name(file) or (is_test_file(file) and not SUPPORT_FILE.search(file)):
            directory, _, name = file.rpartition("/")
            test_words, test_directory_words = _split_name(name.rpartition(".")[0]), _split_name(directory)
            score = 2 * _compute_similarity(directory_words, test_directory_words | test_words - name_words)
            if name_words and name_words <= test_words | test_directory_words:
                score += 2.5
            score += 8 * _compute_similarity(name_words, test_words - (directory_words - name_words)) ** 2
            # The tests of a Go file are in its directory.
            scores[file] = score - 9 * (ecosystem == "go" and (directory or ".") != str(source.parent))
    return scores


def _split_name(name: str) -> set[str]:
    words = {word.lower() for word in WORD.findall(name)} - GENERIC_WORDS
    return {word.removesuffix("s") for word in words}


def _compute_similarity(first: set[str], second: set[str]) -> float:
    return len(first & second) / (len(first | second) or 1)


def _find_word_offsets(word: str, text: str) -> list[int]:
    """Return the offsets of up to 20 occurrences of `word` in `text` as a whole word."""
    if word not in text:
        return []
    # A pattern that starts with a literal is searched much faster than one that starts with `\b`.
    pattern = rf"{re.escape(word)}(?![\w-])(?<![\w-]{re.escape(word)})"
    return [match.start() for match in islice(re.finditer(pattern, text), 20)]


def _imports_module(text: str, module_name: str) -> bool:
    for offset in _find_word_offsets(module_name, text):
        line = text[max(0, offset - 200) : offset].rpartition("\n")[2].lstrip()
        is_statement = IMPORT_KEYWORD.match(line.removeprefix("} ").removeprefix("#"))
        if is_statement or "require(" in line or "import(" in line:
            return True
    return False


def _read_text(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(MAX_READ_BYTES).decode("utf-8-sig", errors="replace")
    return ""


def _walk_files(root: Path) -> list[str]:
    files: list[str] = []
    for directory, subdirectories, names in islice(os.walk(root), MAX_DIRECTORIES_WITHOUT_GIT):
        subdirectories[:] = sorted(d for d in subdirectories if d[0] != "." and d not in EXCLUDED_DIRECTORIES)
        files += (Path(directory, name).relative_to(root).as_posix() for name in names)
    return files
