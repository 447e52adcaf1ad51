"""Rules for coding agents whose command line permits edits."""

from .invocation import Invocation

AGENT_EDIT_DESCRIPTION = "the files that an outside agent would edit"
EDITING_TOOLS = ("Edit", "Write")


def evaluate_superpowers(invocation: Invocation) -> None:
    options = invocation.parse_options("--cwd --access --timeout")
    if options.operands[:2] == ["agents", "run"] and options.get_value("--access") != "read":
        invocation.changes.record_directory_write(
            AGENT_EDIT_DESCRIPTION, invocation.resolve_path(options.get_value("--cwd", "."))
        )


def evaluate_claude(invocation: Invocation) -> None:
    options = invocation.parse_options("--permission-mode --allowedTools --allowed-tools")
    mode = options.get_value("--permission-mode")
    tools = [*options.get_values("--allowedTools --allowed-tools")]
    tools += [word for word in options.operands if tools and word in EDITING_TOOLS]
    may_edit = (
        mode in ("acceptEdits", "bypassPermissions", "auto")
        or options.has_flag("--dangerously-skip-permissions")
        or any(tool in listed for listed in tools for tool in EDITING_TOOLS)
    )
    if may_edit and mode != "plan":
        invocation.changes.record_directory_write(AGENT_EDIT_DESCRIPTION, invocation.cwd)


def evaluate_codex(invocation: Invocation) -> None:
    options = invocation.parse_options("-s --sandbox -C --cd -m --model -c --config")
    sandbox = options.get_value("-s --sandbox")
    may_edit = sandbox or options.has_flag("--full-auto --yolo --dangerously-bypass-approvals-and-sandbox")
    if may_edit and sandbox != "read-only" and "review" not in options.operands[:2]:
        invocation.changes.record_directory_write(
            AGENT_EDIT_DESCRIPTION, invocation.resolve_path(options.get_value("-C --cd", "."))
        )


def evaluate_opencode(invocation: Invocation) -> None:
    # Its default agent, `build`, edits without asking.
    options = invocation.parse_options("--agent --dir -m --model")
    if options.operands[:1] == ["run"] and options.get_value("--agent", "build") == "build":
        invocation.changes.record_directory_write(
            AGENT_EDIT_DESCRIPTION, invocation.resolve_path(options.get_value("--dir", "."))
        )


RULES = {
    "superpowers": evaluate_superpowers,
    "claude": evaluate_claude,
    "codex": evaluate_codex,
    "opencode": evaluate_opencode,
}
