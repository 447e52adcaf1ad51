"""Dispatches an invocation to the rule for its program. A program without a rule writes nothing."""

import posixpath
import re
from collections.abc import Callable

from . import agents, editors, file_commands, git, interpreters, listings, scaffolders
from .invocation import Invocation, Stream

# Maps a wrapper to its flags that take a value and the number of operands before the wrapped program.
WRAPPERS = {
    "env": ("-u -C --unset --chdir", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "nice": ("-n", 0),
    "exec": ("-a", 0),
    "npx": ("-p --package", 0),
    "uvx": ("--from --with --python -p", 0),
    **dict.fromkeys(["nohup", "time", "stdbuf", "command", "builtin", "bunx", "pnpx"], ("", 0)),
}
RUNNERS = {
    *((name, "run") for name in ("uv", "poetry", "pipenv", "pdm", "hatch", "pipx")),
    *(
        (name, subcommand)
        for name in ("npm", "pnpm", "yarn", "bundle", "bun")
        for subcommand in ("exec", "dlx", "x")
    ),
}
VERSION_SUFFIX = re.compile(r"(?<=.)@.*|\.(?:exe|cmd)$|(?:(?<=^python)|(?<=^pypy))[\d.]+(?:\.exe)?$")

RULES: dict[str, Callable[[Invocation], Stream | None]] = {
    name: rule
    for module in (agents, editors, file_commands, git, interpreters, listings)
    for names, rule in module.RULES.items()
    for name in names.split()
}


def evaluate_invocation(invocation: Invocation) -> Stream | None:
    """Record the writes of `invocation`. Return its standard output, or None if that is unknown."""
    invocation.changes.consume_steps(1 + len(invocation.args) // 4)
    program = invocation.name[:4096]
    invocation.name = VERSION_SUFFIX.sub(
        "", posixpath.basename(program.replace("\\", "/").replace("@angular/cli", "ng"))
    )
    if invocation.args[-1:] in (["--help"], ["--version"]):
        return None
    if invocation.name in WRAPPERS:
        return _evaluate_wrapped(invocation, *WRAPPERS[invocation.name])
    if invocation.args and (invocation.name, invocation.args[0]) in RUNNERS:
        del invocation.args[0]
        return _evaluate_wrapped(
            invocation, "--with --python -p --extra --group --directory --project --package", 0
        )
    if invocation.name in RULES:
        return RULES[invocation.name](invocation)
    if "/" in program:
        interpreters.evaluate_executable(invocation, program)
    scaffolders.evaluate_scaffolder(invocation)
    return None


def _evaluate_wrapped(invocation: Invocation, value_flags: str, operand_count: int) -> Stream | None:
    options = invocation.parse_options(value_flags, stop_at_operand=True)
    if invocation.name == "command" and options.has_flag("-v -V"):
        return None
    words = options.operands[operand_count:]
    while words and "=" in words[0]:
        del words[0]
    return invocation.with_directory(options.get_value("-C --chdir --directory")).run_program(words)
