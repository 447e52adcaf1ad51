"""The edits of all applied changes to one config file, as a stack from which any change can be removed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.hermes.config import route_keys
from hermes_superpowers.hermes.config.edits import (
    ABSENT,
    ConfigEdits,
    ValueEdit,
    compute_digest,
    set_config_value,
)
from hermes_superpowers.hermes.config.yaml_text import (
    Config,
    get_config_value,
    parse_config,
    read_text,
    rewrite_config,
)


class EditStack:
    """The file at `path` and the `layers` of edits that were applied to it, oldest first.

    The methods update `config` and the layers in memory. Nothing is written.
    """

    def __init__(self, path: Path, layers: list[ConfigEdits]) -> None:
        self.path = path
        self.text = read_text(path)
        self.initial_config = self.config = parse_config(self.text, path)
        self._layers = list(layers)
        self._restorable_texts: list[str] = []
        self._comments: dict[str, str] = {}
        for layer in layers:
            self._comments |= layer.comments
            if layer.written_digest != compute_digest(self.text.encode()):
                layer.written_digest = ""

    def push(
        self,
        layer: ConfigEdits,
        settings: Mapping[str, Any],
        members: Mapping[str, Mapping[str, bool]] = frozendict(),
    ) -> None:
        """Apply `settings` and list `members`, record them in the empty `layer`, and put it on top."""
        if any(key.startswith("model.") for key in settings):
            self.config = _expand_model_name(self.config)
        for section in route_keys.find_route_sections(settings):
            for key in route_keys.list_unit_keys(section):
                layer.settings[key] = ValueEdit(self._get_value(key), self._get_value(key))
        for key, value in settings.items():
            self.set_value(layer, key, value)
        for key, items in members.items():
            for item, is_member in items.items():
                if self._set_membership(key, item, is_member, layer.sections):
                    layer.members.setdefault(key, {})[item] = is_member
        if layer.original_text is None:
            layer.original_text, layer.written_digest = self.text, compute_digest(self.text.encode())
        self._layers.append(layer)

    def extend(
        self,
        layer: ConfigEdits,
        settings: Mapping[str, Any],
        members: Mapping[str, Mapping[str, bool]] = frozendict(),
    ) -> None:
        """Move `layer` to the top, and add `settings` and list `members` to those still in effect."""
        previous_settings = self.get_effective_settings(layer)
        for section in route_keys.find_route_sections(layer.settings):
            # Reverting a unit also changes keys that the user has edited since.
            keys = route_keys.list_unit_keys(section)
            previous_settings |= {key: self._get_value(key) for key in keys}
        previous_members = layer.members
        self.remove(layer)
        self.push(layer, {**previous_settings, **settings}, {**previous_members, **members})

    def set_value(self, layer: ConfigEdits, key: str, value: Any) -> None:
        """Set the dotted `key` to `value`, and record that in `layer`."""
        layer.settings[key] = ValueEdit(self._get_value(key), value)
        self.config = set_config_value(self.config, key, value, layer.sections)

    def transfer(self, layer: ConfigEdits, settings: Mapping[str, Any]) -> None:
        """Add `settings` to `layer`, apart from keys for which it has a value in effect."""
        effective_settings = self.get_effective_settings(layer)
        for key, value in settings.items():
            if key not in effective_settings:
                self.set_value(layer, key, value)

    def get_effective_settings(self, layer: ConfigEdits) -> dict[str, Any]:
        """Return the settings of `layer` that the file still has."""
        return {key: edit.after for key, edit in layer.settings.items() if self._get_value(key) == edit.after}

    def remove(self, layer: ConfigEdits) -> list[str]:
        """Revert and empty `layer`. Return the keys that keep a value from a later edit by the user.

        A key that a later layer has set stays as it is, and that layer will restore the older value.
        """
        later_layers = self._get_layers_above(layer)
        sections = route_keys.find_route_sections(layer.settings)
        for other in later_layers:  # a version 1 record omits the keys that already had their value
            for section in set(sections) & set(route_keys.find_route_sections(other.settings)):
                for key in layer.settings.keys() & set(route_keys.list_unit_keys(section)):
                    other.settings.setdefault(key, ValueEdit(layer.settings[key].after, self._get_value(key)))
        successors = {key: other for other in reversed(later_layers) for key in other.settings}
        current = {
            key: successors[key].settings[key].before if key in successors else self._get_value(key)
            for key in layer.settings
        }
        restored = {
            key: edit.before if current[key] == edit.after else current[key]
            for key, edit in layer.settings.items()
        }
        for section in sections:
            keys = [key for key in route_keys.list_unit_keys(section) if key in layer.settings]
            edits = {key: layer.settings[key] for key in keys}
            restored |= route_keys.revert_unit(section, edits, {key: current[key] for key in keys})
        kept_keys = []
        for key, edit in reversed(layer.settings.items()):
            if key in successors:
                successors[key].settings[key] = successors[key].settings[key]._replace(before=restored[key])
            else:
                self.config = set_config_value(self.config, key, restored[key], {})
                if edit.before != edit.after and restored[key] == current[key] and current[key] not in edit:
                    kept_keys.append(key)
        for key, items in layer.members.items():
            for item, is_member in items.items():
                self._set_membership(key, item, not is_member, {})
        self._discard(layer, later_layers)
        return kept_keys

    def render(self) -> str:
        """Return the new text of the file, and note it in the layers. Call this once, after all edits."""
        restored_texts = (
            text
            for text in self._restorable_texts
            if _expand_model_name(parse_config(text, self.path)) == _expand_model_name(self.config)
        )
        text = self.text if self.config == self.initial_config else next(restored_texts, None)
        if text is None:
            text = rewrite_config(self.text, self.config, self.path, self._comments)
        for layer in self._layers:
            layer.written_digest = layer.written_digest and compute_digest(text.encode())
            layer.comments = dict(self._comments)
        return text

    def _discard(self, layer: ConfigEdits, later_layers: list[ConfigEdits]) -> None:
        self._layers = [other for other in self._layers if other is not layer]
        for key in sorted(layer.sections, key=len, reverse=True):
            if self._get_value(key) in ({}, []):
                self.config = set_config_value(self.config, key, layer.sections[key], {})
            elif heir := next(
                (
                    other
                    for other in self._layers
                    if any(name.startswith(f"{key}.") for name in other.settings)
                ),
                None,
            ):
                heir.sections[key] = layer.sections[key]
        if layer.written_digest and layer.original_text is not None:
            self._restorable_texts.append(layer.original_text)
            for other in later_layers[:1]:
                other.original_text, other.written_digest = layer.original_text, layer.written_digest
        layer.settings, layer.members, layer.sections = {}, {}, {}

    def _get_layers_above(self, layer: ConfigEdits) -> list[ConfigEdits]:
        [index] = (index for index, other in enumerate(self._layers) if other is layer)
        return self._layers[index + 1 :]

    def _get_value(self, key: str) -> Any:
        return get_config_value(self.config, key, ABSENT)

    def _set_membership(self, key: str, item: str, is_member: bool, created_sections: dict[str, Any]) -> bool:
        """Add `item` to the list at `key`, or remove it. Return True if the list changed."""
        items = get_config_value(self.config, key) or []
        if not isinstance(items, list):
            raise UserError(f"`{key}` in {self.path} is not a list. Write it as [one, two].")
        if (item in items) == is_member:
            return False
        if not items:
            created_sections.setdefault(key, self._get_value(key))
        items = [*items, item] if is_member else [other for other in items if other != item]
        self.config = set_config_value(self.config, key, items, created_sections)
        return True


def _expand_model_name(config: Config) -> Config:
    """Replace the short form `model: NAME`, so that the name is kept when changes are undone in any order."""
    name = config.get("model")
    return config | {"model": {"default": name}} if name and isinstance(name, str) else config
