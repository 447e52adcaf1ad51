"""The environment of a step's Hermes session: the user's keys, but no variable that would redirect it."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.hermes.config.yaml_text import get_config_value
from hermes_superpowers.hermes.env_file import read_env_file

# Hermes has hundreds of variables that select a model, a directory, a profile or a mode, and adds more with
# each release. So of those with its prefix, only the ones that are known to be harmless are kept.
_OVERRIDING_VARIABLE = re.compile(
    r"HERMES_(?!.*(TIMEOUT|RETRIES|API_KEY|TOKEN|BASE_URL|CA_BUNDLE)|BUNDLED_|MANAGED"
    r"|(TIMEZONE|LANGUAGE|MAX_ITERATIONS|REDACT_SECRETS|WRITE_SAFE_ROOT|DISABLE_LAZY_INSTALLS)$).*"
    r"|AUXILIARY_.*|CONTEXT_COMPRESSION_.*|LLM_MODEL|MESSAGING_CWD"
)
_CUSTOM_ENDPOINT_VARIABLES = ("CUSTOM_BASE_URL", "OPENAI_BASE_URL", "OPENROUTER_BASE_URL")


def build_session_environment(base_home: Path, config: Mapping[str, Any]) -> dict[str, str]:
    """Return the variables of this process and of `.env` in `base_home` that cannot override `config`.

    Raise UserError if only a variable selects a remote terminal backend.
    """
    variables = {**os.environ, **read_env_file(base_home)}
    referenced_names = re.findall(r"\$\{(\w+)\}", json.dumps(config, default=str))
    ignored_names = set(filter(_OVERRIDING_VARIABLE.fullmatch, variables))
    provider, base_url = (get_config_value(config, f"model.{key}") for key in ("provider", "base_url"))
    if provider in (None, "auto", "custom"):  # without `base_url`, these variables are the user's endpoint
        ignored_names.update(_CUSTOM_ENDPOINT_VARIABLES if base_url else ())
    else:
        ignored_names.add("CUSTOM_BASE_URL")
    backend = get_config_value(config, "terminal.backend")
    # Dropping this variable would move commands out of a container, and keeping it would leave `workdir`.
    if not backend and (variables.get("TERMINAL_ENV") or "local") != "local":
        raise UserError(
            f"TERMINAL_ENV={variables['TERMINAL_ENV']} would run a step's commands elsewhere than its gate. "
            "Choose the backend in the pipeline file, as in `hermes: {terminal: {backend: local}}`."
        )
    ignored_names.difference_update(referenced_names)
    return {
        **{name: value for name, value in variables.items() if name not in ignored_names},
        "TERMINAL_ENV": str(backend or "local"),
        **dict.fromkeys(("TERMINAL_CWD", "PWD"), str(get_config_value(config, "terminal.cwd"))),
    }
