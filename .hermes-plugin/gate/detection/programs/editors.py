"""Programs that change files in place: stream editors, line editors and formatters."""

import re
from typing import NamedTuple

from ..source_paths import split_words
from .invocation import Invocation

PYTHON_EXTENSIONS = split_words("py pyi ipynb")
JAVASCRIPT_EXTENSIONS = split_words("js jsx mjs cjs ts tsx mts cts vue svelte")
WEB_EXTENSIONS = JAVASCRIPT_EXTENSIONS | split_words("css scss less html")
CLANG_EXTENSIONS = split_words("c h cc cpp cxx hh hpp m mm cu java cs proto")
SAVE_COMMAND = re.compile(r"(?:^|[\n|+])[ \t]*+:?(?:wq?a?|xa?|update)!?[ \t]*+(?:$|[\n|])")
CHECK_FLAGS = "--check --check-only --diff --dry-run --list-different --fix-dry-run"


class Formatter(NamedTuple):
    extensions: frozenset[str]
    write_flags: str = ""
    """Flags that enable writing. If empty, the formatter writes unless a check flag is present."""
    check_flags: str = ""
    value_flags: str = ""


FORMATTERS = {
    "black": Formatter(
        PYTHON_EXTENSIONS, check_flags="-c --code", value_flags="-l --line-length -t --target-version"
    ),
    "isort": Formatter(PYTHON_EXTENSIONS, check_flags="-c -d", value_flags="--profile -l"),
    "ruff format": Formatter(PYTHON_EXTENSIONS, value_flags="--line-length"),
    "ruff check": Formatter(
        PYTHON_EXTENSIONS, "--fix --fix-only", value_flags="--select --ignore --extend-select"
    ),
    "autopep8": Formatter(PYTHON_EXTENSIONS, "-i --in-place"),
    "autoflake": Formatter(PYTHON_EXTENSIONS, "-i --in-place"),
    "yapf": Formatter(PYTHON_EXTENSIONS, "-i --in-place"),
    "pyupgrade": Formatter(PYTHON_EXTENSIONS),
    "prettier": Formatter(WEB_EXTENSIONS, "-w --write"),
    "eslint": Formatter(JAVASCRIPT_EXTENSIONS, "--fix", value_flags="--ext -c"),
    "stylelint": Formatter(WEB_EXTENSIONS, "--fix"),
    **{
        f"biome {subcommand}": Formatter(WEB_EXTENSIONS, "--write --fix --apply")
        for subcommand in ("check", "format", "lint")
    },
    "deno fmt": Formatter(WEB_EXTENSIONS),
    "gofmt": Formatter(split_words("go"), "-w"),
    "goimports": Formatter(split_words("go"), "-w"),
    "go fmt": Formatter(split_words("go"), check_flags="-n"),
    "rustfmt": Formatter(split_words("rs"), check_flags="--emit", value_flags="--edition"),
    "cargo fmt": Formatter(split_words("rs"), value_flags="-p"),
    "cargo fix": Formatter(split_words("rs"), value_flags="-p"),
    "cargo clippy": Formatter(split_words("rs"), "--fix", value_flags="-p"),
    "clang-format": Formatter(CLANG_EXTENSIONS, "-i"),
    "rubocop": Formatter(split_words("rb rake"), "-a -A --autocorrect --autocorrect-all"),
    "shfmt": Formatter(split_words("sh bash"), "-w", value_flags="-i"),
}


def evaluate_sed(invocation: Invocation) -> None:
    options = invocation.parse_options("-e -f -l --expression --file", attached_flags="i")
    if options.has_flag("-i --in-place"):
        operands = [word for word in options.operands if word]  # BSD's `-i ''`
        record_edits(invocation, operands[0 if options.has_flag("-e -f --expression --file") else 1 :])


def evaluate_awk(invocation: Invocation) -> None:
    options = invocation.parse_options("-i -v -F -f")
    if "inplace" in options.get_values("-i"):
        record_edits(invocation, options.operands[0 if options.has_flag("-f") else 1 :])


def evaluate_line_editor(invocation: Invocation) -> None:
    options = invocation.parse_options("-c -u -S -p --cmd")
    commands = [*options.get_values("-c"), *(word for word in options.operands if word.startswith("+"))]
    if any(SAVE_COMMAND.search(text[-4096:]) for text in [*commands, invocation.stdin()]):
        for word in options.operands:
            if not word.startswith("+"):
                invocation.changes.record_write(invocation.resolve_path(word))


def record_edits(invocation: Invocation, words: list[str]) -> None:
    for word in words:
        invocation.changes.record_edit(invocation.resolve_path(word))


def evaluate_formatter(invocation: Invocation) -> None:
    subcommand = " ".join([invocation.name, *invocation.args[:1]])
    formatter = FORMATTERS.get(subcommand) or FORMATTERS.get(invocation.name)
    if not formatter:
        return
    options = invocation.parse_options(f"{formatter.value_flags} --config --exclude --ignore-path")
    if options.has_flag(f"{CHECK_FLAGS} {formatter.check_flags}") or "--check" in options.operands:
        return
    if formatter.write_flags and not options.has_flag(formatter.write_flags):
        return
    words = options.operands[subcommand in FORMATTERS :]
    for word in words if words and invocation.name != "cargo" else ["."]:
        pattern = re.sub(r"\{[\w,]*+\}", "*", word.removesuffix("/..."))
        invocation.changes.record_tree_edit(invocation.resolve_path(pattern), formatter.extensions)


RULES = {
    "sed gsed": evaluate_sed,
    "awk gawk": evaluate_awk,
    "ed ex vi vim nvim": evaluate_line_editor,
}
