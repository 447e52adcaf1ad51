"""The `superpowers eval` commands that list, create and validate scenarios. None calls a model."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hermes_superpowers.cli.evals.options import (
    ArmsOption,
    JobsOption,
    SandboxName,
    SandboxOption,
    ScenariosArgument,
    SkillsOption,
    TagsOption,
)
from hermes_superpowers.cli.output import (
    JsonFlag,
    print_json,
    print_notice,
    print_table,
    strip_control_characters,
)
from hermes_superpowers.core.errors import UserError
lazy from hermes_superpowers.evals.authoring.commits import (
    SuiteOptions,
    UnsuitableCommitError,
    detect_test_command,
    list_commits,
)
lazy from hermes_superpowers.evals.authoring.mining import CommitMiner
lazy from hermes_superpowers.evals.authoring.sessions import format_session_scenario
lazy from hermes_superpowers.evals.authoring.templates import (
    format_plugin_skill_template,
    format_project_template,
)
lazy from hermes_superpowers.evals.authoring.writer import write_scenario
lazy from hermes_superpowers.evals.runs.arms import parse_arms, read_arm_files
lazy from hermes_superpowers.evals.runs.create import choose_sandbox
lazy from hermes_superpowers.evals.runs.executors import open_thread_pool
lazy from hermes_superpowers.evals.runs.validation import open_sandbox_without_hermes, validate_scenario
lazy from hermes_superpowers.evals.sandbox.factory import SandboxSpec, ensure_prerequisites
lazy from hermes_superpowers.evals.scenarios.catalog import find_sources, load_scenarios
lazy from hermes_superpowers.evals.scenarios.repository import Repository

app = typer.Typer()

DEFAULT_SKILL = "superpowers:test-driven-development"
_MINING_TIMEOUT_SECONDS = 86_400

TestCommandOption = Annotated[
    str | None,
    typer.Option(
        "--test-command",
        help="The test command, in which {tests} means the commit's test files. Default: detected.",
    ),
]
DependenciesOption = Annotated[
    str | None,
    typer.Option(
        "--dependencies", help="A command that installs the project's dependencies into the workspace."
    ),
]
TestTimeoutOption = Annotated[
    int, typer.Option("--timeout", min=1, max=3600, help="The limit on one test run, in seconds.")
]
TestSandboxOption = Annotated[SandboxName, typer.Option("--sandbox", help="Where a commit's tests run.")]


@app.command("list")
def list_scenarios(
    references: ScenariosArgument = None, tags: TagsOption = None, as_json: JsonFlag = False
) -> None:
    """List scenarios."""
    scenarios = load_scenarios(references or [], tags or [])
    if as_json:
        print_json(
            [{"name": s.name, "title": s.title, "tags": s.tags, "source": s.source} for s in scenarios]
        )
    else:
        print_table(["name", "title", "tags"], [(s.name, s.title, ", ".join(s.tags)) for s in scenarios])


@app.command("new")
def create_scenario(
    directory: Annotated[Path, typer.Argument(metavar="NAME", help="The directory to create.")],
    skill: Annotated[
        str | None,
        typer.Option(
            "--skill", help=f"A plain skill's directory, or a plugin skill's name. Default: {DEFAULT_SKILL}."
        ),
    ] = None,
    repository_directory: Annotated[
        Path | None, typer.Option("--repo", help="The git repository to start from.")
    ] = None,
    revision: Annotated[
        str | None,
        typer.Option(
            "--from-commit", metavar="REV", help="Make this commit the task, and its tests the hidden check."
        ),
    ] = None,
    session_id: Annotated[
        str | None,
        typer.Option(
            "--from-session", metavar="ID", help="Start from this Hermes session, with secrets redacted."
        ),
    ] = None,
    test_command: TestCommandOption = None,
    dependencies: DependenciesOption = None,
    timeout_seconds: TestTimeoutOption = 300,
    sandbox: TestSandboxOption = "local",
) -> None:
    """Write a scenario for a skill, or from a commit or a session, and print its path."""
    if sum(source is not None for source in (skill, revision, session_id)) > 1:
        raise UserError(
            "Give only one of --skill, --from-commit and --from-session. `eval run` takes --skill too."
        )
    if test_command and revision is None:
        raise UserError("--test-command needs --from-commit. Otherwise add `command-succeeds` to the checks.")
    if revision is not None:
        repository = Repository.open(repository_directory or Path())
        [commit] = list_commits(repository, revision, 1)
        suite = SuiteOptions(
            test_command or detect_test_command(repository, commit.id), dependencies, timeout_seconds
        )
        try:
            with _create_miner(repository, suite, sandbox) as miner:
                print(miner.write_commit_scenario(commit, directory))
        except UnsuitableCommitError as error:
            raise UserError(f"Commit {commit.id[:7]} cannot become a scenario: {error}") from error
        print_notice(f"`{suite.test_command}` fails before the commit and passes after it.")
        if commit.has_thin_message:
            print_notice("The commit's message is too thin to work from. Describe the task under `user`.")
        return
    fixture = Repository.open(repository_directory) if repository_directory else None
    if session_id is not None:
        text = format_session_scenario(session_id, directory, fixture, dependencies)
    elif skill and (fixture or "/" in skill or ":" not in skill):
        text = format_project_template(directory, Path(skill).expanduser(), fixture, dependencies)
    elif fixture or dependencies:
        text = format_project_template(directory, None, fixture, dependencies)
    else:
        text = format_plugin_skill_template(skill or DEFAULT_SKILL)
    print(write_scenario(directory, text))


@app.command("mine")
def mine_history(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="The directory to write the scenarios into.")
    ],
    repository_directory: Annotated[Path, typer.Option("--repo", help="The git repository.")] = Path(),
    limit: Annotated[int, typer.Option("--limit", min=1, help="Stop after this many scenarios.")] = 20,
    max_commits: Annotated[
        int, typer.Option("--max-commits", min=1, max=100_000, help="Stop after this many commits.")
    ] = 300,
    test_command: TestCommandOption = None,
    dependencies: DependenciesOption = None,
    timeout_seconds: TestTimeoutOption = 300,
    sandbox: TestSandboxOption = "local",
    jobs: JobsOption = 2,
    as_json: JsonFlag = False,
) -> None:
    """Write a scenario for each suitable recent commit, and say why the others were left out.

    Exits with 1 if no commit is suitable.
    """
    repository = Repository.open(repository_directory)
    commits = list_commits(repository, "HEAD", max_commits)
    suite = SuiteOptions(
        test_command or detect_test_command(repository, commits[0].id), dependencies, timeout_seconds
    )
    print_notice(f"Testing commits with `{suite.test_command}` in the {sandbox} sandbox.")
    results = []
    with _create_miner(repository, suite, sandbox) as miner:
        for result in miner.mine_commits(commits, directory, limit, jobs):
            results.append(result)
            if not as_json:
                decision = f"wrote {result.scenario}" if result.scenario else f"left out: {result.reason}"
                print(
                    strip_control_characters(
                        f"{result.commit[:7]} {result.subject[:100]}\n        {decision}"
                    ),
                    flush=True,
                )
    scenario_count = sum(result.scenario is not None for result in results)
    if as_json:
        print_json([result.model_dump() for result in results])
    else:
        print(f"Wrote {scenario_count} scenario{'s' * (scenario_count != 1)} from {len(results)} commits.")
    raise typer.Exit(0 if scenario_count or any(directory.glob("*/scenario.yaml")) else 1)


def _create_miner(repository: Repository, suite: SuiteOptions, sandbox: SandboxName) -> CommitMiner:
    _prepare_image(sandbox)
    return CommitMiner(
        repository, suite, partial(open_sandbox_without_hermes, sandbox, _MINING_TIMEOUT_SECONDS)
    )


def _prepare_image(sandbox: SandboxName) -> None:
    if sandbox == "docker":
        ensure_prerequisites(SandboxSpec(sandbox), print_notice)


@app.command("check")
def check_scenarios(
    references: ScenariosArgument = None,
    skills: SkillsOption = None,
    arm_specs: ArmsOption = None,
    sandbox: SandboxOption = None,
    jobs: JobsOption = 2,
    as_json: JsonFlag = False,
) -> None:
    """Say whether each scenario can run.

    Exits with 1 if one is malformed, has a broken fixture, or is passed by an agent that does nothing.
    """
    sources = find_sources(references or [])
    arms = [read_arm_files(arm) for arm in parse_arms(arm_specs or [], skills=skills or [])]
    kind = choose_sandbox(sandbox)
    _prepare_image(kind)
    with open_thread_pool(jobs) as executor:
        validations = list(executor.map(partial(validate_scenario, arms=arms, kind=kind), sources))
    if as_json:
        print_json([validation.model_dump() for validation in validations])
    else:
        for validation in validations:
            reason = f"\n            {validation.reason}" if validation.reason else ""
            print(strip_control_characters(f"{validation.status:<10}  {validation.source}{reason}"))
    raise typer.Exit(any(validation.status == "rejected" for validation in validations))
