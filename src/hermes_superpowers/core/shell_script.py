"""Makes a shell script that decides a pass, such as a pipeline's gate, stop at its first failing command.

`set -e` is not enough, since it ignores the failure of `! a`, of `a && b` and of `a | tee log`.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest

from hermes_superpowers.core import processes

SHELL = "bash"

_EXIT_ON_FAILURE = "command_status=$?; [ $command_status = 0 ] || exit $command_status"
_READS_STATUS = re.compile(r"\$\?|\$\{\?")
# As in `test -f busy && exit 75`, whose condition is expected to fail.
_CONDITIONAL_EXIT = re.compile(r"(?s)&&\s*(\{.*)?\bexit\b")
# These programs read all their input and test nothing, unlike `grep -q` or `head`.
_LOGGING_PIPE = re.compile(r"(?<!\|)\|&?\s*(?:tee|tail|cat)\b")
_OTHER_PIPE = re.compile(r"(?<!\|)\|(?!\||&?\s*(?:tee|tail|cat)\b)")


def build_fail_fast_script(script: str) -> str:
    """Return `script` with a check of the exit status after each of its top-level commands.

    A command is not checked if it is the condition of an `exit`, or if the next command reads `$?`.
    """
    commands = list(_split_commands(script))
    lines = []
    for command, next_command in zip_longest(commands, commands[1:], fillvalue=""):
        is_status_read = bool(_READS_STATUS.search(next_command))
        if _READS_STATUS.search(command):  # Any statement before it would replace the status that it reads.
            lines.append(command)
        else:
            needs_pipefail = _LOGGING_PIPE.search(command) and not _OTHER_PIPE.search(command)
            lines.append("set +e" if is_status_read else "set -e")
            if "pipefail" not in script:  # A script that sets the option keeps control of it.
                lines.append("set -o pipefail" if needs_pipefail else "set +o pipefail")
            lines.append(command)
        if next_command and not (is_status_read or _CONDITIONAL_EXIT.search(command)):
            lines.append(_EXIT_ON_FAILURE)
    return "\n".join(lines)


def _split_commands(script: str) -> Iterator[str]:
    """Yield the shortest parts of `script` that end at a newline or `;` and parse as complete commands."""
    pending_text = ""
    for line in re.split(r"(?<=\n)", script):
        # A semicolon after `#` may be inside a comment.
        for part in [line] if "#" in line else re.split(r"(?<=;)", line):
            if not pending_text and part.lstrip()[:1] in ("", "#"):
                continue
            pending_text += part
            command = pending_text.removesuffix("\n")
            if not pending_text.endswith("\\;") and _is_complete_command(command):
                yield command
                pending_text = ""
    if pending_text:  # a syntax error, which the shell will report, or a last word of `\;`
        yield pending_text


def _is_complete_command(text: str) -> bool:
    # The closing brace is not parsed as one inside a quote or here-document, or after a continuation.
    return not processes.run_process([SHELL, "-n"], stdin=f"{{\n{text}\n}}", timeout=60).returncode
