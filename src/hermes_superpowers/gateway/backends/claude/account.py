"""The login and the models of Claude Code, from its response to `initialize`."""

from dataclasses import dataclass

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.json_types import JsonObject


class NotLoggedInError(UserError):
    """Claude Code has no credentials."""


@dataclass(frozen=True)
class ClaudeModel:
    """A model that Claude Code lists."""

    name: str
    id: str
    description: str
    usage_credits: bool
    """On a subscription, this model is billed in addition to the plan."""


@dataclass(frozen=True)
class ClaudeAccount:
    login: str
    """The kind of login. It never contains a credential or an email address."""
    is_subscription: bool
    models: tuple[ClaudeModel, ...]

    @classmethod
    def from_handshake(cls, handshake: JsonObject) -> ClaudeAccount:
        """Parse `handshake`. Raise NotLoggedInError if it has no credentials."""
        login, is_subscription = _describe_login(handshake.get("account") or {})
        models = {}
        for row in handshake.get("models") or []:
            name, description = row["value"], row.get("description", "")
            suffix = "[1m]" if name.endswith("[1m]") else ""
            model = (row.get("resolvedModel") or name).removesuffix(suffix) + suffix
            uses_credits = "usage credits" in description.lower() or _is_outside_plan(model, login)
            models[name] = ClaudeModel(name, model, description, is_subscription and uses_credits)
        models.pop("default", None)  # an alias of one of the others
        return cls(login, is_subscription, tuple(models.values()))

    def is_covered_by_plan(self, model: str) -> bool:
        """Return True if a subscription pays for calls to `model`, so that no cap applies."""
        uses_credits = any(entry.usage_credits and model in (entry.name, entry.id) for entry in self.models)
        return self.is_subscription and not uses_credits and not _is_outside_plan(model, self.login)


def _is_outside_plan(model: str, login: str) -> bool:
    """Only Max plans include Fable, and Claude Code's list does not always say so."""
    return "fable" in model.lower() and "max" not in login.lower()


def _describe_login(account: JsonObject) -> tuple[str, bool]:
    provider, token = account.get("apiProvider", "firstParty"), account.get("tokenSource", "none")
    if provider != "firstParty":
        return f"cloud account ({provider})", False
    if plan := account.get("subscriptionType"):
        return f"subscription ({plan})", True
    if (key := account.get("apiKeySource", "none")) != "none":
        return f"API key ({key})", False
    if token in ("claude.ai", "CLAUDE_CODE_OAUTH_TOKEN"):
        return f"subscription ({token})", True
    if token != "none":
        return f"token ({token})", False
    raise NotLoggedInError(
        "Claude Code is not logged in. Run `claude auth login`, "
        "or use an API key: `superpowers connect claude --pass-env ANTHROPIC_API_KEY`."
    )
