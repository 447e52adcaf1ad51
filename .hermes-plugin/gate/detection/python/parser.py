"""Parses Python code that may use syntax newer than this interpreter's."""

import ast
import re
import warnings

from ..source_paths import UNKNOWN

MAX_CODE_LENGTH = 24 * 1024
MAX_LITERAL_LENGTH = 2048
MAX_PLACEHOLDER_LINES = 200
MAX_REPAIRS = 8

STRING_START = re.compile(r"""#[^\n]*+|'''|\"\"\"|'|\"""")
STRING_REST = {
    quote: re.compile(rf"[^{quote[0]}\\]*+(?:(?:\\.|(?!{quote}){quote[0]})[^{quote[0]}\\]*+)*", re.DOTALL)
    for quote in ("'''", '"""', "'", '"')
}
# Rewrites of the syntax of Python 3.12 to 3.15. They may alter string contents, which paths rarely depend on.
DOWNGRADES = [
    (r"""(\bf["'][^"'\n]{0,200}(?<!\{)\{)\s*\n[^{}]{1,400}\}""", r"\1_}"),
    (r"""(?<!\{)\{(?=[^{}\n]{0,200}["'\\])(?!\s*["'])(?:[^{}\n]|\{[^{}\n]*\}){1,200}\}""", "{_}"),
    (r"""(?<![\w'"\\.-])(?:t|rt|tr)(?=["'])""", "f"),
    (r"(?m)^([ \t]*except)\b[^:\n]*:", r"\1 Exception:"),
    (r"\b((?:def|class) \w+)\[.*?\](?=[(:])", r"\1"),
    (r"(?m)(^[ \t]*|; *)(?:lazy (?=import|from)|type (?=\w+ *[=\[]))", r"\1"),
    (r"([\[({])\*\*?(?=[^\n]{1,200} for )", r"\1"),
    (r"""\{(["'])(?:\\.|[^\\\n]){0,40}?\1\.\w+\([^{}\n]*\}""", "{_}"),
]


def shorten_code(code: str) -> str:
    """Return `code` within `MAX_CODE_LENGTH` by replacing long string literals, or "" if that fails."""
    if len(code) <= MAX_CODE_LENGTH:
        return code
    shortened, position = "", 0
    while len(shortened) <= MAX_CODE_LENGTH and (start := STRING_START.search(code, position)):
        shortened += code[position : start.end()]
        position, quote = start.end(), start[0]
        if quote in STRING_REST and (rest := STRING_REST[quote].match(code, position)):
            line_count = min(rest[0].count("\n"), MAX_PLACEHOLDER_LINES) if len(quote) == 3 else 0
            shortened += rest[0] if len(rest[0]) <= MAX_LITERAL_LENGTH else "_\n" * line_count + "_"
            shortened += quote
            position = rest.end() + len(quote)
    shortened += code[position:]
    return shortened if len(shortened) <= MAX_CODE_LENGTH else ""


def parse_python(code: str) -> list[ast.stmt]:
    """Return the statements of `code`, or none if it cannot be parsed.

    After a syntax error, `DOWNGRADES` are applied, and then each line that still fails is replaced.
    """
    # An invalid escape sequence would print a warning, and `catch_warnings` is not thread-safe.
    warnings.filterwarnings("ignore", module="<superpowers>")
    code = code.replace(UNKNOWN, "_")
    for attempt in range(MAX_REPAIRS):
        try:
            return ast.parse(code, "<superpowers>").body
        except (ValueError, MemoryError):
            break
        except SyntaxError as error:
            if attempt:
                code = _replace_line(code, (error.lineno or 1) - 1)
                continue
            for pattern, replacement in DOWNGRADES:
                code = re.sub(pattern, replacement, code)
    return []


def _replace_line(code: str, index: int) -> str:
    lines = code.split("\n")
    for line in lines[index : index + 1]:
        indentation = line[: len(line) - len(line.lstrip())]
        lines[index] = indentation + ("if _:" if line.rstrip().endswith(":") else "_")
    return "\n".join(lines)
