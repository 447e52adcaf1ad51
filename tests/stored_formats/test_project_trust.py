"""A trust record written by version 0.1.0."""

import shutil
from pathlib import Path

import support.plugin  # noqa: F401

# isort: split
from superpowers_plugin.library.project import Project


def test_trust_applies_to_its_project_and_can_be_revoked(tmp_path):
    shutil.copytree(Path(__file__).with_name("v1") / "project_trust", tmp_path / "trusted")

    assert Project(Path("/srv/shop"), tmp_path).is_trusted
    assert not Project(Path("/srv/other"), tmp_path).is_trusted

    Project(Path("/srv/shop"), tmp_path).set_trusted(False)
    assert not Project(Path("/srv/shop"), tmp_path).is_trusted
