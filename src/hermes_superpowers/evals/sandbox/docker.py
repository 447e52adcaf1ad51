"""The `docker` sandbox. All of its traffic uses the container's standard streams."""

import struct
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import docker.errors
from docker.models.containers import Container
from docker.types import LogConfig

from hermes_superpowers.evals.sandbox.client import Sandbox
from hermes_superpowers.evals.sandbox.files import FileEntry, FileMap
from hermes_superpowers.evals.sandbox.image import connect_engine, create_archive
from hermes_superpowers.guest.sandbox.driver import SandboxDriver

CONTAINER_LABEL = "hermes-superpowers.trial"
MEMORY_LIMIT = "2g"
MAX_PROCESS_COUNT = 512

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
_DRIVER_GLOBS = ("guest/*.py", "guest/sandbox/*.py")
_FRAME_HEADER = struct.Struct(">BxxxL")  # The stream number and the payload size.
_STDOUT_STREAM = 1


@contextmanager
def open_docker_sandbox(image: str, lifetime_seconds: float, has_network: bool = False) -> Generator[Sandbox]:
    """Yield a container of `image` that is removed on exit, or when this process dies.

    It also expires after `lifetime_seconds`. Raise UserError if the engine fails.
    """
    driver_command = ["/opt/lab/bin/python", "-m", SandboxDriver.__module__]
    with connect_engine() as client:
        container = client.containers.create(
            image,
            ["timeout", "--signal=KILL", f"{lifetime_seconds:.0f}", *driver_command],
            environment={"PYTHONPATH": "/opt/driver"},
            labels=[CONTAINER_LABEL],
            stdin_open=True,  # The engine closes it when this process detaches, which ends the driver.
            auto_remove=True,
            init=True,
            network_mode="bridge" if has_network else "none",
            mem_limit=MEMORY_LIMIT,
            memswap_limit=MEMORY_LIMIT,
            pids_limit=MAX_PROCESS_COUNT,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            log_config=LogConfig(type="none"),
        )
        try:
            container.put_archive("/opt", create_archive(_read_driver_files()))
            # One connection for each direction, because two threads cannot share a TLS connection.
            with (
                _attach_streams(container, "stdin") as (socket, _),
                _attach_streams(container, "stdout", "stderr") as (_, output),
            ):
                try:
                    container.start()
                    stderr = bytearray()
                    yield Sandbox(
                        hermes_program="/opt/hermes/bin/hermes",
                        write=socket.sendall,
                        lines=_read_lines(output, stderr),
                        read_stderr=lambda: bytes(stderr),
                        open_sibling=partial(open_docker_sandbox, image, lifetime_seconds, has_network=True),
                        image=image,
                    )
                finally:
                    _remove_container(container)  # This ends the blocking read, so that its file can close.
        finally:
            _remove_container(container)


def _remove_container(container: Container) -> None:
    with suppress(docker.errors.APIError):  # The engine may be removing it already.
        container.remove(force=True)
    with suppress(docker.errors.NotFound):
        container.wait(condition="removed", timeout=60)


@contextmanager
def _attach_streams(container: Container, *names: str) -> Generator[tuple[Any, IO[bytes]]]:
    """Yield the socket and the buffered reader of a connection to the standard streams `names`.

    The SDK's own reader polls the socket, so it misses data that TLS or SSH has buffered.
    """
    stream: Any = container.attach_socket(params=dict.fromkeys((*names, "stream"), 1))
    socket = getattr(stream, "_sock", stream)  # The SDK wraps a plain socket in a read-only file.
    socket.settimeout(None)
    with closing(socket), closing(stream._response) as response:
        try:
            yield socket, response.raw._fp.fp
        finally:
            if ssh_process := getattr(socket, "proc", None):  # The SDK's `close` fails once `ssh` has exited.
                with suppress(BrokenPipeError):
                    ssh_process.stdin.close()
                ssh_process.kill()
                ssh_process.wait()


def _read_lines(output: IO[bytes], stderr: bytearray) -> Iterator[bytes]:
    """Yield each line of stdout from the multiplexed `output`, and append its stderr to `stderr`."""
    line = bytearray()
    while len(header := output.read(_FRAME_HEADER.size)) == _FRAME_HEADER.size:
        stream_number, size = _FRAME_HEADER.unpack(header)
        payload = bytearray()
        while len(payload) < size and (chunk := output.read(size - len(payload))):
            payload += chunk
        if stream_number != _STDOUT_STREAM:
            stderr += payload
            continue
        for part in payload.splitlines(keepends=True):
            line += part
            if part.endswith(b"\n"):
                yield bytes(line)
                line.clear()


def _read_driver_files() -> FileMap:
    """The driver is copied into each container, so that a change to it needs no new image."""
    paths = [path for pattern in _DRIVER_GLOBS for path in _PACKAGE_DIRECTORY.glob(pattern)]
    return {
        f"driver/{path.relative_to(_PACKAGE_DIRECTORY.parent)}": FileEntry(path.read_bytes())
        for path in paths
    }
