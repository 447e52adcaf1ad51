"""Detects changed files with a private git object store, so that the agent's commits hide nothing."""

import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

GIT_TIMEOUT_SECONDS = 120
MAX_DIFF_CHARS = 1_000_000
DIFF_TRUNCATION_NOTICE = "\n[The diff is truncated here.]\n"
DEPENDENCY_DIRECTORIES = (".venv", "venv", "node_modules")
GENERATED_DIRECTORIES = (
    *DEPENDENCY_DIRECTORIES,
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox"),
)
"""Directories that running tests creates. They are ignored even if the project does not ignore them."""
_IGNORED_PATTERNS = (*GENERATED_DIRECTORIES, "*.egg-info", "*.log", ".coverage", "nohup.out")
_NON_SOURCE_PATH = re.compile(r"(?i)\.(md|markdown)$|(^|/)(\.superpowers/|\.gitignore$)")


class WorkspaceWatcher:
    """Watches `workspace` and each git worktree linked to it. Paths are relative to their own checkout."""

    def __init__(self, workspace: Path, store_directory: Path) -> None:
        self._git_directory = workspace / ".git"
        self._store_directory = store_directory
        self._lock = threading.Lock()
        self._scan_count = 0
        self._link_objects()
        self._main = _CheckoutIndex(workspace, store_directory, self._git_directory)
        self._checkouts = {workspace: self._main}
        for root, git_directory in self._list_worktrees():
            self._checkouts[root] = _CheckoutIndex(root, store_directory, git_directory)
        for checkout in self._checkouts.values():
            checkout.scan_changes(excluded_roots=set(self._checkouts))
            checkout.initial_tree = checkout.current_tree

    def scan_changes(self) -> list[str]:
        """Return the files that have changed since the previous call."""
        with self._lock:
            self._scan_count += 1
            for root, git_directory in self._list_worktrees():
                if root not in self._checkouts:
                    # The first line of its reflog names the commit that the worktree was created from.
                    commit = (git_directory / "logs/HEAD").read_text(errors="replace").split()[1]
                    self._link_objects()
                    self._checkouts[root] = _CheckoutIndex(root, self._store_directory, git_directory, commit)
                    self._checkouts[root].inherited_paths = self._main.list_net_changes()
            changed_paths: set[str] = set()
            for checkout in self._list_checkouts():
                paths = checkout.scan_changes(excluded_roots=set(self._checkouts))
                changed_paths.update(paths)
                if _filter_source_paths(paths):
                    checkout.last_change_scan = self._scan_count
            return sorted(changed_paths)

    def get_diff(self) -> str:
        """Return the net diff of every checkout up to the latest scan, truncated to MAX_DIFF_CHARS."""
        with self._lock:
            diff = "".join(checkout.get_diff() for checkout in self._list_checkouts())
        return diff[:MAX_DIFF_CHARS] + DIFF_TRUNCATION_NOTICE if len(diff) > MAX_DIFF_CHARS else diff

    def find_work_checkout(self) -> Path:
        """Return the checkout with the most changed source files, or else with the most changed files.

        A tie goes to the checkout that changed last, so a merge moves the work back to the main one.
        """

        def rank_checkout(checkout: _CheckoutIndex) -> tuple[int, int, int]:
            paths = [path for path in checkout.list_net_changes() if not path.endswith(".gitignore")]
            source_paths = _filter_source_paths(paths)
            if source_paths:
                source_paths |= _filter_source_paths(checkout.inherited_paths)
            return len(source_paths), checkout.last_change_scan if source_paths else 0, len(paths)

        with self._lock:
            return max(self._list_checkouts(), key=rank_checkout, default=self._main).root

    def _list_checkouts(self) -> list["_CheckoutIndex"]:
        return [checkout for root, checkout in self._checkouts.items() if root.is_dir()]

    def _link_objects(self) -> None:
        """With the project's index, this avoids hashing every file. Hard links outlast the repository."""
        objects = os.fspath(self._git_directory / "objects")
        (self._store_directory / "objects").mkdir(parents=True, exist_ok=True)
        for directory, _, names in os.walk(objects):
            target = self._store_directory / "objects" / os.path.relpath(directory, objects)
            target.mkdir(exist_ok=True)
            for name in names:
                with suppress(OSError):  # The link exists, or git has just packed the object.
                    os.link(f"{directory}/{name}", f"{target}/{name}")

    def _list_worktrees(self) -> Iterator[tuple[Path, Path]]:
        for reflog in self._git_directory.glob("worktrees/*/logs/HEAD"):
            git_directory = reflog.parents[1]
            root = (git_directory / (git_directory / "gitdir").read_text().strip()).resolve().parent
            lock_path = git_directory / "locked"
            is_initializing = lock_path.exists() and lock_path.read_text().startswith("initializing")
            if root.is_dir() and not is_initializing:
                yield root, git_directory


def _filter_source_paths(paths: list[str]) -> set[str]:
    return {path for path in paths if not _NON_SOURCE_PATH.search(path)}


class _CheckoutIndex:
    """A private git index of one checkout."""

    def __init__(
        self, root: Path, store_directory: Path, git_directory: Path, commit: str | None = None
    ) -> None:
        self.root = root
        self.last_change_scan = 0
        self.inherited_paths: list[str] = []
        """The files that had changed in the main checkout when this one was created."""
        private_directory = store_directory / str(len(list(store_directory.iterdir())))
        self._env = {
            "PATH": os.environ["PATH"],
            "GIT_DIR": str(private_directory),
            "GIT_WORK_TREE": str(root),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for name in ("refs", "objects/info", "info"):
            (private_directory / name).mkdir(parents=True)
        (private_directory / "HEAD").write_text("ref: refs/heads/main\n")
        (private_directory / "info/exclude").write_text("\n".join(_IGNORED_PATTERNS))
        (private_directory / "objects/info/alternates").write_text(f"{store_directory / 'objects'}\n")
        if commit:
            self._run_git("read-tree", commit)
        elif (git_directory / "index").exists():
            shutil.copy2(git_directory / "index", private_directory / "index")
        self.initial_tree = self.current_tree = self._run_git("write-tree").strip()

    def scan_changes(self, excluded_roots: set[Path]) -> list[str]:
        with ThreadPoolExecutor(1) as pool:
            untracked = pool.submit(self._list_paths, "ls-files", "--others", "--exclude-standard")
            entries = (
                self._list_paths("diff-files", "--name-only", "--ignore-submodules") + untracked.result()
            )
        entries = [entry for entry in entries if self.root / entry not in excluded_roots]
        paths = [path for entry in entries for path in self._expand_entry(entry)]
        if not paths:
            return []
        self._run_git(
            "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join(paths)
        )
        previous_tree, self.current_tree = self.current_tree, self._run_git("write-tree").strip()
        return self._list_paths("diff-tree", "-r", "--name-only", previous_tree, self.current_tree)

    def list_net_changes(self) -> list[str]:
        return self._list_paths("diff-tree", "-r", "--name-only", self.initial_tree, self.current_tree)

    def get_diff(self) -> str:
        return self._run_git(
            "-c", "core.quotePath=false", "diff-tree", "-p", self.initial_tree, self.current_tree
        )

    def _expand_entry(self, entry: str) -> Iterator[str]:
        """git lists a nested repository as one entry with a trailing slash, and does not descend into it."""
        if not entry.endswith("/"):
            yield entry
            return
        for directory, subdirectories, names in os.walk(self.root / entry):
            subdirectories[:] = [
                name for name in subdirectories if name not in (".git", *GENERATED_DIRECTORIES)
            ]
            yield from (os.path.relpath(Path(directory, name), self.root) for name in names if name != ".git")

    def _list_paths(self, command: str, *arguments: str) -> list[str]:
        return self._run_git(command, "-z", *arguments).split("\0")[:-1]

    def _run_git(self, *arguments: str, stdin: str = "") -> str:
        # The streams are bytes, because git must receive each file name exactly as it listed it.
        result = subprocess.run(
            ["git", *arguments],
            cwd=self.root,
            env=self._env,
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=GIT_TIMEOUT_SECONDS,
        )
        if result.returncode:
            raise RuntimeError(f"git {' '.join(arguments)}: {os.fsdecode(result.stderr).strip()}")
        return os.fsdecode(result.stdout)
