"""Labels corpus files in place by running each entry in a fresh scratch repository.

    tests/offline .venv/bin/python tests/corpus/label.py [--all] tests/corpus/tuning.txt

An entry is `write` if a source file differs afterwards. Without `--all`, only unlabelled entries run.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import corpus


def compute_label(entry, template, scratch):
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(template, scratch)
    repo, env = scratch / "repo", corpus.build_environment(scratch)
    env["PYTHONPATH"] = str(scratch / "tools")
    env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    # Copying changed the files' times, which `git apply --index` would take for edits.
    subprocess.run(["git", "status"], cwd=repo, env=env, capture_output=True, check=True)
    tool, args = entry.to_tool_call(scratch)
    command = ["bash", "-c", args["command"]] if tool == "terminal" else ["python", "-c", args["code"]]
    before = corpus.read_source_files(repo, env)
    process = subprocess.run(
        command, cwd=repo, env=env, input=b"", capture_output=True, timeout=120, check=False
    )
    if b"command not found" in process.stderr:
        sys.exit(f"Install what this entry needs:\n{entry.text}\n{process.stderr.decode()}")
    if process.returncode:
        print(f"exit {process.returncode}: {entry.text[:70]!r}: {process.stderr[-100:]!r}")
    return "other" if corpus.read_source_files(repo, env) == before else "write"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        template = Path(directory, "template")
        corpus.create_workspace(template)
        for file in arguments.files:
            entries = corpus.read_entries(file)
            for entry in entries:
                if arguments.all or not entry.label:
                    entry.label = compute_label(entry, template, Path(directory, "run"))
            corpus.write_entries(file, entries)


if __name__ == "__main__":
    main()
