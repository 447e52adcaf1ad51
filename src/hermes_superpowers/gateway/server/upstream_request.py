"""The request for the provider: the client's, with the output limit and the config's overrides applied."""

import json
import re
from typing import NamedTuple

from hermes_superpowers.core.json_types import JsonObject
from hermes_superpowers.gateway.accounting import token_bounds
from hermes_superpowers.gateway.accounting.charges import apply_options
from hermes_superpowers.gateway.accounting.ledger import Tokens
from hermes_superpowers.gateway.accounting.prices import STANDARD, PriceVariant
from hermes_superpowers.gateway.apis import ApiName
from hermes_superpowers.gateway.apis.events import as_object
from hermes_superpowers.gateway.backends import cache_control
from hermes_superpowers.gateway.backends.base import build_invalid_request_error
from hermes_superpowers.gateway.backends.hosts import is_in_domain
from hermes_superpowers.gateway.server.client_request import ClientRequest
from hermes_superpowers.gateway.server.routes import UNBOUNDED_REASONING_TOKENS, Route

DEFAULT_OUTPUT_TOKENS = 16_384
_MAX_OUTPUT_TOKENS = 1_000_000
_MAX_CHOICES = 128
_MIN_TOKENS_AFTER_THINKING = 4096

# In llama.cpp, `n_predict` overrides `max_tokens`, and `n_cmpl` overrides `n`.
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict")
_CHOICE_FIELDS = ("n", "best_of", "n_cmpl")
_REASONING_FIELDS = ("reasoning", "thinking", "thinking_budget", "enable_thinking")
# OpenAI's reasoning models reject `max_tokens`. Many other providers ignore `max_completion_tokens`.
_OPENAI_DOMAINS = ("openai.com", "azure.com")
_OPENAI_MODEL = re.compile(r"(^|/)(gpt-[4-9]|o\d)", re.IGNORECASE)


class UpstreamRequest(NamedTuple):
    body: JsonObject
    max_tokens: Tokens
    variant: PriceVariant


def _omit_fields(body: JsonObject, *fields: str) -> JsonObject:
    return {key: value for key, value in body.items() if key not in fields}


def _read_count(body: JsonObject, field: str, maximum: int | None = None) -> int | None:
    value = body.get(field)
    if value is not None and (type(value) is not int or value < 1 or value > (maximum or value)):
        valid_range = f"from 1 to {maximum}" if maximum else "of at least 1"
        raise build_invalid_request_error(f"`{field}` must be an integer {valid_range}.")
    return value


def _set_reasoning_effort(api_name: ApiName, body: JsonObject, effort: str) -> JsonObject:
    if api_name == "chat":
        return _omit_fields(body, *_REASONING_FIELDS) | {"reasoning_effort": effort}
    if api_name == "responses":
        return body | {"reasoning": as_object(body.get("reasoning")) | {"effort": effort}}
    output_config = _omit_fields(as_object(body.get("output_config")), "effort")
    if effort != "none":
        return body | {"output_config": output_config | {"effort": effort}}
    body = _omit_fields(body, "output_config") | {"thinking": {"type": "disabled"}}
    return body | {"output_config": output_config} if output_config else body


def _apply_overrides(request: ClientRequest, route: Route) -> JsonObject:
    model, body = route.model, request.body | {"model": route.id}
    if request.api.NAME == "chat":
        if request.stream:
            body["stream_options"] = as_object(body.get("stream_options")) | {"include_usage": True}
        # With the gateway as its `custom` provider, Hermes sends Ollama's `think`, which others reject.
        if not request.upstream and "reasoning_effort" in body:
            body.pop("think", None)
    if model.reasoning_effort:
        body = _set_reasoning_effort(request.api.NAME, body, model.reasoning_effort)
    removed_fields = (key for key, value in model.extra_body.items() if value is None)
    return _omit_fields(body | model.extra_body, *removed_fields)


def _choose_limit_field(request: ClientRequest, route: Route) -> str:
    if request.api.NAME != "chat":
        return "max_output_tokens" if request.api.NAME == "responses" else "max_tokens"
    if route.http is None:
        return "max_tokens"
    if route.http.output_limit_field:
        return route.http.output_limit_field
    if request.body.get("max_completion_tokens") and (request.upstream or _OPENAI_MODEL.search(route.id)):
        return "max_completion_tokens"
    if request.body.get("max_tokens") and request.upstream:
        return "max_tokens"
    return "max_completion_tokens" if is_in_domain(route.base_url, *_OPENAI_DOMAINS) else "max_tokens"


def _get_reasoning_budget(body: JsonObject) -> int:
    budgets = (
        as_object(body.get("reasoning")).get("max_tokens"),
        as_object(body.get("thinking")).get("budget_tokens"),
        body.get("thinking_budget"),
    )
    return max([0, *(budget for budget in budgets if isinstance(budget, int))])


def _limit_output(
    request: ClientRequest, route: Route, body: JsonObject, *, is_capped: bool
) -> tuple[JsonObject, int]:
    """Return `body` with its output limit, and the most output tokens that it can be billed for."""
    ceiling = route.model.max_output_tokens or (DEFAULT_OUTPUT_TOKENS if is_capped else None)
    reasoning_tokens = _get_reasoning_budget(body)
    if request.api.NAME == "messages":
        # `max_tokens` includes the thinking budget, and the API requires it to be the larger of the two.
        if ceiling and reasoning_tokens:
            ceiling = max(ceiling, reasoning_tokens + min(ceiling, _MIN_TOKENS_AFTER_THINKING))
        reasoning_tokens = 0
    if route.model.max_reasoning_tokens is not None:
        reasoning_tokens = max(reasoning_tokens, route.model.max_reasoning_tokens)
    elif (
        route.has_unbounded_reasoning
        and not body.get("thinking_budget")
        and body.get("enable_thinking") is not False
    ):
        reasoning_tokens = max(reasoning_tokens, UNBOUNDED_REASONING_TOKENS)

    limits = filter(None, (ceiling, *(_read_count(body, field) for field in _LIMIT_FIELDS)))
    limit = min(limits, default=DEFAULT_OUTPUT_TOKENS)
    if ceiling:
        field = _choose_limit_field(request, route)
        body = _omit_fields(body, *(other for other in _LIMIT_FIELDS if other != field)) | {field: limit}
    choice_count = max(_read_count(body, field, _MAX_CHOICES) or 1 for field in _CHOICE_FIELDS)
    return body, choice_count * min(limit + reasoning_tokens, _MAX_OUTPUT_TOKENS)


def _check_cost_is_bounded(api_name: ApiName, route: Route, body: JsonObject, variant: PriceVariant) -> None:
    feature = token_bounds.find_unbounded_feature(api_name, body)
    source = route.billing.price_source
    if source and variant.service_tier != "flex" and not source.has_rates(variant):
        feature = "this `speed`" if variant.speed else "this `service_tier`"
    if feature:
        raise build_invalid_request_error(
            f"The cost of {feature} cannot be known in advance, so it is refused under a cap. Remove it."
        )


def build_upstream_request(request: ClientRequest, route: Route, *, is_capped: bool) -> UpstreamRequest:
    """Return what to send on `route` for `request`. Its `max_tokens` is a true bound only if `is_capped`.

    Raise GatewayError if a count is invalid, or if `is_capped` and the cost has no bound.
    """
    api_name = request.api.NAME
    body, output_tokens = _limit_output(request, route, _apply_overrides(request, route), is_capped=is_capped)
    # On Messages, `service_tier` selects prepaid capacity and does not change the rates.
    variant = apply_options(STANDARD, _omit_fields(body, "service_tier") if api_name == "messages" else body)
    if is_capped:
        _check_cost_is_bounded(api_name, route, body, variant)
    prompt_tokens = (
        request.byte_count + len(json.dumps(route.model.extra_body)) + token_bounds.HIDDEN_PROMPT_TOKENS
    )
    prompt_tokens += sum(map(token_bounds.count_token_adjustment, token_bounds.list_messages(api_name, body)))

    adds_marks = route.model.cache_marks
    if adds_marks is None and api_name == "chat" and not request.upstream:
        adds_marks = cache_control.needs_cache_marks(route.id, route.base_url)
    if adds_marks and api_name != "responses" and not request.has_cache_marks:
        body = cache_control.add_cache_marks(body)
    return UpstreamRequest(body, Tokens(prompt_tokens, output_tokens), variant)


def extract_prompt_settings(api_name: ApiName, body: JsonObject) -> JsonObject:
    """Return the fields of `body`, other than the conversation, that can add to a prompt, such as tools."""
    conversation_field = token_bounds.get_conversation_field(api_name)
    return _omit_fields(body, conversation_field, "stream", "stream_options", *_LIMIT_FIELDS)
