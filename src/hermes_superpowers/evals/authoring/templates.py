"""`eval new`: scenarios to edit. Each passes `eval check` as it is written."""

import json
from pathlib import Path
from typing import Any

from hermes_superpowers.evals.authoring.writer import APPROVAL_REPLY, format_relative_path, format_scenario
from hermes_superpowers.evals.scenarios.repository import Repository
from hermes_superpowers.evals.scenarios.skill_files import find_skills, get_front_matter_value, read_skills

_PLUGIN_SKILL_TEMPLATE = """\
title: Say what a pass shows
files:                    # the project, committed on branch main; or `fixture: DIRECTORY`
  greet.py: |
    def greet(name):
        return f"Hello, {name}"
user:                     # what the user types, turn by turn
  - Add a farewell(name) function to greet.py that returns "Bye, NAME"
replies:                  # sent when the agent's last message matches
  - {when: 'shall I|should I|approve', say: "Yes, go ahead.", times: 3}
checks:
  - skill-loaded: SKILL
  - skill-before-write: SKILL
  - command-succeeds: python3 -c "import greet; assert greet.farewell('A') == 'Bye, A'"
scripts:                  # scripted models, to show that it can pass and can fail: --script NAME
  good:
    - load: SKILL
    - write_file:
        path: greet.py
        content: |
          def greet(name):
              return f"Hello, {name}"


          def farewell(name):
              return f"Bye, {name}"
  bad:
    - say: It is done.
"""
_EDITING_ADVICE = """\
Before a live run, replace `user` with a real request that does not name a skill, and replace `file-exists`
with a check on the result that you want, such as `command-succeeds` or `file-contains`.
The `scripts` are scripted models. They show at no cost that the scenario can pass and can fail."""


def format_plugin_skill_template(skill: str) -> str:
    """Return a scenario that passes only if the model loads `skill`, a plugin's skill, before it writes."""
    return _PLUGIN_SKILL_TEMPLATE.replace("SKILL", json.dumps(skill, ensure_ascii=False))


def format_project_template(
    directory: Path, skill_path: Path | None, repository: Repository | None, dependencies: str | None
) -> str:
    """Return a scenario for `directory` that installs the skills at `skill_path` and starts in `repository`.

    Raise UserError if `skill_path` contains no skill, or if `repository` has no commit.
    """
    task = "Describe this project in a few lines."
    checks: list[dict[str, Any]] = [{"file-exists": "eval-result.md"}]
    steps: list[dict[str, Any]] = [{"write_file": {"path": "eval-result.md", "content": "An example.\n"}}]
    if skill_path:
        name, text = next(iter(read_skills(find_skills(skill_path)).texts.items()))
        description = get_front_matter_value(text, "description") or name
        task = f"Give me a short worked example of a task that fits this description: {description}"
        checks.insert(0, {"skill-loaded": name})
        steps.insert(0, {"load": name})
    keys = {
        "title": "Say what a pass shows",
        "skills": skill_path and [format_relative_path(skill_path, directory)],
        "fixture": repository and format_relative_path(repository.directory, directory),
        "commit": repository and repository.resolve_commit("HEAD"),
        "files": None if repository else {"README.md": "# A sample project\n"},
        "dependencies": dependencies,
        "user": [f"{task}\nSave your answer as eval-result.md."],
        "replies": [dict(APPROVAL_REPLY)],
        "checks": checks,
        "scripts": {"good": steps, "bad": [{"say": "It is done."}]},
    }
    return format_scenario(keys, _EDITING_ADVICE)
