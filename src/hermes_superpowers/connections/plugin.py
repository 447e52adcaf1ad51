"""The change that installs and enables the plugin that is bundled with this command."""

from pathlib import Path

from hermes_superpowers.core import paths
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.hermes.config.change_plan import Change, get_record_path

PLUGIN_NAME = "superpowers"


def build_plugin_change(home: Path) -> Change:
    """Return the change for the Hermes home `home`. Raise UserError if it has another plugin of that name."""
    directory = home / "plugins" / PLUGIN_NAME
    # Upstream's plugin has the same name, and the files of two plugins must not be mixed.
    if (directory / ".git").exists() or (
        _list_files(directory) and not get_record_path("plugin", home).exists()
    ):
        raise UserError(
            f"{directory} contains a plugin that was installed another way. Update it with `hermes plugins "
            f"update {PLUGIN_NAME}`, or run `hermes plugins remove {PLUGIN_NAME}` and try again."
        )
    bundle = paths.get_bundle_directory()
    # With the manifest at the top level, Hermes registers the plugin under its plain name.
    code_directory = bundle / ".hermes-plugin"
    sources = {source.relative_to(code_directory): source for source in _list_files(code_directory)}
    sources |= {source.relative_to(bundle): source for source in _list_files(bundle / "skills")}
    return Change(
        "plugin",
        members={"plugins.enabled": {PLUGIN_NAME: True}, "plugins.disabled": {PLUGIN_NAME: False}},
        files={f"plugins/{PLUGIN_NAME}/{name}": source for name, source in sources.items()},
        note="Restart Hermes. `hermes superpowers doctor` checks the install.",
    )


def _list_files(directory: Path) -> list[Path]:
    return [path for path in directory.rglob("*") if path.is_file() and path.parent.name != "__pycache__"]
