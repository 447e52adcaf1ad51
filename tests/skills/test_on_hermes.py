import json
import re
from pathlib import Path

from support.plugin_harness import PluginHarness, load_skill
from support.scripts import call_tool
from support.skill_library import commit_files


def test_a_plans_commands_work_as_the_model_reads_them(hermes, home):
    def run(script):
        def reply(prompt):
            skill = json.loads(prompt.list_texts("tool")[0])["content"]
            command = re.search(rf'`(python3 "[^"]+/{script}\.py"[^`]*)`', skill)[1]
            values = {"PLAN": "plan.md", "WORKSPACE": ".superpowers/sdd/plan", "BASE": base}
            return call_tool(
                "terminal", command=re.sub(r" ([A-Z]{4,})\b", lambda m: f" {values[m[1]]}", command)
            )

        return reply

    with PluginHarness(hermes, home) as harness:
        base = commit_files(harness.project, "Plan", {"plan.md": "# Shop\n## Task 3: Tax\nAdd tax.\n"})
        commit_files(harness.project, "Work", {"tax.py": "RATE = 20\n"})
        scripts = map(run, ("plan_workspace", "task_brief", "review_package"))
        harness.run(
            "chat", "-Q", "-q", "Run plan.md", replies=[load_skill("subagent-driven-development"), *scripts]
        )
        results = [json.loads(text) for text in harness.pop_prompts()[-1].list_texts("tool")[1:]]

    assert [result["exit_code"] for result in results] == [0, 0, 0], results
    paths = dict(re.findall(r"(?m)^(\w+): (.+)", "\n".join(result["output"] for result in results)))
    assert Path(paths["Record"]).read_text().startswith("# Plan: plan.md")
    assert "Add tax." in Path(paths["Brief"]).read_text()
    assert "+RATE = 20" in Path(paths["Package"]).read_text()
