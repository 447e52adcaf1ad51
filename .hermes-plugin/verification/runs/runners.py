"""Recognizes a simple command as a test runner, and reads which tests it selects."""

import posixpath
import re
from dataclasses import dataclass, replace

from ...gate.detection.source_paths import split_words

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|py|\$\{?\w*PY\w*\}?")
_TEST_TARGET = re.compile(
    r"(?:[\w-]+[:_-])?(?:tests?|specs?|pytest|unittests?)(?:[:_-][\w:-]+)?|check|t|unit"
)
_WHOLE_SUITE_TARGET = re.compile(
    r"(?:run[_-])?(?:tests?|specs?|check|t|pytest)(?:[:_-](?:all|ci|run|cov\w*))?"
)
_TEST_SCRIPT = re.compile(r"(?:run[_-]?)?(?:all[_-])?(?:tests?|specs?|checks?)(?:\.(?:sh|py|[cm]?js|rb))?")
_TEST_MODULE = re.compile(r"test_.*\.py|.*_test\.(?:py|rb)|.*[._-](?:test|spec)\.[cm]?[jt]s")
_SIDE_EFFECT_WORD = re.compile(r"watch|update|deploy|publish|release|install|upload|fix|reset|regen|record")

_PREFIX_PROGRAMS = split_words("env time timeout nice nohup command exec stdbuf xvfb-run npx bunx uvx c8 nyc")
_PREFIX_SUBCOMMANDS = {
    **dict.fromkeys(split_words("uv poetry pipenv pdm hatch rye pixi conda micromamba coverage"), "run"),
    **dict.fromkeys(split_words("bundle npm pnpm yarn"), "exec"),
}
_PREFIX_VALUE_OPTIONS = split_words("""
    -u -n -k -s -p --with --python --group --extra --project --package --name --env-file --from --source
    --rcfile --with-requirements
""")
_TASK_RUNNERS = split_words("npm pnpm yarn bun make gmake just task rake")
_SUBCOMMAND_RUNNERS = split_words("go cargo deno dotnet mix swift hatch rails")
_DIRECT_RUNNERS = split_words("pytest py.test unittest jest vitest mocha rspec")
_OPAQUE_RUNNERS = split_words("tox nox ctest phpunit nose2")
_DIRECTORY_OPTIONS = split_words("-C --prefix --dir --cwd --directory")

_FILTER_OPTIONS = split_words("""
    -k -m -t -g -f -e -p --lf --last-failed --deselect --ignore --ignore-glob --sw --stepwise --testmon
    --testNamePattern --testPathPattern --testPathPatterns --testPathIgnorePatterns --onlyChanged -o
    --findRelatedTests --changed --shard --project --exclude --test-name-pattern --test-skip-pattern
    --test-only --grep --fgrep --example --tag --only-failures -run -skip -short --package --lib --test
    --bin --doc --skip --filter --tests --pattern --workspace -w -pl -Dtest -Dgroups
""")
_NON_FILTER_OPTIONS = {
    "pytest": split_words("-p -o -f"),
    "unittest": split_words("-t -f"),
    "go": split_words("-p -o"),
    "cargo": split_words("--workspace"),
    "node": split_words("--test"),
    "jest": split_words("-w -e"),
    "mocha": split_words("-t"),
    "rspec": split_words("-f -o -p"),
}
_VALUE_OPTIONS = _FILTER_OPTIONS - split_words("""
    --lf --last-failed --sw --stepwise --testmon --onlyChanged --changed --test-only --only-failures -short
    --lib --doc
""") | split_words("""
    -n -c -W -r -j --tb --maxfail --rootdir --color --timeout --durations --cov --cov-report --junitxml
    --config --reporter -R --require --import --format --maxWorkers --test-reporter --features --target
    --manifest-path -count -timeout -tags -coverprofile --test-threads --import-mode --capture --ui
""")
_NO_RUN_OPTIONS = split_words("""
    -h --help --version --collect-only --co --fixtures --markers --setup-plan --listTests --showConfig
    --dry-run --no-run --list -list -DskipTests -Dmaven.test.skip --notest
""")
_NON_REPEATABLE_OPTIONS = split_words("-u --pdb --trace --looponfail -fuzz -bench --lf --last-failed --sw")
_WHOLE_SUITE_PATHS = split_words(". ./... ... test tests spec __tests__")


@dataclass(frozen=True)
class RunnerCall:
    """What the arguments of one test command say."""

    runner: str
    """The program or module, such as "pytest" or "make"."""
    paths: tuple[str, ...] = ()
    """The selected files, directories or modules. Empty means all."""
    filters: tuple[str, ...] = ()
    """Other arguments that select a subset of the tests."""
    is_repeatable: bool = True
    """False if running it again could do more than run tests, or could wait for input."""
    directory: str = "."
    """The directory to which an option such as `make -C` changes."""


def strip_prefix_programs(words: list[str]) -> tuple[list[str], str]:
    """Return `words` without assignments and launchers such as `uv run`, and the launcher's directory."""
    index, directory = 0, "."
    while index < len(words):
        program = get_program_name(words[index])
        if _ASSIGNMENT.match(words[index]):
            index += 1
            continue
        if _PYTHON.fullmatch(program) and words[index + 1 : index + 4] == ["-m", "coverage", "run"]:
            index, program = index + 2, "coverage"
        if program in _PREFIX_PROGRAMS and words[index + 1 : index + 2] != ["-v"]:
            index += 1
        elif program in _PREFIX_SUBCOMMANDS and words[index + 1 : index + 2] == [
            _PREFIX_SUBCOMMANDS[program]
        ]:
            index += 2
        else:
            break
        while index < len(words) and re.match(r"-|[\d.]+[smh]?$", words[index]):
            if words[index] in _DIRECTORY_OPTIONS and index + 1 < len(words):
                directory = words[index + 1]
            index += 2 if words[index] in _PREFIX_VALUE_OPTIONS | _DIRECTORY_OPTIONS else 1
    return words[index:], directory


def get_program_name(word: str) -> str:
    """Return the name of the program at path `word`, without a Windows extension."""
    return re.sub(r"\.(?:exe|cmd|bat)$", "", word.replace("\\", "/").rpartition("/")[2])


def recognize_runner(words: list[str]) -> RunnerCall | None:
    """Return the test run that the simple command `words` starts, or None if it runs no tests."""
    words, directory = strip_prefix_programs(words)
    if not words or any(word.removesuffix("=true") in _NO_RUN_OPTIONS for word in words):
        return None
    call = _recognize_program(words[0], words[1:])
    if call is None:
        return None
    options = [word for word in words[1:] if word.startswith("-") and not word.endswith("=false")]
    if call.runner in ("pytest", "unittest"):
        options = [option for option in options if option != "-u"]  # Python's unbuffered mode
    has_side_effect = any(
        option in _NON_REPEATABLE_OPTIONS or _SIDE_EFFECT_WORD.search(option.partition("=")[0].lower())
        for option in options
        if option not in _DIRECTORY_OPTIONS and not option.startswith("--no-")
    )
    return replace(
        call,
        is_repeatable=call.is_repeatable and not has_side_effect,
        directory=posixpath.join(directory, call.directory),
    )


def _recognize_program(path: str, arguments: list[str]) -> RunnerCall | None:
    program = get_program_name(path)
    if program in _DIRECT_RUNNERS:
        return _parse_selection(program.replace(".", ""), arguments)
    if program in _OPAQUE_RUNNERS:
        passed_on = arguments[arguments.index("--") + 1 :] if "--" in arguments else []
        is_safe = not any(map(_SIDE_EFFECT_WORD.search, arguments))
        return replace(_parse_selection(program, passed_on), is_repeatable=is_safe)
    if program in _TASK_RUNNERS:
        return _recognize_task(program, arguments)
    if program in ("mvn", "mvnw", "gradle", "gradlew"):
        return _recognize_build(program.removesuffix("w"), arguments)
    if program in _SUBCOMMAND_RUNNERS:
        arguments = [word for word in arguments if not word.startswith("+")]  # cargo +nightly
        return _parse_selection(program, arguments[1:]) if arguments[:1] == ["test"] else None
    if program in ("node", "tsx") and "--test" in arguments:
        return _parse_selection("node", arguments)
    if _PYTHON.fullmatch(program) or program in ("node", "tsx", "ruby", "bash", "sh"):
        return _recognize_interpreted(arguments)
    if program == "manage.py":
        return _parse_selection("django", arguments[1:]) if arguments[:1] == ["test"] else None
    if "/" in path and _TEST_SCRIPT.fullmatch(program) and not path.startswith(("/bin/", "/usr/bin/")):
        return _parse_selection("script", arguments)
    return RunnerCall("module", (path,)) if _TEST_MODULE.fullmatch(program) else None


def _recognize_interpreted(arguments: list[str]) -> RunnerCall | None:
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        if arguments[index] in ("-c", "-e", "-"):
            return None
        if arguments[index] == "-m" and index + 1 < len(arguments):
            module = arguments[index + 1]
            if _TEST_MODULE.fullmatch(f"{module.rpartition('.')[2]}.py"):
                return RunnerCall("module", (module,))
            return _recognize_program(module, arguments[index + 2 :])
        index += 2 if arguments[index] in ("-W", "-X") else 1
    if index >= len(arguments):
        return None
    script = arguments[index]
    return _recognize_program(script if "/" in script else f"./{script}", arguments[index + 1 :])


def _recognize_task(program: str, arguments: list[str]) -> RunnerCall | None:
    is_make = program in ("make", "gmake")
    targets, filters, directory, index = [], [], ".", 0
    while index < len(arguments) and arguments[index] != "--":
        option, has_value, value = arguments[index].partition("=")
        if option in _DIRECTORY_OPTIONS or option in ("-w", "--workspace", "--filter", "-F", "-f"):
            index += not has_value
            value = value or "".join(arguments[index : index + 1])
            if option in _DIRECTORY_OPTIONS:
                directory = value
            elif option != "-f":
                filters.append(f"{option} {value}")
        elif is_make and option == "-n":
            return None
        elif has_value and not option.startswith("-"):
            filters.append(arguments[index])  # make test TESTS=...
        elif not option.startswith("-") and not option.isdigit() and option not in ("run", "run-script"):
            targets.append(option)
            if not is_make:
                index += 1
                break
        index += 1
    remaining = [word for word in arguments[index:] if word != "--"]
    if targets and targets[0] in _DIRECT_RUNNERS and not is_make:
        return replace(_parse_selection(targets[0], remaining), directory=directory)
    test_targets = [target for target in targets if _TEST_TARGET.fullmatch(target)]
    if not test_targets:
        return None
    if not any(map(_WHOLE_SUITE_TARGET.fullmatch, test_targets)):
        filters += test_targets
    call = _parse_selection(program, remaining)
    is_safe = test_targets == targets and not any(map(_SIDE_EFFECT_WORD.search, targets))
    return RunnerCall(program, call.paths, (*filters, *call.filters), is_safe, directory)


def _recognize_build(program: str, arguments: list[str]) -> RunnerCall | None:
    call = _parse_selection(program, [word for word in arguments if word not in ("-o", "-e")])
    goals = {word.rpartition(":")[2] for word in arguments if not word.startswith("-")}
    goals -= {value.partition(" ")[2].rpartition(":")[2] for value in call.filters}
    if "-x" in arguments or not goals & {"test", "verify", "check", "package", "install", "build"}:
        return None
    return RunnerCall(program, (), call.filters, goals <= {"test", "verify", "check", "clean", "compile"})


def _parse_selection(runner: str, arguments: list[str]) -> RunnerCall:
    paths, filters = [], []
    non_filters = _NON_FILTER_OPTIONS.get(runner, frozenset())
    remaining = arguments[::-1]
    while remaining:
        word = remaining.pop()
        option, has_value, value = word.partition("=")
        if runner == "pytest" and re.match(r"-[km].", word):
            filters.append(word)
        elif word.startswith("-"):
            is_flag = word in ("--test", "--workspace", "-f") and word in non_filters and runner != "rspec"
            takes_value = option in _VALUE_OPTIONS and not is_flag and not has_value
            if takes_value and remaining and not remaining[-1].startswith("-"):
                value = remaining.pop()
            if option in _FILTER_OPTIONS and option not in non_filters:
                filters.append(f"{option} {value}".strip())
        elif (runner, word) in (("unittest", "discover"), ("vitest", "run")):
            continue
        elif runner == "cargo" or "::" in word or re.search(r":\d+$", word):
            filters.append(word)
            paths += [] if runner == "cargo" else [word.partition(":")[0]]
        else:
            paths.append(word)
    if runner == "go" and not paths:
        paths = ["./*_test.go"]
    elif runner == "go" and "./..." not in paths:
        paths = [path[:-4] if path.endswith("/...") else f"{path}/*_test.go" for path in paths]
    if any(posixpath.normpath(path) in _WHOLE_SUITE_PATHS for path in paths):
        paths = []
    return RunnerCall(runner, tuple(paths), tuple(filters))
