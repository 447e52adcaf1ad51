"""What is forwarded between a client and a provider: every header and byte that is not a credential."""

import json
from collections.abc import Mapping
from contextlib import suppress

from hermes_superpowers.core.redaction import MIN_SECRET_LENGTH, redact_secrets
from hermes_superpowers.gateway.apis import Api
from hermes_superpowers.gateway.apis.events import as_object

# These describe one connection, or a body that the gateway re-encodes.
_CONNECTION_HEADERS = frozenset(
    (
        *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host"),
        *("content-length", "content-encoding", "content-md5", "alt-svc", "date", "server"),
    )
)
_CREDENTIAL_HEADERS = frozenset(("authorization", "x-api-key", "api-key", "cookie", "set-cookie"))
_DECODABLE_ENCODINGS = ("gzip", "deflate", "zstd", "identity")
_MIN_REDACTED_LENGTH = 4  # replacing a shorter placeholder, such as "x", would corrupt the JSON


def filter_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the request or response `headers` that may be forwarded, with lower-case names."""
    forwarded: dict[str, str] = {}
    for name, value in ((name.lower(), value) for name, value in headers.items()):
        is_private = name in _CREDENTIAL_HEADERS or name.startswith(
            ("x-superpowers-", "proxy-", "access-control-")
        )
        if not is_private and name not in _CONNECTION_HEADERS:
            forwarded[name] = f"{forwarded[name]}, {value}" if name in forwarded else value
    if "accept-encoding" in forwarded:
        encodings = (encoding.strip() for encoding in forwarded["accept-encoding"].split(","))
        decodable = [encoding for encoding in encodings if encoding.startswith(_DECODABLE_ENCODINGS)]
        forwarded["accept-encoding"] = ", ".join(decodable) or "identity"
    return forwarded


def redact_key(data: bytes, key: str) -> bytes:
    """Return `data` without `key`, in any of the forms in which providers quote one."""
    if len(key) < _MIN_REDACTED_LENGTH:
        return data
    return redact_secrets(data.decode(errors="surrogateescape"), [key]).encode(errors="surrogateescape")


def redact_success_body(data: bytes, key: str, api: Api, *, stream: bool) -> bytes:
    """Return `data`, which came with a 2xx status, without `key`, except where it is the model's output.

    `data` is whole lines of a stream if `stream`, otherwise a whole body.
    """
    if redact_key(data, key) == data:
        return data
    payloads = data.splitlines(keepends=True) if stream else [data]
    return b"".join(redact_key(part, key) if _needs_redaction(part, key, api) else part for part in payloads)


def _needs_redaction(payload: bytes, key: str, api: Api) -> bool:
    with suppress(ValueError, RecursionError):
        event = as_object(json.loads(payload.removeprefix(b"data:")))
        # A local server's placeholder key, such as "ollama", can also be part of a model name or id.
        return api.is_error(event) or (len(key) >= MIN_SECRET_LENGTH and not api.contains_output(event))
    return True
