"""Claude Code."""

import json
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import override

from hermes_superpowers.agents.adapters.base import Adapter, LaunchOptions, ProcessSpec, read_variable
from hermes_superpowers.claude_code.discovery import INSTALL_COMMAND
from hermes_superpowers.claude_code.protocol import STREAM_FLAGS
from hermes_superpowers.core.errors import UserError
from hermes_superpowers.core.json_types import JsonObject

TOOL_KINDS = frozendict(
    Read="read", Grep="search", Glob="search", Edit="edit", Write="edit", NotebookEdit="edit", Bash="execute"
)

# The other tools (worktrees, subagents, schedules, ...) act without asking.
_RESTRICTED_TOOLS = ("TodoWrite", *TOOL_KINDS)
_MODEL_TIERS = ("haiku", "sonnet", "opus")
_LOGIN_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_OAUTH_TOKEN",
)


class ClaudeAdapter(Adapter):
    """Below full access, Claude Code gets few tools and must ask before each read, edit and command."""

    kind = "claude"
    is_restricted = True
    wire_protocol = "stream-json"
    default_command = ("claude",)
    install_command = INSTALL_COMMAND
    native_variables = ("CLAUDE_CONFIG_DIR",)
    instructions_name = "CLAUDE.md"
    skipped_instruction_names = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
    supports_cost_limit = True

    @override
    def list_native_variables(self) -> Sequence[str]:
        has_own_login = self.settings.base_url or self.settings.api_key_env
        return self.native_variables if has_own_login else (*self.native_variables, *_LOGIN_VARIABLES)

    @override
    async def prepare_process(
        self, launch: LaunchOptions, native_id: str | None, stack: AsyncExitStack
    ) -> ProcessSpec:
        environment = {
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_ENABLE_TASKS": "false",  # so that each TodoWrite call contains the whole plan
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # they would respond after the job has ended
            **self._build_login_variables(),
            **self.build_environment(),
            **self._build_tier_variables(),
        }
        return ProcessSpec([*self.get_command(), *self._build_flags(launch, native_id)], environment)

    def _build_flags(self, launch: LaunchOptions, native_id: str | None) -> list[str]:
        settings: JsonObject = {"env": self._build_tier_variables()}  # these override the user's settings
        flags = [*STREAM_FLAGS, "--permission-mode=manual", "--permission-prompt-tool=stdio"]
        if launch.policy.access != "full":
            # `ask` overrides the user's `allow` rules, and covers commands that Claude Code considers safe.
            settings["permissions"] = {"ask": list(TOOL_KINDS)}
            settings["sandbox"] = {"autoAllowBashIfSandboxed": False}
            flags += [f"--tools={','.join(_RESTRICTED_TOOLS)}", "--strict-mcp-config"]
        if not launch.is_trusted:
            flags += ["--setting-sources=user"]
        options = {
            "settings": json.dumps(settings),
            "model": launch.model,
            "agent": launch.mode,
            "resume": native_id,
            "max-budget-usd": launch.max_usd,
        }
        return flags + [f"--{name}={value}" for name, value in options.items() if value]

    def _build_tier_variables(self) -> dict[str, str]:
        models = self.settings.models
        tiers = [tier for tier in _MODEL_TIERS if tier in models]
        return {f"ANTHROPIC_DEFAULT_{tier.upper()}_MODEL": models[tier] for tier in tiers}

    def _build_login_variables(self) -> dict[str, str]:
        key_name, base_url = self.settings.api_key_env, self.settings.base_url
        api_key = key_name and read_variable(key_name)
        if key_name and not api_key:
            raise UserError(
                f"{self.name}: {key_name} is not set. Export it; for Hermes, put it in Hermes's .env "
                "and run `superpowers connect agents` again."
            )
        if not base_url:
            return {"ANTHROPIC_API_KEY": api_key} if api_key else {}
        return {
            "ANTHROPIC_BASE_URL": base_url.rstrip("/").removesuffix("/v1"),  # Claude Code appends /v1
            # Without a token, Claude Code would send the user's own login to `base_url`.
            "ANTHROPIC_AUTH_TOKEN": api_key or "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # Without this, a key or an endpoint in the user's Claude settings would replace these.
            "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
        }
