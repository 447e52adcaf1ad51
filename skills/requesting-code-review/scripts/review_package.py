"""Save a change's commits and diff in one git-ignored file for a reviewer, and print its path."""

import argparse
import hashlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# The user's colours and diff programs are for a person at a terminal.
DIFF_COMMAND = (
    "diff",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--find-renames",
    "--submodule=short",
    "--ignore-submodules=untracked",
)


def run_git(*arguments: str, error_message: str = "") -> str:
    """Return the output of git. If it fails, exit with `error_message`, or else with git's own."""
    process = subprocess.run(
        ["git", "-c", "core.quotePath=false", *arguments], capture_output=True, timeout=120
    )
    if process.returncode:
        sys.exit(
            error_message or f"git {arguments[0]} failed: {process.stderr.decode(errors='replace').strip()}"
        )
    return process.stdout.decode(errors="replace").removesuffix("\n")


def resolve_commit(name: str) -> str:
    """Return the id of the commit `name`. Exit if there is none."""
    error_message = f"{name!r} is not a commit here. Choose one from `git log --oneline` or `git branch`."
    return run_git(
        "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}", error_message=error_message
    )


def list_submodules(prefix: str, revision: str) -> dict[str, str]:
    """Return the commit of each submodule of `revision`, by path, in the repository at `prefix`."""
    entries = run_git("-C", f"./{prefix}", "ls-tree", "-r", "-z", revision).split("\0")
    return {entry.partition("\t")[2]: entry.split()[2] for entry in entries if entry.startswith("160000")}


def iter_diffs(prefix: str, first: str, last: str | None) -> Iterator[str]:
    """Yield the diff of the repository at `prefix`, and those of its submodules. `last` None is the files."""
    prefixes = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
    yield run_git(
        "-C", f"./{prefix}", *DIFF_COMMAND, "--unified=8", *prefixes, first, *filter(None, [last]), "--"
    )
    old_commits = list_submodules(prefix, first)
    for path, new_commit in list_submodules(prefix, last or "HEAD").items():
        submodule, old_commit = f"{prefix}{path}/", old_commits.get(path)
        # The content of a newly added submodule is another project's, and not part of the change.
        if old_commit is None or (last and old_commit == new_commit):
            continue
        commits = [old_commit, new_commit] if last else [old_commit]
        if Path(submodule, ".git").exists() and contains_commits(submodule, commits):
            yield from iter_diffs(submodule, old_commit, new_commit if last else None)
        elif old_commit != new_commit:
            yield f"The changes in {submodule} are not available. Run `git submodule update --init` first."


def contains_commits(prefix: str, commits: list[str]) -> bool:
    """Return True if the repository at `prefix` has every one of `commits`."""
    output = run_git("-C", f"./{prefix}", "rev-list", "--no-walk", "--ignore-missing", *commits, "--")
    return set(output.split()) == set(commits)


def iter_untracked_files(prefix: str) -> Iterator[str]:
    """Yield the untracked paths of the repository at `prefix` and of its submodules."""
    output = run_git(
        "-C", f"./{prefix}", "ls-files", "--others", "--exclude-standard", "--", ":!.superpowers"
    )
    yield from (prefix + path for path in output.splitlines())
    for path in list_submodules(prefix, "HEAD"):
        if Path(prefix, path, ".git").exists():
            yield from iter_untracked_files(f"{prefix}{path}/")


def build_package(base: str, end: str | None) -> str:
    """Return the review text for the changes from `base` to `end`, or to the files if `end` is None."""
    last = resolve_commit(end or "HEAD")
    # From the fork, so that later work on the base branch does not show up as deletions.
    unrelated_message = f"{base} shares no history with this work. Choose the commit that it started from."
    first = run_git("merge-base", resolve_commit(base), last, error_message=unrelated_message)
    revisions = (first, last, "--") if end else (first, "--")
    diff = "\n".join(filter(None, iter_diffs("", first, last if end else None)))
    # Names only: an untracked file may hold credentials.
    untracked = "" if end else "\n".join(iter_untracked_files(""))
    if not diff and not untracked:
        sys.exit(f"Nothing has changed since {base}. Give the commit from before the work began.")
    sections = {
        "Range": f"{first}..{last}" + ("" if end else ", and any uncommitted changes"),
        "Commits": run_git("log", "--reverse", "--no-color", "--format=%h %s%n%b", f"{first}..{last}", "--"),
        "Files": run_git(*DIFF_COMMAND, "--stat=200", *revisions),
        "Untracked files (not in the diff: open those that belong to the change)": untracked,
        "Diff": diff,
    }
    return "\n".join(f"# {title}\n\n{text}\n" for title, text in sections.items() if text)


def save_package(text: str) -> Path:
    """Write `text` to a git-ignored file and return its path."""
    directory = Path.cwd() / ".superpowers/reviews"
    directory.mkdir(parents=True, exist_ok=True)
    (directory / ".gitignore").write_text("*\n", encoding="utf-8")
    content = text.encode()
    # Named by content, so that a new package never replaces one that a reviewer is reading.
    path = directory / f"{hashlib.sha256(content).hexdigest()[:12]}.txt"
    path.write_bytes(content)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", help="the branch to merge into, or the commit before the work")
    parser.add_argument("end", nargs="?", help="the last commit (default: the files as they are now)")
    arguments = parser.parse_args()
    try:
        os.chdir(run_git("rev-parse", "--show-toplevel"))
        text = build_package(arguments.base, arguments.end)
        print(f"Package: {save_package(text)}\nLines: {len(text.splitlines())}")
    except (OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"Cannot make the package: {error}")


if __name__ == "__main__":
    main()
