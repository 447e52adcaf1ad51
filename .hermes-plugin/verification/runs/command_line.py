"""Analyzes a terminal command line: the tests that it runs, and what surrounds them."""

import posixpath
import re
import shlex
from dataclasses import dataclass, field

from ...gate.detection.shell.parser import MAX_TOKENS, ShellCommand, ShellScript, Word, parse_shell
from ...gate.detection.source_paths import UNKNOWN, split_words
from .runners import RunnerCall, get_program_name, recognize_runner, strip_prefix_programs

MAX_SHELL_DEPTH = 3
MIN_TAIL_LINES = 8

_CONFIGURED_PLACEHOLDER = "superpowers-test-command"
"""Replaces a compound `test_command`, so that it is analyzed as one command."""
_READ_ONLY_PROGRAMS = split_words("""
    cd pushd popd pwd ls cat head tail grep egrep fgrep rg wc sort uniq cut tr nl echo printf true false :
    test [ which type file stat du df diff cmp tree date sleep exit set export unset source . jq basename
    dirname realpath uname whoami ps tee column wait deactivate mypy flake8 pyright pylint
""")
_READ_ONLY_GIT_COMMANDS = split_words("""
    status diff log show ls-files ls-tree rev-parse grep blame branch remote config describe shortlog add
    commit push fetch tag cat-file check-ignore merge-base rev-list
""")
_WRITE_OPTIONS = {
    "sed": re.compile(r"-[a-zA-Z]*i|--in-place"),
    "find": re.compile(r"-(?:exec|ok|delete|fprint)"),
    "awk": re.compile(r"-i|.*(?:>|system)", re.DOTALL),
}
_OUTPUT_FILE = re.compile(r"/dev/.*|.*\.(?:log|txt|out)|\d|-")
_ACTIVATION_SCRIPT = re.compile(r"(?:.*/)?(?:activate|\.?env(?:\.\w+)?|nvm\.sh)")


@dataclass(frozen=True)
class SuiteInvocation:
    """One test command within a command line."""

    call: RunnerCall
    command: str
    """The command alone, without assignments, redirections or anything chained to it."""
    rerun_command: str
    """`command` with its environment set-up, or "" if it must not be run again."""
    directory: str
    """The directory in which the shell starts `command`."""
    is_configured: bool = False
    """It is the `test_command` setting."""

    @property
    def target_directory(self) -> str:
        """The directory whose tests it runs."""
        return posixpath.normpath(posixpath.join(self.directory, self.call.directory))


@dataclass
class CommandLine:
    """The facts about a command line that decide what its result proves."""

    invocations: list[SuiteInvocation] = field(default_factory=list)
    directories: list[str] = field(default_factory=list)
    """The directories that it enters or names."""
    may_write: bool = False
    """A command other than a test could change a file."""
    may_write_before_tests: bool = False
    may_write_after_tests: bool = False
    is_exit_code_of_tests: bool = False
    """The line exits with the code of its last test command."""
    has_precondition: bool = False
    """A failure of an earlier command, other than `cd` or set-up, would have prevented the tests."""
    is_failure_propagated: bool = True
    """The line cannot exit with 0 unless every test command did."""
    has_output_pipe: bool = False
    """Another program, such as `tail`, prints the runner's output."""
    is_output_filtered: bool = False
    """A program such as `head` or `grep` may have dropped the end of the runner's output."""
    is_output_lost: bool = False
    """The runner's output went to a file that the line does not read, or the runner was left running."""


def analyze_command_line(text: str, directory: str, home: str, configured_command: str = "") -> CommandLine:
    """Analyze `text`, started in `directory`. `configured_command` is the `test_command` setting."""
    configured_words = _get_simple_words(configured_command) if configured_command else None
    if configured_command and configured_words is None:
        text, configured_words = (
            text.replace(configured_command, _CONFIGURED_PLACEHOLDER),
            [_CONFIGURED_PLACEHOLDER],
        )
    analyzer = _Analyzer(home, configured_command, configured_words)
    script, token_count = parse_shell(text)
    analyzer.visit_script(script, directory, [], 0)
    if token_count > MAX_TOKENS:
        analyzer.record_write()
        analyzer.line.is_exit_code_of_tests = analyzer.line.is_failure_propagated = False
    analyzer.line.is_output_lost |= bool(analyzer.unread_output_files)
    return analyzer.line


def _get_simple_words(text: str) -> list[str] | None:
    """Return the words of `text` if it is one simple command."""
    script = parse_shell(text)[0]
    is_simple = len(script) == 1 and len(script[0]) == 1 and script[0][0].words
    return [_get_literal(word) for word in script[0][0].words] if is_simple else None


def _get_literal(word: Word) -> str:
    return "".join(
        UNKNOWN if not isinstance(part.value, str) else f"${part.value}" if part.is_variable else part.value
        for part in word
    )


def _quote_word(word: Word) -> str:
    """Return shell text for `word`, in which globs and variables still expand."""
    chunks = []
    for part in word:
        if not isinstance(part.value, str):
            is_pwd = [[_get_literal(w) for w in c.words] for p in part.value for c in p] == [["pwd"]]
            chunks.append('"$PWD"' if is_pwd else UNKNOWN)
        elif part.is_variable:
            variable = f"${{{part.value}}}" if re.fullmatch(r"\w+", part.value) else UNKNOWN
            chunks.append(f'"{variable}"' if part.quoted else variable)
        elif part.value:
            chunks.append(shlex.quote(part.value) if part.quoted else part.value)
    return "".join(chunks) or "''"


def _get_nested_script(command: ShellCommand, words: list[str]) -> ShellScript:
    is_shell = bool(words) and get_program_name(words[0]) in ("bash", "sh", "zsh")
    if is_shell and len(words) == 3 and re.fullmatch(r"-[a-z]*c", words[1]):
        return parse_shell(words[2])[0]
    return command.body


def _format_cd(source: str, target: str) -> str:
    """Return a relative `cd`, so that set-up commands run where the model ran them in any worktree."""
    is_known = source.startswith("/") and target.startswith("/")
    return f"cd {shlex.quote(posixpath.relpath(target, source))}" if is_known else UNKNOWN


def _is_long_tail(words: list[str]) -> bool:
    """Return whether `words` is a `tail` that keeps every line of a runner's final summary."""
    line_counts = re.findall(r"^(?:-n?|--lines=)?(\d+)$", "\n".join(words[1:]), re.MULTILINE)
    return get_program_name(words[0]) == "tail" and all(
        int(count[:9]) >= MIN_TAIL_LINES for count in line_counts
    )


def _is_read_only(words: list[str]) -> bool:
    program, arguments = get_program_name(words[0]), words[1:]
    if program == "git":
        operands = (word for word in arguments[2 * (arguments[:1] == ["-C"]) :] if not word.startswith("-"))
        return next(operands, "status") in _READ_ONLY_GIT_COMMANDS
    if program in _WRITE_OPTIONS:
        return not any(map(_WRITE_OPTIONS[program].match, arguments))
    if program == "tee":
        return all(word.startswith("-") or _OUTPUT_FILE.fullmatch(word) for word in arguments)
    if program in ("source", "."):
        return bool(arguments and _ACTIVATION_SCRIPT.fullmatch(arguments[0]))
    if program in ("ruff", "black", "prettier"):
        return bool({"check", "--check"} & set(arguments)) and not {"--fix", "--write"} & set(arguments)
    return program in _READ_ONLY_PROGRAMS or arguments == ["--version"]


class _Analyzer:
    def __init__(self, home: str, configured_command: str, configured_words: list[str] | None) -> None:
        self.line = CommandLine()
        self.unread_output_files: set[str] = set()
        self._home = home
        self._configured_command = configured_command
        self._configured_words = configured_words
        self._has_pipefail = False
        self._has_other_command = False

    def record_write(self) -> None:
        self.line.may_write = True
        self.line.may_write_after_tests |= bool(self.line.invocations)

    def visit_script(self, script: ShellScript, directory: str, setup: list[str], depth: int) -> str:
        """Visit each pipeline, and return the directory in which the script ends."""
        line, previous_operator = self.line, ""
        for pipeline in script:
            count_before, had_other_command = len(line.invocations), self._has_other_command
            line.is_exit_code_of_tests = False
            if count_before and previous_operator not in ("", "&&"):
                line.is_failure_propagated = False
            for index, command in enumerate(pipeline):
                is_reading_tests = index > 0 and len(line.invocations) > count_before
                if is_reading_tests and not self._has_pipefail:
                    line.is_exit_code_of_tests = line.is_failure_propagated = False
                directory = self._visit_command(command, directory, setup, depth, is_reading_tests)
            has_tests = len(line.invocations) > count_before
            line.has_precondition |= has_tests and previous_operator == "&&" and had_other_command
            if has_tests and previous_operator == "||":
                line.is_failure_propagated = False
            previous_operator = pipeline[-1].terminator or ";"
            if has_tests and previous_operator == "&":
                line.is_output_lost = True
                line.is_exit_code_of_tests = line.is_failure_propagated = False
        return directory

    def _visit_command(
        self, command: ShellCommand, directory: str, setup: list[str], depth: int, is_reading_tests: bool
    ) -> str:
        literals = [_get_literal(word) for word in command.words]
        words, _ = strip_prefix_programs(literals)
        count_before = len(self.line.invocations)
        for part in (part for word in command.words for part in word):
            if not isinstance(part.value, str) and part.value:
                self.visit_script(part.value, directory, [*setup], depth)
        if nested := _get_nested_script(command, words):
            if depth >= MAX_SHELL_DEPTH:
                self.record_write()
            else:
                # A loop or a condition changes what its commands mean, so they are never rerun.
                nested_setup = [*setup] if command.opener in ("", "(", "{") else [UNKNOWN]
                self.visit_script(nested, directory, nested_setup, depth + 1)
                if nested_setup == [UNKNOWN] and len(self.line.invocations) > count_before:
                    self.line.is_exit_code_of_tests = self.line.is_failure_propagated = False
        elif literals == self._configured_words or recognize_runner(literals):
            self._add_invocation(command, literals, directory, setup)
        elif not words or words[0] in ("export", "unset", "source", "."):
            if words and not _is_read_only(words):
                self.record_write()
                setup.append(UNKNOWN)
            elif literals:
                setup.append(" ".join(map(_quote_word, command.words)))
        else:
            previous, directory = directory, self._visit_other_command(words, directory, is_reading_tests)
            if setup and directory != previous:
                setup[:] = [_format_cd(directory, previous), *setup, _format_cd(previous, directory)]
        self._visit_redirects(command, len(self.line.invocations) > count_before or is_reading_tests)
        return directory

    def _add_invocation(
        self, command: ShellCommand, words: list[str], directory: str, setup: list[str]
    ) -> None:
        is_configured = words == self._configured_words
        call = recognize_runner(words) or RunnerCall("configured")
        quoted_words = [_quote_word(word) for word in command.words]
        start = next((index for index, word in enumerate(words) if not re.match(r"\w+=", word)), 0)
        # Quiet Maven prints nothing when its tests pass.
        rerun_words = [word for word in quoted_words if call.runner != "mvn" or word not in ("-q", "--quiet")]
        rerun_command = " && ".join([*setup, " ".join(rerun_words)])
        if UNKNOWN in rerun_command + directory or not call.is_repeatable:
            rerun_command = ""
        text = " ".join(quoted_words[start:]).replace(UNKNOWN, "$(...)")
        if words == [_CONFIGURED_PLACEHOLDER]:
            text = rerun_command = self._configured_command
        self.line.may_write_before_tests |= self.line.may_write
        self.line.invocations.append(SuiteInvocation(call, text, rerun_command, directory, is_configured))
        self.line.is_exit_code_of_tests = True
        self.line.directories.append(self.line.invocations[-1].target_directory)

    def _visit_other_command(self, words: list[str], directory: str, is_reading_tests: bool) -> str:
        program = get_program_name(words[0])
        if not _is_read_only(words):
            self.record_write()
        if is_reading_tests or self.unread_output_files.intersection(words):
            self.unread_output_files.difference_update(words)
            self.line.has_output_pipe = True
            self.line.is_output_filtered |= program not in ("cat", "tee") and not _is_long_tail(words)
        if program == "set" and "pipefail" in words:
            self._has_pipefail = "+o" not in words
        self._has_other_command |= program not in ("cd", "pushd", "popd", "set")
        if program in ("cd", "pushd", "popd"):
            target = UNKNOWN if program == "popd" or words[-1] == "-" else words[-1] if words[1:] else "~"
            directory = self._resolve_path(target, directory)
            self.line.directories.append(directory)
        elif not _is_read_only(words):
            paths = [
                word for word in words[1:20] if word.startswith(("/", "../", "~/")) or "worktree" in words
            ]
            paths += words[2:3] if words[1:2] == ["-C"] else []
            self.line.directories += [self._resolve_path(path, directory) for path in paths]
        return directory

    def _visit_redirects(self, command: ShellCommand, carries_test_output: bool) -> None:
        for redirect in command.redirects:
            target = _get_literal(redirect.target)
            if ">" not in redirect.operator or (redirect.operator == ">&" and target.isdigit()):
                continue
            if not carries_test_output:
                if not _OUTPUT_FILE.fullmatch(target):
                    self.record_write()
            elif redirect.descriptor == "2":
                self.line.is_output_filtered = True
            else:
                self.unread_output_files.add(target)

    def _resolve_path(self, path: str, directory: str) -> str:
        path = re.sub(r"^(?:~|\$HOME)(?=/|$)", lambda _: self._home, path)
        path = re.sub(r"^\$PWD(?=/|$)", ".", path)
        if UNKNOWN in path or "$" in path:
            return UNKNOWN
        is_absolute = re.match(r"/|[A-Za-z]:", path)
        if directory == UNKNOWN and not is_absolute:
            return UNKNOWN
        return posixpath.normpath(path if is_absolute else posixpath.join(directory, path))
