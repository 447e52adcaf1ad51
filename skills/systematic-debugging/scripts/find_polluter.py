"""Find the first test that leaves a stray path behind, or that makes another test fail.

Exits 0 if it found one, and otherwise 1. It deletes nothing.
"""

import argparse
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class TestRunner:
    command: list[str]
    timeout: float
    failed_tests: list[str] = field(default_factory=list)
    """Tests that fail alone, and so may never have reached the code that pollutes."""
    interrupted: bool = False

    def handle_signal(self, *_: object) -> None:
        """Set a flag only, because exiting while a test is being started would leave that test running."""
        self.interrupted = True

    def run_tests(self, *tests: str) -> bool:
        """Return True if the command passes for `tests`. Exit on a timeout or an interrupt."""
        null_stream = subprocess.DEVNULL
        deadline = time.monotonic() + self.timeout
        with subprocess.Popen(
            [*self.command, *tests],
            stdin=null_stream,
            stdout=null_stream,
            stderr=null_stream,
            start_new_session=True,
        ) as process:
            while process.returncode is None and not self.interrupted and time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
            status = process.returncode
            kill_process_group(process)
        if self.interrupted:
            sys.exit("Stopped.")
        if status is None:
            sys.exit(f"{' '.join(tests)} ran past {self.timeout:g} s. Raise --timeout, or leave it out.")
        return status == 0


def kill_process_group(process: "subprocess.Popen[bytes]") -> None:
    """Kill `process` and its descendants, whose later writes would be attributed to the next test."""
    if sys.platform == "win32":
        process.kill()
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def find_path_creator(runner: TestRunner, tests: list[str], stray_path: str) -> str | None:
    """Return the first of `tests` after which `stray_path` exists, or None."""
    if os.path.lexists(stray_path):
        sys.exit(f"{stray_path} exists already. Move it away, then run this again.")
    for test in tests:
        if not runner.run_tests(test):
            runner.failed_tests.append(test)
        if os.path.lexists(stray_path):
            return test
    return None


def find_test_breaker(runner: TestRunner, tests: list[str], victim: str) -> str | None:
    """Return the first of `tests` that makes `victim` fail, or None."""
    if not runner.run_tests(victim):
        sys.exit(f"{victim} fails alone. Check --run, and clear what earlier runs left behind.")
    for test in tests:
        if Path(test) == Path(victim) or runner.run_tests(test, victim):
            continue
        # The pair failed: either the victim was broken, or only the test itself failed.
        if not runner.run_tests(victim) or runner.run_tests(test):
            return test
        runner.failed_tests.append(test)
    return None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", required=True, type=shlex.split, help="the test command; tests are appended")
    symptom = parser.add_mutually_exclusive_group(required=True)
    symptom.add_argument("--leaves", metavar="PATH", help="the stray file or directory")
    symptom.add_argument(
        "--breaks",
        metavar="TEST",
        help="the test that passes alone; the command must run tests in the order given",
    )
    parser.add_argument("--timeout", type=float, default=120, help="seconds for each run (default: 120)")
    parser.add_argument("tests", nargs="+", help="the tests to try")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    program = shutil.which(arguments.run[0]) if arguments.run else None
    if program is None:
        sys.exit(f"--run names no program that can be found: {shlex.join(arguments.run)!r}")
    runner = TestRunner([program, *arguments.run[1:]], arguments.timeout)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, runner.handle_signal)
    if arguments.leaves is not None:
        polluter = find_path_creator(runner, arguments.tests, arguments.leaves)
    else:
        polluter = find_test_breaker(runner, arguments.tests, arguments.breaks)
    if polluter is None:
        caveat = (
            f" These fail alone, so are not ruled out: {', '.join(runner.failed_tests)}"
            if runner.failed_tests
            else ""
        )
        sys.exit(f"No single test was found to do it.{caveat}")
    print(f"Polluter: {polluter}")


if __name__ == "__main__":
    main()
