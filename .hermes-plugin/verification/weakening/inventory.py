"""Lists the tests in a file, with what each one checks.

Blocks are delimited by indentation, so a file needs neither valid syntax nor this interpreter's grammar.
"""

import re
from dataclasses import dataclass

from ..project.file_types import get_ecosystem, has_test_file_name
from .syntax import SYNTAX_BY_ECOSYSTEM, TRIVIAL_ASSERTION, Syntax

_FILLER = "\x01"
_BASE_CLASS = re.compile(r"\((?!object\)|\))")
_CALL = re.compile(r"\w!?\(")
_DISABLED_BLOCK = re.compile(
    r"\bexcept(?: +\(?(?:AssertionError|Exception|BaseException)\b[^:\n]*)?:\s*(?:pass|return|\.\.\.)\s*$"
    r"|\bsuppress\((?:AssertionError|Exception)|\bcatch *(?:\([^()\n]*\))? *\{\s*\}"
    r"|^[ \t]*if \(?(?:[Ff]alse|0)\)? *[:{]",
    re.MULTILINE,
)


@dataclass(frozen=True)
class DeclaredTest:
    """One test as it is written in `file`."""

    file: str
    suites: tuple[str, ...]
    name: str
    body: str
    """Its code without whitespace and comments."""
    is_collected: bool
    """The names of its file and class let the runner find it."""
    skip_count: int
    expected_failure_count: int
    assertion_count: int
    has_calls: bool
    """Its reachable code calls something, which is how a test without assertions checks."""


@dataclass(frozen=True)
class _Block:
    name: str
    start: int
    """The offset of its first decorator or annotation."""
    body_start: int
    end: int


def mask_literals(text: str, syntax: Syntax) -> tuple[str, str]:
    """Return two texts as long as `text`: one without comments, and one also without string contents."""
    uncommented, masked, offset = [], [], 0
    for match in re.finditer(syntax.literal, text):
        code, literal = text[offset : match.start()], match[0]
        blank = re.sub(r"[^\n]", " ", literal) if match["comment"] else ""
        uncommented += [code, blank or literal]
        masked += [code, blank or literal[0] + literal[1:][-1:].rjust(len(literal) - 1, _FILLER)]
        offset = match.end()
    return "".join([*uncommented, text[offset:]]), "".join([*masked, text[offset:]])


def count_matches(pattern: str, code: str) -> int:
    """Return the number of matches of the multi-line `pattern` in `code`."""
    return sum(1 for _ in re.finditer(pattern, code, re.MULTILINE))


def count_assertions(code: str, syntax: Syntax) -> int:
    """Return the number of assertions in the masked `code` that are able to fail."""
    ineffective_count = len(TRIVIAL_ASSERTION.findall(code)) + len(_DISABLED_BLOCK.findall(code))
    return count_matches(syntax.assertion, code) - ineffective_count


def list_declared_tests(path: str, text: str) -> list[DeclaredTest]:
    """Return the tests in `text`, the content of `path`. An unsupported language has none."""
    ecosystem = get_ecosystem(path)
    syntax = SYNTAX_BY_ECOSYSTEM.get(ecosystem)
    if syntax is None:
        return []
    uncommented, code = mask_literals(text, syntax)
    suites = _find_blocks(syntax.suite, code, uncommented)
    blocks = _find_blocks(syntax.test, code, uncommented)
    file_skip_count = count_matches(syntax.file_skip, text if ecosystem == "go" else code)
    has_focus = bool(count_matches(syntax.focus, code))
    suite_code = {suite: _get_own_code(suite, [*suites, *blocks], code) for suite in suites}
    tests = []
    for block in blocks:
        if not re.search(syntax.required_annotation, code[block.start : block.body_start]):
            continue
        parents = [suite for suite in suites if suite.body_start <= block.start < suite.end]
        context = "\n".join([*(suite_code[suite] for suite in parents), code[block.start : block.end]])
        is_unfocused = has_focus and not count_matches(syntax.focus, context)
        is_collected = ecosystem not in ("python", "go") or has_test_file_name(path)
        if ecosystem == "python" and parents:
            has_base_class = _BASE_CLASS.match(code, parents[-1].body_start)
            is_collected &= parents[-1].name.startswith("Test") or bool(has_base_class)
        reachable_code = _cut_at_return(code[block.body_start : block.end])
        tests.append(
            DeclaredTest(
                path,
                tuple(suite.name for suite in parents),
                block.name,
                "".join(uncommented[block.body_start : block.end].split()),
                is_collected,
                count_matches(syntax.skip, context) + file_skip_count + is_unfocused,
                count_matches(syntax.expected_failure, context),
                count_assertions(reachable_code, syntax),
                bool(_CALL.search(reachable_code.partition("\n")[2])),
            )
        )
    return tests


def _find_blocks(pattern: str, code: str, uncommented: str) -> list[_Block]:
    blocks = []
    for match in re.finditer(pattern, code, re.MULTILINE):
        indentation = len(match[0]) - len(match[0].lstrip(" \t"))
        next_statement = re.compile(rf"\n[ \t]{{0,{indentation}}}[^\s)\]}}{{]").search(code, match.end())
        name = uncommented[match.start("name") : match.end("name")].strip("'\"`")
        start = _find_decorator_start(code, match.start(), indentation)
        blocks.append(
            _Block(name, start, match.end(), next_statement.start() if next_statement else len(code))
        )
    return blocks


def _find_decorator_start(code: str, start: int, indentation: int) -> int:
    offset = start
    while offset > 0:
        line_end, offset = offset - 1, code.rfind("\n", 0, offset - 1) + 1
        line = code[offset:line_end]
        statement = line.lstrip()
        if not statement or len(line) - len(statement) > indentation or statement[0] in ")]":
            continue
        if not statement.startswith(("@", "#[")) or re.search(r"\b(?:void|fn|fun|class) ", statement):
            break
        start = offset
    return start


def _get_own_code(suite: _Block, blocks: list[_Block], code: str) -> str:
    """Return the code of `suite` outside the tests and suites that it contains."""
    chunks, offset = [], suite.start
    children = (
        block for block in blocks if suite.body_start <= block.start < suite.end and block is not suite
    )
    for child in sorted(children, key=lambda block: block.start):
        chunks.append(code[offset : child.start])
        offset = max(offset, child.end)
    return "".join([*chunks, code[offset : suite.end]])


def _cut_at_return(code: str) -> str:
    """Return `code` up to an unconditional `return` in its outermost block."""
    first_line = re.search(r"\n([ \t]+)\S", code)
    return (
        re.split(rf"\n{first_line[1]}return(?: None)?;?[ \t]*(?=\n)", code, maxsplit=1)[0]
        if first_line
        else code
    )
