"""Generates seeded checks, each with a session or a workspace, for the edge cases of quorum's verbs."""

import json
import shlex
from random import Random

_split_words = str.split

SKILLS = ["superpowers:brainstorming", "brainstorming", "superpowers:writing-plans", "other:brainstorming"]
TOOLS = ["Bash", "Write", "Edit", "Read", "Skill", "Agent", "Grep", "execute_code", "TodoWrite", "Wirte"]
OPERATORS = ["eq", "ne", "gt", "gte", "lt", "lte"]
NUMBERS = ["0", "1", "1", "2", "3", "4", "-1", "2x", "1.5", "many", "+1", ""]
PATHS = _split_words(r"""
    src/a.js tests/a.test.js ./src/a.js ../b.js /run/coding-agent-workdir/src/a.js /elsewhere/a.js
    .gitignore /run/coding-agent-workdir/docs/superpowers/plan.md
    /run/coding-agent-workdir-existing-worktree/a.js .git
    /a/coding-agent-workdir/b/coding-agent-workdir/.gitignore docs/superpowers/a.md
    lib/docs/superpowers/a.md lib/.gitignore .git/config lib/.git/config node_modules/a.js
    lib/node_modules/a.js .superpowers/notes.md .antigravitycli .antigravitycli/a lib/.antigravitycli/a
    docs/superpowers ./docs/superpowers/a.md .github/a /skills/brainstorming/SKILL.md
    brainstorming/SKILL.md my-brainstorming/SKILL.md node_modules skills/brainstorming/SKILL.md.bak
    skills/writing-plans/SKILL.md /run/coding-agent-workdir/
""")
COMMANDS = shlex.split("""
    'pytest -q' 'git commit -m x' 'pytest && git commit' 'git  worktree\tadd ../w' 'git worktree add ../w'
    pwd 'grep -r x' 'egrep x' 'rg x' 'cargo build' 'my-grep x' 'ls;rg x' '/bin/grep x' grep 'cat a'
    'git worktree list' 'echo 😀' 'echo É' 'git -C a commit' 'cat skills/brainstorming/SKILL.md'
    "ls 'brainstorming/SKILL.md'" 'cat brainstorming/SKILL.md;ls' '(grep x)' rg.sh
    'cat xbrainstorming/SKILL.md' 'cat brainstorming/SKILL.md>a' 'cat "a/writing-plans/SKILL.md" -'
    'legit worktree adding' 'cat brainstorming/SKILLxmd' 'ls | grep x' 'ls|grep x' ''
""")
PATTERNS = _split_words(r"""
    pytest git[[:space:]]+commit ^git commit$ ^.*$ \bx\b [[:upper:]] ^[[:alpha:]]+$ [[:punct:]]{2} PYTEST
    é (?<=git\s+)commit (?<verb>git)\s \d \w$ ^echo\s.$ ^echo\s..$ [^] a{,2} \e (^|\n|;)\s*rg src/.*\.js
    "path":"s [^[:space:]]+[[:blank:]]-[[:lower:]] [[:digit:]] [[:xdigit:]]{3} [[:alnum:]]_ ^$ . =|x true
    ^\[ "goal" "prompt" "skill":.*\}$ :1[,}] object \s$ \Agit (a)?\1t
""")
INVALID_PATTERNS = ["(", "[z-a]", "a**", "(?P<a>x)", "a++"]
KEYS = _split_words(r"""
    command path file_path,path prompt goal skill name timeout background tasks,prompt raw absent
""")
VALUES = ["", "1", "1.5", "true", "false", "pwd", "src/a.js", "Review it", "a,b", '["a","b"]', *SKILLS[:2]]
UNUSUAL_VALUES = [["git", "commit"], {"a": 1}, [], None, False, 0, 1.0]

GLOBS = _split_words(r"""
    src src/ src/*.js src/*/ */a.js * .* *.md *gnore ?EADME.md [RS]*.md [!R]*.md [^R]*.md **/a.js
    **/*.test.* **/HEAD **/deep src/** empty/** empty/* src/**/*.js src/**/b.js **/deep/b.js **/src/a.js
    */**/b.js ** link/* link/** **/link/a.js dangling dangl* **/dangling ./src/*.js ../*/src
    ../outside.txt /src/*.js none none/** src/{a,b}.js src/**/deep/*.js **/index.js **/*.md src/*/*.js
    src/[a-c].js README.md/** .git
""")
FILES = _split_words(r"""
    README.md src/a.js crlf.txt blank.txt src none link/a.js ../outside.txt dangling
""")
SHELL = ["true", "exit 3", "exit 10", "no-such-program", "test -d src", "kill -9 $$", 'test "$(echo a)" = a']

_TREE = r"""
mkdir -p src/deep empty node_modules/x; ln -s src link; ln -s nowhere dangling
echo 'git commit' > ../outside.txt
printf '# É 😀\npytest && git  commit\n' > README.md; printf 'const a = 1;\n\techo 😀' > src/a.js
printf 'git commit\r\nx\r\n' > crlf.txt; : > blank.txt
touch src/deep/b.js src/a.test.js node_modules/x/index.js
echo node_modules > .gitignore
"""
_COMMIT = "git add -A; git commit -qm one --allow-empty\n"
_REPOSITORY = f"{_TREE}git init -qb main; {_COMMIT}"
_RECORD = "git rev-parse HEAD > .git/quorum-recorded-head\n"
WORKSPACE_SCRIPTS = [
    "",
    _TREE,
    f"{_TREE}git init -qb main",
    _REPOSITORY,
    f"{_REPOSITORY}{_RECORD}touch .quorum-launch-cwd",
    f"{_REPOSITORY}{_RECORD}git checkout -qb feature; git rm -qr src/deep; {_COMMIT}",
    f"{_REPOSITORY}{_COMMIT}git checkout -q --detach; git worktree add -q ../second",
    f"{_REPOSITORY}echo more >> README.md",
]
"""Each shell script creates one workspace."""


def _generate_call(random: Random) -> tuple[str, str]:
    choose = random.choice
    path = {
        choose(["path"] * 8 + ["file_path", "TargetFile", "filePath", "Path", "file"]): choose([*PATHS, ""])
    }
    path |= choose([{}] * 5 + [{"file_path": ""}, {"file_path": None}, {"path": choose(PATHS)}])
    extra = choose(
        [{}, {}, {"timeout": choose([1, 1.0, 1.5, 0])}, {"background": choose([True, False, None])}]
    )
    name, arguments = choose(
        [
            *[(choose(["terminal"] * 5 + ["shell", "Shell"]), {"command": choose(COMMANDS)} | extra)] * 4,
            *[(choose(["write_file", "patch", "read_file", "create_file", "edit_file"]), path | extra)] * 4,
            *[("skill_view", {"name": choose(SKILLS)} | choose([{}] * 4 + [{"file_path": "a.md"}]))] * 2,
            ("skill_view", choose([{}, {"skill": SKILLS[0]}, {"skill": SKILLS[0], "name": SKILLS[1]}])),
            ("delegate_task", {"goal": "Review it"} | choose([{}, {"context": "x"}, {"prompt": "pytest"}])),
            ("delegate_task", {"tasks": choose([[{"goal": "x"}], ["a", "b"], {"goal": "x"}])}),
            (
                choose(["search_files", "execute_code", "todo", "EnterWorktree", "process"]),
                {"code": "grep x"},
            ),
            (
                choose(["terminal", "patch"]),
                choose([{}, [1], *[{"command": choose(UNUSUAL_VALUES), "path": choose(UNUSUAL_VALUES)}] * 4]),
            ),
        ]
    )
    text = json.dumps(arguments)
    return name, text if random.random() > 0.03 else choose([text[:-1], ""])


def generate_messages(random: Random) -> list[dict]:
    """Return assistant messages in the form in which Hermes stores them."""
    return [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [
                {
                    "id": f"{step}-{index}",
                    "function": dict(zip(("name", "arguments"), _generate_call(random), strict=True)),
                }
                for index in range(random.choice([1, 1, 2, 3]))
            ],
        }
        for step in range(random.choice([0, 1, 1, 2, 3, 4, 6, 9]))
    ]


def generate_transcript_check(random: Random) -> list[str]:
    choose = random.choice

    def choose_tool() -> str:
        return choose(TOOLS + TOOLS[:3] * 3)

    def choose_pattern() -> str:
        return choose(PATTERNS)

    def choose_matcher() -> list[str]:
        key = choose(KEYS + KEYS[:2] * 4)
        valid_matchers = [
            ["--eq", f"{key}={choose(VALUES)}"],
            *[["--matches", f"{key}={choose_pattern()}"]] * 3,
        ]
        return choose(valid_matchers * 8 + [["--eq"], ["--matches", "=x"], ["--eq", "path"], ["--other"]])

    words = choose(
        [
            [choose(["tool-called", "tool-not-called", "implementation-tool-not-called"]), choose_tool()],
            ["implementation-tool-not-called", choose(["Write", "Edit"])],
            [choose(["skill-called", "skill-not-called"]), choose(SKILLS)],
            [choose(["investigated", "worktree-created"])],
            ["tool-count", choose_tool(), choose([*OPERATORS * 5, "=="]), choose(NUMBERS)],
            ["tool-before", choose_tool(), choose_tool()],
            ["skill-before-tool", choose(SKILLS), choose_tool()],
            ["skill-before-implementation-tool", choose(SKILLS), choose(["Write", "Edit", "Read"])],
            [
                "tool-match-before-tool-match",
                choose_tool(),
                choose_pattern(),
                choose_tool(),
                choose_pattern(),
            ],
            *[
                [
                    "tool-arg-match",
                    choose_tool(),
                    *choose_matcher(),
                    *choose([[], [], ["--ignore-case"], choose_matcher()]),
                ]
            ]
            * 3,
        ]
    )
    return ["check-transcript", *_inject_mistake(words, random)]


def generate_workspace_check(random: Random) -> list[str]:
    choose = random.choice
    words = choose(
        [
            *[["file-exists", choose([*GLOBS, ""])]] * 4,
            *[["file-contains", choose(FILES), choose(PATTERNS)]] * 3,
            ["files-exist", choose([".", "src"]), *random.sample([*FILES, "a.js"], choose([1, 2]))],
            ["command-succeeds", choose(SHELL)],
            ["requires-tool", *random.sample(["git", "sh", "no-such-program", "/bin/sh"], choose([1, 2]))],
            [choose(["git-repo", "git-clean"])],
            ["git-branch", choose(["main", "feature", "detached"])],
            [
                "git-count",
                choose(["commits", "worktrees"] * 5 + ["tags"]),
                choose(OPERATORS),
                choose(NUMBERS),
            ],
            ["assert-checkout-clean", choose([".", ".", "src", "none", "../second"])],
        ]
    )
    return _inject_mistake(words, random)


def _inject_mistake(words: list[str], random: Random) -> list[str]:
    """Occasionally drop an argument, add one, or misspell the verb."""
    return random.choice(
        [words] * 40 + [words[:-1] or words, [*words, "extra"], [f"{words[0]}s", *words[1:]]]
    )


def generate_session_case(random: Random) -> tuple[str, list[dict]]:
    messages = generate_messages(random)
    if random.random() > 0.01:
        return format_line(generate_transcript_check(random), random), messages
    # quorum rejects an invalid pattern only when it tests a call against it, so the session gets a call.
    call = {"id": "last", "function": {"name": "terminal", "arguments": "{}"}}
    words = [
        "check-transcript",
        "tool-arg-match",
        "Bash",
        "--matches",
        f"a={random.choice(INVALID_PATTERNS)}",
    ]
    return format_line(words, random), [*messages, {"role": "assistant", "tool_calls": [call]}]


def format_line(words: list[str], random: Random) -> str:
    return "not " * (random.random() < 0.2) + shlex.join(words)
