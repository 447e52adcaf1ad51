"""The definition of a secret, and its removal from text that is shown, logged or stored."""

import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

REDACTED = "[redacted]"
MIN_SECRET_LENGTH = 8
"""A shorter value is a placeholder such as `dummy` or `ollama`, and may also be an ordinary word."""

_SECRET_NAME = re.compile(
    r"(?:key|token|passwd|passphrase|[_.-]pass|[_.-]pat|headers)(?![a-z])"
    r"|secret|password|credential|authorization|cookie",
    re.IGNORECASE,
)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+(?=@)")
_URL_QUERY = re.compile(r"(?<=\?)\S+")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,100})\\?["']?[ \t]{0,8}[=:][ \t]{0,8}\\?["']?(?:(?:Bearer|Basic) )?"""
    r"""(?=(?P<value>[^\s"'\\,;&(){}\[\]$]{8,2000}+))"""
)
_CREDENTIAL_FORMATS = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
    r"|(?<![\w-])(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|xai-|gsk_|hf_|AIza)[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]+"
    r"|(?<=Bearer )[\w.~+/=-]{16,}"
)


def is_secret_name(name: str) -> bool:
    """Return True if a variable, header or config key called `name` is expected to contain a secret."""
    return bool(_SECRET_NAME.search(name))


def find_secret_values(variables: Mapping[str, str]) -> list[str]:
    """Return the secrets in `variables`, including those in header lists and URLs, but no placeholders."""
    values: list[str] = []
    for name, value in variables.items():
        values += _URL_CREDENTIALS.findall(value)
        if is_secret_name(name):
            values += [value, *re.findall(r"(?::[ \t]+(?:Bearer |Basic )?|^Bearer )(\S+)", value)]
    return [value for value in values if len(value) >= MIN_SECRET_LENGTH and not value.isdigit()]


def redact_secrets(text: str, secrets: Iterable[str]) -> str:
    """Return `text` without any of `secrets`, whether literal, JSON-escaped, URL-encoded or partly masked."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        escaped = json.dumps(secret)[1:-1]
        for encoded in (
            secret,
            escaped,
            escaped.replace("/", "\\/"),
            quote(secret, safe="", errors="replace"),
        ):
            text = text.replace(encoded, REDACTED)
        # Providers quote a rejected key as its two ends with asterisks or dots between them.
        masked = rf"(?<![\w-]){re.escape(secret[:3])}[\w-]{{0,40}}(?:\*{{3,}}[\w-]*|\.{{3}}[\w-]+)"
        text = re.sub(masked, REDACTED, text)
    return text


def redact_url(url: str) -> str:
    """Return `url` without its user name, password and query string."""
    return _URL_QUERY.sub(REDACTED, _URL_CREDENTIALS.sub(REDACTED, url))


def redact_probable_secrets(text: str) -> str:
    """Return `text` without values that look like credentials, for text whose secrets are not known."""
    assigned_values = {
        match["value"]
        for match in _ASSIGNMENT.finditer(text)
        if is_secret_name(match["name"]) and not re.fullmatch(r"[a-z_.]+|[A-Z_]+|\d+", match["value"])
    }
    text = _URL_CREDENTIALS.sub(REDACTED, _CREDENTIAL_FORMATS.sub(REDACTED, text))
    if not assigned_values:
        return text
    return re.sub("|".join(map(re.escape, sorted(assigned_values, key=len, reverse=True))), REDACTED, text)
