"""The findings of `hermes superpowers doctor` about verification."""

from collections.abc import Iterator

from ..commands.findings import DoctorFinding, FindingLevel
from ..library.scope import Scope
from ..settings import Mode
from .changes.git import GitCommandError, find_work_tree, list_files
from .project.detection import detect_test_command


def diagnose_verification(scope: Scope, *, is_local: bool) -> Iterator[DoctorFinding]:
    """Yield what verification will do in `scope`, and what limits it."""
    if not scope.verify or scope.mode not in (Mode.ENFORCE, Mode.ADVISE):
        cause = f"the mode is {scope.mode}" if scope.verify else "verify is false"
        yield DoctorFinding(FindingLevel.OK, f"Verification is off: {cause}.")
        return
    root = find_work_tree(scope.working_directory) if is_local else None
    try:
        command = detect_test_command(root, list_files(root)) if root else None
    except GitCommandError as error:
        command = None
        yield DoctorFinding(
            FindingLevel.FAULT, f"Verification sees only tool calls, since {error} Check `git status`."
        )
    if scope.mode is Mode.ADVISE:
        text = "Verification records each turn and runs nothing."
    elif scope.test_command:
        text = f"Verification reruns `{scope.test_command}` for at most {scope.test_timeout_seconds:g} s."
    else:
        text = "Verification reruns the widest test command that the model has run."
        text += (
            f" This project seems to use `{command}`; set test_command to always run it." if command else ""
        )
    scope_note = "" if root else " Without a local git work tree, it sees only the writes in tool calls."
    yield DoctorFinding(FindingLevel.OK, text + scope_note)
