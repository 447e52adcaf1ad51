"""Write one task's brief: that task, then everything in the plan that is not another task."""

import argparse
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path

HEADING = re.compile(r" {0,3}(#{1,6})\s+(\S.*)")
FENCE = re.compile(r"(?P<indent>\s*(?:[-*+] +|\d+[.)] +)?)(?P<marker>`{3,}(?!.*`)|~{3,})\s*(?P<info>.*)")
TASK_NUMBER = re.compile(r"\w+(?:[.-]\d\w*)*")
MARKDOWN_LANGUAGES = ("markdown", "md", "mdx")


@dataclass(frozen=True)
class Heading:
    index: int
    level: int
    title: str
    prefix: str
    """The first word of the title, up to any number: "task" for "Task 1" and for "Task list"."""
    number: str
    """The number after the prefix, such as "7a" or "1.2", or an empty string."""


def normalize_title(title: str) -> str:
    """Return `title` without differences of case, width, spacing and emphasis, or a leading symbol."""
    words = re.sub(r"[*_`#]", "", unicodedata.normalize("NFKC", title)).casefold().split()
    return re.sub(r"^\W+", "", " ".join(words))


def parse_heading(index: int, line: str) -> Heading | None:
    """Return the heading on `line`, whose zero-based position is `index`, or None."""
    if not (match := HEADING.match(line)):
        return None
    title = normalize_title(match[2])
    prefix = "".join(takewhile(lambda char: not char.isnumeric() and not char.isspace(), title))
    identifier = TASK_NUMBER.match(title[len(prefix) :].lstrip())
    number = identifier[0] if identifier else ""
    # A lettered task, such as "Task B" or "Task A2", is numbered too.
    is_number = number[:1].isnumeric() or re.fullmatch(r"[a-z]{1,2}[.-]?\d.*|[a-z]", number)
    return Heading(index, len(match[1]), match[2].strip(), prefix, number if is_number else "")


def find_block_end(lines: list[str], start: int, *, allow_nesting: bool) -> int | None:
    """Return the index of the line that closes the code block opened at `start`, or None.

    Markdown has no nesting of equal fences, but plans that show a Markdown file are written as if it had.
    """
    opening = FENCE.match(lines[start])
    assert opening
    is_markdown = opening["info"].strip().lower() in MARKDOWN_LANGUAGES
    depth = 1
    for index in range(start + 1, len(lines)):
        fence = FENCE.match(lines[index])
        if not fence or not fence["marker"].startswith(opening["marker"]):
            continue
        is_opening = bool(fence["info"].strip())
        if not allow_nesting:
            depth -= not is_opening
        elif is_opening or (is_markdown and depth == 1 and is_bare_opening(lines, index)):
            depth += 1
        else:
            depth -= 1
        if not depth:
            return index
        if depth > 3:
            break
    return None


def is_bare_opening(lines: list[str], index: int) -> bool:
    """Return True if the fence at `index` follows a blank line or an introduction and precedes content."""
    previous, following = lines[index - 1].strip(), "".join(lines[index + 1 : index + 2]).strip()
    is_introduced = not previous or previous.rstrip("*").endswith((":", "：")) or previous.startswith("#")
    return is_introduced and bool(following)


def is_stray_fence(block: list[str], *, is_closed: bool) -> bool:
    """Return True if `block` starts with the unpaired fence that Prettier leaves after a nested block."""
    if [line.strip() for line in block[:2]] != ["````", ""]:
        return False
    headings = (parse_heading(index, line) for index, line in enumerate(block))
    return not is_closed or any(heading and heading.level > 1 and heading.number for heading in headings)


def iter_headings(lines: list[str]) -> Iterator[Heading]:
    """Yield the headings outside code blocks. Exit if a code block is never closed."""
    index = 0
    while index < len(lines):
        if fence := FENCE.match(lines[index]):
            end = find_block_end(lines, index, allow_nesting=True)
            end = end or find_block_end(lines, index, allow_nesting=False)
            if is_stray_fence(lines[index:end], is_closed=end is not None):
                end = index
            elif end is None:
                sys.exit(
                    f"The code block at line {index + 1} never ends, which hides later tasks. "
                    f"Close it with {fence['marker']}"
                )
            index = end
        elif heading := parse_heading(index, lines[index]):
            yield heading
        index += 1


def find_task(headings: list[Heading], label: str) -> Heading:
    """Return the heading that starts with `label`. Exit with the candidates unless there is exactly one."""
    expected = normalize_title(label)
    # A bare number means the first number of a heading. "Task 1" is not "Task 10", "Task 1.2" or "Task 1a".
    pattern = (r"\D*" if expected[:1].isdigit() else "") + re.escape(expected) + r"(?![.-]?\d)"
    pattern += "(?![a-z])" if re.search(r"\d[a-z]?$|\b[a-z]$", expected) else ""
    matches = [
        heading for heading in headings if expected and re.match(pattern, normalize_title(heading.title))
    ]
    matches = [heading for heading in matches if normalize_title(heading.title) == expected] or matches
    # "Task 1: Cart" takes precedence over "Task 1 summary".
    matches = [h for h in matches if re.match(rf"{pattern} ?[:.—–-]", normalize_title(h.title))] or matches
    if len(matches) != 1:
        listing = "".join(f"\n  line {heading.index + 1}: {heading.title}" for heading in matches or headings)
        problem = "Several headings start" if matches else "No heading starts"
        sys.exit(
            f"{problem} with {label!r}. Each task needs a # heading of its own; "
            f"give enough of its title to identify it.{listing}"
        )
    return matches[0]


def list_tasks(headings: list[Heading], task: Heading) -> list[Heading]:
    """Return the headings of all tasks: those numbered like `task`, at its level or misplaced at another."""
    series = [h for h in headings if h.prefix == task.prefix and bool(h.number) == bool(task.number)]
    sibling_numbers = {heading.number for heading in series if heading.level == task.level}
    tasks: list[Heading] = []
    for heading in series:
        is_subtask = bool(tasks) and heading.level > tasks[-1].level and extends_number(heading, tasks[-1])
        is_parent = heading.level < task.level and any(extends_number(other, heading) for other in series)
        is_misplaced = task.prefix and task.number and heading.number not in sibling_numbers
        if heading.level == task.level or (is_misplaced and not is_subtask and not is_parent):
            tasks.append(heading)
    return tasks


def extends_number(child: Heading, parent: Heading) -> bool:
    """Return True if the number of `child` subdivides that of `parent`, as "1.2" and "1a" do "1"."""
    return bool(parent.number and re.match(rf"{re.escape(parent.number)}\D", child.number))


def split_plan(text: str, label: str) -> tuple[Heading, str, str]:
    """Return the heading of the task `label` in the plan `text`, its text, and the text outside all tasks."""
    lines = text.split("\n")
    headings = list(iter_headings(lines))
    task = find_task(headings, label)
    tasks = set(list_tasks(headings, task))
    # A heading that recurs, such as "Step 1" or "Verification", is part of its task even at the task's level.
    keys = {h: (h.prefix, h.number) if h.number else normalize_title(h.title) for h in headings}
    key_counts = Counter(keys[heading] for heading in headings if heading.level == task.level)
    task_lines: list[str] = []
    shared_lines = lines[: headings[0].index]
    current_task = None
    for heading, next_heading in pairwise([*headings, None]):
        assert heading
        if heading in tasks:
            current_task = heading
        elif current_task and heading.level <= current_task.level:
            is_step = key_counts[keys[heading]] > 1 or extends_number(heading, current_task)
            current_task = current_task if is_step and heading.level == current_task.level else None
        section = lines[heading.index : next_heading.index if next_heading else None]
        if current_task is None:
            shared_lines += section
        elif current_task == task:
            task_lines += section
    return task, "\n".join(task_lines).strip(), "\n".join(shared_lines).strip()


def write_brief(plan: Path, label: str, workspace: Path) -> None:
    """Write the brief of task `label` of `plan` into `workspace`, and print its path and the report path."""
    task, task_text, shared_text = split_plan(plan.read_text(encoding="utf-8-sig"), label)
    name = re.sub(r"\W+", "-", normalize_title(task.title))[:50].strip("-")
    brief = workspace / f"{name}-brief.md"
    background = f"Background from {plan}. Its constraints apply; your task is only the one above."
    brief.write_text(f"{task_text}\n\n---\n\n{background}\n\n{shared_text}\n", encoding="utf-8")
    print(f"Task: {task.title}\nBrief: {brief}\nReport: {workspace / f'{name}-report.md'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plan", type=Path, help="the plan's file")
    parser.add_argument("task", help='the start of the heading, such as "Task 3", or its number')
    parser.add_argument("workspace", type=Path, help="the directory that plan_workspace.py printed")
    arguments = parser.parse_args()
    if not arguments.workspace.is_dir():
        sys.exit(f"There is no workspace at {arguments.workspace}. Run plan_workspace.py first.")
    try:
        write_brief(arguments.plan.resolve(), arguments.task, arguments.workspace.resolve())
    except UnicodeDecodeError:
        sys.exit(f"{arguments.plan} is not UTF-8 text. Save it as UTF-8.")
    except OSError as error:
        sys.exit(f"Cannot write the brief: {error}")


if __name__ == "__main__":
    main()
