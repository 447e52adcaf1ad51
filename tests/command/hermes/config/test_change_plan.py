import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hermes_superpowers.cli.connect import apply_change
from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.hermes.config.change_plan import (
    ABSENT,
    Change,
    get_record_path,
    plan_change,
    plan_undo,
)
from hermes_superpowers.hermes.config.yaml_text import read_config, rewrite_config

CONFIG = """\
# Mon réglage
model:
  provider: openrouter  # cheapest
  api_key: old-private
  default: "glm"

# Approvals are mine
approvals:
  mode: off
  quoted: 'off'
  agreed: yes
  nothing: null
plugins:
  enabled:
    - weather  # keep

# The end
"""
CHANGE = Change(
    "demo",
    settings={"model.provider": "custom", "model.api_key": "new-private", "model.mode": "off", "a.b.c": 1},
    members={"plugins.enabled": {"superpowers": True}},
    secrets={"DEMO_TOKEN": "env-private"},
    files={"plugins/demo/a.py": "one"},
)


@pytest.fixture
def config_path(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(CONFIG)
    return path


def apply_to_home(home, change=CHANGE):
    plan = plan_change(change, home)
    plan.apply()
    return plan


def undo_in_home(home):
    plan = plan_undo("demo", home)
    plan.apply()
    return plan


def test_only_the_named_keys_change_and_comments_stay_in_place(config_path):
    plan = apply_to_home(config_path.parent)

    assert config_path.read_text() == (
        CONFIG.replace("openrouter", "custom    ")
        .replace("old-private", "new-private")
        .replace('"glm"\n', "\"glm\"\n  mode: 'off'\n")
        .replace("# keep\n", "# keep\n    - superpowers\na:\n  b:\n    c: 1\n")
    )
    assert (plan.backup / "config.yaml").read_text() == CONFIG
    assert (config_path.parent / ".env").stat().st_mode & 0o777 == 0o600


def test_the_diff_shows_the_change_but_no_secret_and_writes_nothing(config_path):
    config_path.write_text(CONFIG + "url: https://me:private@example.org/v1?key=private\n")

    diff = plan_change(
        Change("demo", {**CHANGE.settings, "url": ABSENT}, secrets=CHANGE.secrets), config_path.parent
    ).diff

    assert {"- model.provider: openrouter", "+ model.provider: custom", "+ DEMO_TOKEN=(hidden)"} < set(diff)
    assert "private" not in "".join(diff)
    assert list(config_path.parent.iterdir()) == [config_path]


def test_a_second_apply_changes_nothing(config_path):
    apply_to_home(config_path.parent)

    second_plan = apply_to_home(config_path.parent)

    assert second_plan.diff == []
    assert not second_plan.backup.exists()


@pytest.mark.parametrize(
    "text",
    [
        CONFIG,
        "\ufeff" + CONFIG.replace("\n", "\r\n"),
        json.dumps(yaml.safe_load(CONFIG)),
        "# only this\n",
        "model: glm\nplugins:\n",
    ],
    ids=["plain", "windows", "json", "comment", "short"],
)
def test_undo_restores_every_byte(config_path, text):
    config_path.write_bytes(text.encode())
    apply_to_home(config_path.parent)
    changed = config_path.read_bytes().decode()
    assert read_config(config_path.parent)["model"]["mode"] == "off"
    assert changed.startswith("\ufeff") == text.startswith("\ufeff")
    assert changed.count("\r\n") == (changed.count("\n") if "\r\n" in text else 0)
    assert changed.count("#") == text.count("#")

    undo_in_home(config_path.parent)

    assert config_path.read_bytes().decode() == text
    assert {path.name for path in config_path.parent.iterdir()} == {"config.yaml", "backups"}
    assert undo_in_home(config_path.parent).diff == []


def test_undo_keeps_later_edits(config_path):
    home = config_path.parent
    apply_to_home(home)
    text = (
        config_path.read_text()
        .replace("custom", "nous")
        .replace("- superpowers\n", "- superpowers\n    - later\n")
    )
    config_path.write_text(text + "# my note\nmine: on\n")
    (home / "plugins/demo/a.py").write_text("edited")
    (home / ".env").write_text((home / ".env").read_text() + "MINE=1\n")

    plan = undo_in_home(home)

    # The previous provider's key is not restored beside the provider that the user has selected.
    expected = yaml.safe_load(CONFIG.replace("openrouter", "nous").replace("  api_key: old-private\n", ""))
    expected |= {"mine": True}
    assert read_config(home) == expected | {"plugins": {"enabled": ["weather", "later"]}}
    assert config_path.read_text().count("#") == CONFIG.count("#") + 1
    assert plan.kept == ["model.provider", "plugins/demo/a.py"]
    assert (home / ".env").read_text() == "MINE=1\n"


def test_applying_a_newer_change_still_undoes_to_the_start(config_path):
    home = config_path.parent
    (home / "mine.txt").write_text("mine")
    apply_to_home(home)
    config_path.write_text(config_path.read_text() + "mine: 1\n")

    apply_to_home(
        home,
        Change(
            "demo", {"model.provider": "other"}, secrets={"DEMO_TOKEN": "next"}, files={"mine.txt": "ours"}
        ),
    )
    assert not (home / "plugins").exists()
    assert (home / ".env").read_text() == 'DEMO_TOKEN="next"\n'
    undo_in_home(home)

    assert read_config(home) == yaml.safe_load(CONFIG) | {"mine": 1}
    assert (home / "mine.txt").read_text() == "mine"


def test_a_linked_config_stays_a_link(config_path, tmp_path):
    home = tmp_path / "my home"
    home.mkdir()
    (home / "config.yaml").symlink_to(config_path)

    apply_to_home(home)

    assert (home / "config.yaml").is_symlink()
    assert "custom" in config_path.read_text()


def test_keys_that_share_an_anchor_keep_their_value(config_path):
    config_path.write_text("base: &shared\n  provider: nous\nmodel: *shared\na:\n  <<: *shared\n")

    apply_to_home(config_path.parent)

    after = read_config(config_path.parent)
    assert (after["base"], after["model"]["provider"]) == ({"provider": "nous"}, "custom")
    assert after["a"] == {"provider": "nous", "b": {"c": 1}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\napi_key: [private\n", r"config.yaml:3: not valid YAML"),
        (b"api_key: private\napi_key: private\n", "config.yaml:2: cannot edit this YAML .DuplicateKeyError"),
        (b"- a\n", "does not contain"),
        (b"plugins: {enabled: weather}\n", "is not a list"),
        ("a: 1".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_broken_config_is_refused_untouched(config_path, content, message):
    config_path.write_bytes(content)

    with pytest.raises(UserError, match=message) as caught:
        apply_to_home(config_path.parent)

    assert "private" not in str(caught.value)
    assert config_path.read_bytes() == content


STRINGS = st.sampled_from(
    ["off", "yes", "n", "12:30", "010", "1e3", "~", "", "# no", "a: b", "é", "x\n# y", "plain"]
)
VALUES = st.recursive(
    STRINGS | st.integers(0, 2) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "on"]), inner),
    max_leaves=6,
)
CONFIGS = st.dictionaries(st.sampled_from("abc"), VALUES)


@given(CONFIGS, CONFIGS)
def test_any_config_can_be_rewritten_as_any_other(before, desired):
    text = "# top\n" + yaml.safe_dump(before)

    result = rewrite_config(text, desired, "config.yaml", {})

    assert (yaml.safe_load(result) or {}) == desired
    assert "# top" in result


@pytest.mark.parametrize("text", ["model: glm  # why\n", "model:  # why\n"])
def test_changes_undone_in_the_order_of_application_restore_every_byte(config_path, text):
    config_path.write_text(text)
    apply_to_home(config_path.parent, Change("first", {"model.default": "cheap"}))
    apply_to_home(config_path.parent, Change("demo", {"model.context_length": 1}))

    plan_undo("first", config_path.parent).apply()
    undo_in_home(config_path.parent)

    assert config_path.read_text() == text


def test_own_config_is_changed_and_undone_with_the_home(config_path):
    own_path = paths.get_config_path()
    own_path.parent.mkdir()
    own_path.write_text("caps: {daily_usd: 5}  # mine\n")

    plan = apply_to_home(
        config_path.parent, Change("demo", own_settings={"upstreams.claude": {"kind": "claude-cli"}})
    )
    assert plan.diff == [str(own_path), "+ upstreams.claude.kind: claude-cli"]
    assert yaml.safe_load(own_path.read_text())["upstreams"] == {"claude": {"kind": "claude-cli"}}
    undo_in_home(config_path.parent)

    assert own_path.read_text() == "caps: {daily_usd: 5}  # mine\n"


def test_undo_does_not_restore_a_key_beside_another_address(config_path):
    config_path.write_text(
        "model:\n  provider: custom\n  base_url: https://one.example/v1\n  api_key: key-one\n"
    )
    apply_to_home(
        config_path.parent,
        Change("demo", {"model.base_url": "http://gateway/v1", "model.api_key": "${TOKEN}"}),
    )
    config_path.write_text(config_path.read_text().replace("http://gateway", "https://two.example"))

    plan = undo_in_home(config_path.parent)

    assert read_config(config_path.parent) == {
        "model": {"provider": "custom", "base_url": "https://two.example/v1"}
    }
    assert plan.kept == ["model.base_url"]


def test_undo_restores_the_model_name_with_its_provider(config_path):
    apply_to_home(
        config_path.parent,
        Change("demo", {"model.provider": "superpowers-claude", "model.default": "sonnet"}),
    )
    config_path.write_text(config_path.read_text().replace("sonnet", "opus"))

    undo_in_home(config_path.parent)

    assert read_config(config_path.parent) == yaml.safe_load(CONFIG)


def test_key_inherited_through_a_merge_key_is_removed(config_path):
    text = (
        "shared: &shared\n  api_mode: old\n  default: glm\nmodel:\n  <<: *shared\n  provider: zai  # mine\n"
    )
    config_path.write_text(text)

    apply_to_home(config_path.parent, Change("demo", {"model.api_mode": ABSENT}))

    shared = {"api_mode": "old", "default": "glm"}
    assert read_config(config_path.parent) == {
        "shared": shared,
        "model": {"default": "glm", "provider": "zai"},
    }
    assert "provider: zai  # mine" in config_path.read_text()
    undo_in_home(config_path.parent)
    assert config_path.read_text() == text


def test_undo_after_a_later_edit_restores_inline_comments_of_removed_keys(config_path):
    config_path.write_text(
        "model:\n  default: 'a # b'\n  api_mode: old  # needed\n"
        "fallback_providers:  # spares\n  - provider: zai  # cheap\n    model: glm   # small\n"
    )
    apply_to_home(
        config_path.parent, Change("demo", {"model.api_mode": ABSENT, "fallback_providers": ABSENT})
    )
    config_path.write_text(config_path.read_text() + "mine: 1  # later\n")

    undo_in_home(config_path.parent)

    lines = {line.strip(" -") for line in config_path.read_text().splitlines()}
    assert lines >= {"api_mode: old  # needed", "fallback_providers:  # spares", "mine: 1  # later"}
    assert lines >= {"provider: zai  # cheap", "model: glm   # small", "default: 'a # b'"}


def test_undo_keeps_a_model_that_the_user_extended_and_its_upstream(config_path):
    settings = {"upstreams.main.base_url": "https://one.example/v1", "models.glm.upstream": "main"}
    apply_to_home(config_path.parent, Change("demo", own_settings=settings))
    own_path = paths.get_config_path()
    own_path.write_text(own_path.read_text() + "    max_output_tokens: 100\n")
    expected = yaml.safe_load(own_path.read_text())

    assert undo_in_home(config_path.parent).kept == ["models.glm", "upstreams.main"]
    assert yaml.safe_load(own_path.read_text()) == expected


def test_undo_of_another_change_keeps_the_modification_time_of_a_record(config_path):
    apply_to_home(config_path.parent, Change("tune", {"model.context_length": 64_000}))
    record_path = get_record_path("tune", config_path.parent)
    os.utime(record_path, (1000, 1000))

    apply_to_home(config_path.parent)
    undo_in_home(config_path.parent)

    assert record_path.stat().st_mtime == 1000


def test_concurrent_commands_are_all_applied(home):
    (home / ".hermes").mkdir()
    (home / ".hermes/config.yaml").write_text(CONFIG)

    def run_command(index):
        def describe(_):
            return Change(f"change-{index}", {f"key_{index}": index}, secrets={f"TOKEN_{index}": "dummy"})

        apply_change("", describe, undo=False, dry_run=False, as_json=True, profile=None)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run_command, range(6)))

    assert read_config(home / ".hermes") == yaml.safe_load(CONFIG) | {
        f"key_{index}": index for index in range(6)
    }
    assert len((home / ".hermes/.env").read_text().splitlines()) == 6
