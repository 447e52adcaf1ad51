"""Parses `checks.sh` without running it. quorum allows only one simple command on each line."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.quorum.story import read_text, split_commas

Phase = Literal["pre", "post"]

MAX_DIRECTIVE_LINES = 21

_WORD_PART = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^ \t'"\\;&|()<>`]+)""")
_WORD = re.compile(rf"(?!#)(?:{_WORD_PART.pattern})+")
_FUNCTION_START = re.compile(r"(?:function\s+)?(pre|post)\s*\(\)\s*\{")
_SYNTAX_ADVICE = "write one check on each line, with no comment after it, and quote any of ; & | ( ) < > `"


@dataclass(frozen=True)
class ShellWord:
    """One shell word."""

    source: str
    text: str
    """`source` with the shell's quoting removed."""
    has_variable: bool
    """True if it contains a variable or a command, so that its value is known only in the sandbox."""
    has_glob: bool
    """True if the shell may expand it to file names."""


@dataclass(frozen=True)
class CheckLine:
    """One check in `pre()` or `post()`."""

    number: int
    phase: Phase
    is_negated: bool
    words: tuple[ShellWord, ...]
    """The verb and its arguments."""


def split_words(line: str) -> list[ShellWord]:
    """Split `line` as bash would. Raise ValueError if it is not one simple command."""
    if _WORD.sub("", line).strip(" \t"):
        raise ValueError(_SYNTAX_ADVICE)
    return [_parse_word(match[0]) for match in _WORD.finditer(line)]


def _parse_word(source: str) -> ShellWord:
    texts, has_variable, has_glob = [], False, False
    for single, double, escaped, bare in _WORD_PART.findall(source):
        texts += [single, re.sub(r'\\([$`"\\])', r"\1", double), escaped, bare]
        has_variable |= "$" in bare or bool(re.search("[$`]", re.sub(r"\\.", "", double)))
        has_glob |= bool(re.search(r"[*?\[{~]", bare))
    return ShellWord(source, "".join(texts), has_variable, has_glob)


def parse_directive(text: str, name: str) -> list[str] | None:
    """Return the values of the comment `# NAME: a, b` at the top of `text`, or None if there is none."""
    for line in text.split("\n")[:MAX_DIRECTIVE_LINES]:
        if match := re.fullmatch(rf"#\s*{name}:(.+)", line.strip()):
            return split_commas(match[1])
    return None


def parse_checks_file(text: str, path: Path) -> list[CheckLine]:
    """Return the checks in `text`. Raise UserError, naming `path` and the line, if it is malformed."""
    lines: list[CheckLine] = []
    defined_phases: list[Phase] = []
    phase: Phase | None = None
    for number, line in enumerate((line.strip(" \t") for line in text.split("\n")), 1):
        if not line or line.startswith("#") or (phase and line == ":"):
            continue
        try:
            if phase and line == "}":
                phase = None
            elif phase:
                words = split_words(line)
                is_negated = words[0].text == "not" and len(words) > 1
                lines.append(CheckLine(number, phase, is_negated, tuple(words[is_negated:])))
            elif opening := _FUNCTION_START.fullmatch(line):
                phase = "pre" if opening[1] == "pre" else "post"
                defined_phases.append(phase)
            else:
                raise ValueError("only `pre() {` and `post() {` are allowed here, each on a line of its own")
        except ValueError as error:
            raise UserError(f"{path}:{number}: {error}") from error
    if phase or sorted(defined_phases) != ["post", "pre"]:
        raise UserError(f"{path}: define pre() and post() once each, and close each with a `}}` line")
    return lines


class _ManifestEntry(BaseModel):
    phase: Phase
    check: str
    args: tuple[str, ...] | None
    """None matches any arguments."""
    is_negated: bool = Field(alias="negated")
    count: int = Field(ge=1)


class _ChecksManifest(BaseModel):
    schema_version: Literal[1]
    entries: list[_ManifestEntry]


def validate_manifest(lines: list[CheckLine], path: Path) -> None:
    """Raise UserError unless the manifest at `path` lists exactly `lines`. quorum checks this after a run."""
    remedy = "Write it again with `quorum check --update-manifests`, or delete it."
    try:
        entries = _ChecksManifest.model_validate_json(read_text(path)).entries
    except ValidationError as error:
        problem = error.errors()[0]
        location = ".".join(map(str, problem["loc"])) or "top level"
        raise UserError(f"{path}: {location}: {problem['msg']}. {remedy}") from error
    expected: Counter[tuple[Phase, bool, str, tuple[str, ...] | None]] = Counter()
    for entry in entries:
        expected[entry.phase, entry.is_negated, entry.check, entry.args] += entry.count
    for line in lines:
        words = [word.text for word in line.words]
        verb, *arguments = words[1:] if words[0] == "check-transcript" and not line.is_negated else words
        exact_key, wildcard_key = (
            (line.phase, line.is_negated, verb, args) for args in (tuple(arguments), None)
        )
        key = exact_key if expected[exact_key] else wildcard_key
        if not expected[key]:
            raise UserError(f"{path} lacks the check on line {line.number} of checks.sh. {remedy}")
        expected[key] -= 1
    for phase, _, verb, _ in +expected:
        raise UserError(f"{path} lists a `{verb}` that {phase}() in checks.sh lacks. {remedy}")
