"""The main program of a sandbox. It serves the runner's calls, and cleans up when its input ends."""

import base64
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hermes_superpowers.guest import process_tree
from hermes_superpowers.guest.offline_home import write_offline_home
from hermes_superpowers.guest.sandbox.model_proxy import ModelProxy, ModelService, ProxyRequest, ProxyResponse
from hermes_superpowers.guest.sandbox.repl import Repl
from hermes_superpowers.guest.sandbox.rpc import RpcChannel
from hermes_superpowers.guest.sandbox.screen import ReplState
from hermes_superpowers.guest.sandbox.watcher import GENERATED_DIRECTORIES, WorkspaceWatcher

MODEL_TIMEOUT_SECONDS = 3600
MAX_FILE_COUNT = 100_000
MAX_CONTENT_BYTES = 1_000_000

EncodedFiles = Mapping[str, tuple[str, bool]]
"""For each path, its base64 content and whether it is executable."""

_GIT_CONFIG = """\
[user]
name = Lab
email = lab@example.invalid
[init]
defaultBranch = main
[gc]
auto = 0
[maintenance]
auto = false
"""


class SandboxDriver:
    """The methods that the runner calls. `evals.sandbox.client.Sandbox` documents them.

    Paths are relative to `root`, which contains `home/` and the workspace.
    """

    def __init__(self, root: Path, channel: RpcChannel) -> None:
        self._root = root
        self._channel = channel
        self._home = root / "home"
        self._home.mkdir()
        (self._home / ".gitconfig").write_text(_GIT_CONFIG)
        self._env = {"PATH": os.environ["PATH"], "HOME": str(self._home), "LANG": "C.UTF-8"}
        self._env["PYTHONDONTWRITEBYTECODE"] = "1"  # This keeps the user's Hermes installation unmodified.
        self._hermes_resources = ExitStack()
        self._watcher: WorkspaceWatcher | None = None
        self._staged_paths: list[tuple[Path, Path | None]] = []
        self._is_closed = False
        self._lifecycle_lock = threading.Lock()
        self._request_lock = threading.Lock()

    def write_files(self, files: EncodedFiles) -> None:
        for name, (content, is_executable) in files.items():
            path = self._root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # The agent may have left a symlink there.
            path.write_bytes(base64.b64decode(content))
            path.chmod(0o755 if is_executable else 0o644)

    def stage_files(self, files: EncodedFiles) -> None:
        for name in files:
            path, backup_path = self._root / name, self._root / f"backup-{len(self._staged_paths)}"
            self._staged_paths.append((path, path.rename(backup_path) if os.path.lexists(path) else None))
        self.write_files(files)

    def restore_files(self) -> None:
        while self._staged_paths:
            path, backup_path = self._staged_paths.pop()
            path.unlink(missing_ok=True)
            if backup_path:
                backup_path.rename(path)

    def run_command(
        self, command: str, cwd: str, timeout_seconds: float, env: Mapping[str, str], max_output_bytes: int
    ) -> tuple[int | None, str]:
        (self._root / cwd).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile() as output:
            with process_tree.start_process(
                ["bash", "-c", command],
                cwd=self._root / cwd,
                env={**self._env, "LAB_PYTHON": sys.executable, **env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            ) as process:
                try:
                    exit_code: int | None = process.wait(timeout_seconds)
                except subprocess.TimeoutExpired:
                    exit_code = None
            output.seek(max(0, output.seek(0, os.SEEK_END) - max_output_bytes))
            return exit_code, output.read().decode(errors="replace")

    def resolve_path(self, path: str) -> str:
        return str(self._root / path)

    def list_files(self, directory: str) -> list[str]:
        top = self._root / directory
        paths: list[str] = []
        for parent, subdirectories, names in os.walk(top):
            subdirectories[:] = sorted(set(subdirectories) - {".git", *GENERATED_DIRECTORIES})
            prefix = f"{parent}/".removeprefix(f"{top}/")
            paths += [_replace_invalid_bytes(prefix + name) for name in sorted(names) if name != ".git"]
            if len(paths) > MAX_FILE_COUNT:
                raise RuntimeError(f"the workspace contains more than {MAX_FILE_COUNT:,} files")
        return paths

    def read_texts(self, directory: str, paths: Sequence[str]) -> dict[str, str]:
        texts, remaining_bytes = {}, MAX_CONTENT_BYTES
        for name in dict.fromkeys(paths):
            path = self._root / directory / name
            if path.is_file() and not path.is_symlink() and (size := path.stat().st_size) <= remaining_bytes:
                texts[name] = path.read_text(encoding="utf-8", errors="replace")
                remaining_bytes -= size
        return texts

    def read_chunk(self, path: str, offset: int, size: int) -> str:
        with (self._root / path).open("rb") as file:
            file.seek(offset)
            return base64.b64encode(file.read(size)).decode()

    def append_chunk(self, path: str, content: str) -> None:
        with (self._root / path).open("ab") as file:
            file.write(base64.b64decode(content))

    def start_watcher(self, workspace: str) -> None:
        self._watcher = WorkspaceWatcher(self._root / workspace, self._root / "watcher")

    def scan_changes(self) -> list[str]:
        return list(map(_replace_invalid_bytes, self._watcher.scan_changes())) if self._watcher else []

    def get_diff(self) -> str:
        return _replace_invalid_bytes(self._watcher.get_diff()) if self._watcher else ""

    def find_work_checkout(self) -> str | None:
        return os.path.relpath(self._watcher.find_work_checkout(), self._root) if self._watcher else None

    def start_hermes(self, program: str, cwd: str, config: Mapping[str, Any], route: str) -> None:
        with self._lifecycle_lock:
            if self._is_closed:
                return
            proxy = self._hermes_resources.enter_context(ModelProxy(route, self._forward_request))
            threading.Thread(target=proxy.serve_forever, args=(60,), daemon=True).start()
            env = {**write_offline_home(self._home, proxy.url, config), **self._env}
            self._repl = self._hermes_resources.enter_context(Repl([program], self._root / cwd, env))

    def capture_screen(self) -> tuple[ReplState, str]:
        return self._repl.capture_screen()

    def capture_scrollback(self) -> str:
        return self._repl.capture_scrollback()

    def measure_cpu_seconds(self) -> float:
        return self._repl.measure_cpu_seconds()

    def submit_message(self, text: str) -> bool:
        return self._repl.submit_message(text)

    def answer_question(self, text: str | None) -> bool:
        return self._repl.answer_question(text)

    def answer_approval(self, allow: bool) -> bool:
        return self._repl.answer_approval(allow)

    def decline_secret(self) -> bool:
        return self._repl.decline_secret()

    def stop_hermes(self) -> None:
        with self._lifecycle_lock:
            self._hermes_resources.close()

    def close(self) -> None:
        with self._lifecycle_lock:
            self._is_closed = True
            self._hermes_resources.close()
        process_tree.kill_marked_processes("HOME", str(self._home))

    def _forward_request(self, request: ProxyRequest) -> ProxyResponse:
        # The lock makes the order of the steps equal to the order of the scans.
        with self._request_lock:
            changed_paths = self.scan_changes()
            step_number = self._channel.call(
                MODEL_TIMEOUT_SECONDS, ModelService.record_request, request, changed_paths
            )
        return self._channel.call(MODEL_TIMEOUT_SECONDS, ModelService.fetch_response, step_number)


def _replace_invalid_bytes(text: str) -> str:
    return os.fsencode(text).decode(errors="replace")


def _write_stdout(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()


def main() -> None:
    root = Path(tempfile.mkdtemp(prefix="lab-")).resolve()
    channel = RpcChannel(_write_stdout)
    channel.service = driver = SandboxDriver(root, channel)
    try:
        channel.dispatch_messages(sys.stdin.buffer)
    finally:
        driver.close()
        shutil.rmtree(root, ignore_errors=True)
    os._exit(0)  # Threads may still be waiting for a model response.


if __name__ == "__main__":
    main()
