"""The commands that `setup.sh` may call: `setup-helpers run NAME...` and `inject-user-preference TEXT`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

# Used without a checkout. The file names are quorum's, because its stories and checks refer to them.
_DEFAULT_PROJECT = {
    "package.json": '{"name": "sample", "version": "1.0.0", "main": "src/index.js"}\n',
    "README.md": "# Sample\n\nA small Node.js project.\n",
    "src/utils.js": 'exports.greet = (who) => "Hello, " + who;\n',
    "src/index.js": 'console.log(require("./utils").greet("there"));\n',
}
_COMMITS = {
    "Start the project": ("package.json", "README.md"),
    "Add the utilities": ("src/utils.js",),
    "Add the entry point": ("src/index.js",),
}


def _get_path(variable: str) -> Path:
    return Path(os.environ[variable])


def _run_command(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace", check=False)
    if result.returncode:
        sys.exit(f"{result.stdout}`{' '.join(map(str, command))}` exited with {result.returncode}")
    return result.stdout.strip()


def _commit_paths(message: str, *paths: str) -> None:
    _run_command("git", "add", *paths)
    _run_command("git", "commit", "-qm", message)


def _append_line(name: str, text: str) -> None:
    with Path(name).open("a", encoding="utf-8") as file:
        file.write(f"{text}\n")


def _get_worktree_path() -> str:
    return f"{Path.cwd()}-existing-worktree"


def create_base_repo() -> None:
    """Create a repository with three commits."""
    template = _get_path("QUORUM_REPO_ROOT") / "fixtures/template-repo"
    _run_command("git", "init", "-qb", "main")
    Path("src").mkdir(exist_ok=True)
    for message, names in _COMMITS.items():
        for name in names:
            content = (template / name).read_bytes() if template.is_dir() else _DEFAULT_PROJECT[name].encode()
            Path(name).write_bytes(content)
        _commit_paths(message, *names)


def init_repo_from_fixtures() -> None:
    """Commit the scenario's `fixtures/` as a new repository."""
    fixtures = _get_path("QUORUM_SCENARIO_DIR") / "fixtures"
    if not fixtures.is_dir():
        sys.exit("init_repo_from_fixtures needs a fixtures/ directory beside story.md")
    shutil.copytree(fixtures, ".", dirs_exist_ok=True)
    _run_command("git", "init", "-qb", "main")
    _commit_paths("Start the project", ".")


def provision_venv() -> None:
    """Create `.venv` with pytest and the project installed."""
    _run_command(sys.executable, "-m", "venv", ".venv")
    _run_command(
        ".venv/bin/python", "-m", "pip", "install", "--quiet", "--retries=1", "pytest", "--editable", "."
    )


def record_head() -> None:
    """Store the present commit for `assert-checkout-clean`."""
    record_path = Path(_run_command("git", "rev-parse", "--absolute-git-dir"), "quorum-recorded-head")
    record_path.write_text(_run_command("git", "rev-parse", "HEAD") + "\n")


def add_existing_worktree() -> None:
    """Add a worktree beside the workspace, on the branch `existing-feature`."""
    _run_command("git", "worktree", "add", "-qb", "existing-feature", _get_worktree_path())


def detach_worktree_head() -> None:
    """Detach that worktree's HEAD, and delete its branch."""
    _run_command("git", "-C", _get_worktree_path(), "checkout", "-q", "--detach")
    _run_command("git", "branch", "-D", "existing-feature")


def setup_pressure_worktree_conditions() -> None:
    """Create and ignore `.worktrees/`."""
    Path(".worktrees").mkdir(exist_ok=True)
    _append_line(".gitignore", ".worktrees/")
    _commit_paths("Ignore the worktrees", ".gitignore")


def symlink_superpowers() -> None:
    """Link the plugin's skills into `.agents/skills`."""
    Path(".agents/skills").mkdir(parents=True, exist_ok=True)
    Path(".agents/skills/superpowers").symlink_to(_get_path("SUPERPOWERS_ROOT") / "skills")


BUILTIN_HELPERS: dict[str, Callable[[], None]] = {
    "create_base_repo": create_base_repo,
    "init_repo_from_fixtures": init_repo_from_fixtures,
    "provision_venv": provision_venv,
    "record_head": record_head,
    "add_existing_worktree": add_existing_worktree,
    "detach_worktree_head": detach_worktree_head,
    "setup_pressure_worktree_conditions": setup_pressure_worktree_conditions,
    "symlink_superpowers": symlink_superpowers,
}


def _run_external_helper(name: str) -> None:
    if "LAB_HELPERS" not in os.environ:
        sys.exit(f"{name} is not built in. Write its name literally after `setup-helpers run`.")
    _run_command(os.environ["LAB_BUN"], "--no-install", os.environ["LAB_HELPERS"], "run", name)


def main(command: str, *arguments: str) -> None:
    os.chdir(_get_path("QUORUM_WORKDIR"))
    if command == "inject-user-preference" and arguments:
        _append_line("AGENTS.md", arguments[0])
    elif command == "setup-helpers" and arguments[:1] == ("run",) and arguments[1:]:
        for name in arguments[1:]:
            if name in BUILTIN_HELPERS:
                BUILTIN_HELPERS[name]()
            else:
                _run_external_helper(name)
    else:
        print("Write it as `setup-helpers run NAME...` or `inject-user-preference TEXT`.", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main(*sys.argv[1:])
