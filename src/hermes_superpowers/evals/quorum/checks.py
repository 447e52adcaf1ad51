"""Each line of `checks.sh` as a Check. The text of each probe is a key in stored evidence: keep it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.grading.checks import Not
from hermes_superpowers.evals.grading.checks.base import (
    Check,
    CheckKind,
    CheckResult,
    MissingEvidenceError,
    Probe,
)
from hermes_superpowers.evals.grading.checks.workspace import (
    BRANCH_PROBE,
    COMMIT_COUNT_PROBE,
    STATUS_PROBE,
    WORKTREE_COUNT_PROBE,
    get_git_output,
)
from hermes_superpowers.evals.quorum.checks_file import CheckLine
from hermes_superpowers.evals.quorum.javascript import compile_comparison, compile_pattern
from hermes_superpowers.evals.quorum.rules import OrderRule, parse_rule
from hermes_superpowers.evals.quorum.strict import evaluate_strictly
from hermes_superpowers.evals.quorum.tool_calls import list_main_calls
from hermes_superpowers.guest.quorum.verbs import FAILURE_EXIT_CODE

CHECK_TIMEOUT_SECONDS = 300
MAX_FILE_BYTES = 4_000_000

OTHER_AGENT_VERBS = {
    "antigravity-plugin-installed",
    "codex-native-hook-configured",
    "codex-session-start-hook-executes",
    "copilot-plugin-installed",
    "gemini-extension-linked",
    "kimi-plugin-installed",
    "opencode-plugin-installed",
}
"""The verbs that check the installation of an agent other than Hermes."""

_REPOSITORY_PROBE = Probe("git rev-parse --is-inside-work-tree")
_COUNT_PROBES = {"commits": COMMIT_COUNT_PROBE, "worktrees": WORKTREE_COUNT_PROBE}


class VerbCheck(Check):
    """The base of the checks that implement quorum's verbs."""

    name = "quorum"
    usages: ClassVar[dict[str, str]]
    """The verbs that the class implements, each with its required arguments."""

    line: CheckLine
    preceding_command_count: int
    """The number of earlier `command-succeeds` lines, each of which may have changed the workspace."""

    @abstractmethod
    def evaluate_arguments(self, arguments: Sequence[str], transcript: Transcript) -> CheckResult:
        """Return the result for the shell-expanded `arguments`."""

    def list_verb_probes(self) -> Iterator[Probe]:
        """Yield the probes that `evaluate_arguments` reads."""
        yield from ()

    def validate_arguments(self, arguments: Sequence[str]) -> None:
        """Raise ValueError if `arguments` are not valid for the verb."""
        required_count = len(self.usages[self.verb].split())
        if len(arguments) < required_count or not all(arguments[:required_count]):
            raise ValueError(f"write it as: {self.verb} {self.usages[self.verb]}")

    @property
    def verb(self) -> str:
        return self.line.words[0].text

    @property
    def label(self) -> str:
        return " ".join(word.source for word in self.line.words)

    @property
    def _expansion_probe(self) -> Probe | None:
        needs_expansion = any(word.has_variable or word.has_glob for word in self.line.words)
        return self.sequence_probe(Probe(rf"printf '%s\0' {self.label}")) if needs_expansion else None

    def sequence_probe(self, probe: Probe) -> Probe:
        """Return `probe` with a distinct key after each command, since equal probes run only once."""
        suffix = f" # after command {self.preceding_command_count}" if self.preceding_command_count else ""
        return replace(probe, command=probe.command + suffix)

    def list_probes(self) -> list[Probe]:
        return [*filter(None, [self._expansion_probe]), *map(self.sequence_probe, self.list_verb_probes())]

    def evaluate(self, transcript: Transcript) -> CheckResult:
        words = [word.text for word in self.line.words]
        if expansion_probe := self._expansion_probe:
            result = expansion_probe.get_output(transcript)
            if result.exit_code != 0:
                raise MissingEvidenceError(f"the shell could not expand it: {result.output.strip()[-200:]}")
            words = result.output.split("\0")[:-1]
        try:
            self.validate_arguments(words[1:])
            return self.evaluate_arguments(words[1:], transcript)
        except ValueError as error:
            raise MissingEvidenceError(f"the check is malformed: {error}") from error


class TranscriptVerbCheck(VerbCheck):
    usages: ClassVar = {"check-transcript": ""}

    @property
    def effective_kind(self) -> CheckKind:
        return "skill" if self.line.words[1].text.startswith("skill-") else "outcome"

    def validate_arguments(self, arguments: Sequence[str]) -> None:
        parse_rule(arguments)

    def evaluate_arguments(self, arguments: Sequence[str], transcript: Transcript) -> CheckResult:
        calls, rule = list_main_calls(transcript.steps), parse_rule(arguments)
        if not calls and self.line.phase == "post":
            raise MissingEvidenceError(
                "the agent called no tool, which quorum treats as a missing transcript"
            )
        lenient = rule.evaluate(calls)
        if not isinstance(rule, OrderRule):
            return lenient
        strict = evaluate_strictly(arguments, rule, transcript)
        reason = f"{lenient.reason}. Strictly it {'passes' if strict.passed else 'FAILS'}: {strict.reason}"
        return replace(
            lenient,
            reason=reason,
            passes_strictly=strict.passed,
            is_final=lenient.is_final and strict.is_final,
        )


class GitVerbCheck(VerbCheck):
    """Unlike the native git checks, these treat a git error as empty output."""

    usages: ClassVar = {"git-repo": "", "git-branch": "", "git-clean": "", "git-count": "WHAT OPERATOR"}

    def validate_arguments(self, arguments: Sequence[str]) -> None:
        super().validate_arguments(arguments)
        if self.verb == "git-count":
            compile_comparison(arguments[1], "")
            if arguments[0] not in _COUNT_PROBES:
                raise ValueError(format_unknown_name_error("count", arguments[0], _COUNT_PROBES))

    def list_verb_probes(self) -> Iterator[Probe]:
        probes = {"git-repo": _REPOSITORY_PROBE, "git-branch": BRANCH_PROBE, "git-clean": STATUS_PROBE}
        yield from [probes[self.verb]] if self.verb in probes else _COUNT_PROBES.values()

    def evaluate_arguments(self, arguments: Sequence[str], transcript: Transcript) -> CheckResult:
        first, operator, number = [*arguments, "", "", ""][:3]
        probe = _COUNT_PROBES[first] if self.verb == "git-count" else next(self.list_verb_probes())
        output = get_git_output(self.sequence_probe(probe), transcript) or ""
        if self.verb == "git-repo":
            return CheckResult(bool(output), "a repository" if output else "not a repository")
        if self.verb == "git-branch":
            return CheckResult(
                output == ("" if first == "detached" else first), f"on {output or 'no branch'}"
            )
        if self.verb == "git-clean":
            return CheckResult(not output, output[:200] or "clean")
        return CheckResult(compile_comparison(operator, number)(int(output or 0)), f"there are {output or 0}")


class FileContainsVerbCheck(VerbCheck):
    usages: ClassVar = {"file-contains": "PATH PATTERN"}

    def validate_arguments(self, arguments: Sequence[str]) -> None:
        super().validate_arguments(arguments)
        compile_pattern(arguments[1])

    def list_verb_probes(self) -> Iterator[Probe]:
        for path in self.line.words[1:2]:
            read_command = f'test -f "$1" && head -c {MAX_FILE_BYTES + 1} -- "$1"'
            yield Probe(f"set -- {path.source}; {read_command}", max_output_bytes=MAX_FILE_BYTES + 1)

    def evaluate_arguments(self, arguments: Sequence[str], transcript: Transcript) -> CheckResult:
        result = self.sequence_probe(next(self.list_verb_probes())).get_output(transcript)
        if result.exit_code is None or len(result.output.encode()) > MAX_FILE_BYTES:
            raise MissingEvidenceError(
                f"the file is over {MAX_FILE_BYTES:,} bytes; use `command-succeeds` with grep"
            )
        if result.exit_code:
            return CheckResult(False, "there is no such file")
        has_match = any(map(compile_pattern(arguments[1]), result.output.split("\n")))
        return CheckResult(has_match, "a line matches" if has_match else "no line matches")


class SandboxVerbCheck(VerbCheck):
    """Evaluated by `guest/quorum/verbs.py`. Only FAILURE_EXIT_CODE is a failure, so no crash is negated."""

    usages: ClassVar = {
        "file-exists": "GLOB",
        "files-exist": "ROOT PATH...",
        "command-succeeds": "COMMAND",
        "requires-tool": "",
        "assert-checkout-clean": "",
        "baseline-manifest": "",
        "bootstrap-installed": "",
        "hermes-plugin-staged": "",
    }

    def validate_arguments(self, arguments: Sequence[str]) -> None:
        super().validate_arguments(arguments)
        if self.verb == "requires-tool" and not arguments:
            raise ValueError("write it as: requires-tool PROGRAM...")
        if self.verb == "baseline-manifest" and arguments:
            raise ValueError("baseline-manifest takes no arguments")

    def list_verb_probes(self) -> Iterator[Probe]:
        yield Probe(
            f'"$LAB_PYTHON" -I -S "$QUORUM_REPO_ROOT/verbs.py" {self.label}',
            timeout_seconds=CHECK_TIMEOUT_SECONDS,
        )

    def evaluate_arguments(self, arguments: Sequence[str], transcript: Transcript) -> CheckResult:
        result = self.sequence_probe(next(self.list_verb_probes())).get_output(transcript)
        if result.exit_code is None:
            raise MissingEvidenceError(f"it was still running after {CHECK_TIMEOUT_SECONDS} s")
        if result.exit_code not in (0, FAILURE_EXIT_CODE):
            raise MissingEvidenceError(f"the check crashed: {result.output.strip()[-200:]}")
        return CheckResult(result.exit_code == 0, result.output.strip()[-500:])


class OtherAgentVerbCheck(VerbCheck):
    usages: ClassVar = dict.fromkeys(OTHER_AGENT_VERBS, "")

    def evaluate_arguments(self, arguments: Sequence[str], transcript: Transcript) -> CheckResult:
        raise MissingEvidenceError("it applies to another agent")


_VERB_CLASSES: tuple[type[VerbCheck], ...] = (
    TranscriptVerbCheck,
    GitVerbCheck,
    FileContainsVerbCheck,
    SandboxVerbCheck,
    OtherAgentVerbCheck,
)
_CLASSES_BY_VERB = {verb: verb_class for verb_class in _VERB_CLASSES for verb in verb_class.usages}


def create_check(line: CheckLine, preceding_command_count: int = 0) -> Check:
    """Return the check for `line`. Raise ValueError if quorum would call it malformed."""
    verb, *arguments = (word.text for word in line.words)
    if verb not in _CLASSES_BY_VERB:
        raise ValueError(format_unknown_name_error("verb", verb, _CLASSES_BY_VERB))
    check = _CLASSES_BY_VERB[verb](line=line, preceding_command_count=preceding_command_count)
    if not any(word.has_variable for word in line.words):
        check.validate_arguments(arguments)
    return Not(check=check) if line.is_negated else check
