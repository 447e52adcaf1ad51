import pytest

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.hermes.install import install_hermes


def test_missing_python_error_names_the_remedies(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    messages = []
    with pytest.raises(UserError, match=r"(?s)Cannot get Python 3\.11 to 3\.13.*pyenv install.*--hermes"):
        install_hermes(tmp_path / "hermes", messages.append)
    assert "Downloading it into" in messages[-1]
    assert not (tmp_path / "hermes/installed").exists()


def test_unreachable_index_error_names_the_remedies(tmp_path, monkeypatch, hermes):
    monkeypatch.setenv("PATH", str(hermes.with_name("python").resolve().parent))
    monkeypatch.setenv("UV_OFFLINE", "1")
    with pytest.raises(UserError, match=r"(?s)Cannot install Hermes.*UV_DEFAULT_INDEX.*--hermes"):
        install_hermes(tmp_path / "hermes", print)
    assert (tmp_path / "hermes/bin/python").exists()
    assert not (tmp_path / "hermes/installed").exists()
