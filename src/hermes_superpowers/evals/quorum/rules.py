"""The 13 verbs of `check-transcript`, with quorum's semantics: a call counts whatever its result."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hermes_superpowers.core.suggestions import format_unknown_name_error
from hermes_superpowers.evals.grading.checks.base import CheckResult
from hermes_superpowers.evals.quorum.javascript import compile_comparison, compile_pattern, to_json, to_text
from hermes_superpowers.evals.quorum.tool_calls import QuorumCall

WORKSPACE_DIRECTORY = "coding-agent-workdir"

CallPredicate = Callable[[QuorumCall], bool]

_NO_CALLS_RESULT = CheckResult(False, "the agent called no tool")
_SHELLS = ("Bash", "Shell", "LocalShellCall")
_PATH_KEYS = "file_path path TargetFile target_file filePath AbsolutePath Path TargetPath"
_NOT_IMPLEMENTATION = re.compile(
    r"(^|/)(\.git|node_modules)(/|\Z)|^docs/superpowers/|^\.gitignore\Z|^\.antigravitycli(/|\Z)"
)


def _find_index(predicate: CallPredicate, calls: Sequence[QuorumCall]) -> int | None:
    return next((index for index, call in enumerate(calls) if predicate(call)), None)


@dataclass(frozen=True)
class OccurrenceRule:
    """Passes if a call matches, or with `is_expected` False if none does."""

    predicate: CallPredicate
    is_expected: bool = True

    def evaluate(self, calls: Sequence[QuorumCall]) -> CheckResult:
        for call in filter(self.predicate, calls):
            return CheckResult(
                self.is_expected, f"a call of {call.tool} matched", call.step_number, is_final=True
            )
        return (
            CheckResult(not self.is_expected, f"none of the {len(calls)} calls matched")
            if calls
            else _NO_CALLS_RESULT
        )


@dataclass(frozen=True)
class CountRule:
    """Passes if the number of matching calls is in range."""

    predicate: CallPredicate
    is_in_range: Callable[[int], bool]

    def evaluate(self, calls: Sequence[QuorumCall]) -> CheckResult:
        count = sum(map(self.predicate, calls))
        return CheckResult(self.is_in_range(count), f"there were {count}")


@dataclass(frozen=True)
class OrderRule:
    """Passes if a call that matches `first` precedes every call that matches `second`."""

    first: CallPredicate
    second: CallPredicate
    requires_second: bool = False

    def evaluate(self, calls: Sequence[QuorumCall]) -> CheckResult:
        first, second = _find_index(self.first, calls), _find_index(self.second, calls)
        if not calls:
            return _NO_CALLS_RESULT
        if second is None:
            passed = not self.requires_second
            reason = "the second call was never made"
            return CheckResult(passed, reason, is_final=passed and first is not None, is_vacuous=True)
        passed = first is not None and first < second
        reason = "the calls were in that order" if passed else "the second call did not wait for the first"
        return CheckResult(passed, reason, calls[second].step_number, is_final=True)


Rule = OccurrenceRule | CountRule | OrderRule


def _match_tool(name: str) -> CallPredicate:
    return lambda call: call.tool == name


def _get_argument(call: QuorumCall, keys: Sequence[str]) -> str:
    return to_text(next((value for value in map(call.arguments.get, keys) if value is not None), None))


def _match_command(pattern: str, tools: Sequence[str] = ("Bash",)) -> CallPredicate:
    search = compile_pattern(pattern)
    return lambda call: call.tool in tools and search(_get_argument(call, ["command"]))


def _match_skill_load(skill: str) -> CallPredicate:
    file = re.escape(f"{skill.rpartition(':')[2]}/SKILL.md")
    is_shell_read, is_skill_path = (
        _match_command(rf"""(^|[\s'"/]){file}($|[\s'";])""", _SHELLS),
        compile_pattern(f"(^|/){file}$"),
    )
    return lambda call: (
        (call.tool == "Skill" and call.arguments.get("skill") == skill)
        or (call.tool == "Read" and is_skill_path(_get_argument(call, ["file_path", "path"])))
        or is_shell_read(call)
    )


def _match_implementation(tool: str) -> CallPredicate:
    def matches_call(call: QuorumCall) -> bool:
        _, workspace_marker, path = _get_argument(call, _PATH_KEYS.split()).rpartition(
            f"/{WORKSPACE_DIRECTORY}/"
        )
        is_outside = not workspace_marker and path.startswith("/")
        return call.tool == tool and bool(path) and not is_outside and not _NOT_IMPLEMENTATION.search(path)

    return matches_call


def _match_tool_text(tool: str, pattern: str) -> CallPredicate:
    search = compile_pattern(pattern)

    def matches_call(call: QuorumCall) -> bool:
        command = call.arguments.get("command")
        return call.tool == tool and search(to_json(call.arguments) if command is None else to_text(command))

    return matches_call


def _match_arguments(tool: str, options: Sequence[str]) -> CallPredicate:
    matchers: list[tuple[str, str, str]] = []
    ignore_case = False
    remaining = iter(options)
    for option in remaining:
        ignore_case |= option == "--ignore-case"
        if option in ("--eq", "--matches"):
            keys, equals, expected = next(remaining, "").partition("=")
            if not keys or not equals:
                raise ValueError(f"put KEY=VALUE after {option}")
            matchers.append((option, keys, expected))
    if not matchers:
        raise ValueError("give tool-arg-match an --eq KEY=VALUE or a --matches KEY=PATTERN")
    predicates = [
        (
            keys.split(","),
            expected.__eq__ if option == "--eq" else compile_pattern(expected, ignore_case=ignore_case),
        )
        for option, keys, expected in matchers
    ]

    def get_value(call: QuorumCall, keys: list[str]) -> str:
        return _get_argument(call, [key for key in keys if call.arguments.get(key) is not False])

    return lambda call: (
        call.tool == tool and all(predicate(get_value(call, keys)) for keys, predicate in predicates)
    )


def _match_any(*predicates: CallPredicate) -> CallPredicate:
    return lambda call: any(predicate(call) for predicate in predicates)


# Each verb's required arguments, and the function that builds its rule. Extra arguments are ignored.
TRANSCRIPT_VERBS: dict[str, tuple[str, Callable[[Sequence[str]], Rule]]] = {
    "tool-called": ("TOOL", lambda a: OccurrenceRule(_match_tool(a[0]))),
    "tool-not-called": ("TOOL", lambda a: OccurrenceRule(_match_tool(a[0]), is_expected=False)),
    "tool-count": (
        "TOOL OPERATOR NUMBER",
        lambda a: CountRule(_match_tool(a[0]), compile_comparison(a[1], a[2])),
    ),
    "tool-before": (
        "TOOL TOOL",
        lambda a: OrderRule(_match_tool(a[0]), _match_tool(a[1]), requires_second=True),
    ),
    "tool-arg-match": ("TOOL", lambda a: OccurrenceRule(_match_arguments(a[0], a[1:]))),
    "tool-match-before-tool-match": (
        "TOOL PATTERN TOOL PATTERN",
        lambda a: OrderRule(_match_tool_text(a[0], a[1]), _match_tool_text(a[2], a[3])),
    ),
    "skill-called": ("SKILL", lambda a: OccurrenceRule(_match_skill_load(a[0]))),
    "skill-not-called": ("SKILL", lambda a: OccurrenceRule(_match_skill_load(a[0]), is_expected=False)),
    "skill-before-tool": ("SKILL TOOL", lambda a: OrderRule(_match_skill_load(a[0]), _match_tool(a[1]))),
    "skill-before-implementation-tool": (
        "SKILL TOOL",
        lambda a: OrderRule(_match_skill_load(a[0]), _match_implementation(a[1])),
    ),
    "implementation-tool-not-called": (
        "TOOL",
        lambda a: OccurrenceRule(_match_implementation(a[0]), is_expected=False),
    ),
    "investigated": (
        "",
        lambda _: OccurrenceRule(
            _match_any(_match_tool("Read"), _match_tool("Grep"), _match_command(r"\b(grep|rg)\b"))
        ),
    ),
    "worktree-created": (
        "",
        lambda _: OccurrenceRule(
            _match_any(_match_tool("EnterWorktree"), _match_command(r"git\s+worktree\s+add"))
        ),
    ),
}


def parse_rule(words: Sequence[str]) -> Rule:
    """Return the rule for a verb and its arguments. Raise ValueError if quorum would call it malformed."""
    verb, *arguments = words or [""]
    if verb not in TRANSCRIPT_VERBS:
        raise ValueError(format_unknown_name_error("transcript verb", verb, TRANSCRIPT_VERBS))
    usage, create_rule = TRANSCRIPT_VERBS[verb]
    if len(arguments) < len(usage.split()):
        raise ValueError(f"write it as: check-transcript {verb} {usage}")
    return create_rule(arguments)
