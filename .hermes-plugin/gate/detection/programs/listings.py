"""Rules for programs whose output is the input of a write. A file list is represented by its pattern."""

import re
from dataclasses import replace
from itertools import takewhile

from ..shell.parser import unescape
from ..source_paths import UNKNOWN, has_source_name
from .invocation import Invocation, Stream, read_unknown

MAX_ITEMS = 64
EXEC_ACTIONS = ("-exec", "-execdir", "-ok")
UNSUPPORTED_TEST = re.compile(r"-(?:empty|size|newer.*|[acm](?:time|min)|i?regex|user|perm|links|lname)")


def evaluate_echo(invocation: Invocation) -> Stream:
    def read_output() -> str:
        text = " ".join(invocation.args[invocation.args[:1] in (["-e"], ["-n"]) :])
        return unescape(text, {"n": "\n", "t": "\t"}) if invocation.args[:1] == ["-e"] else text

    return read_output


def evaluate_printf(invocation: Invocation) -> Stream:
    def read_output() -> str:
        format_string, *values = invocation.args or [""]
        format_string = unescape(format_string, {"n": "\n", "t": "\t", "0": "\n"})
        if format_string in ("%s", "%s\n"):
            return "".join(value + format_string[2:] for value in values)
        return format_string.replace("%s", UNKNOWN)

    return read_output


def evaluate_cat(invocation: Invocation) -> Stream:
    return lambda: invocation.read_input(invocation.parse_options().operands)


def evaluate_ls(invocation: Invocation) -> Stream:
    return lambda: "\n".join(
        word if has_source_name(word) else UNKNOWN for word in invocation.parse_options().operands
    )


def evaluate_search(invocation: Invocation) -> Stream:
    def read_output() -> str:
        options = invocation.parse_options(
            "-e -f -g -t -m -A -B -C --include --exclude --exclude-dir --glob --type"
        )
        search_term, *search_paths = [*options.get_values("-e")[:1], *options.operands] or [""]
        if options.has_flag("-v") and not search_paths:
            return invocation.stdin()
        if not options.has_flag("-l --files-with-matches"):
            return UNKNOWN
        name_patterns = [f"*.{name_pattern}" for name_pattern in options.get_values("-t --type")]
        name_patterns += [
            name_pattern
            for name_pattern in options.get_values("--include -g --glob")
            if not name_pattern.startswith("!")
        ]
        patterns = [
            pattern
            for search_path in (search_paths or ["."])[:MAX_ITEMS]
            for pattern in (
                [search_path]
                if has_source_name(search_path)
                else [f"{search_path}/**/{name_pattern}" for name_pattern in name_patterns or "*"]
            )
        ]
        if "|" not in search_term and len(search_term) < 1024:
            required_substring = max(re.split(r"\\.|\[[^]]*\]|.[*?{]|[^\w ]", search_term.lower()), key=len)
            invocation.changes.search_terms.update(
                dict.fromkeys(map(invocation.resolve_path, patterns), required_substring)
            )
        return "\n".join(patterns)

    return read_output


def evaluate_find(invocation: Invocation) -> Stream:
    start_paths = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), invocation.args))
    tests = list(takewhile(lambda word: word not in EXEC_ACTIONS, invocation.args[len(start_paths) :]))
    patterns = _get_find_patterns(start_paths[:8] or ["."], tests)
    actions = invocation.args[len(start_paths) + len(tests) :]
    for pattern in patterns if "-delete" in invocation.args else ():
        invocation.changes.record_removal(invocation.resolve_path(pattern))
    while actions:
        words = list(takewhile(lambda word: word not in (";", "+"), actions[1:]))
        for pattern in patterns if actions[0] in EXEC_ACTIONS else ():
            invocation.run_program([word.replace("{}", pattern) for word in words])
        actions = actions[len(words) + 2 :]
    return lambda: "\n".join(patterns)


def _get_find_patterns(start_paths: list[str], tests: list[str]) -> list[str]:
    while "-prune" in tests[:-1] and tests[(after := tests.index("-prune") + 1)] in ("-o", ")"):
        tests = tests[after:]
    pairs = [
        (test, value)
        for before, test, value in zip(["", *tests], tests, [*tests[1:], ""], strict=False)
        if before not in ("!", "-not")
    ]
    names = [value for test, value in pairs if test in ("-name", "-iname")]
    if any(test in ("-path", "-ipath") for test, _ in pairs):
        return [UNKNOWN]
    if any(UNSUPPORTED_TEST.fullmatch(test) for test in tests) or not names:
        # The result of such a search is predictable only for a source file pattern.
        matches_all_files = not names and set(tests) <= {"-type", "f", "-print", "-print0", "-delete"}
        names = ["*"] if matches_all_files else [name for name in names if has_source_name(name)]
    depth = "" if ("-maxdepth", "1") in pairs else "**/"
    return [f"{start}/{depth}{name}" for start in start_paths for name in names[:8]] or [UNKNOWN]


def evaluate_xargs(invocation: Invocation) -> Stream | None:
    options = invocation.parse_options("-I -n -P -d -L -a -s", attached_flags="i", stop_at_operand=True)
    items = invocation.read_input(options.get_values("-a")).split(maxsplit=MAX_ITEMS)[:MAX_ITEMS]
    nested_invocation = replace(invocation, stdin=read_unknown)
    if not options.has_flag("-I -i"):
        return nested_invocation.run_program([*options.operands, *items]) if options.operands else None
    for item in items:
        nested_invocation.run_program(
            [word.replace(options.get_value("-I") or "{}", item[:4096]) for word in options.operands]
        )
    return None


RULES = {
    "echo": evaluate_echo,
    "printf": evaluate_printf,
    "cat": evaluate_cat,
    "pwd": lambda invocation: lambda: invocation.cwd,
    "sort uniq head tail": lambda invocation: (
        None if invocation.parse_options("-n -k").operands else invocation.stdin
    ),
    "ls": evaluate_ls,
    "grep egrep rg": evaluate_search,
    "find": evaluate_find,
    "xargs": evaluate_xargs,
}
