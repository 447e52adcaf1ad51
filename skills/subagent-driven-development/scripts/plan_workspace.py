"""Find or create a plan's git-ignored workspace, and print its path and its progress record."""

import argparse
import hashlib
import re
import subprocess
import sys
from pathlib import Path

RECORD_FILE_NAME = "progress.md"


def find_project_root() -> Path:
    """Return the root of the current work tree, or the current directory outside git."""
    process = subprocess.run(["git", "rev-parse", "--show-toplevel"], capture_output=True, timeout=60)
    return Path(process.stdout.decode().rstrip("\r\n") if process.returncode == 0 else ".").resolve()


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def read_plan_path(record: Path, root: Path) -> Path | None:
    """Return the plan named on the first line of `record`, relative to `root`, or None."""
    first_line = read_text(record).lstrip().partition("\n")[0]
    match = re.search(r"\bplan:\**\s+`?(.+?)`?\s*$", first_line, re.IGNORECASE)
    return (root / match[1]).resolve() if match else None


def find_record(plan: Path, name: str, root: Path) -> Path:
    """Return the record of `plan`, or an unused path for it. Plans in two directories may share a name."""
    base = root / ".superpowers/sdd"
    candidates = [
        base / plan.stem / RECORD_FILE_NAME,
        base / f"{plan.stem}-{compute_digest(name)}" / RECORD_FILE_NAME,
    ]
    existing = [record for record in (*candidates, base / RECORD_FILE_NAME) if record.is_file()]
    for record in existing:
        if read_plan_path(record, root) == plan:
            return record
    for record in existing:
        if read_plan_path(record, root) is None:
            print(
                f"Note: {record} names no plan. Leave it as it is. Copy a line from it only if "
                "that task and its commits match this plan and git log."
            )
    for record in candidates:
        if record not in existing:
            return record
    sys.exit(f"{candidates[-1]} does not name this plan. If it is its record, start it with: # Plan: {name}")


def open_workspace(plan: Path) -> None:
    # Ticking a checkbox does not make it another plan.
    """Create the workspace of `plan` if needed, and print its path and progress record."""
    fingerprint = "Plan digest: " + compute_digest(re.sub(r"\[[xX]\]", "[ ]", read_text(plan)))
    root = find_project_root()
    name = (plan.relative_to(root) if plan.is_relative_to(root) else plan).as_posix()
    record = find_record(plan, name, root)
    record.parent.mkdir(parents=True, exist_ok=True)
    if not (ignore_file := record.with_name(".gitignore")).exists():
        ignore_file.write_text("*\n", encoding="utf-8")
    if not record.exists():
        record.write_text(f"# Plan: {name}\nFormat: 1\n{fingerprint}\n\n", encoding="utf-8")
    progress = read_text(record)
    if "Plan digest: " in progress and fingerprint not in progress:
        print(
            "Note: the plan has changed since this record began. If it is now different work, "
            "do not trust the record: save the plan under a new name and run this again."
        )
    print(f"Workspace: {record.parent}\nRecord: {record}\n\n{progress}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plan", type=Path, help="the plan's file")
    plan = parser.parse_args().plan
    if not plan.is_file():
        sys.exit(f"There is no plan at {plan}. Give the path of the plan's file.")
    try:
        open_workspace(plan.resolve())
    except (OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"Cannot open the workspace: {error}")


if __name__ == "__main__":
    main()
