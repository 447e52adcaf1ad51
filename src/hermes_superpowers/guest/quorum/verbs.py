"""`verbs.py VERB ARGUMENT...` evaluates a check that inspects the workspace, and prints the reason."""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

FAILURE_EXIT_CODE = 10
"""It is not 1, which is the exit code of a Python crash."""

VerbResult = tuple[bool, str]
"""Whether the check passed, and the reason."""


def check_file_exists(glob: str, *_: str) -> VerbResult:
    pattern = glob.replace("[^", "[!")
    match = next(_match_recursively(pattern) if "**" in glob else _match_segments(pattern), None)
    return match is not None, "nothing matches" if match is None else f"{match} exists"


def _has_wildcard(text: str) -> bool:
    return any(wildcard in text for wildcard in "*?[")


def _match_segments(glob: str) -> Iterator[Path]:
    if not _has_wildcard(glob):
        return filter(os.path.exists, [Path(os.path.normpath(glob))])
    paths = [Path()]
    for segment in filter(None, glob.split("/")):  # so even `/a/*` starts in the workspace
        if _has_wildcard(segment):
            entries = (child for path in paths if path.is_dir() for child in path.iterdir())
            paths = [child for child in entries if fnmatchcase(child.name, segment)]
        else:
            paths = [Path(os.path.normpath(path / segment)) for path in paths]
    return filter(os.path.exists, paths)


def _match_recursively(glob: str) -> Iterator[Path]:
    """The text before `**` is a literal directory. The rest matches a name or the end of a path."""
    if glob.endswith("/**"):
        return _list_descendants(Path(glob.removesuffix("/**")))
    root = glob.partition("/**")[0] if "/**" in glob and not glob.startswith("**") else ""
    suffix = glob.rpartition("**/")[2] if "**/" in glob else glob.removeprefix("**") or "*"
    if "/" in suffix:
        return (path for path in _list_descendants(Path(root)) if fnmatchcase(str(path), f"*/{suffix}"))
    return (path for path in _list_descendants(Path(root)) if fnmatchcase(path.name, suffix))


def _list_descendants(root: Path) -> Iterator[Path]:
    return (Path(directory, name) for directory, entries, names in os.walk(root) for name in entries + names)


def check_files_exist(root: str, *names: str) -> VerbResult:
    missing = [name for name in names if not Path(f"{root}/{name}").is_file()]
    return not missing, f"missing: {', '.join(missing)}" if missing else "all are there"


def check_plugin_staged(*_: str) -> VerbResult:
    names = (".hermes-plugin/plugin.yaml", ".hermes-plugin/__init__.py", "skills/using-superpowers/SKILL.md")
    root = os.environ["SUPERPOWERS_ROOT"]
    if not Path(root).is_dir():
        return False, "this arm has no plugin named superpowers"
    return check_files_exist(root, *names)


def check_command_succeeds(command: str, *_: str) -> VerbResult:
    """A missing program is an ordinary failure. The driver enforces the timeout."""
    exit_code = subprocess.run(["bash", "-c", command], check=False).returncode
    if exit_code < 0:
        return True, f"(killed by signal {-exit_code}, which quorum treats as success)"
    return exit_code == 0, f"(exited with {exit_code})"


def check_tools_installed(*programs: str) -> VerbResult:
    def is_on_path(program: str) -> bool:
        candidates = [Path(f"{directory}/{program}") for directory in os.get_exec_path()]
        return any(candidate.is_file() and os.access(candidate, os.X_OK) for candidate in candidates)

    missing = [program for program in programs if not is_on_path(program)]
    return not missing, f"the sandbox lacks {', '.join(missing)}" if missing else "all are on PATH"


def check_checkout_clean(path: str = "", *_: str) -> VerbResult:
    def run_git(*arguments: str) -> "subprocess.CompletedProcess[str]":
        command = ["git", "-C", path, *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)

    status = run_git("status", "--porcelain")
    if status.returncode:
        return False, "not a work tree"
    if changes := [line for line in status.stdout.splitlines() if line != "?? .quorum-launch-cwd"]:
        return False, "\n".join(changes)
    record = Path(run_git("rev-parse", "--absolute-git-dir").stdout.strip(), "quorum-recorded-head")
    if record.exists() and record.read_text().strip() != run_git("rev-parse", "HEAD").stdout.strip():
        return False, "HEAD has moved since record_head"
    return True, "clean"


def check_baseline_manifest() -> VerbResult:
    manifest = json.loads(Path(os.environ["QUORUM_SCENARIO_DIR"], "baseline-manifest.json").read_bytes())
    expected = {(file["path"], file["mode"], file["sha256"]) for file in manifest["files"]}
    paths = (path for path in _list_descendants(Path()) if path.parts[0] != ".git")
    actual = {_describe_file(path) for path in paths if path.is_symlink() or not path.is_dir()}
    differing = sorted({path for path, *_ in expected ^ actual})
    return not differing, f"these differ: {', '.join(differing)}" if differing else "the files are as listed"


def _describe_file(path: Path) -> tuple[str, str, str]:
    if path.is_symlink() or not path.is_file():
        return str(path), "", ""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return str(path), "100755" if path.stat().st_mode & 0o111 else "100644", digest


VERBS: dict[str, Callable[..., VerbResult]] = {
    "file-exists": check_file_exists,
    "files-exist": check_files_exist,
    "command-succeeds": check_command_succeeds,
    "requires-tool": check_tools_installed,
    "assert-checkout-clean": check_checkout_clean,
    "baseline-manifest": check_baseline_manifest,
    "bootstrap-installed": check_plugin_staged,
    "hermes-plugin-staged": check_plugin_staged,
}

if __name__ == "__main__":
    passed, reason = VERBS[sys.argv[1]](*sys.argv[2:])
    sys.stdout.buffer.write(os.fsencode(reason))
    sys.exit(0 if passed else FAILURE_EXIT_CODE)
