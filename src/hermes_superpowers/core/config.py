"""The command's `config.yaml`. Each feature reads and validates its own top-level keys."""

from typing import Any

from pydantic import model_validator

from hermes_superpowers.core import paths
from hermes_superpowers.core.yaml_loader import StrictModel, load_yaml

TOP_LEVEL_KEYS = frozenset({"upstreams", "models", "caps", "gateway", "agents", "delegation"})


class ConfigSection(StrictModel):
    """The top-level keys of `config.yaml` that one feature reads."""

    @model_validator(mode="before")
    @classmethod
    def _drop_other_sections(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        other_keys = TOP_LEVEL_KEYS - cls.model_fields.keys()
        return {key: value for key, value in data.items() if key not in other_keys}


def load_config[Section: ConfigSection](section: type[Section]) -> Section:
    """Return `section` of the config file, or its defaults without a file. Raise UserError if invalid."""
    path = paths.get_config_path()
    return load_yaml(path, section) if path.exists() else section()
