"""The environment of Claude Code. It decides who is billed, so only listed variables are passed."""

import os
import re

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.redaction import find_secret_values, redact_secrets
from hermes_superpowers.gateway.claude_config import ClaudeUpstream

_INHERITED_NAMES = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|CLAUDE_CONFIG_DIR"
    r"|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|DO_NOT_TRACK|DISABLE_(TELEMETRY|ERROR_REPORTING)|CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
)
_BILLING_NAMES = re.compile(
    r"ANTHROPIC_(API_KEY|AUTH_TOKEN|BASE_URL|CUSTOM_HEADERS|PROFILE)"
    r"|CLAUDE_CODE_(OAUTH_TOKEN|USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_AWS|GATEWAY))"
)
_TELEMETRY_SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
)
_FIXED_VARIABLES = {
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_FEEDBACK_COMMAND": "1",
    # Hermes manages the context.
    "DISABLE_COMPACT": "1",
    "DISABLE_AUTO_COMPACT": "1",
    "ENABLE_TOOL_SEARCH": "false",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    # Hermes handles retries and fallbacks.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
    # The API rejects a one-hour cache mark, as ours are, after a shorter one.
    "CLAUDE_CODE_PROMPT_CACHE_TTL": "1h",
    # Replaced in each call. A Claude Code that kept it would get an error, not an answer to the wrong text.
    "CLAUDE_CODE_EXTRA_BODY": '{"messages": []}',
}


def build_environment(upstream: ClaudeUpstream) -> dict[str, str]:
    """Return the variables for `upstream`. Raise UserError if one is missing or would change the billing."""
    defined = {name: value for name, value in os.environ.items() if value}
    if missing := [name for name in upstream.pass_env if name not in defined]:
        raise UserError(f"`pass_env` names {', '.join(missing)}, which is not set. Set it, or remove it.")
    configured = {name: defined[name] for name in upstream.pass_env} | upstream.env
    unexpected = sorted(name for name in defined if _BILLING_NAMES.fullmatch(name) and name not in configured)
    if unexpected and not upstream.ignore_inherited:
        raise UserError(
            f"The environment sets {', '.join(unexpected)}, which would change who pays for Claude Code. "
            "To use that, run `superpowers connect claude --pass-env NAME` (`pass_env` in config.yaml). "
            "To use Claude Code's own login, unset it or give --ignore-inherited (`ignore_inherited`)."
        )
    inherited = {name: value for name, value in defined.items() if _INHERITED_NAMES.fullmatch(name)}
    return (
        inherited
        | configured
        | ({} if upstream.telemetry else dict.fromkeys(_TELEMETRY_SWITCHES, "1"))
        | _FIXED_VARIABLES
    )


def redact_upstream_secrets(text: str, upstream: ClaudeUpstream) -> str:
    """Return `text` without the credentials of `upstream`. An endpoint may quote a rejected key."""
    variables = {name: os.environ.get(name, "") for name in upstream.pass_env} | upstream.env
    return redact_secrets(text, find_secret_values(variables))
