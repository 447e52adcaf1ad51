"""Versioned JSON records on disk."""

import json
import time
from pathlib import Path

from pydantic import BaseModel, ValidationError

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.files import write_atomic

_VERSION_LOCATIONS = {("version",), ("format",)}
_PRUNING_INTERVAL_SECONDS = 24 * 3600


class DamagedRecordError(UserError):
    """A record is not valid JSON, or does not match its schema."""


def load_record[Record: BaseModel](
    path: Path, model: type[Record], *, remedy: str = "Restore it from a backup, or move it aside."
) -> Record:
    """Read `path` as `model`, whose `version` or `format` field is a `Literal` of the supported versions.

    Raise DamagedRecordError, with `remedy` in its message, if the content is invalid. Raise UserError if the
    file is unreadable or has an unsupported version.
    """
    try:
        return model.model_validate_json(path.read_bytes())
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error
    except ValidationError as error:
        if any(problem["loc"] in _VERSION_LOCATIONS for problem in error.errors()):
            raise UserError(f"{path} was written by a newer release. Upgrade to read it.") from error
        raise DamagedRecordError(f"{path} is damaged. {remedy}") from error


def save_record(path: Path, record: BaseModel, mode: int = 0o600) -> None:
    """Write `record` to `path` atomically with permissions `mode`, using field aliases as the keys."""
    # Pydantic's serializer rejects unpaired surrogates, which model output and truncated text can contain.
    text = json.dumps(record.model_dump(by_alias=True), ensure_ascii=False, default=str)
    write_atomic(path, text.encode(errors="replace"), mode)


def claim_daily_pruning(timestamp_path: Path) -> bool:
    """Return True, and touch `timestamp_path`, if it is missing or more than a day old."""
    if timestamp_path.exists() and time.time() - timestamp_path.stat().st_mtime < _PRUNING_INTERVAL_SECONDS:
        return False
    timestamp_path.parent.mkdir(parents=True, exist_ok=True)
    timestamp_path.touch()
    return True
