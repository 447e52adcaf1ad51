import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.hermes.profiles import resolve_home


def test_resolve_home_follows_the_rules_of_hermes(home, monkeypatch):
    root = home / ".hermes"
    work, play = root / "profiles/work", root / "profiles/play"
    assert resolve_home() == root
    work.mkdir(parents=True)
    play.mkdir()
    (root / "active_profile").write_text("work\n")
    assert (resolve_home(), resolve_home("Play"), resolve_home("default")) == (work, play, root)
    monkeypatch.setenv("HERMES_HOME", str(play))
    assert (resolve_home(), resolve_home("work")) == (play, work)
    with pytest.raises(UserError, match="did you mean 'work'"):
        resolve_home("wrok")
