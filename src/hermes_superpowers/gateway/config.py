"""The gateway's keys of `config.yaml`."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from hermes_superpowers.core.config import ConfigSection
from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.core.yaml_loader import StrictModel
from hermes_superpowers.gateway.apis import APIS, ApiName
from hermes_superpowers.gateway.claude_config import ClaudeUpstream


def _validate_url(text: str) -> str:
    url = urlsplit(text.strip())
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("must be an absolute URL that starts with https:// or http://")
    if url.username or url.password:
        raise ValueError("the URL must not contain credentials; use api_key_env")
    return url.geturl()


def _validate_variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        raise ValueError(
            "must be the name of a variable, such as OPENROUTER_API_KEY, without $ and not its value"
        )
    return text


def _strip_dollar_sign(amount: Any) -> Any:
    return amount.removeprefix("$") if isinstance(amount, str) else amount


Url = Annotated[str, AfterValidator(_validate_url)]
Usd = Annotated[Decimal, Field(ge=0, le=1_000_000), BeforeValidator(_strip_dollar_sign)]
Seconds = Annotated[float, Field(ge=0, le=86_400)]
Fraction = Annotated[Decimal, Field(gt=0, le=1)]
VariableName = Annotated[str, AfterValidator(_validate_variable_name)]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
HeaderValue = Annotated[str, Field(pattern=r"^[ -~]*$")]


class Balance(StrictModel):
    """Keeps part of the account's balance from being spent."""

    url: Url
    """An endpoint that returns the balance as JSON to a GET request."""
    api_key_env: VariableName | None = None
    """The variable with a separate key for `url`, such as OpenRouter's management key."""
    field: str
    """The dotted path of the balance, in USD, in that JSON."""
    minus: str | None = None
    """The path of an amount to subtract, for a provider that reports credits and usage apart."""
    reserve_usd: Usd
    """Calls stop before the balance falls below this."""
    refresh_seconds: Seconds = 60
    """How often the balance is read. In between, the ledger's charges are subtracted from it."""


class HttpUpstream(StrictModel):
    """A provider with an HTTP API."""

    kind: Literal["http"] = "http"
    """The default kind."""
    base_url: Url
    """The provider's URL, without `/chat/completions`, `/messages` or `/responses`."""
    api: ApiName = "chat"
    """Chat Completions, Anthropic Messages or OpenAI Responses. Clients must use the same API."""
    api_key_env: VariableName | None = None
    """The name of the variable that contains the key."""
    env_file: Path | None = None
    """A dotenv file, such as `~/.hermes/.env`, that is searched for `api_key_env` before the environment."""
    api_key_command: Annotated[list[str], Field(min_length=1)] | None = None
    """A program and its arguments, which print a rotating key. Run each minute in use, and after a 401."""
    api_key_header: Literal["authorization", "x-api-key", "api-key"] | None = None
    """The header for the key. Default: `x-api-key` for `messages`, otherwise `authorization` (Bearer)."""
    extra_headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    """Headers to set in each request, in addition to the client's."""
    output_limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """For `chat`. Default: `max_completion_tokens` for OpenAI and its models, otherwise `max_tokens`."""
    trust_cost: bool | None = None
    """Charge the cost that the provider reports in `usage`. Default: only for OpenRouter and xAI."""
    local: bool | None = None
    """Models without a `price` are free. Default: true for a loopback or private address."""
    allow_unlisted_models: bool = False
    """Also serve ids that are not in `models`, to a client that names this upstream in a header."""
    balance: Balance | None = None
    """A reserve on the account's balance."""

    @property
    def endpoint_url(self) -> str:
        """The URL of model calls, without the query of `base_url`."""
        base, route = urlsplit(self.base_url), APIS[self.api].PATH
        path = base.path.rstrip("/")
        if not path.endswith(route):
            # Anthropic's SDK takes a base URL without the version.
            path = f"{path.removesuffix('/v1')}/v1{route}" if self.api == "messages" else path + route
        return base._replace(path=path, query="", fragment="").geturl()

    @model_validator(mode="after")
    def _check_key_source(self) -> Self:
        if self.api_key_env and self.api_key_command:
            raise ValueError("set api_key_env or api_key_command, not both")
        return self


_KINDS: dict[str, type[StrictModel]] = {"http": HttpUpstream, "claude-cli": ClaudeUpstream}


def _validate_upstream(data: Any) -> Any:
    """Validate against the schema of `kind` alone, so that each error is reported once."""
    if isinstance(data, StrictModel):
        return data
    kind = str(data.get("kind") or "http") if isinstance(data, dict) else "http"
    if kind not in _KINDS:
        raise ValueError(format_unknown_name_error("kind", kind, _KINDS))
    return _KINDS[kind].model_validate(data)


Upstream = Annotated[HttpUpstream | ClaudeUpstream, BeforeValidator(_validate_upstream)]


class Price(StrictModel):
    """USD for a million tokens."""

    input: Usd
    """Uncached prompt tokens."""
    output: Usd
    """Output tokens, including reasoning."""
    cache_read: Usd | None = None
    """Prompt tokens read from the provider's cache. Default: `input`."""
    cache_write: Usd | None = None
    """Prompt tokens written to the cache. Default: `input`."""
    cache_write_1h: Usd | None = None
    """Prompt tokens written to the one-hour cache. Default: `cache_write`."""


class Model(StrictModel):
    """One entry of the allow-list."""

    upstream: str
    """A key of `upstreams`."""
    id: str | None = None
    """The provider's name for the model. Default: the entry's key."""
    aliases: list[str] = Field(default_factory=list)
    """Additional names that clients may request."""
    price: Price | None = None
    """Required under a cap, unless genai-prices lists the model or the upstream is local."""
    max_output_tokens: int | None = Field(None, gt=0, le=1_000_000)
    """A request for more is lowered to this. Default: 16,384 under a cap, otherwise no limit."""
    max_reasoning_tokens: int | None = Field(None, ge=0, le=1_000_000)
    """Reserved for reasoning outside the output limit. Default: 0, or 128,000 where it is unbounded."""
    context_length: int | None = Field(None, gt=0)
    """The context window that `/v1/models` reports. Default: that in genai-prices, if it is used."""
    reasoning_effort: str | None = None
    """Overrides the reasoning settings of each request, such as `low` or `none`."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """Fields to set in each request, such as a provider's own reasoning switch. `null` removes one."""
    cache_marks: bool | None = None
    """Add `cache_control` marks. Default: where Hermes would, such as for Claude on OpenRouter."""
    timeout_seconds: Seconds = Field(1800, gt=0)
    """The maximum duration of a call."""
    idle_seconds: Seconds = Field(600, gt=0)
    """The maximum time without data in a stream."""
    cheaper: str | None = None
    """The fallback model once a cap reaches `caps.low_at`, or when a call to this model exceeds a cap."""

    @model_validator(mode="after")
    def _check_extra_body(self) -> Self:
        if reserved_fields := self.extra_body.keys() & {"model", "messages", "input", "stream"}:
            raise ValueError(f"extra_body cannot set {min(reserved_fields)}; remove it")
        return self


class Caps(StrictModel):
    """A call is refused unless its maximum cost fits under every cap that applies to it."""

    total_usd: Usd | None = None
    """For the life of the ledger."""
    monthly_usd: Usd | None = None
    """For each calendar month, in local time."""
    daily_usd: Usd | None = None
    """For each calendar day, in local time."""
    models: dict[str, Usd] = Field(default_factory=dict)
    """For the life of the ledger, by key of `models`."""
    buckets: dict[str, Usd] = Field(default_factory=dict)
    """For the life of the ledger, by bucket."""
    bucket_usd: Usd | None = None
    """For each bucket that `buckets` does not name."""
    warn_at: Fraction = Decimal("0.8")
    """Warnings start when the spend and a call's reservation reach this fraction of a cap."""
    low_at: Fraction = Decimal("0.9")
    """The fraction of a cap at which `cheaper` models are used and delegation stops."""


class ServerSettings(StrictModel):
    """The server listens only on 127.0.0.1."""

    port: int = Field(8788, ge=1, le=65535)
    """The port of `gateway serve`."""
    wait_seconds: Seconds = 600
    """How long a call waits for other reservations to settle, or for a locked ledger."""
    drain_seconds: Seconds = 30
    """How long a paid call continues after its client disconnects, so that its usage is received."""


class GatewayConfig(ConfigSection):
    upstreams: dict[str, Upstream] = Field(default_factory=dict)
    """The providers, by name."""
    models: dict[str, Model] = Field(default_factory=dict)
    """The allow-list. Each key is a model name that clients request."""
    caps: Caps = Field(default_factory=Caps)
    """Limits on spend, in USD."""
    gateway: ServerSettings = Field(default_factory=ServerSettings)
    """How the server runs."""

    @model_validator(mode="after")
    def _check_model_names(self) -> Self:
        known_names = set(self.models)
        for name, model in self.models.items():
            if model.cheaper and model.cheaper not in self.models.keys() - {name}:
                other_names = self.models.keys() - {name}
                raise ValueError(
                    f"models.{name}.cheaper: {format_unknown_name_error('model', model.cheaper, other_names)}"
                )
            if model.cheaper and self.get_api_name(model.cheaper) != self.get_api_name(name):
                raise ValueError(
                    f"models.{name}.cheaper: {model.cheaper!r} must use the same `api` as {name!r}"
                )
            for alias in model.aliases:
                if alias in known_names:
                    raise ValueError(f"models.{name}.aliases: {alias!r} already names a model; remove one")
                known_names.add(alias)
        for name in self.caps.models.keys() - self.models.keys():
            raise ValueError(f"caps.models: {format_unknown_name_error('model', name, self.models)}")
        return self

    def get_api_name(self, model_name: str) -> ApiName:
        """Return the API on which the key `model_name` of `models` is served."""
        upstream = self.upstreams.get(self.models[model_name].upstream)
        return upstream.api if isinstance(upstream, HttpUpstream) else "chat"

    def with_bucket_cap(self, bucket: str, usd: Decimal) -> Self:
        """Return a copy with a lifetime cap of `usd` on `bucket`. The other caps still apply."""
        caps: dict[str, Any] = dict(self.caps) | {"buckets": self.caps.buckets | {bucket: usd}}
        return self.model_copy(update={"caps": Caps(**caps)})
