"""Turns a caller's request into a task that may run, by applying defaults, its session and the limits."""

import base64
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_superpowers.agents.adapters.base import Adapter, LaunchOptions
from hermes_superpowers.agents.adapters.catalog import find_adapter
from hermes_superpowers.agents.adapters.codex import READ_ONLY_MODE
from hermes_superpowers.agents.drivers.base import PromptImage
from hermes_superpowers.agents.jobs import records
from hermes_superpowers.agents.jobs.records import DelegationSession
from hermes_superpowers.agents.policy import (
    Access,
    Policy,
    exceeds_access,
    has_protected_name,
    is_inside,
    resolve_path,
)
from hermes_superpowers.agents.protected_paths import list_protected_paths
from hermes_superpowers.agents.settings import AgentsConfig, DelegationSettings
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import read_bounded_bytes
from hermes_superpowers.hermes.profiles import list_homes

MAX_PROMPT_LENGTH = 16_000_000
MAX_IMAGE_COUNT = 20
MAX_IMAGE_BYTES = 5_000_000
LAST_SESSION = "last"

_IMAGE_SIGNATURES = frozendict(
    png=rb"\x89PNG", jpeg=rb"\xff\xd8\xff", gif=rb"GIF8", webp=rb"(?s)RIFF....WEBP"
)


@dataclass(frozen=True)
class TaskRequest:
    """What a caller asks for. None selects the session's value or the default."""

    prompt: str
    agent_name: str | None = None
    cwd: str | None = None
    access: Access | None = None
    model: str | None = None
    mode: str | None = None
    """One of the agent's modes, or for Claude Code one of its named agents."""
    session_id: str | None = None
    """The session to continue, or LAST_SESSION for the workspace's latest."""
    timeout_seconds: float | None = None
    image_paths: Sequence[str] = ()
    max_usd: float | None = None
    should_initialize: bool = False


@dataclass(frozen=True)
class AgentTask:
    """A validated request."""

    launch: LaunchOptions
    session: DelegationSession
    prompt: str
    images: Sequence[PromptImage]
    timeout_seconds: float
    should_initialize: bool
    limits: DelegationSettings


def list_allowed_roots(limits: DelegationSettings, hermes_directory: Path) -> Sequence[Path]:
    """Return where a model may delegate work, given the directory of its Hermes session."""
    if limits.roots:
        return limits.roots
    directory = limits.default_cwd or hermes_directory
    # Hermes's messaging gateway starts in the user's home or in its own, and neither is a project.
    is_home = resolve_path("~").is_relative_to(directory) or directory in map(resolve_path, list_homes())
    return [] if is_home else [directory]


def prepare_task(
    request: TaskRequest, config: AgentsConfig, *, hermes_directory: Path | None = None
) -> AgentTask:
    """Return the task for `request`. Raise UserError if it is invalid, not permitted or not enforceable.

    `hermes_directory` marks a request from a model, whose Hermes session runs in that directory. Only such a
    request is bound by `max_access`, `max_timeout` and `roots`.
    """
    limits = config.delegation
    _validate_sizes(request)
    base_directory = (limits.default_cwd or hermes_directory) if hermes_directory else resolve_path(".")
    cwd = resolve_path(request.cwd or ".", base_directory)
    session = _find_continued_session(request, cwd)
    adapter = find_adapter(config, session.provider if session else request.agent_name)
    adapter.get_command()  # raises if the agent is not installed
    cwd = session.cwd if session else cwd
    max_access = limits.max_access if hermes_directory else "full"
    access = request.access or _choose_default_access(request, session, max_access)
    image_paths = [
        resolve_path(path, cwd if hermes_directory else base_directory) for path in request.image_paths
    ]
    timeout_seconds = request.timeout_seconds or min(limits.timeout, limits.max_timeout)
    if hermes_directory:
        _enforce_limits(limits, access, timeout_seconds)
        _enforce_roots(list_allowed_roots(limits, hermes_directory), access, cwd, image_paths)
    if request.should_initialize and access == "read":
        raise UserError("`init` writes files, so it needs edit access.")
    if not cwd.is_dir() and (cwd.exists() or not request.should_initialize):
        raise UserError(
            f"The workspace {cwd} is not a directory. Check the path, or use `init` to create it."
        )

    session = session or DelegationSession(
        session_id=records.create_id("ses"), provider=adapter.name, cwd=cwd, access=access
    )
    session.mode = request.mode or (session.mode if access == session.access else None)
    session.access, session.model = access, request.model or session.model
    launch = _build_launch_options(adapter, session, limits, request.max_usd)
    adapter.validate_launch(launch)
    images = list(map(_read_image, image_paths))
    return AgentTask(
        launch, session, request.prompt, images, timeout_seconds, request.should_initialize, limits
    )


def _build_launch_options(
    adapter: Adapter, session: DelegationSession, limits: DelegationSettings, max_usd: float | None
) -> LaunchOptions:
    commands = (*limits.read_commands, *(limits.commands if session.access == "edit" else ()))
    model = session.model or adapter.settings.model
    return LaunchOptions(
        adapter,
        Policy(session.access, session.cwd, commands, list_protected_paths(session.cwd)),
        model=adapter.settings.models.get(model, model) if model else None,
        mode=session.mode or adapter.settings.modes.get(session.access),
        is_trusted=is_inside(session.cwd, limits.trusted_projects),
        max_usd=max_usd,
    )


def _validate_sizes(request: TaskRequest) -> None:
    if not request.prompt.strip():
        raise UserError("The task is empty. Say what the agent should do.")
    if len(request.prompt) > MAX_PROMPT_LENGTH:
        raise UserError(
            f"The task is longer than {MAX_PROMPT_LENGTH:,} characters. Put most of it in a file."
        )
    if len(request.image_paths) > MAX_IMAGE_COUNT:
        raise UserError(f"A task can have at most {MAX_IMAGE_COUNT} images, got {len(request.image_paths)}.")
    for name, value in (("timeout", request.timeout_seconds), ("max_usd", request.max_usd)):
        if value is not None and not 0 < value < math.inf:
            raise UserError(f"{name} must be a finite number greater than 0, got {value:g}.")


def _find_continued_session(request: TaskRequest, cwd: Path) -> DelegationSession | None:
    agent_name = (request.agent_name or "").lower()
    if request.session_id == LAST_SESSION:
        for session in records.iter_sessions():
            if session.cwd == cwd and session.native_id and agent_name in ("", session.provider.lower()):
                return session
        raise UserError(f"There is no session to continue in {cwd}. Start a new one.")
    if not request.session_id:
        return None
    session = records.load_session(request.session_id)
    if agent_name not in ("", session.provider.lower()) or (request.cwd and cwd != session.cwd):
        raise UserError(
            f"{session.session_id} is a session of {session.provider} in {session.cwd}. "
            "Continue it there, or start a new one."
        )
    return session


def _choose_default_access(
    request: TaskRequest, session: DelegationSession | None, max_access: Access
) -> Access:
    if request.mode == READ_ONLY_MODE:  # a caller who names this mode expects no edits
        return "read"
    if session:
        return session.access
    return "read" if max_access == "read" else "edit"


def _build_limit_error(problem: str, key: str) -> UserError:
    return UserError(f"{problem}. Only the user may change that: delegation.{key} in their config.")


def _enforce_limits(limits: DelegationSettings, access: Access, timeout_seconds: float) -> None:
    if exceeds_access(access, limits.max_access):
        raise _build_limit_error(
            f"{access} access exceeds the limit of {limits.max_access} access", "max_access"
        )
    if timeout_seconds > limits.max_timeout:
        problem = f"The timeout of {timeout_seconds:g} s exceeds the limit of {limits.max_timeout:g} s"
        raise _build_limit_error(problem, "max_timeout")


def _enforce_roots(roots: Sequence[Path], access: Access, cwd: Path, image_paths: Sequence[Path]) -> None:
    # Hermes stores the images that the user sends it under its own home.
    image_roots = [*roots, resolve_path(os.environ.get("HERMES_HOME") or "~/.hermes")]
    for path, allowed_roots in ((cwd, roots), *((path, image_roots) for path in image_paths)):
        if not is_inside(path, allowed_roots):
            root_list = ", ".join(map(str, roots)) or "none yet"
            raise _build_limit_error(f"{path} is outside the allowed roots ({root_list})", "roots")
    if access == "edit" and all(has_protected_name(cwd, root) for root in roots if cwd.is_relative_to(root)):
        raise _build_limit_error(
            f"{cwd} contains settings or instructions, so it must be a root itself", "roots"
        )


def _read_image(path: Path) -> PromptImage:
    content = read_bounded_bytes(path, MAX_IMAGE_BYTES) if path.is_file() else b""
    for format_name, signature in _IMAGE_SIGNATURES.items():
        if re.match(signature, content):
            return PromptImage(f"image/{format_name}", base64.b64encode(content).decode())
    raise UserError(f"{path} is not a PNG, JPEG, GIF or WebP file. Check the path, or convert it.")
