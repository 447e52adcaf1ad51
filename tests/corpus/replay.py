"""Replays one recorded mini-swe-agent run and prints, for each command, its label and the gate's verdict.

    python3 tests/corpus/replay.py RUN.traj.json

It runs untrusted commands unchanged: start it only in a throwaway container with no network, in a
checkout of the run's repository at /testbed.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import support.plugin  # noqa: F401
from superpowers_plugin.gate.detection import WorkspaceContext, predict_source_writes
from support import corpus

REPO = Path("/testbed")


def iter_commands(run):
    for message in run["messages"]:
        blocks = re.findall(r"```bash\s*\n(.*?)\n```", message["content"] or "", re.DOTALL)
        if message["role"] == "assistant" and len(blocks) == 1:  # The agent ran no other reply.
            yield blocks[0].strip()


def main():
    if not Path("/.dockerenv").exists() or Path.cwd() != REPO:
        sys.exit(__doc__)
    context = WorkspaceContext(str(REPO), str(REPO), str(Path.home() / ".hermes"), local=True)
    before = corpus.read_source_files(REPO, os.environ)
    for command in iter_commands(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))):
        blocked = predict_source_writes("terminal", {"command": command}, context)
        null_streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        status = subprocess.run(
            ["timeout", "-sKILL", "10", "bash", "-c", command], check=False, **null_streams
        )
        after = corpus.read_source_files(REPO, os.environ)
        changed = sorted({str(path) for path, _ in before.items() ^ after.items()})
        print(
            json.dumps(
                {"command": command, "exit": status.returncode, "changed": changed, "blocked": blocked}
            )
        )
        before = after


if __name__ == "__main__":
    main()
