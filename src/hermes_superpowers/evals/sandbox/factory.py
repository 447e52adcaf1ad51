"""Prepares and opens a sandbox of either kind."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hermes_superpowers.core import processes
from hermes_superpowers.evals.sandbox.client import Sandbox
from hermes_superpowers.evals.sandbox.image import ensure_image
from hermes_superpowers.evals.sandbox.local import open_local_sandbox
from hermes_superpowers.hermes.install import find_or_install_hermes
lazy from hermes_superpowers.evals.sandbox.docker import open_docker_sandbox

SandboxKind = Literal["docker", "local"]

GRACE_SECONDS = 1800
"""How long a container may outlive its conversation's timeout, for setup and checks."""


@dataclass(frozen=True)
class SandboxSpec:
    """The sandbox that a trial runs in."""

    kind: SandboxKind
    hermes_program: str | None = None
    """For a local sandbox. None finds or installs Hermes."""
    has_network: bool = False
    """For a container. A local sandbox always has the machine's network."""


def ensure_prerequisites(spec: SandboxSpec, log: Callable[[str], None]) -> str:
    """Build the image or find Hermes, passing progress to `log`. Return the image's id or Hermes's path."""
    if spec.kind == "docker":
        return ensure_image(log)
    for program in ("git", "tmux"):
        processes.require_program(program)
    return str(find_or_install_hermes(Path(spec.hermes_program) if spec.hermes_program else None, log))


def open_sandbox(spec: SandboxSpec, timeout_seconds: float) -> AbstractContextManager[Sandbox]:
    """Return a sandbox for a conversation of at most `timeout_seconds`, or raise UserError."""
    image_or_program = ensure_prerequisites(spec, log=lambda _: None)
    if spec.kind == "local":
        return open_local_sandbox(image_or_program)
    return open_docker_sandbox(image_or_program, timeout_seconds + GRACE_SECONDS, spec.has_network)
