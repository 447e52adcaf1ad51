"""How many scenarios of a real quorum checkout the lab runs, and whether its verbs agree with quorum's.

It needs `--peer quorum=PATH`, with bun on PATH and the checkout's libraries installed.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

import quorum_cases
from figures import HERMES, Figure

from hermes_superpowers.core.errors import UserError
from hermes_superpowers.evals.evidence.model import Evidence, TrialError
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.runs.arms import BUNDLED_PLUGIN, Arm, read_plugin
from hermes_superpowers.evals.sandbox.local import open_local_sandbox
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.trial.workspace import capture_workspace, prepare_workspace
from hermes_superpowers.evals.verdict import evaluate_check
from support.quorum import QuorumOracle, build_transcript, export_demo_session, parse_check_line, write_story

SESSION_CASE_COUNT = 4400
WORKSPACE_CASE_COUNT = 600


def measure_figures(peers: dict[str, Path]) -> Iterator[Figure]:
    if "quorum" not in peers:
        return
    checkout = peers["quorum"].resolve()
    sources = sorted(checkout.glob("scenarios/*/story.md"))
    scenarios = []
    for source in sources:
        with suppress(UserError):
            scenarios.append(catalog.load_scenario(source))
    yield Figure("quorum's scenarios that parse", len(scenarios), "", at_least=len(sources))
    yield Figure("Of those, not skipped for Hermes", sum(not s.get_skip_reason() for s in scenarios), "")
    yield Figure(
        "Pass setup and pre-checks, ignoring directives", sum(map(can_prepare, scenarios)), "", at_least=66
    )
    with tempfile.TemporaryDirectory() as directory:
        oracle, random = QuorumOracle(checkout, Path(directory)), Random(1)
        agreement_count = count_agreements(
            [*compare_sessions(oracle, random), *compare_workspaces(oracle, random)]
        )
    yield Figure("Generated checks with the same outcome as in quorum", agreement_count, "", at_least=5000)
    with tempfile.TemporaryDirectory() as directory:
        bootstrap = catalog.load_scenario(checkout / "scenarios/superpowers-bootstrap/story.md")
        lines, export = (
            [check.label for check in bootstrap.checks],
            export_demo_session(HERMES, Path(directory)),
        )
        outcomes = QuorumOracle(checkout, Path(directory)).evaluate_lines(
            lines, Path(directory), [export] * len(lines)
        )
    yield Figure(
        "quorum's bootstrap checks that the demo session passes", outcomes.count("pass"), "", at_least=3
    )


def can_prepare(scenario) -> bool:
    with open_local_sandbox("hermes") as sandbox:
        try:
            prepare_workspace(scenario, sandbox, read_plugin(Arm(name=BUNDLED_PLUGIN, plugin=BUNDLED_PLUGIN)))
        except TrialError as error:
            print(f"{scenario.name}: {' '.join(str(error).split())[:200]}", file=sys.stderr)
            return False
    return True


def count_agreements(comparisons) -> int:
    for case, actual, expected in comparisons:
        if actual != expected:
            print(f"The lab gives {actual} and quorum gives {expected}: {case}", file=sys.stderr)
    return sum(actual == expected for _, actual, expected in comparisons)


def try_parse_line(line: str):
    """Return the check for `line`, or None if it is malformed."""
    with suppress(ValueError):
        return parse_check_line(line)
    return None


def get_outcome(check, transcript: Transcript) -> str:
    return evaluate_check(check, transcript).outcome if check else "malformed"


def compare_sessions(oracle: QuorumOracle, random: Random):
    cases = [quorum_cases.generate_session_case(random) for _ in range(SESSION_CASE_COUNT)]
    exports = [json.dumps({"messages": messages}) for _, messages in cases]
    expected_outcomes = oracle.evaluate_lines([line for line, _ in cases], Path(), exports)
    for (line, messages), expected in zip(cases, expected_outcomes, strict=True):
        calls = [list(call["function"].values()) for message in messages for call in message["tool_calls"]]
        yield f"{line} on {calls}", get_outcome(try_parse_line(line), build_transcript(messages)), expected


def compare_workspaces(oracle: QuorumOracle, random: Random):
    case_count = WORKSPACE_CASE_COUNT // len(quorum_cases.WORKSPACE_SCRIPTS)
    for index, setup in enumerate(quorum_cases.WORKSPACE_SCRIPTS):
        scenario = catalog.load_scenario(write_story(oracle.scratch, str(index), setup=setup))
        lines = [
            quorum_cases.format_line(quorum_cases.generate_workspace_check(random), random)
            for _ in range(case_count)
        ]
        checks = [try_parse_line(line) for line in lines]
        with open_local_sandbox("hermes") as sandbox:
            directory = scenario.prepare_workspace(sandbox)
            snapshot = capture_workspace(scenario, list(filter(None, checks)), sandbox, Evidence())
            expected_outcomes = oracle.evaluate_lines(lines, Path(directory))
        for line, check, expected in zip(lines, checks, expected_outcomes, strict=True):
            yield (
                f"{line} in workspace {index}",
                get_outcome(check, Transcript(Evidence(), snapshot)),
                expected,
            )
