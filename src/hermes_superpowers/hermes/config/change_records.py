"""The record of an applied change, from which it is undone."""

from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from hermes_superpowers.core.files import write_atomic
from hermes_superpowers.core.records import load_record
from hermes_superpowers.hermes.config.edits import ConfigEdits

_DIRECTORY = "superpowers-changes"


class InstalledFile(NamedTuple):
    backup_path: str | None
    """The backup of the file that was replaced, relative to the Hermes home."""
    digest: str


class ChangeRecord(BaseModel, validate_by_name=True):
    """The aliases are the stored keys."""

    version: Literal[1] = 1
    applied_at: float = 0
    """Orders the changes. A record without it is ordered by the modification time of its file."""
    hermes_edits: ConfigEdits = Field(default_factory=ConfigEdits, alias="config")
    own_edits: ConfigEdits = Field(default_factory=ConfigEdits, alias="own_config")
    secret_lines: dict[str, str] = Field(default_factory=dict, alias="secrets")
    """The line that was added to Hermes's `.env`, by variable."""
    own_secret_lines: dict[str, str] = Field(default_factory=dict, alias="own_secrets")
    """The line that was added to this command's `keys.env`, by variable."""
    files: dict[str, InstalledFile] = {}

    def save(self, path: Path) -> None:
        """Write the record to `path`, readable only by its owner."""
        write_atomic(path, self.model_dump_json(indent=1, by_alias=True))


def get_record_path(name: str, home: Path) -> Path:
    """Return the path of the record that exists while the change `name` is applied to `home`."""
    return home / _DIRECTORY / f"{name}.json"


def load_change_records(homes: list[Path]) -> dict[Path, ChangeRecord]:
    """Return the change records of `homes` by path, oldest first. Raise UserError if one is damaged."""
    records = {}
    for path in (path for home in homes for path in (home / _DIRECTORY).glob("[!.]*.json")):
        remedy = "Restore it, or move it aside and revert the change by hand from backups/superpowers."
        record = records[path] = load_record(path, ChangeRecord, remedy=remedy)
        record.applied_at = record.applied_at or path.stat().st_mtime
    return dict(sorted(records.items(), key=lambda item: item[1].applied_at))
