"""Rules for git commands that edit named files or apply patches. Switching commits is not a write."""

from dataclasses import replace

from ..patches import record_unified_diff
from . import file_commands
from .invocation import Invocation, Stream


def evaluate_git(invocation: Invocation) -> Stream | None:
    global_options = invocation.parse_options("-C -c --git-dir --work-tree", stop_at_operand=True)
    subcommand, *args = global_options.operands or [""]
    invocation = replace(
        invocation.with_directory(global_options.get_value("-C")), name=subcommand, args=args
    )
    options = invocation.parse_options(
        "-s -p -b -B --source --directory --exclude --include --depth --branch"
    )
    changes, operands = invocation.changes, options.operands
    if subcommand == "rev-parse" and options.has_flag("--show-toplevel"):
        return lambda: (
            changes.paths.find_work_tree(changes.paths.resolve_symlinks(invocation.cwd)) or invocation.cwd
        )
    if subcommand == "ls-files" and not options.has_flag("-m -d -o -i --modified --deleted --others"):
        return lambda: "\n".join(f"**/{word}" if "*" in word else f"{word}/**/*" for word in operands or ".")
    if subcommand == "grep":
        return invocation.run_program(["grep", "-r", *args])
    if options.has_flag("-n --dry-run --cached --abort --quit --show-current-patch"):
        return None
    if subcommand == "init":
        changes.paths.add_work_tree(invocation.resolve_path(operands[0] if operands else "."))
    elif subcommand == "mv":
        file_commands.evaluate_copy(invocation)
    elif subcommand == "rm":
        file_commands.evaluate_remove(invocation)
    elif subcommand in ("apply", "am"):
        if options.has_flag("--apply") or not options.has_flag(
            "--check --stat --numstat --summary --continue --skip"
        ):
            directory = invocation.resolve_path(options.get_value("--directory", "."))
            record_unified_diff(changes, invocation.read_input(operands), directory)
    elif subcommand in ("restore", "checkout"):
        keeps_files = options.has_flag("-b -B -S --staged") and not options.has_flag("-W --worktree")
        for word in [] if keeps_files else operands:
            changes.record_edit(invocation.resolve_path(word))
    return None


RULES = {"git": evaluate_git}
