import pytest

from hermes_superpowers.agents import symlinks
from hermes_superpowers.core.errors import UserError


def test_symlink_search_rejects_workspace_over_entry_limit(workspace, monkeypatch):
    monkeypatch.setattr(symlinks, "MAX_ENTRY_COUNT", 2)
    links = [workspace / "loop", workspace / "out"]
    links[0].symlink_to(links[0])
    links[1].symlink_to(workspace.parent)
    assert sorted(symlinks.list_symlinks(workspace)) == links
    assert symlinks.describe_linked_instructions(links, workspace).startswith(f"{links[1]} is a link")
    (workspace / "third").touch()
    with pytest.raises(UserError, match="more than 2 files"):
        symlinks.list_symlinks(workspace)
