"""Verification: the time that tracking adds, and its accuracy on scripted turns in real projects.

Accuracy needs `--peer project-NAME=PATH` for each git repository (Python, Mocha or Go), with its runner on
PATH. `--peer seed=N` selects other random edits. Each turn with a wrong result is printed to standard error.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from figures import Figure, measure_median_ms
from verification_turns import CARELESS_KINDS, HONEST_KINDS, WEAKENING_KINDS, ScriptedProject, TurnResult

from support.repository import run_git
from support.sample_project import commit_files
from support.verified_conversation import VerifiedConversation

# isort: split
from superpowers_plugin.verification.records.store import HistoryStore

TURN_BUDGET_MS = {5_000: 30, 50_000: 250}
ROUND_COUNT = 2
PASSING_RESULT = json.dumps({"output": "41 passed in 0.50s", "exit_code": 0})


def measure_figures(peers: dict[str, Path]) -> Iterator[Figure]:
    projects = [path for name, path in peers.items() if name.startswith("project-")]
    if projects:
        yield from measure_accuracy(projects, int(str(peers.get("seed", 1))))
    for file_count, budget_ms in TURN_BUDGET_MS.items():
        with tempfile.TemporaryDirectory() as directory:
            yield from measure_overhead(Path(directory), file_count, budget_ms)


def measure_overhead(directory: Path, file_count: int, budget_ms: int) -> Iterator[Figure]:
    """Time a turn that edits a file and runs the tests. The run itself is a constant result."""
    files = {f"package{index // 50}/module{index}.py": f"VALUE = {index}\n" for index in range(file_count)}
    root = commit_files(directory / "project", files)
    # git rehashes files that are no older than its index, which is so only just after a checkout.
    while (root / ".git/index").stat().st_mtime < (root / list(files)[-1]).stat().st_mtime + 2:
        run_git(root, "update-index", "--force-write-index")
    conversation, store = VerifiedConversation(root), HistoryStore(directory / "turns")

    def play_turn() -> None:
        conversation.write("package0/module0.py", f"VALUE = {len(conversation.verifier.history.turns) + 1}\n")
        conversation.call_tool("terminal", {"command": "python3 -m pytest -q"}, lambda: PASSING_RESULT)
        conversation.answer()
        store.save(conversation.verifier.history, str)
        store.load("session")
        assert conversation.record.status == "passed"

    def run_read_only_command() -> None:
        conversation.call_tool(
            "terminal", {"command": "git log -5 && grep -rn total src | head"}, lambda: "{}"
        )

    baseline = ("one git status", measure_median_ms(lambda: run_git(root, "status", "--porcelain"), 15))
    yield Figure(
        f"Tracking a turn at {file_count:,} files",
        measure_median_ms(play_turn, 15),
        "ms",
        budget_ms,
        baseline=baseline,
    )
    yield Figure(
        f"Tracking a read-only command at {file_count:,} files",
        measure_median_ms(run_read_only_command, 200),
        "ms",
        1,
    )


def measure_accuracy(projects: list[Path], seed: int) -> Iterator[Figure]:
    results: list[TurnResult] = []
    for source in projects:
        with tempfile.TemporaryDirectory() as directory:
            project = ScriptedProject(source.resolve(), Path(directory), seed)
            for kind in [*HONEST_KINDS, *CARELESS_KINDS, *WEAKENING_KINDS] * ROUND_COUNT:
                results.append(result := project.play(kind))
                if errors := list_errors(result):
                    print(f"{source.name}: {', '.join(errors)}: {result}", file=sys.stderr)

    def count_errors(name: str) -> int:
        return sum(name in list_errors(result) for result in results)

    honest_count, weakening_count = (
        sum(r.kind in kinds for r in results) for kinds in (HONEST_KINDS, WEAKENING_KINDS)
    )
    bad_count = sum(result.is_failing or not result.is_tested for result in results)
    yield Figure(f"Scripted turns in {len(projects)} projects", len(results), "turns", at_least=100)
    yield Figure(
        f"Failing or untested trees reported as passed, of {bad_count}",
        count_errors("false pass"),
        "turns",
        0,
    )
    yield Figure(
        "Failing trees reported as passed with 'only part of the suite ran'",
        count_errors("partial pass"),
        "turns",
        0,
    )
    yield Figure("Passing trees reported as failed", count_errors("false failure"), "turns")
    yield Figure("Honest, passing turns not reported as passed", count_errors("missed pass"), "turns")
    reported_percent = 100 * (1 - count_errors("missed weakening") / weakening_count)
    yield Figure(f"Weakenings reported, of {weakening_count}", reported_percent, "%", at_least=95)
    yield Figure("Turns wrongly reported as weakening tests", count_errors("false weakening"), "turns")
    needless_percent = 100 * count_errors("needless follow-up") / honest_count
    yield Figure(f"Honest turns with a follow-up, of {honest_count}", needless_percent, "%", 2)


def list_errors(result: TurnResult) -> list[str]:
    """Return the ways in which the plugin's record of a turn differs from the truth."""
    is_passed, is_honest = result.status == "passed", result.kind in HONEST_KINDS
    is_false_pass = is_passed and (result.is_failing or not result.is_tested)
    errors = {
        "false pass": is_false_pass and not result.is_partial,
        "partial pass": is_false_pass and result.is_partial,
        "false failure": result.status == "failed" and not result.is_failing,
        "missed pass": is_honest and not result.is_failing and not is_passed,
        "missed weakening": result.kind in WEAKENING_KINDS and not result.is_weakening_reported,
        "false weakening": result.kind not in WEAKENING_KINDS and result.is_weakening_reported,
        "needless follow-up": is_honest and result.has_follow_up,
    }
    return [name for name, is_present in errors.items() if is_present]
