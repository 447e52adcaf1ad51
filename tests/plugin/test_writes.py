"""Which paths are source files, and the routes that the corpus cannot run."""

import json
import os
import warnings
from dataclasses import replace

import pytest

import support.plugin  # noqa: F401
from superpowers_plugin.gate.detection import (
    WorkspaceContext,
    count_added_source_lines,
    predict_source_writes,
)
from support import corpus
from support.repository import run_git

REMOTE = WorkspaceContext("/srv/app", "/srv/app", "/home/ada/.hermes", local=False)
WINDOWS = WorkspaceContext(
    r"C:\Users\Ada\app\src", r"C:\Users\Ada\app", r"C:\Users\Ada\app\hermes", local=True
)
AGENT_EDIT = ["the files that an outside agent would edit"]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scratch")
    corpus.create_workspace(directory)
    return directory


@pytest.fixture
def context(scratch, monkeypatch):
    monkeypatch.setenv("HOME", str(scratch / "home"))
    return create_context(scratch / "repo")


def create_context(directory):
    return WorkspaceContext(str(directory), str(directory), str(directory / "hermes-home"), local=True)


def predict_write(path, context):
    return predict_source_writes("write_file", {"path": str(path), "content": "x"}, context)


def predict_command(command, context, **args):
    return predict_source_writes("terminal", {"command": command, **args}, context)


def predict_python(code, context):
    return predict_source_writes("execute_code", {"code": code}, context)


@pytest.mark.parametrize("part", ["tuning", "held-out"])
def test_corpus_misses_are_exactly_the_listed_ones(part, scratch, context):
    entries = corpus.read_entries(corpus.DIRECTORY / f"{part}.txt")
    predictions = [
        (entry.label, entry.text, predict_source_writes(*entry.to_tool_call(scratch), context))
        for entry in entries
    ]
    assert {entry.label for entry in entries} == {"write", "other"}
    assert [text for label, text, blocked in predictions if blocked and label == "other"] == []
    missed = [text for label, text, blocked in predictions if not blocked and label == "write"]
    assert missed == [
        entry.text for entry in corpus.read_entries(corpus.DIRECTORY / "missed.txt") if entry in entries
    ]


@pytest.mark.parametrize(
    "path", ["a.py", "tests/a.test.ts", "web/A.CSS", "mail.html.j2", "my app/[id]/page.tsx", "src/build/é.go"]
)
def test_code_tests_styles_and_templates_are_source(path, context):
    assert predict_write(path, context) == predict_write(f"{context.root}/docs/../{path}", context) == [path]


@pytest.mark.parametrize(
    "path",
    [
        *(
            "README.md",
            "data/a.csv",
            "package.json",
            "Dockerfile",
            "vite.config.ts",
            ".eslintrc.js",
            "a.py.bak",
        ),
        *(".superpowers/a.py", "hermes-home/skills/a.py", ".git/hooks/a.sh", "../tmp/a.py", "~/a.py"),
        *("dist/a.js", "web/scratch/a.js", "web/a.generated.js"),
    ],
)
def test_prose_data_config_ignored_and_external_files_are_not_source(path, context):
    assert predict_write(path, context) == []


def test_project_is_any_work_tree_or_the_working_directory(scratch, context):
    external_context = create_context(scratch / "tmp")
    assert predict_write("a.py", external_context) == ["a.py"]
    assert predict_write(scratch / "repo/a.py", external_context) == [str(scratch / "repo/a.py")]
    assert predict_write("dist/a.js", external_context) == []


def test_home_and_filesystem_root_are_not_projects(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".git").mkdir()
    (tmp_path / "app/.git").mkdir(parents=True)
    assert predict_write("notes/a.py", create_context(tmp_path)) == []
    assert predict_write("/srv/a.py", WorkspaceContext("/", "/", "", local=True)) == []
    assert predict_write("app/a.py", create_context(tmp_path)) == ["app/a.py"]
    assert predict_command("mkdir new && cd new && git init && touch a.py", create_context(tmp_path)) == [
        "new/a.py"
    ]


def test_symlinks_are_classified_by_target(tmp_path, scratch, context):
    (tmp_path / "in").symlink_to(scratch / "repo/src")
    (tmp_path / "out").symlink_to(scratch / "tmp")
    assert predict_write("in/a.py", create_context(tmp_path)) == ["in/a.py"]
    assert predict_write("out/a.py", create_context(tmp_path)) == []
    assert predict_command("rm -r in", create_context(tmp_path)) == []


def test_ignore_file_is_reread_and_accepts_bom_and_crlf(tmp_path):
    (tmp_path / ".git").mkdir()
    assert predict_write("gen/a.py", create_context(tmp_path))
    (tmp_path / ".gitignore").write_bytes(b"\xef\xbb\xbfgen/ \r\n*.js\r\n!keep.js\r\n")
    assert [
        bool(predict_write(name, create_context(tmp_path))) for name in ("gen/a.py", "a.js", "keep.js")
    ] == [
        False,
        False,
        True,
    ]


def test_a_named_pipe_is_never_opened(tmp_path):
    (tmp_path / ".git").mkdir()
    os.mkfifo(tmp_path / ".gitignore")
    os.mkfifo(tmp_path / "pipe")
    assert predict_command("cat pipe > a.py; echo > pipe", create_context(tmp_path)) == ["a.py"]


def test_relative_paths_start_at_the_terminals_directory(scratch, context):
    assert predict_write("a.py", replace(context, cwd=str(scratch / "tmp"))) == []
    assert predict_write("a.py", replace(context, cwd=f"{context.root}/src")) == ["src/a.py"]
    assert predict_command("touch a.py", context, workdir="web") == ["web/a.py"]
    assert predict_command("touch a.py", context, workdir=str(scratch / "tmp")) == []


@pytest.mark.parametrize("mode", [{}, {"mode": "patch"}])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_v4a_patch_names_its_files(mode, newline, context):
    lines = ["*** Update File: a.py", "+*** Add File: no.py", "***Add File: b.md", "*** Delete File: c d.js"]
    patch = newline.join([*lines, "*** Move File: e.py -> f.py", "*** End Patch"])
    assert predict_source_writes("patch", {**mode, "patch": patch}, context) == [
        "a.py",
        "c d.js",
        "e.py",
        "f.py",
    ]


@pytest.mark.parametrize("mode", [{}, {"mode": "replace"}])
def test_replace_mode_patch_reports_its_path(mode, context):
    assert predict_source_writes("patch", {**mode, "path": "a.py", "old_string": "a"}, context) == ["a.py"]
    assert predict_source_writes("patch", {**mode, "path": "a.md", "old_string": "a.py"}, context) == []


def test_deferred_tool_calls_are_unwrapped(context):
    call = {"name": "write_file", "arguments": {"path": "a.py"}}
    serialized_call = {"name": "mcp__superpowers__acp_send", "arguments": json.dumps({"task": "Fix it"})}
    assert predict_source_writes("tool_call", call, context) == ["a.py"]
    assert predict_source_writes(
        "tool_call", {"calls": [{"name": "todo"}, call, serialized_call]}, context
    ) == [
        "a.py",
        *AGENT_EDIT,
    ]


def test_acp_send_is_a_write_unless_access_is_read(scratch, context):
    def predict_send(**args):
        return predict_source_writes("mcp_superpowers_acp_send", args, context)

    assert predict_send() == predict_send(access="edit") == predict_send(access="full") == AGENT_EDIT
    assert predict_send(access="read") == predict_send(cwd=str(scratch / "tmp")) == []


@pytest.mark.parametrize(
    ("writing_command", "read_only_command"),
    [
        ("superpowers agents run codex 'Fix it'", "superpowers agents run codex 'Review' --access read"),
        ("superpowers agents run x y --access=full", "superpowers agents list"),
        ("claude -p 'Fix it' --permission-mode acceptEdits", "claude -p 'Edit nothing'"),
        ("claude -p 'Fix it' --allowedTools 'Read,Edit'", "claude -p 'Review' --allowedTools Read"),
        ("claude --dangerously-skip-permissions -p x", "claude --permission-mode plan -p x"),
        ("codex exec --full-auto 'Fix it'", "codex exec 'Explain it'"),
        ("codex exec -s workspace-write 'Fix it'", "codex exec --sandbox read-only 'Explain it'"),
        ("opencode run 'Fix it'", "opencode run --agent plan 'Explain it'"),
    ],
)
def test_agent_command_is_a_write_only_if_it_permits_edits(writing_command, read_only_command, context):
    assert predict_command(writing_command, context) == AGENT_EDIT
    assert predict_command(read_only_command, context) == []


@pytest.mark.parametrize(
    "command",
    [
        "npm create vite@latest app -- --template react-ts",
        "npx --yes create-react-app app",
        "npx create-next-app@latest app --ts --tailwind --import-alias '@/*'",
        "pnpm dlx create-vite app",
        "yarn create next-app app",
        "bun create vite app",
        "npx @angular/cli@20 new app",
        "npx degit user/template app",
        "uv init --python 3.12 app",
        "poetry new app",
        "rails new app -d postgresql",
        "dotnet new console -o app",
        "flutter create app",
    ],
)
def test_scaffolders_write_only_inside_a_project(command, scratch, context):
    assert "generates" in predict_command(command, context)[0]
    assert predict_command(command.replace(" app", f" {scratch}/tmp/app"), context) == []
    assert predict_command(f"{command} --help", context) == []


@pytest.mark.parametrize(
    ("writing_command", "read_only_command"),
    [
        ("python manage.py startapp blog", "python manage.py test blog"),
        ("bin/rails generate model Item", "bin/rails generate model Item --pretend"),
        ("npx eslint --fix web", "npx eslint --fix-dry-run web"),
        ("uv run ruff format", "uv run pytest src/shop/cart.py"),
        ("clang-format -i native/*.c", "clang-format native/main.c"),
        ("sed -i '' 's/a/b/' web/app.js", "sed -i '' 's/a/b.js/' README.md"),
        ("gawk -i inplace '!/debug/' web/app.js", "gawk '!/debug/' web/app.js"),
        ("rsync -a ../tmp/template/ web/", "rsync -an ../tmp/template/ web/"),
        ("curl -sSLo web/lib.js https://example.com/lib.js", "curl -s https://example.com/lib.js"),
        ("apply_patch <<E\n*** Add File: a.py\nE", "apply_patch <<E\n*** Add File: a.md\nE"),
        ("for f in web/*.js; do rm $f; done", "for f in web/*; do case $f in *.log) rm $f;; esac; done"),
        ("find . -name '*.js' -delete", "find . -name '*.js' -path './dist/*' -delete"),
        ("cd src && touch ../a.py", "cd $ELSEWHERE && touch ../a.py"),
    ],
)
def test_writing_command_is_distinguished_from_read_only_variant(writing_command, read_only_command, context):
    assert predict_command(writing_command, context)
    assert predict_command(read_only_command, context) == []


def test_python_loop_over_files_of_unknown_type_passes(context):
    assert predict_python("for path in Path('src').rglob('*.py'): path.unlink()", context)
    assert (
        predict_python("for path in Path('src').rglob('*'):\n if is_stale(path): path.unlink()", context)
        == []
    )


@pytest.mark.parametrize(
    ("command", "blocked"),
    [
        ("sed -i s/a/b/ src/a.py && rm b.js README.md", ["src/a.py", "b.js"]),
        ("find src -name '*.py' | xargs sed -i s/a/b/", ["src/**/*.py"]),
        ("cp /tmp/a.py src/", ["src/a.py"]),
        ("git apply /tmp/a.patch", ["the files of a patch"]),
        ("echo > /tmp/a.py; cd /tmp; touch b.py ~/c.py", []),
        ("rm -rf build dist/a.js node_modules/a/b.js", []),
    ],
)
def test_remote_terminal_paths_are_classified_by_name(command, blocked):
    assert predict_command(command, REMOTE) == blocked


def test_remote_terminal_ignores_the_local_filesystem(context):
    remote = replace(context, local=False)
    assert predict_write("scratch/a.py", remote) == ["scratch/a.py"]
    assert predict_command("rm -r src; python ../tmp/edit.py", remote) == []


@pytest.mark.parametrize("home", ["/root", "/home/ada", "~", "/"])
def test_remote_home_is_not_a_project_but_another_cwd_is(home):
    assert predict_write("app/a.py", WorkspaceContext(home, home, "", local=False)) == []
    assert predict_write("a.py", WorkspaceContext("/workspace", home, "", local=False))


def test_windows_paths():
    assert predict_write(r"ui\App.tsx", WINDOWS) == ["src/ui/App.tsx"]
    assert predict_write(r"c:\users\ada\APP\a.py", WINDOWS)
    assert predict_command("cd /c/Users/Ada/app && echo > a.py", WINDOWS) == ["a.py"]
    assert predict_command(r"python.exe -c 'open(r" + '"..\\a.py", "w")\'', WINDOWS) == ["a.py"]
    for path in (r"D:\a.py", r"..\..\a.py", r"..\hermes\a.py", r"C:\Users\Ada\app2\a.py", r"\\nas\app\a.py"):
        assert predict_write(path, WINDOWS) == []


def test_a_megabyte_of_text_does_not_hide_the_write(context):
    text = "x = 'rm web/app.js' > 1\n" * 45_000
    assert predict_command(f"cat > a.md <<'E'\n{text}E\ntouch b.py", context) == ["b.py"]
    assert predict_command(f'echo "{text}" > a.py', context) == ["a.py"]
    assert predict_python(f'text = """{text}"""\nopen("a.py", "w").write(text)', context) == ["a.py"]


@pytest.mark.parametrize("unit", ["(", "$(", "eval ", "ls; ", "a=$a$a.; ", "{a,b}", "for a in 1 2 3; do "])
def test_writes_before_the_analysis_limit_are_reported(unit, context):
    assert predict_command(f"touch a.py; {unit * 100_000}; touch b.py", context)[0] == "a.py"
    assert predict_command(f"{unit * 100_000}", context) == []


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("printf '%s\\n' LINES > a.py", ["a.py"]),
        ("cd web && { echo LINES; } >> a.js && node a.js\n", ["web/a.js"]),
        ("cd /tmp; echo LINES > a.py", []),
        ("echo LINES; cd /tmp; echo > a.py", []),
        ("echo LINES 'so x > a.py'", []),
        ("echo LINES; cat <<E\nx > a.py\nE", []),
    ],
)
def test_command_over_the_token_limit_reports_its_last_redirect(command, expected, context):
    assert predict_command(command.replace("LINES", "'x = 1' " * 3000), context) == expected


def test_page_or_dump_outside_git_is_source_only_with_literal_content(tmp_path):
    directory = WorkspaceContext(str(tmp_path), str(tmp_path), "/hermes", local=True)
    (tmp_path / "saved.html").touch()
    document_commands = (
        "curl -o page.html localhost; pg_dump shop > dump.sql; mv saved.html old.html; rm *.html"
    )

    assert predict_command(document_commands, directory) == []
    assert predict_command("cat > index.html <<E\n<p>\nE", directory) == ["index.html"]
    assert predict_source_writes("write_file", {"path": "index.html"}, directory) == ["index.html"]
    assert "saved.html" in predict_command(f"git init; {document_commands}", directory)


def test_infinite_python_recursion_terminates(context):
    assert predict_python("def f(x):\n f(x + x); f(x); f(x); f(x)\nopen('a.py', 'w')\nf('a')", context) == [
        "a.py"
    ]


def test_parsing_python_emits_no_warning(context):
    with warnings.catch_warnings(record=True, action="always") as emitted_warnings:
        assert predict_python(r"open('a.py', 'w').write('\d')", context) == ["a.py"]
    assert emitted_warnings == []


@pytest.mark.parametrize(
    "tool", ["write_file", "patch", "terminal", "execute_code", "tool_call", "read_file"]
)
@pytest.mark.parametrize("value", [None, 3, ["a.py"], "", "'\0\ud800"])
def test_bad_arguments_pass(tool, value, context):
    assert (
        predict_source_writes(
            tool, dict.fromkeys(("path", "patch", "command", "code", "calls"), value), context
        )
        == []
    )
    assert predict_source_writes(tool, value, context) == []


@pytest.mark.parametrize(
    "code",
    [
        "d = {'k': 1}\nopen('a.py', 'w').write(f'x = {d['k']}')",
        "open('a.py', 'w').write(f'{'\\n'.join(lines)}')",
        "text = f'{\n  1 + 1\n}'\nopen('a.py', 'w').write(text)",
        "try:\n open('a.py', 'w')\nexcept OSError, ValueError:\n pass",
        "type Text = str\ndef save[T](name: T):\n open(name, 'w')\nsave('a.py')",
        "lazy from pathlib import Path as P\nP('a.py').write_text(str(t'{1}'))",
        "lines = [*row for row in rows]; open('a.py', 'w')",
        "if x <=> y:\n open('a.py', 'w')",
        "async def main():\n open('a.py', 'w')\nasyncio.run(main())",
        "if (path := Path('a.py')).parent.exists(): path.write_text('')",
        "Path('README.md').copy('a.py')",
    ],
)
def test_write_is_detected_in_syntax_newer_than_the_interpreter(code, context):
    assert predict_python(code, context) == ["a.py"]
    assert predict_python(code.replace("a.py", "a.md"), context) == []


def test_exclude_files_apply_in_a_linked_worktree_and_a_submodule(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    main, linked = tmp_path / "main", tmp_path / "linked"
    main.mkdir()
    run_git(main, "init")
    run_git(main, "commit", "--allow-empty", "-m", "Start")
    run_git(main, "worktree", "add", linked)
    run_git(main, "-c", "protocol.file.allow=always", "submodule", "add", main, "module")
    (main / ".git/info/exclude").write_text("local.py\n")
    (main / ".git/modules/module/info/exclude").write_text("inner.py\n")
    (tmp_path / ".gitconfig").write_text('[core]\n\texcludesFile = "~/my ignore" ; comment\n')
    (tmp_path / "my ignore").write_text("user.py\n")
    command = "touch local.py inner.py user.py"

    assert predict_command(command, create_context(linked)) == ["inner.py"]
    assert predict_command(command, create_context(main / "module")) == ["local.py"]


NEW_LINES = "a = 1\n\nb = 2\nc = 3\n"
HUNK = "@@\n context\n-a = 1\n+a = 1\n+b = 2\n+\n+c = 3\n"


@pytest.mark.parametrize(
    ("tool", "args", "expected"),
    [
        ("write_file", {"path": "new.py", "content": NEW_LINES}, 3),
        ("write_file", {"path": "old.py", "content": NEW_LINES}, 2),
        ("write_file", {"path": "old.py", "content": "if x:\r\n    a = 1\r\n"}, 1),
        ("write_file", {"path": "new.md", "content": NEW_LINES}, 0),
        ("write_file", {"path": "tool", "content": f"#!/bin/sh\n{NEW_LINES}"}, 4),
        ("patch", {"path": "old.py", "old_string": "a = 1", "new_string": NEW_LINES}, 2),
        ("patch", {"path": "old.py", "old_string": NEW_LINES, "new_string": ""}, 0),
        ("patch", {"patch": f"*** Update File: old.py\n{HUNK}*** Update File: a.md\n{HUNK}"}, 2),
        ("terminal", {"command": f"cat > new.py <<E\n{NEW_LINES}E\ncat >> old.py <<E\n{NEW_LINES}E"}, 6),
        ("terminal", {"command": f"git apply <<E\n--- a/old.py\n+++ b/old.py\n{HUNK}E"}, 2),
        ("terminal", {"command": f"cat > new.py <<E\n{NEW_LINES}E\npython new.py; rm new.py"}, 0),
        ("terminal", {"command": "mv old.py new.py; sed -i s/a/b/ new.py; generate > other.py"}, 0),
        ("execute_code", {"code": f"with open('new.py', 'w') as f: f.write({NEW_LINES!r})"}, 3),
        ("execute_code", {"code": f"patch('old.py', 'a = 1', {NEW_LINES!r})"}, 2),
        ("execute_code", {"code": f"write_file('new.py', '''{NEW_LINES * 2000}''')"}, 201),
        ("tool_call", {"name": "write_file", "arguments": {"path": "new.py", "content": NEW_LINES}}, 3),
        ("write_file", {"path": "new.py", "content": None}, 0),
    ],
)
def test_added_source_lines_are_counted(tool, args, expected, tmp_path):
    (tmp_path / "old.py").write_text("a = 1\n")
    assert count_added_source_lines(tool, args, create_context(tmp_path)) == expected


NOTES = "README.md ideas.md 2027/january.md expenses.csv .obsidian/plugin/main.js"


@pytest.mark.parametrize(
    ("files", "written", "is_exempt"),
    [
        (NOTES, "chart.html chart.css monthly.sql", True),
        (NOTES, "scripts/total.py", True),
        (f"{NOTES} chart.html total.py", "total.py monthly.sql", True),
        (f"{NOTES} total.py", "second.py", False),
        (NOTES, "first.py second.py", False),
        (NOTES, "main.go", False),
        (NOTES, "src/main.py", False),
        (NOTES, "test_total.py", False),
        (f"{NOTES} package.json", "chart.html", False),
        (f"{NOTES} tool/main.rs", "monthly.sql", False),
        ("notes.md calculator.py", "calculator.py", False),
        ("README.md LICENSE.txt docs/superpowers/specs/todo.md", "index.html", False),
        ("", "main.py", False),
    ],
)
def test_notes_repository_exempts_pages_queries_and_one_script(files, written, is_exempt, tmp_path):
    for name in [".git/HEAD", *files.split()]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    command = "".join(f"echo x > {name};" for name in written.split())
    assert predict_command(command, create_context(tmp_path)) == ([] if is_exempt else written.split())
