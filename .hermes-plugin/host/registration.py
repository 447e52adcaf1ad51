"""Constructs the plugin's components and registers them with Hermes."""

import inspect
import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ..commands.slash import SlashCommandExecutor
from ..files import ConfigurationError
from ..injection.injector import Injector
from ..library.project import find_project
from ..library.scope import SkillLibrary
from ..library.skill import Skill, find_builtin_directory
from ..settings import Mode, parse_user_settings
from ..state.conversation import Conversation
from ..state.registry import ConversationRegistry
from ..state.store import ConversationStore
from . import hermes_api
from .budget_hooks import BudgetHooks
from .command_hooks import CommandHooks
from .gate_hooks import GateHooks
from .notifier import Notifier
from .registrar import Registrar
from .tool_hooks import ToolHooks
from .turn_hooks import TurnHooks
from .verification_hooks import VerificationHooks
from .workspace import resolve_scope
from .write_notes import WriteNotes

# Newer Hermes lists registered skills in its system prompt, which would duplicate the bootstrap's index and
# ignore the mode. It omits a skill that is a fallback for an available tool.
_UNLISTED_FRONTMATTER = {"metadata": {"hermes": {"fallback_for_tools": ["skill_view"]}}}

logger = logging.getLogger("superpowers")


def register_plugin(ctx: Any) -> None:
    """Register skills, callbacks and commands with Hermes's plugin context `ctx`.

    Raises ConfigurationError if the built-in skills are missing.
    """
    try:
        builtin_directory = find_builtin_directory(Path(__file__).resolve().parents[1])
    except ConfigurationError as error:
        print(f"Superpowers did not load. {error}", file=sys.stderr)  # Hermes would only log it
        raise
    library = SkillLibrary(builtin_directory, hermes_api.get_home())
    data_directory = hermes_api.get_home() / "plugin-data/superpowers"
    conversations = ConversationRegistry(
        ConversationStore(data_directory / "conversations", hermes_api.iterate_ancestors),
        partial(resolve_scope, ctx, library, data_directory),
        hermes_api.is_background_review,
    )
    skills = _register_skills(ctx, library)
    registrar, notifier = Registrar(ctx), Notifier(ctx)
    verification = VerificationHooks(ctx, conversations, notifier, data_directory)
    executor = SlashCommandExecutor(conversations, verification.format_report)
    commands = CommandHooks(ctx, conversations, executor, notifier, {*library.builtin_skills, *skills})
    injector = Injector(skills, hermes_api.get_one_shot_guidance())

    commands.register(registrar, _list_command_skills(library, data_directory))
    TurnHooks(conversations, injector, commands, notifier).register(registrar)
    BudgetHooks(conversations, notifier).register(registrar)
    GateHooks(conversations, WriteNotes(verification.has_failed_test_run), notifier).register(registrar)
    ToolHooks(conversations, skills).register(registrar)
    verification.register(registrar)
    registrar.add_hook("transform_llm_output", notifier.append_to_reply)  # last, after the summary is queued

    def run_cli(arguments: Namespace) -> None:
        from ..commands import doctor, trust

        if arguments.action == "trust":
            exit_code = trust.set_project_trust(data_directory, not arguments.revoke)
        elif arguments.action == "report":
            exit_code = verification.print_report(arguments.report_session_id, arguments.json)
        else:
            scope = resolve_scope(ctx, library, data_directory, Conversation("", "cli"))
            findings = doctor.diagnose_plugin(
                library, scope, data_directory, registrar.list_missing_features()
            )
            exit_code = doctor.print_findings([*findings, *verification.diagnose(scope)], arguments.json)
        raise SystemExit(exit_code)  # Hermes ignores a handler's return value

    description = "Check the Superpowers plugin, show its report, or trust a project"
    ctx.register_cli_command("superpowers", description, _add_cli_arguments, run_cli)


def _register_skills(ctx: Any, library: SkillLibrary) -> dict[str, Skill]:
    """Register and return the installed skills, except those that the user disabled everywhere."""
    problems: list[str] = []
    user = parse_user_settings(hermes_api.get_config(), problems)
    installed = library.get_installed_skills(user, problems)
    for problem in problems:
        logger.warning("%s", problem)  # `hermes -z` disables logging before its first turn
    if {user.mode, *user.platforms.values()} == {Mode.OFF}:
        return {}
    skills = {name: skill for name, skill in installed.items() if name not in user.disabled_skills}
    accepts_frontmatter = "frontmatter" in inspect.signature(ctx.register_skill).parameters
    options = {"frontmatter": _UNLISTED_FRONTMATTER} if accepts_frontmatter else {}
    for skill in skills.values():
        ctx.register_skill(skill.name, skill.path, skill.description, **options)
    return skills


def _list_command_skills(library: SkillLibrary, data_directory: Path) -> Iterable[Skill]:
    """Return the skills of the process's working directory that need a slash command, whatever the mode."""
    if not (hermes_api.accepts_slash_commands() and hermes_api.needs_skill_commands()):
        return ()
    project = find_project(Path(), data_directory)
    return library.build_scope(hermes_api.get_config(), Path(), project, "", Mode.MANUAL).skills.values()


def _add_cli_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    doctor = actions.add_parser("doctor", help="check the installation, settings, name conflicts and Hermes")
    doctor.add_argument("--json", action="store_true", help="print the findings as JSON")
    report = actions.add_parser("report", help="show what each turn changed and what its tests showed")
    report.add_argument(
        "--session", dest="report_session_id", metavar="ID", help="the session to show (default: the latest)"
    )
    report.add_argument("--json", action="store_true", help="print the report as JSON")
    trust = actions.add_parser("trust", help="use the skills and settings in this project's .superpowers/")
    trust.add_argument("--revoke", action="store_true", help="stop using them")
