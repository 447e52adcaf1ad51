"""The shipped skills, their size targets, and running their scripts."""

import sys

from hermes_superpowers.core import processes
from support.plugin import ROOT
from support.repository import run_git

SKILLS = ROOT / "skills"
NAMES = sorted(path.parent.name for path in SKILLS.glob("*/SKILL.md"))
FEATURE_PATH = (
    "brainstorming",
    "writing-plans",
    "using-git-worktrees",
    "subagent-driven-development",
    "test-driven-development",
    "requesting-code-review",
    "verification-before-completion",
    "finishing-a-development-branch",
)
MAX_FEATURE_BYTES = 24_800
MAX_BOOTSTRAP_CHARS = 2_800
MAX_SMALL_CHANGE_WORDS = 119


def read_skill_text(name):
    return (SKILLS / name / "SKILL.md").read_text(encoding="utf-8")


def count_feature_bytes(directory=SKILLS):
    return sum((directory / name / "SKILL.md").stat().st_size for name in FEATURE_PATH)


def parse_skills():
    from superpowers_plugin.library.skill import read_skill

    return {name: read_skill(SKILLS / name / "SKILL.md") for name in NAMES}


def build_bootstrap():
    from superpowers_plugin.library.bootstrap import format_index_line

    skills = parse_skills()
    lead = skills.pop("using-superpowers")
    return "\n".join(["<superpowers>", lead.body, *map(format_index_line, skills.values()), "</superpowers>"])


def build_script_command(name, *arguments):
    """Without site-packages, so that only the standard library can be imported."""
    [path] = SKILLS.glob(f"*/scripts/{name}.py")
    return [sys.executable, "-I", "-S", path, *map(str, arguments)]


def run_skill_script(name, *arguments, cwd):
    return processes.run_process(build_script_command(name, *arguments), cwd=cwd, timeout=120)


def parse_script_output(completed):
    """The `Name: value` lines of a script that succeeded."""
    assert completed.returncode == 0, completed.stderr
    return dict(line.split(": ", 1) for line in completed.stdout.splitlines() if ": " in line)


def get_script_error(completed):
    assert completed.returncode == 1 and "Traceback" not in completed.stderr, completed
    return completed.stderr


def commit_files(directory, message, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    run_git(directory, "add", "--all")
    run_git(directory, "commit", "--message", message)
    return run_git(directory, "rev-parse", "HEAD")
