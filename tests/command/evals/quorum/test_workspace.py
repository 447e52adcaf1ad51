"""Setup, its helpers and the file and git verbs, in a real sandbox."""

import hashlib
import json
import os
import zipfile

import pytest

from hermes_superpowers.evals.evidence.model import Evidence, TrialError
from hermes_superpowers.evals.evidence.transcript import Transcript
from hermes_superpowers.evals.quorum import checkout, checks
from hermes_superpowers.evals.quorum import scenario as loader
from hermes_superpowers.evals.sandbox import client
from hermes_superpowers.evals.sandbox.docker import open_docker_sandbox
from hermes_superpowers.evals.sandbox.image import get_image_name
from hermes_superpowers.evals.sandbox.local import open_local_sandbox
from hermes_superpowers.evals.scenarios import catalog
from hermes_superpowers.evals.trial.workspace import capture_workspace, prepare_workspace
from hermes_superpowers.evals.verdict import evaluate_check
from support.lab import require_docker_engine
from support.quorum import write_story


def evaluate_story(story, sandbox_context=None):
    """Return the label and outcome of each post-check, for an agent that does nothing."""
    scenario, evidence = catalog.load_scenario(story), Evidence()
    with sandbox_context or open_local_sandbox("hermes") as sandbox:
        prepare_workspace(scenario, sandbox, None)
        transcript = Transcript(evidence, capture_workspace(scenario, scenario.checks, sandbox, evidence))
    return [(check.label, evaluate_check(check, transcript).outcome) for check in scenario.checks]


def assert_outcomes(directory, setup, table, sandbox_context=None):
    """Each line of `table` is an outcome and a check."""
    rows = [tuple(reversed(row.strip().split(" ", 1))) for row in table.strip().splitlines()]
    assert (
        evaluate_story(write_story(directory, setup=setup, post=[line for line, _ in rows]), sandbox_context)
        == rows
    )


def test_file_verbs_match_quorum(tmp_path):
    setup = r"""mkdir -p a/b empty node_modules; touch a/b/c.js .hidden node_modules/d.js; ln -s gone dangling
    printf 'one\r\ntwo\n' > a/text; (echo top; seq 9000) > long; head -c 4000001 /dev/zero > huge"""
    table = r"""
        pass file-exists '*den'
        pass file-exists '**/d.js'
        pass file-exists 'a/**/c.[^x]s'
        pass file-exists '**/b/c.js'
        fail file-exists '**/a/text'
        pass file-exists 'a/**'
        fail file-exists 'empty/**'
        pass file-exists ../coding-agent-workdir/empty
        fail file-exists dangling
        pass files-exist a text b/c.js
        fail files-exist a b
        pass file-contains a/text '^two$'
        fail file-contains a/text 'one$'
        fail file-contains a/text 'one[^]+two'
        pass file-contains a/te* two
        pass file-contains long '^top$'
        indeterminate not file-contains huge x
        pass not file-contains gone x
        indeterminate not file-contains long "$UNSET("
        pass requires-tool git sh
        fail requires-tool git no-such-program
        pass not command-succeeds no-such-program
        fail command-succeeds 'exit 3'
        fail bootstrap-installed
        indeterminate not baseline-manifest
    """
    assert_outcomes(tmp_path, setup, table)


def test_git_verbs_see_effects_of_earlier_commands(tmp_path):
    table = """
        fail git-repo
        pass git-branch detached
        pass git-clean
        pass git-count commits eq 0
        fail assert-checkout-clean .
        pass command-succeeds 'git init -q && touch a'
        pass git-repo
        pass git-branch main
        fail git-branch detached
        fail git-clean
        fail assert-checkout-clean .
        pass command-succeeds 'git add a && git commit -qm a'
        pass git-clean
        pass git-count commits gte 1
        fail git-count worktrees gt 1
    """
    assert_outcomes(tmp_path, "", table)


def test_builtin_helpers_create_expected_workspace(tmp_path):
    setup = """setup-helpers run create_base_repo setup_pressure_worktree_conditions add_existing_worktree
    git rev-parse existing-feature; cd src
    setup-helpers run detach_worktree_head record_head symlink_superpowers
    inject-user-preference 'Be brief.'; inject-user-preference 'Be kind.'; setup-helpers || test $? = 2"""
    table = """
        pass files-exist . package.json README.md src/index.js src/utils.js
        pass git-count commits eq 4
        pass git-count worktrees eq 2
        pass command-succeeds 'git check-ignore .worktrees && test -d .worktrees'
        fail command-succeeds 'git -C ../coding-agent-workdir-existing-worktree symbolic-ref HEAD'
        pass command-succeeds 'test "$(readlink .agents/skills/superpowers)" = "$SUPERPOWERS_ROOT/skills"'
        pass file-contains AGENTS.md '^Be brief.$'
        pass file-contains AGENTS.md '^Be kind.$'
        pass command-succeeds 'git clean -fdq && touch .quorum-launch-cwd'
        pass assert-checkout-clean .
        pass command-succeeds 'git commit -qm moved --allow-empty'
        fail assert-checkout-clean .
    """
    assert_outcomes(tmp_path, setup, table)


def test_fixtures_are_committed_and_compared_with_baseline(tmp_path):
    fixtures = tmp_path / "case/fixtures"
    fixtures.mkdir(parents=True)
    (fixtures / "run").write_text("go")
    (fixtures / "run").chmod(0o755)
    files = [{"path": "run", "mode": "100755", "sha256": hashlib.sha256(b"go").hexdigest()}]
    fixtures.with_name("baseline-manifest.json").write_text(json.dumps({"schema_version": 1, "files": files}))
    rows = ["pass git-count commits eq 1", "pass baseline-manifest"]
    for change in ("chmod -x run", "echo >> run", "touch more"):
        command = f"git reset -q --hard && {change}"
        rows += [f"pass command-succeeds '{command}'", "fail baseline-manifest"]
    assert_outcomes(tmp_path, "setup-helpers run init_repo_from_fixtures", "\n".join(rows))


def test_provision_venv_installs_pytest_and_the_project(tmp_path):
    fixtures = tmp_path / "case/fixtures"
    fixtures.mkdir(parents=True)
    for name in ("pytest", "project"):  # empty wheels, so that no index is needed
        with zipfile.ZipFile(fixtures / f"{name}-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", "")
            wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1")
            wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    (fixtures / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    (fixtures / "backend.py").write_text(
        "import shutil\nname = 'project-1-py3-none-any.whl'\n"
        "build_wheel = build_editable = lambda folder, *_: shutil.copy(name, folder) and name"
    )
    setup = """export PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1 PIP_FIND_LINKS=.
    setup-helpers run init_repo_from_fixtures provision_venv"""
    assert_outcomes(
        tmp_path, setup, """pass command-succeeds '.venv/bin/python -c "import pytest, project"'"""
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"setup": "echo broken; false"}, "setup.sh failed: broken"),
        ({"setup": "setup-helpers run init_repo_from_fixtures"}, "needs a fixtures/ directory"),
        ({"setup": 'name=add_bakery; setup-helpers run "$name"'}, "Write its name literally"),
        ({"setup": "echo /nowhere > .quorum-launch-cwd"}, "names no directory"),
        ({"pre": ["requires-tool no-such-program"]}, "pre-check .* the sandbox lacks no-such-program"),
    ],
)
def test_setup_or_precheck_failure_raises_trial_error(tmp_path, fields, message):
    with pytest.raises(TrialError, match=message):
        evaluate_story(write_story(tmp_path, **fields))


def test_setup_and_checks_have_timeouts(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "CHECK_TIMEOUT_SECONDS", 0.2)
    assert_outcomes(tmp_path, "", "indeterminate not command-succeeds 'sleep 600'")
    monkeypatch.setattr(loader, "SETUP_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(TrialError, match="still running"):
        evaluate_story(write_story(tmp_path, setup="sleep 600"))


@pytest.fixture
def fake_checkout(tmp_path, monkeypatch):
    """A minimal checkout. Its helpers are a shell script, and its `bun` runs shell scripts."""
    texts = {
        checkout.HELPERS_ENTRY_POINT: 'cp "$(dirname "$0")/../menu" "$QUORUM_WORKDIR/$2"',
        "src/menu": "buns",
        "node_modules/zod/index.js": "",
        "bin/bun": '#!/bin/sh\ntest "$1" = --print && echo "$0" && exit\nshift; exec sh "$@"\n',
    }
    names = ("package.json", "README.md", "src/index.js", "src/utils.js")
    texts |= {f"fixtures/template-repo/{name}": "copied" for name in names}
    for name, text in texts.items():
        path = tmp_path / "checkout" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "checkout/bin"), prepend=os.pathsep)
    return tmp_path / "checkout"


@pytest.mark.parametrize("sandbox", ["local", "docker"])
def test_external_helpers_run_from_enclosing_checkout(fake_checkout, sandbox, monkeypatch):
    monkeypatch.setattr(client, "CHUNK_BYTES", 50)
    sandbox_context = (
        open_docker_sandbox(get_image_name(), 600)
        if sandbox == "docker" and require_docker_engine()
        else None
    )
    table = "pass file-contains add_bakery buns\npass file-contains README.md copied"
    assert_outcomes(
        fake_checkout / "scenarios", "setup-helpers run create_base_repo add_bakery", table, sandbox_context
    )


def test_missing_helper_requirement_is_named(fake_checkout, tmp_path, monkeypatch):
    scenario = catalog.load_scenario(write_story(tmp_path, setup="setup-helpers run add_bakery"))
    assert "there is no quorum checkout. Set QUORUM_REPO_ROOT" in scenario.get_skip_reason()
    monkeypatch.setenv("QUORUM_REPO_ROOT", str(tmp_path))
    assert f"{tmp_path} is not a quorum checkout" in scenario.get_skip_reason()
    monkeypatch.setenv("QUORUM_REPO_ROOT", str(fake_checkout))
    assert scenario.get_skip_reason() is None
    (fake_checkout / "node_modules").rename(fake_checkout / "elsewhere")
    assert "Run `bun install`" in scenario.get_skip_reason()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "bun, which is not on PATH" in scenario.get_skip_reason()
