"""The connection to the Docker engine, and the image that trials run in."""

import hashlib
import io
import os
import tarfile
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

lazy import docker
lazy import docker.errors
lazy import requests

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.sandbox.files import FileEntry, FileMap, prefix_paths, read_directory
from hermes_superpowers.hermes.install import PINNED_REQUIREMENT


@contextmanager
def connect_engine(timeout_seconds: int = 60) -> Generator[docker.DockerClient]:
    """Yield a client of the engine that DOCKER_HOST names. Raise UserError if the engine fails."""
    try:
        # The `ssh` program applies the user's own SSH configuration, agent and known hosts.
        with closing(docker.from_env(timeout=timeout_seconds, use_ssh_client=True)) as client:
            yield client
    except (docker.errors.DockerException, requests.RequestException) as error:
        remedy = "Check DOCKER_HOST and its engine" if os.environ.get("DOCKER_HOST") else "Start its engine"
        raise UserError(f"Docker failed: {error}. {remedy}, or use --sandbox local.") from error


def is_engine_available() -> bool:
    """Return True if a Docker engine responds."""
    with suppress(UserError), connect_engine(timeout_seconds=5) as client:
        return bool(client.ping())
    return False


def get_image_name() -> str:
    """Return the image's tag. It changes with the Dockerfile, so another release's image is never used."""
    digest = hashlib.sha256(_read_dockerfile() + PINNED_REQUIREMENT.encode()).hexdigest()
    return f"hermes-superpowers-lab:{digest[:12]}"


def ensure_image(log: Callable[[str], None]) -> str:
    """Return the image's id. If it is missing, build it first and pass the progress to `log`."""
    with connect_engine() as client:
        if not client.images.list(get_image_name()):
            log("Building the lab's image (once; this takes a few minutes)")
            build_image(None, None, log)
        return str(client.images.get(get_image_name()).id)


def build_image(base_image: str | None, wheel_directory: Path | None, log: Callable[[str], None]) -> str:
    """Build the image on `base_image`, offline if `wheel_directory` is given, and return its tag.

    Each line of output goes to `log`. Raise UserError if the build fails.
    """
    context = {"Dockerfile": FileEntry(_read_dockerfile()), "wheels/.keep": FileEntry(b"")}
    build_arguments = {"HERMES": PINNED_REQUIREMENT} | ({"BASE": base_image} if base_image else {})
    if wheel_directory:
        context |= prefix_paths("wheels", read_directory(wheel_directory))
        build_arguments["PIP_NO_INDEX"] = "1"
    with connect_engine() as client:
        archive = io.BytesIO(create_archive(context))
        options: dict[str, Any] = {"custom_context": True, "forcerm": True, "decode": True, "timeout": 1800}
        for event in client.api.build(
            fileobj=archive, tag=get_image_name(), buildargs=build_arguments, **options
        ):
            if "error" in event:
                raise UserError(
                    f"The image did not build: {event['error']}\n"
                    "Without a network, give `superpowers eval image` a --base and --wheels."
                )
            if line := event.get("stream", "").strip():
                log(line)
    return get_image_name()


def create_archive(files: FileMap) -> bytes:
    """Return `files` as a tar archive."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, file in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(file.content)
            archive.addfile(entry, io.BytesIO(file.content))
    return buffer.getvalue()


def _read_dockerfile() -> bytes:
    return (paths.get_bundle_directory() / "evals/Dockerfile").read_bytes()
