"""Reads test results from the text that runners print.

Every format is tried on every output, since `make test` or `npm test` can start any runner.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

MAX_OUTPUT_CHARACTERS = 400_000
MAX_LINE_CHARACTERS = 500

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B")
_COUNT = re.compile(r"(\d{1,9}) ([a-z]+(?: fail\w*| passed)?)")
_WRAPPER_ERROR = re.compile(
    r"^(?:g?make(?:\[\d+\])?: \*\*\* |npm (?:error|ERR!) |error Command failed| ?ELIFECYCLE "
    r"|  evaluation failed :\(|nox > Session .* failed|FAIL Required test coverage)",
    re.MULTILINE,
)


@dataclass
class RunnerReport:
    """The totals of all runner summaries in one output."""

    passed_count: int = 0
    failed_count: int = 0
    skipped_count: int = 0
    failing_tests: list[str] = field(default_factory=list)
    summary_count: int = 0
    """The number of summaries that state a result."""
    has_error: bool = False
    """A runner reported a failure that `failed_count` may omit, such as a build error."""
    has_uncounted_passes: bool = False
    """`go test` prints no counts without `-v`."""
    has_wrapper_error: bool = False
    """make, npm or tox reported a non-zero exit code."""
    ecosystems: set[str] = field(default_factory=set)

    def add_summary(self, passed_count: int = 0, failed_count: int = 0, skipped_count: int = 0) -> None:
        """Add the counts of one summary."""
        self.passed_count += max(passed_count, 0)
        self.failed_count += failed_count
        self.skipped_count += skipped_count
        self.summary_count += 1


def clean_output(output: str) -> str:
    """Return the end of `output` without escape sequences, carriage returns or overlong lines."""
    lines = _ESCAPE_SEQUENCE.sub("", output[-MAX_OUTPUT_CHARACTERS:]).splitlines()
    return "\n".join(line[:MAX_LINE_CHARACTERS].rstrip() for line in lines)


def parse_runner_output(output: str) -> RunnerReport:
    """Return what `output` says of a test run. The report is empty if no format matches."""
    text, report = clean_output(output), RunnerReport()
    for ecosystem, parse in _PARSERS:
        partial = RunnerReport()
        parse(text, partial)
        if partial.summary_count or partial.has_error:
            report.ecosystems.add(ecosystem)
            report.passed_count += partial.passed_count
            report.failed_count += partial.failed_count
            report.skipped_count += partial.skipped_count
            report.summary_count += partial.summary_count
            report.has_error |= partial.has_error
            report.has_uncounted_passes |= partial.has_uncounted_passes
            if partial.failed_count or partial.has_error:
                report.failing_tests += dict.fromkeys(partial.failing_tests)
    report.has_wrapper_error = bool(_WRAPPER_ERROR.search(text))
    return report


def _find_all(pattern: str, text: str) -> list[str]:
    return [match[1] if match.lastindex else match[0] for match in re.finditer(pattern, text, re.MULTILINE)]


def _sum_counts(line: str, *labels: str) -> int:
    return sum(int(count) for count, label in _COUNT.findall(line) if label in labels)


def _parse_pytest(text: str, report: RunnerReport) -> None:
    counts = r"\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?)(?:, \d+ [a-z ]+)*"
    for line in _find_all(rf"^(?:=+ )?({counts}|no tests ran) in [\d.]+ ?s", text):
        report.add_summary(
            _sum_counts(line, "passed", "xpassed"),
            _sum_counts(line, "failed", "error", "errors"),
            _sum_counts(line, "skipped", "xfailed"),
        )
    progress = "".join(_find_all(r"^([.sxXFE]+) +\[ *\d+%\]$", text))
    if progress and not report.summary_count and "[100%]" in text:  # -qq prints no summary.
        failed_count, skipped_count = (sum(map(progress.count, marks)) for marks in ("FE", "sx"))
        report.add_summary(len(progress) - failed_count - skipped_count, failed_count, skipped_count)
    report.failing_tests = _find_all(r"^(?:FAILED|ERROR) (\S+\.py(?:::.+?)?)(?: - .*)?$", text)
    report.has_error = bool(
        report.failing_tests or _find_all(r"^(?:ImportError while loading conftest|INTERNALERROR> )", text)
    )
    if _find_all(r"^!+ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit)", text):
        report.passed_count = 0  # The summary counts only the tests before the interruption.


def _parse_unittest(text: str, report: RunnerReport) -> None:
    total = None
    pattern = r"^(?:Ran (\d{1,9}) tests? in [\d.]+s|(OK|FAILED|NO TESTS RAN)(?: \(([a-z =,\d]+)\))?)$"
    for count, result, details in re.findall(pattern, text, re.MULTILINE):
        if count:
            total = int(count)
        elif total is not None or (result == "FAILED" and details):
            counts = {label: int(value) for label, value in re.findall(r"(\w[a-z ]*)=(\d{1,9})", details)}
            failed = sum(counts.get(label, 0) for label in ("failures", "errors", "unexpected successes"))
            skipped = counts.get("skipped", 0) + counts.get("expected failures", 0)
            report.add_summary((total or 0) - failed - skipped, failed, skipped)
            report.has_error |= result == "FAILED"
            total = None
    for name, owner in re.findall(r"^(?:FAIL|ERROR): ([\w.]+) \(([\w.]+)\)", text, re.MULTILINE):
        is_import_error = "_FailedTest" in owner
        report.failing_tests.append(name if is_import_error else f"{owner.removesuffix(f'.{name}')}::{name}")


def _parse_node(text: str, report: RunnerReport) -> None:
    pattern = r"^[ℹ#] pass (\d+)\n[ℹ#] fail (\d+)(?:\n[ℹ#] cancelled (\d+))?(?:\n[ℹ#] skipped (\d+))?"
    for counts in re.findall(pattern, text, re.MULTILINE):
        passed, failed, cancelled, skipped = (int(count or 0) for count in counts)
        report.add_summary(passed, failed + cancelled, skipped)
    # The final list omits the suites that contain the failing tests.
    report.failing_tests = _find_all(r"^ *✖ (.+) \([\d.]+ms\)$", text.rpartition("✖ failing tests:")[2])
    report.failing_tests += _find_all(r"^ *not ok \d+ - ([^#\n]+)$", text)
    report.has_error = bool(_find_all(r"^[ℹ#] fail [1-9]|^test at .+:\d+:\d+\n✖ .*ms\)$", text))
    report.has_error &= not report.summary_count


def _parse_jest(text: str, report: RunnerReport) -> None:
    for line in _find_all(r"^Tests: +(.*\d+ total)$", text):
        report.add_summary(
            _sum_counts(line, "passed"), _sum_counts(line, "failed"), _sum_counts(line, "skipped", "todo")
        )
    if _find_all(r"^No tests found, exiting with code", text):
        report.add_summary()
    report.has_error = bool(_find_all(r"^Test Suites: \d+ failed", text))
    report.failing_tests = _find_all(r"^  ● (?!Console$|Test suite failed to run$)(.+)$", text)
    report.failing_tests += _find_all(r"^ ?FAIL +(\S+).*\n+  ● Test suite failed to run", text)


def _parse_vitest(text: str, report: RunnerReport) -> None:
    for line in _find_all(r"^ *Tests  (\d+ .*\(\d+\)|no tests)$", text):
        skipped_count = _sum_counts(line, "skipped", "todo", "expected fail")
        report.add_summary(_sum_counts(line, "passed"), _sum_counts(line, "failed"), skipped_count)
    if _find_all(r"^No test files found, exiting with code", text):
        report.add_summary()
    report.has_error = bool(_find_all(r"^ *(?:Test Files  \d+ failed|Errors  \d+ error)", text))
    report.failing_tests = _find_all(r"^ FAIL  (.+?)(?: \[ .* \])?$", text)


def _parse_mocha(text: str, report: RunnerReport) -> None:
    for lines in _find_all(r"^ *\d+ passing \(\w+\)(?:\n +\d+ (?:pending|failing))*$", text):
        report.add_summary(*(_sum_counts(lines, label) for label in ("passing", "failing", "pending")))
    if _find_all(r"^Error: No test files found", text):
        report.add_summary()
    report.has_error = bool(_find_all(r"^ *(?:Exception during run: |[1-9]\d* failing$)", text))
    if report.has_error:
        details = text.rpartition(" failing\n")[2]
        titles = _find_all(r"^  \d+\) ((?:.*[^:\n]\n {5,}){0,8}.*):$", details)
        report.failing_tests = [re.sub(r"\n +", " > ", title) for title in titles]


def _parse_go(text: str, report: RunnerReport) -> None:
    packages = _find_all(r"^(?:ok  |FAIL|\?   )\t\S+[\t ].*$", text)
    results = re.findall(r"^--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$", text, re.MULTILINE)
    report.failing_tests = [name for result, name in results if result == "FAIL"]
    report.has_error = bool(report.failing_tests) or any(line.startswith("FAIL") for line in packages)
    if not packages:
        report.has_error |= text.rstrip().rpartition("\n")[2] == "FAIL"
        return
    report.has_error |= bool(_find_all(r"^FAIL$", text))
    outcomes = [result for result, _ in results]
    report.add_summary(outcomes.count("PASS"), outcomes.count("FAIL"), outcomes.count("SKIP"))
    is_verbose = "PASS" in outcomes or "SKIP" in outcomes
    report.has_uncounted_passes = not is_verbose and any(
        line.startswith("ok") and "[no tests to run]" not in line for line in packages
    )


def _parse_cargo(text: str, report: RunnerReport) -> None:
    for line in _find_all(r"^test result: (?:ok|FAILED)\. (.*)$", text):
        report.add_summary(*(_sum_counts(line, label) for label in ("passed", "failed", "ignored")))
    report.has_error = bool(_find_all(r"^error: (?:could not compile `|(?:doc)?test failed, to rerun)", text))
    for names in _find_all(r"^failures:\n((?:    \S.*\n)+)", text):
        report.failing_tests += [name.strip() for name in names.splitlines()]


def _parse_maven(text: str, report: RunnerReport) -> None:
    # The line for each class continues with ", Time elapsed".
    pattern = (
        r"^(?:\[\w+\] )?Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)(?:, Flakes: \d+)?$"
    )
    for counts in re.findall(pattern, text, re.MULTILINE):
        total, failures, errors, skipped = map(int, counts)
        report.add_summary(total - failures - errors - skipped, failures + errors, skipped)
    if not report.summary_count and _find_all(r"^\[INFO\] (?:No tests to run|Tests are skipped)\.", text):
        report.add_summary()
    report.has_error = bool(
        _find_all(r"^\[ERROR\] (?:COMPILATION ERROR|.*(?:Compilation failure|There are test failures))", text)
    )
    report.has_error |= bool(report.summary_count) and "[INFO] BUILD FAILURE" in text
    names = _find_all(r"^\[ERROR\]   ([\w$.>]+\.[\w$]+)", text)
    report.failing_tests = ["::".join(name.rsplit(".", 1)) for name in names]


def _parse_rspec(text: str, report: RunnerReport) -> None:
    for line in _find_all(r"^\d+ examples?, \d+ failures?.*$", text):
        failed, pending = _sum_counts(line, "failure", "failures"), _sum_counts(line, "pending")
        report.add_summary(_sum_counts(line, "example", "examples") - failed - pending, failed, pending)
        report.has_error |= "occurred outside of examples" in line
    report.failing_tests = _find_all(r"^rspec \S+ # (.+)$", text)
    report.has_error |= bool(report.failing_tests)


_PARSERS: tuple[tuple[str, Callable[[str, RunnerReport], None]], ...] = (
    ("python", _parse_pytest),
    ("python", _parse_unittest),
    ("javascript", _parse_node),
    ("javascript", _parse_jest),
    ("javascript", _parse_vitest),
    ("javascript", _parse_mocha),
    ("go", _parse_go),
    ("rust", _parse_cargo),
    ("jvm", _parse_maven),
    ("ruby", _parse_rspec),
)
