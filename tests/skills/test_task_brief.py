import re
import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.skill_library import (
    SKILLS,
    get_script_error,
    parse_script_output,
    read_skill_text,
    run_skill_script,
)

split_plan = runpy.run_path(str(SKILLS / "subagent-driven-development/scripts/task_brief.py"))["split_plan"]

PLAN = """\
# Shop
Prices are in cents.
## Task list
Three tasks.
## Task 1: Cart
cart
### Task 1.1: Detail
````markdown
```
## Task 2: Only an example
```
````
## Task 2: Undo Task 1
undo
## Task 10: Tax
tax
## Constraints
No new dependency.
"""


def run_task_brief(directory, content, label):
    (directory / "my plan.md").write_bytes(content)
    return run_skill_script("task_brief", "my plan.md", label, ".", cwd=directory)


def test_a_brief_has_one_task_and_all_that_the_tasks_share():
    _, task_text, shared_text = split_plan(PLAN, "Task 1")
    assert task_text == PLAN[PLAN.index("## Task 1:") : PLAN.index("\n## Task 2: Undo")]
    assert (
        shared_text
        == "# Shop\nPrices are in cents.\n## Task list\nThree tasks.\n## Constraints\nNo new dependency."
    )


@pytest.mark.parametrize(
    ("first", "second", "label"),
    [
        ("Aufgabe 1: A", "Aufgabe 2: B", "aufgabe 2"),
        ("任务1：甲", "任务2：乙", "任务2"),
        ("任务一：甲", "任务二：乙", "任务二"),
        ("タスク１", "タスク２", "2"),
        ("Nhiệm vụ 1", "Nhiệm vụ 2", "2"),
        ("المهمة ١", "المهمة ٢", "المهمة ٢"),
        ("1. A", "2. B", "2"),
        ("✅ **Task 1**: A", "**Task 2**: B", "## Task 2"),
    ],
)
def test_headings_may_be_in_any_language_or_style(first, second, label):
    _, task_text, shared_text = split_plan(f"top\n### {first}\none\n### {second}\ntwo\n", label)
    assert (task_text, shared_text) == (f"### {second}\ntwo", "top")


def test_the_template_in_writing_plans_can_be_split():
    template = re.search(r"```markdown\n(.*?)```", read_skill_text("writing-plans"), re.DOTALL)[1]
    _, task_text, shared_text = split_plan(template, "Task 1")
    assert "**Test first:**" in task_text and "**Constraints:**" in shared_text


BODIES = st.lists(st.sampled_from(["text", "#### Step", "```sh\n## Task 1\n```", "~~~\n```\n~~~", "#1 tag"]))


@given(st.lists(BODIES, min_size=1, max_size=12))
def test_each_task_is_extracted_completely_and_exclusively(bodies):
    tasks = ["\n".join([f"## Task {number}: x", *body]) for number, body in enumerate(bodies, 1)]
    for number, task in enumerate(tasks, 1):
        assert split_plan("\n".join(["# Top", *tasks]), f"Task {number}")[1:] == (task, "# Top")


def test_a_windows_file_gives_the_same_brief(tmp_path):
    paths = parse_script_output(run_task_brief(tmp_path, PLAN.encode(), "Task 10"))
    unix_brief = Path(paths["Brief"]).read_text()
    assert (
        unix_brief.startswith("## Task 10: Tax\ntax\n") and "cents" in unix_brief and "undo" not in unix_brief
    )
    assert Path(paths["Report"]) == tmp_path.resolve() / "task-10-tax-report.md"
    assert (
        parse_script_output(
            run_task_brief(tmp_path, PLAN.replace("\n", "\r\n").encode("utf-8-sig"), "Task 10")
        )
        == paths
    )
    assert Path(paths["Brief"]).read_text() == unix_brief


@pytest.mark.parametrize(
    ("content", "label", "message"),
    [
        (PLAN.encode(), "Task 3", "line 15: Task 10: Tax"),
        (PLAN.encode(), "", "No heading starts"),
        (b"## Phase 1\n### Task 1\n", "1", "Several headings"),
        (b"## Task 1\n```\n## Task 2\n", "Task 1", "line 2 never ends"),
        (PLAN.encode("utf-16"), "Task 1", "Save it as UTF-8"),
    ],
    ids=["missing", "empty", "ambiguous", "open fence", "utf-16"],
)
def test_missing_or_ambiguous_task_is_an_error(tmp_path, content, label, message):
    assert message in get_script_error(run_task_brief(tmp_path, content, label))
    assert not list(tmp_path.glob("*-brief.md"))


def test_missing_paths_are_named(tmp_path):
    assert "nope.md" in get_script_error(run_skill_script("task_brief", "nope.md", "1", ".", cwd=tmp_path))
    assert "plan_workspace.py" in get_script_error(
        run_skill_script("task_brief", "nope.md", "1", "nowhere", cwd=tmp_path)
    )


@pytest.mark.parametrize(
    "body",
    [
        "```markdown\n# Tool\n```sh\n# install\n```\n## Usage\n```\n\n**Step 2:** commit",
        "```md\nRun:\n\n```\n# install\n```\n\n## Usage\n```\n\n**Step 2:** commit",
        "```python\nREADME = '''\n```sh\nmake\n```\n## Usage\n'''\n```\nStep 2",
        "```text\n```sh is how a block starts\n```\nStep 2",
        "````markdown\n```sh\nmake\n```\n````\n\n````\n\nStep 2",
        "### Step 1: Test\ntest\n### Verification\nrun",
    ],
    ids=["nested", "nested bare", "in a string", "unpaired", "after Prettier", "recurring headings"],
)
def test_fences_and_step_headings_stay_in_their_task(body):
    tasks = [f"### Task {number}: x\n{body}" for number in (1, 2)]
    plan = "\n".join(["# Top", *tasks, "### Risks"])
    for number, task in enumerate(tasks, 1):
        assert split_plan(plan, f"Task {number}")[1:] == (task, "# Top\n### Risks")


@pytest.mark.parametrize(
    "titles",
    [
        ["### Task 4", "## Task 5", "### Task 6"],
        ["## Task 4", "### Task 5"],
        ["## Task 7", "## Task 7a", "## Task 7b", "## Task 7.1", "## Task 7-2"],
        ["## Task A", "## Task B", "## Task B2"],
    ],
)
def test_tasks_are_separated_whatever_their_level_or_suffix(titles):
    tasks = [f"{title}: x\nbody {index}" for index, title in enumerate(titles)]
    for title, task in zip(titles, tasks, strict=True):
        assert split_plan("\n".join(["# Top", *tasks]), title)[1:] == (task, "# Top")


def test_task_heading_takes_precedence_over_a_section_about_it():
    assert split_plan("## Task 1: Cart\ncart\n### Task 1 summary\ndone", "Task 1")[0].title == "Task 1: Cart"
