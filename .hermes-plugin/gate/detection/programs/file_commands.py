"""Rules for programs that create, copy, move, delete and patch files."""

import posixpath

from ..patches import record_unified_diff, record_v4a_patch
from .invocation import Invocation, Stream


def evaluate_copy(invocation: Invocation) -> None:
    value_flags = {"install": "-t -m -o -g", "rsync": "-e --exclude --include"}.get(invocation.name, "-t -S")
    options = invocation.parse_options(f"{value_flags} --target-directory")
    directory = "" if invocation.name == "rsync" else options.get_value("-t --target-directory")
    *sources, target = [*options.operands, directory] if directory else options.operands or [""]
    if invocation.name == "rsync" and (options.has_flag("-n --dry-run --list-only") or ":" in target[2:]):
        return
    if invocation.name == "install" and options.has_flag("-d"):
        return
    is_into_directory = bool(directory) or len(sources) > 1 or target.endswith(("/", "/.")) or target == "."
    is_into_directory = not options.has_flag("-T") and (
        is_into_directory or invocation.changes.is_directory(invocation.resolve_path(target))
    )
    for source in sources:
        path, new_path = invocation.resolve_path(source), invocation.resolve_path(target)
        copies_contents = (
            source.endswith("/.") or source == "." or (invocation.name == "rsync" and source.endswith("/"))
        )
        if is_into_directory and not copies_contents:
            new_path = posixpath.join(new_path, posixpath.basename(source.rstrip("/")))
        invocation.changes.record_copy(path, new_path)
        if invocation.name == "mv":
            invocation.changes.record_removal(path, recursive=True)


def evaluate_remove(invocation: Invocation) -> None:
    options = invocation.parse_options()
    for word in filter(None, options.operands):
        invocation.changes.record_removal(
            invocation.resolve_path(word),
            recursive=options.has_flag("-r -R --recursive") or invocation.name == "rimraf",
        )


def evaluate_touch(invocation: Invocation) -> None:
    options = invocation.parse_options("-d -r -t")
    for word in [] if options.has_flag("-c --no-create") else options.operands:
        invocation.changes.record_creation(invocation.resolve_path(word))


def evaluate_mkdir(invocation: Invocation) -> None:
    invocation.changes.created_directories.update(
        map(invocation.resolve_path, invocation.parse_options("-m").operands)
    )


def evaluate_tee(invocation: Invocation) -> Stream:
    for word in invocation.parse_options().operands:
        invocation.changes.record_write(invocation.resolve_path(word), invocation.stdin())
    return invocation.stdin


def evaluate_truncate(invocation: Invocation) -> None:
    for word in invocation.parse_options("-s -r --size").operands:
        invocation.changes.record_write(invocation.resolve_path(word))


def evaluate_download(invocation: Invocation) -> None:
    flags = "-o --output" if invocation.name == "curl" else "-O --output-document"
    for word in invocation.parse_options(flags).get_values(flags):
        invocation.changes.record_write(invocation.resolve_path(word))


def evaluate_patch(invocation: Invocation) -> None:
    options = invocation.parse_options("-p -i -d -o -r -F -z --input --directory --output")
    if options.has_flag("--dry-run"):
        return
    nested_invocation = invocation.with_directory(options.get_value("-d --directory"))
    if targets := options.get_values("-o --output") or options.operands[:1]:
        invocation.changes.record_write(nested_invocation.resolve_path(targets[0]))
    else:
        record_unified_diff(
            invocation.changes,
            nested_invocation.read_input(options.get_values("-i --input")),
            nested_invocation.cwd,
        )


def evaluate_apply_patch(invocation: Invocation) -> None:
    record_v4a_patch(
        invocation.changes, invocation.args[0] if invocation.args else invocation.stdin(), invocation.cwd
    )


RULES = {
    "cp mv install rsync": evaluate_copy,
    "rm unlink rimraf": evaluate_remove,
    "touch": evaluate_touch,
    "mkdir": evaluate_mkdir,
    "tee sponge": evaluate_tee,
    "truncate": evaluate_truncate,
    "curl wget": evaluate_download,
    "patch": evaluate_patch,
    "apply_patch applypatch": evaluate_apply_patch,
}
