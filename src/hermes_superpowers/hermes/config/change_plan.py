"""The one way to change a Hermes home: plan it, show it, apply it with a backup, and undo it later."""

import json
import os
import shlex
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.core.locks import lock_file
from hermes_superpowers.core.service_units import get_keys_path
from hermes_superpowers.hermes.config.change_records import ChangeRecord, InstalledFile, load_change_records
from hermes_superpowers.hermes.config.change_records import get_record_path as get_record_path
from hermes_superpowers.hermes.config.diff import (
    HIDDEN,
    DiffEntry,
    DiffSection,
    collapse_directories,
    diff_configs,
)
from hermes_superpowers.hermes.config.edit_stack import EditStack
from hermes_superpowers.hermes.config.edits import ABSENT as ABSENT
from hermes_superpowers.hermes.config.edits import ConfigEdits, compute_digest
from hermes_superpowers.hermes.config.yaml_text import Config, get_config_value, read_text
from hermes_superpowers.hermes.profiles import list_homes

LOCK_TIMEOUT_SECONDS = 600

# These changes send Hermes's calls through the gateway. When one is undone, the settings that keep the calls
# under a cap pass to another that remains.
_CONNECTION_NAMES = ("gateway", "claude")
_CAP_ENFORCING_KEYS = ("caps.", "fallback_providers", "fallback_model", "auxiliary.", "delegation.")


@dataclass(frozen=True)
class Change:
    """A description of what to change. Applied again, it adds to its settings and replaces its files."""

    name: str
    """The name of its record."""
    settings: Mapping[str, Any] = frozendict()
    """Values for dotted keys of Hermes's config.yaml. A mapping replaces the whole section."""
    members: Mapping[str, Mapping[str, bool]] = frozendict()
    """For lists in that file: the items that must be present (True) or absent (False)."""
    own_settings: Mapping[str, Any] = frozendict()
    """Values for dotted keys of this command's own config.yaml."""
    secrets: Mapping[str, str] = frozendict()
    """Variables for Hermes's `.env`. Their values are never shown."""
    own_secrets: Mapping[str, str] = frozendict()
    """Variables for this command's `keys.env`."""
    files: Mapping[str, str | Path] = frozendict()
    """By path under the home: a text, which only the owner may read, or a file to copy."""
    reasons: Mapping[str, str] = frozendict()
    """Explanations, by key of `settings`."""
    note: str = ""
    """What to do next, shown once the change is applied."""
    replaces_previous: bool = False
    """Revert the settings and secrets that an earlier application made in the Hermes home."""
    beneath: str | None = None
    """The name of an applied change whose settings stay in effect over these."""


class FileContent(NamedTuple):
    data: bytes
    mode: int


def lock_changes() -> AbstractContextManager[object]:
    """Return the lock to hold from reading the config until a plan that was made from it is applied."""
    return lock_file(paths.get_state_directory() / "changes.lock", timeout_seconds=LOCK_TIMEOUT_SECONDS)


class ChangePlan:
    """What applying `change` to `home`, or undoing the change of that name, would write.

    Only `apply` writes. Raise UserError if a config file or a record is invalid.
    """

    def __init__(self, change: Change, home: Path, *, undo: bool = False) -> None:
        self.home = home
        self.sections: list[DiffSection] = []
        self.kept: list[str] = []
        """The keys and files that an undo leaves, because they were edited after the change."""
        self.writes: dict[Path, FileContent | None] = {}
        """The new content of each file, or None to delete it."""
        self.backup = home / "backups/superpowers" / f"{time.strftime('%Y%m%d-%H%M%S')}-{change.name}"
        while self.backup.exists():
            self.backup = self.backup.with_name(f"{self.backup.name}+")
        self._change, self._undo = change, undo
        self._record_path = get_record_path(change.name, home)
        # All profiles share this command's own config.
        self._records = load_change_records(list({home, *list_homes()}))
        self._stored_records = {path: record.model_copy(deep=True) for path, record in self._records.items()}
        self._record = self._records.setdefault(self._record_path, ChangeRecord())
        home_records = {
            path: record for path, record in self._records.items() if path.parent == self._record_path.parent
        }

        self.hermes_config = self._plan_hermes_config(home_records)
        """Hermes's settings once the plan is applied."""
        self._plan_own_config()
        lines = {name: f"{name}={json.dumps(value)}" for name, value in change.secrets.items()}
        self._plan_secrets(home / ".env", home_records, lambda record: record.secret_lines, lines)
        lines = {name: f"{name}={shlex.quote(value)}" for name, value in change.own_secrets.items()}
        self._plan_secrets(get_keys_path(), self._records, lambda record: record.own_secret_lines, lines)
        self._plan_files(change.files)
        self._record.applied_at = max(
            time.time(), *(record.applied_at + 1e-3 for record in home_records.values())
        )
        if upper_record := self._records.get(get_record_path(change.beneath or "", home)):
            upper_record.applied_at = self._record.applied_at + 1e-3

    @property
    def diff(self) -> list[str]:
        """The lines that describe the plan."""
        return [str(line) for section in self.sections for line in (section.title, *section.entries)]

    def apply(self) -> None:
        """Back up and write the files. Raise UserError if one cannot be written."""
        try:
            for path in filter(Path.is_file, self.writes):
                write_atomic(self.backup / self._get_backup_name(path), path.read_bytes())
            # The record is written first and deleted last, so that an interrupted change can be undone.
            if self.writes and not self._undo:
                self._record.save(self._record_path)
            for path, content in reversed(self.writes.items()):  # the config last: it refers to the rest
                self._write_file(path, content)
            if self.writes or self._undo:
                self._save_other_records()
            if self._undo:
                self._write_file(self._record_path, None)
        except OSError as error:
            raise UserError(
                f"Cannot write {error.filename}: {error.strerror}. Check its permissions."
            ) from error

    def _save_other_records(self) -> None:
        for path, stored_record in self._stored_records.items():
            if path != self._record_path and self._records[path] != stored_record:
                status = path.stat()
                self._records[path].save(path)
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # `spend compare` reads this time

    def _get_backup_name(self, path: Path) -> Path:
        is_own_file = path in (paths.get_config_path(), get_keys_path())
        return Path(f"superpowers-{path.name}") if is_own_file else path.relative_to(self.home)

    def _write_file(self, path: Path, content: FileContent | None) -> None:
        if content:
            write_atomic(path.resolve(), *content)  # a symlink into the user's dotfiles stays a symlink
            return
        path.unlink(missing_ok=True)
        with suppress(OSError):  # at the first directory that is not empty
            for directory in (self.home / parent for parent in self._get_backup_name(path).parents[:-1]):
                if [entry.name for entry in directory.iterdir()] == ["__pycache__"]:
                    shutil.rmtree(directory / "__pycache__")
                directory.rmdir()

    def _plan_text(self, path: Path, text: str, entries: list[DiffEntry]) -> None:
        mode = path.stat().st_mode & 0o777 if path.exists() and not path.name.endswith(".env") else 0o600
        self.writes[path] = FileContent(text.encode(), mode) if text or path.is_symlink() else None
        self.sections.append(DiffSection(str(path), entries))

    def _plan_hermes_config(self, records: dict[Path, ChangeRecord]) -> Config:
        layers = {path: record.hermes_edits for path, record in records.items()}
        stack, layer = EditStack(self.home / "config.yaml", list(layers.values())), layers[self._record_path]
        if self._undo:
            self._revert_layer(stack, layers)
        else:
            upper_layer = layers.get(get_record_path(self._change.beneath or "", self.home))
            upper_settings = stack.get_effective_settings(upper_layer) if upper_layer else {}
            if upper_layer:
                stack.remove(upper_layer)
            if self._change.replaces_previous:
                stack.remove(layer)
                stack.push(layer, {})
            stack.extend(layer, self._change.settings, self._change.members)
            if upper_layer:
                stack.push(upper_layer, upper_settings)
        self._plan_config_text(stack)
        return stack.config

    def _plan_own_config(self) -> None:
        layers = {path: record.own_edits for path, record in self._records.items()}
        if self._change.own_settings or self._record.own_edits.settings:
            stack = EditStack(paths.get_config_path(), list(layers.values()))
            if self._undo:
                self._revert_layer(stack, layers)
                self._keep_required_entries(stack)
            else:
                stack.extend(self._record.own_edits, self._change.own_settings)
            self._plan_config_text(stack)

    def _keep_required_entries(self, stack: EditStack) -> None:
        """Keep whole the models and upstreams that the user has extended or referred to since the change."""

        def keep_entry(section: str, name: str) -> None:
            if entry := (stack.initial_config.get(section) or {}).get(name):
                stack.config = stack.config | {section: {**(stack.config.get(section) or {}), name: entry}}
                self.kept.append(f"{section}.{name}")

        for name, model in (stack.config.get("models") or {}).items():
            if not get_config_value(model, "upstream"):
                keep_entry("models", name)
        upstreams = stack.config.get("upstreams") or {}
        used_names = {
            get_config_value(model, "upstream") for model in (stack.config.get("models") or {}).values()
        }
        for name in {*upstreams, *used_names}:
            if not any(get_config_value(upstreams.get(name), key) for key in ("kind", "base_url")):
                keep_entry("upstreams", name)

    def _revert_layer(self, stack: EditStack, layers: dict[Path, ConfigEdits]) -> None:
        layer = layers[self._record_path]
        heirs = [
            other for path, other in layers.items() if path.stem in _CONNECTION_NAMES and other is not layer
        ]
        inherited_settings = {}
        if heirs and self._change.name in _CONNECTION_NAMES:
            inherited_settings = {
                key: value
                for key, value in stack.get_effective_settings(layer).items()
                if key.startswith(_CAP_ENFORCING_KEYS)
            }
        self.kept += stack.remove(layer)
        if inherited_settings:
            stack.transfer(heirs[-1], inherited_settings)

    def _plan_config_text(self, stack: EditStack) -> None:
        if (text := stack.render()) != stack.text:
            self._plan_text(stack.path, text, diff_configs(stack.initial_config, stack.config))

    def _plan_secrets(
        self,
        path: Path,
        records: dict[Path, ChangeRecord],
        get_lines: Callable[[ChangeRecord], dict[str, str]],
        new_lines: dict[str, str],
    ) -> None:
        """The last line for a variable takes effect, so the user's own line can stay above the added one."""
        recorded_lines = get_lines(self._record)
        previous_lines = dict(recorded_lines)
        if self._undo or (self._change.replaces_previous and path.is_relative_to(self.home)):
            recorded_lines.clear()
        recorded_lines.update(new_lines)
        if not (previous_lines or recorded_lines):
            return
        old_text = read_text(path)
        existing_lines = {line.strip() for line in old_text.splitlines()}
        required_lines = {line for record in records.values() for line in get_lines(record).values()}
        removed = {
            name: line for name, line in previous_lines.items() if line in existing_lines - required_lines
        }
        added = {name: line for name, line in recorded_lines.items() if line not in existing_lines}
        text = "".join(line for line in old_text.splitlines(True) if line.strip() not in removed.values())
        newline = "\r\n" if "\r\n" in old_text else "\n"
        for line in added.values():
            text += (newline if text and not text.endswith("\n") else "") + line + newline
        if text != old_text:
            entries = [DiffEntry("-", name, HIDDEN, "=") for name in removed]
            self._plan_text(path, text, entries + [DiffEntry("+", name, HIDDEN, "=") for name in added])

    def _plan_files(self, sources: Mapping[str, str | Path]) -> None:
        entries = []
        for name in sorted({*self._record.files, *sources}):
            path = self.home / name
            current_digest = compute_digest(path.read_bytes()) if path.is_file() else None
            backup_name, installed_digest = self._record.files.pop(name, InstalledFile(None, ""))
            if name in sources:
                content = _read_source(sources[name])
                new_digest = compute_digest(content.data)
                if current_digest not in (None, installed_digest):
                    if current_digest == new_digest:
                        continue  # the user's own copy, which an undo must leave
                    backup_name = str((self.backup / name).relative_to(self.home))
                self._record.files[name] = InstalledFile(backup_name, new_digest)
                if current_digest != new_digest:
                    self.writes[path] = content
                    entries.append(DiffEntry("~" if current_digest else "+", name))
            elif current_digest == installed_digest:
                has_backup = backup_name and (self.home / backup_name).is_file()
                self.writes[path] = _read_source(self.home / str(backup_name)) if has_backup else None
                entries.append(DiffEntry("~" if has_backup else "-", name))
            elif current_digest:
                self.kept.append(name)
        if entries:
            self.sections.append(DiffSection(f"files in {self.home}", list(collapse_directories(entries))))


def plan_change(change: Change, home: Path) -> ChangePlan:
    """Return the plan that applies `change` to the Hermes home `home`."""
    return ChangePlan(change, home)


def plan_undo(name: str, home: Path) -> ChangePlan:
    """Return the plan that undoes the change called `name` in the Hermes home `home`."""
    return ChangePlan(Change(name), home, undo=True)


def read_config_without(home: Path, names: list[str]) -> Config:
    """Return the settings that the Hermes in `home` would have without the changes in `names`."""
    layers = {path.stem: record.hermes_edits for path, record in load_change_records([home]).items()}
    stack = EditStack(home / "config.yaml", list(layers.values()))
    for name in layers.keys() & set(names):
        stack.remove(layers[name])
    return stack.config


def _read_source(source: str | Path) -> FileContent:
    if isinstance(source, str):
        return FileContent(source.encode(), 0o600)
    return FileContent(source.read_bytes(), source.stat().st_mode & 0o755)
