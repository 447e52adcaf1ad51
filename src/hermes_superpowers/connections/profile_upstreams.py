"""All Hermes profiles share the gateway's config, but an imported upstream has one profile's API key."""

from collections.abc import Collection
from pathlib import Path

from hermes_superpowers.gateway.config import GatewayConfig
from hermes_superpowers.hermes.config.change_records import get_record_path, load_change_records
from hermes_superpowers.hermes.profiles import list_homes


def list_imported_upstreams(home: Path) -> tuple[set[str], set[str]]:
    """Return the names of the upstreams that `connect gateway` added for `home`, and for other profiles."""
    own_names, other_names = set[str](), set[str]()
    for path, record in load_change_records(list({home, *list_homes()})).items():
        names = {
            key.split(".")[1] for key in record.own_edits.settings if key.endswith(".allow_unlisted_models")
        }
        (own_names if path == get_record_path("gateway", home) else other_names).update(names)
    return own_names, other_names


def remove_upstreams(config: GatewayConfig, names: Collection[str]) -> GatewayConfig:
    """Return a copy of `config` without the upstreams in `names` and their models."""
    upstreams = {name: upstream for name, upstream in config.upstreams.items() if name not in names}
    models = {key: model for key, model in config.models.items() if model.upstream not in names}
    return config.model_copy(update={"upstreams": upstreams, "models": models})
