import json
import os
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.records import DamagedRecordError, claim_daily_pruning, load_record, save_record


class Record(BaseModel):
    version: Literal[1] = 1
    reason: str = Field(alias="why")


def test_record_is_stored_under_aliases_and_survives_an_unpaired_surrogate(tmp_path):
    path = tmp_path / "record.json"
    save_record(path, Record.model_construct(why="café \ud83d"))
    assert json.loads(path.read_bytes()) == {"version": 1, "why": "café ?"}
    assert load_record(path, Record).reason == "café ?"


@pytest.mark.parametrize(
    ("content", "error_type", "message"),
    [
        ("", DamagedRecordError, "is damaged. Run it again."),
        ('{"version": 1}', DamagedRecordError, "is damaged"),
        ('{"version": 2}', UserError, "newer release"),
        (None, UserError, "Cannot read"),
    ],
)
def test_load_error_names_the_cause(tmp_path, content, error_type, message):
    path = tmp_path / "record.json"
    if content is not None:
        path.write_text(content)
    with pytest.raises(error_type, match=message):
        load_record(path, Record, remedy="Run it again.")


def test_pruning_is_claimed_once_a_day(tmp_path):
    path = tmp_path / "new/pruned"
    assert [claim_daily_pruning(path), claim_daily_pruning(path)] == [True, False]
    os.utime(path, (0, 0))
    assert claim_daily_pruning(path)
