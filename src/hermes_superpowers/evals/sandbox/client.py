"""The runner's interface to a sandbox of either kind."""

import base64
import threading
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Concatenate

from hermes_superpowers.evals.evidence.model import MAX_OUTPUT_BYTES, CommandOutput
from hermes_superpowers.evals.sandbox.files import FileMap
from hermes_superpowers.guest.sandbox.rpc import RpcChannel, RpcError
from hermes_superpowers.guest.sandbox.screen import ReplState
lazy from hermes_superpowers.guest.sandbox.driver import EncodedFiles, SandboxDriver
lazy from hermes_superpowers.guest.sandbox.model_proxy import ModelService

CALL_TIMEOUT_SECONDS = 180
CHUNK_BYTES = 8_000_000
HERMES_HOME = "home/.hermes"

_open_channels: set[RpcChannel] = set()


def interrupt_sandboxes() -> None:
    """Make every call to every open sandbox raise RpcError, so that its trial unwinds and cleans up."""
    for channel in _open_channels.copy():
        channel.close("interrupted")


class Sandbox:
    """Calls the driver in a sandbox. Paths are relative to the sandbox's root, unless they are absolute.

    Every method raises RpcError if it fails in the sandbox, or if the sandbox has ended.
    """

    def __init__(
        self,
        *,
        hermes_program: str,
        write: Callable[[bytes], object],
        lines: Iterable[bytes],
        read_stderr: Callable[[], bytes],
        open_sibling: Callable[[], AbstractContextManager[Sandbox]],
        image: str | None = None,
    ) -> None:
        self.image = image
        """The Docker image, or None for a local sandbox."""
        self.open_sibling = open_sibling
        """Opens a new, empty sandbox of the same kind and image, with network access."""
        self._hermes_program = hermes_program
        self._channel = RpcChannel(write)
        _open_channels.add(self._channel)

        def dispatch_messages() -> None:
            self._channel.dispatch_messages(lines)
            stderr_tail = read_stderr()[-2000:].decode(errors="replace")
            self._channel.close(f"the sandbox ended. {stderr_tail}".strip())
            _open_channels.discard(self._channel)

        threading.Thread(target=dispatch_messages, daemon=True).start()

    def write_files(self, files: FileMap) -> None:
        """Write `files`, replacing what is at their paths. A large file is sent in several messages."""
        self._call(SandboxDriver.write_files, _encode_files(files, CHUNK_BYTES))
        for path, file in files.items():
            for offset in range(CHUNK_BYTES, len(file.content), CHUNK_BYTES):
                chunk = file.content[offset : offset + CHUNK_BYTES]
                self._call(SandboxDriver.append_chunk, path, base64.b64encode(chunk).decode())

    @contextmanager
    def stage_files(self, files: FileMap) -> Generator[None]:
        """Write `files`, and restore what was at their paths at the end of the block."""
        self._call(SandboxDriver.stage_files, _encode_files(files))
        yield
        self._call(SandboxDriver.restore_files)

    def run_command(
        self,
        command: str,
        cwd: str,
        timeout_seconds: float = 120,
        env: Mapping[str, str] = frozendict(),
        max_output_bytes: int = MAX_OUTPUT_BYTES,
    ) -> CommandOutput:
        """Run `command` with bash in `cwd`, which is created if necessary, and return the end of its output.

        `$LAB_PYTHON` is the driver's interpreter. The command's processes are killed when it ends.
        """
        arguments = (command, cwd, timeout_seconds, dict(env), max_output_bytes)
        timeout = CALL_TIMEOUT_SECONDS + timeout_seconds
        exit_code, output = self._channel.call(timeout, SandboxDriver.run_command, *arguments)
        return CommandOutput(exit_code=exit_code, output=output)

    def resolve_path(self, path: str) -> str:
        """Return the absolute path of `path` in the sandbox."""
        return self._call(SandboxDriver.resolve_path, path)

    def list_files(self, directory: str) -> list[str]:
        """Return the files under `directory`, without `.git`, dependencies and caches."""
        return self._call(SandboxDriver.list_files, directory)

    def read_texts(self, directory: str, paths: Sequence[str]) -> dict[str, str]:
        """Return the text of as many of `paths`, in order, as fit in the driver's MAX_CONTENT_BYTES."""
        return self._call(SandboxDriver.read_texts, directory, paths)

    def read_bytes(self, path: str) -> bytes:
        """Return the content of the file at `path`, of any size."""
        content = bytearray()
        while chunk := self._call(SandboxDriver.read_chunk, path, len(content), CHUNK_BYTES):
            content += base64.b64decode(chunk)
        return bytes(content)

    def start_watcher(self, workspace: str) -> None:
        """Take the present state of `workspace` as the baseline for changes and for the diff."""
        self._call(SandboxDriver.start_watcher, workspace)

    def scan_changes(self) -> list[str]:
        """Return the files that changed since the previous scan. Each model request also causes a scan."""
        return self._call(SandboxDriver.scan_changes)

    def get_diff(self) -> str:
        """Return the git diff from the baseline to the latest scan."""
        return self._call(SandboxDriver.get_diff)

    def find_work_checkout(self) -> str | None:
        """Return the workspace or the git worktree that contains the work. None without a watcher."""
        return self._call(SandboxDriver.find_work_checkout)

    @contextmanager
    def run_hermes(
        self, cwd: str, config: Mapping[str, Any], route: str, service: ModelService
    ) -> Generator[None]:
        """Run the REPL in `cwd` with `config` during the block. `service` answers its requests to `route`."""
        self._channel.service = service
        try:
            self._call(SandboxDriver.start_hermes, self._hermes_program, cwd, config, route)
            yield
        finally:
            with suppress(RpcError):  # If the sandbox has ended, so has Hermes.
                self._call(SandboxDriver.stop_hermes)
            self._channel.service = None

    def capture_screen(self) -> tuple[ReplState, str]:
        """Return the REPL's state and visible text."""
        return self._call(SandboxDriver.capture_screen)

    def capture_scrollback(self) -> str:
        """Return the REPL's visible text, preceded by the text that has scrolled off."""
        return self._call(SandboxDriver.capture_scrollback)

    def measure_cpu_seconds(self) -> float:
        """Return the CPU time that Hermes's live processes have used."""
        return self._call(SandboxDriver.measure_cpu_seconds)

    def submit_message(self, text: str) -> bool:
        """Send `text` as the user's message. Return False, with nothing sent, if a dialog opens first."""
        return self._call(SandboxDriver.submit_message, text)

    def answer_question(self, text: str | None) -> bool:
        """Answer `clarify` with `text`, or for None with the first choice. Return whether it was accepted."""
        return self._call(SandboxDriver.answer_question, text)

    def answer_approval(self, allow: bool) -> bool:
        """Allow once or deny an approval prompt. Return whether the answer was accepted."""
        return self._call(SandboxDriver.answer_approval, allow)

    def decline_secret(self) -> bool:
        """Decline a prompt for a password or key. Return whether that was accepted."""
        return self._call(SandboxDriver.decline_secret)

    def _call[**P, R](
        self, method: Callable[Concatenate[SandboxDriver, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        return self._channel.call(CALL_TIMEOUT_SECONDS, method, *args, **kwargs)


def _encode_files(files: FileMap, max_bytes: int | None = None) -> EncodedFiles:
    return {
        path: (base64.b64encode(file.content[:max_bytes]).decode(), file.is_executable)
        for path, file in files.items()
    }
