"""The access levels, and the rules that decide each permission request of an agent."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Access = Literal["read", "edit", "full"]
ACCESS_LEVELS: tuple[Access, ...] = ("read", "edit", "full")

WRITE_KINDS = frozenset({"edit", "delete", "move"})

# A program runs what these contain, or takes its permissions from them, the next time that it starts.
_SETTINGS_NAMES = (".git", ".claude", ".mcp.json", ".codex", ".opencode", "opencode.json", "opencode.jsonc")
# Hermes or our plugin puts what these contain into the model's instructions.
_INSTRUCTION_NAMES = (
    *(".superpowers", ".hermes", ".agents", ".cursor", ".cursorrules", ".hermes.md", "HERMES.md"),
    *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"),
)
PROTECTED_NAMES = (*_SETTINGS_NAMES, *_INSTRUCTION_NAMES)

_LOWERCASE_PROTECTED_NAMES = frozenset(map(str.lower, PROTECTED_NAMES))
_MISSING_PATH_REASON = "the request names no file"
_COMMAND_SEPARATORS = frozenset({"&&", "||", ";", "|"})


def exceeds_access(access: Access, max_access: Access) -> bool:
    """Return True if `access` permits more than `max_access`."""
    return ACCESS_LEVELS.index(access) > ACCESS_LEVELS.index(max_access)


def resolve_path(path: str | Path, base: Path = Path()) -> Path:
    """Return `base / path` as an absolute path, with `~` and symlinks resolved. It need not exist."""
    text = os.path.expanduser(str(path).replace("\0", "?"))  # noqa: PTH111 (Path's raises on `~nobody`)
    return Path(os.path.realpath(base / text))


def is_inside(path: Path, directories: Sequence[Path]) -> bool:
    """Return True if `path` is one of `directories` or is under one."""
    return any(path.is_relative_to(directory) for directory in directories)


def has_protected_name(path: Path, root: Path) -> bool:
    """Return True if `path` is under `root`, and a component below `root` is in PROTECTED_NAMES."""
    parts = path.relative_to(root).parts if path.is_relative_to(root) else ()
    return any(part.lower() in _LOWERCASE_PROTECTED_NAMES for part in parts)


@dataclass(frozen=True)
class Action:
    """A tool call of an agent, in the terms that the policy needs."""

    kind: str
    """One of ACP's tool kinds: read, search, think, edit, delete, move, execute, fetch, ..."""
    title: str
    paths: tuple[str, ...] = ()
    command: str = ""


@dataclass(frozen=True)
class Policy:
    """What one job may do."""

    access: Access
    workspace: Path
    commands: Sequence[str] = ()
    """The allowed commands, each given by its first words."""
    protected_paths: Sequence[Path] = ()
    """Files and directories that need full access, in addition to those in PROTECTED_NAMES."""

    def get_denial_reason(self, action: Action) -> str | None:
        """Return why `action` is denied, or None if it is allowed."""
        if self.access == "full" or action.kind == "think":
            return None
        # Programs differ on whether `link/..` follows the symlink, so both interpretations must pass.
        normalized_paths = [os.path.normpath(path) for path in action.paths]
        paths = [resolve_path(path, self.workspace) for path in (*action.paths, *normalized_paths)]
        if outside_paths := [path for path in paths if not path.is_relative_to(self.workspace)]:
            return f"{outside_paths[0]} is outside the workspace"
        if action.kind == "search":
            return None
        if action.kind == "read":
            return None if paths else _MISSING_PATH_REASON
        if action.kind == "execute":
            is_allowed = self._allows_command(action.command)
            return None if is_allowed else f"not among the commands allowed with {self.access} access"
        if action.kind not in WRITE_KINDS:
            return "needs full access"
        if self.access == "read":
            return "needs edit access"
        if not paths:
            return _MISSING_PATH_REASON
        # The unresolved path counts too: `AGENTS.md` may be a symlink to a file with any name.
        if any(map(self._is_protected, [*paths, *(self.workspace / path for path in normalized_paths)])):
            return "settings and instructions of git, Hermes and agents need full access"
        return None

    def describe_access(self) -> str:
        """Return a note that tells the agent its access, so that it spends no turns on denied actions."""
        if self.access == "full":
            return "(You may now edit files and run commands.)"
        verb = "read" if self.access == "read" else "read and edit"
        commands = f"only these commands: {', '.join(self.commands)}" if self.commands else "no commands"
        return f"(You may {verb} files in the working directory, and run {commands}.)"

    def _is_protected(self, path: Path) -> bool:
        return has_protected_name(path, self.workspace) or is_inside(path, self.protected_paths)

    def _allows_command(self, command_line: str) -> bool:
        prefixes = [shlex.split(entry) for entry in self.commands]
        return all(
            any(words[: len(prefix)] == prefix for prefix in prefixes) or words == ["cd", str(self.workspace)]
            for words in split_commands(command_line)
        )


def split_commands(command_line: str) -> list[list[str]]:
    """Return the words of each command in `command_line`, or `[[]]` if it has an expansion or redirection."""
    command_line = re.sub(r" 2>&1(?= |\Z)", "", command_line.strip())
    if re.search(r"[$`\n\r]", command_line):
        return [[]]
    lexer = shlex.shlex(command_line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in _COMMAND_SEPARATORS:
                commands.append([])
            elif word and not word.strip(lexer.punctuation_chars):
                return [[]]
            else:
                commands[-1].append(word)
    except ValueError:  # an unclosed quote
        return [[]]
    return commands
