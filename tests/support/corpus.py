"""The command corpus in tests/corpus: its files, its scratch repository and its rule for a source file.

Nothing here uses the gate's code, so a label cannot inherit the gate's mistakes.
"""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

DIRECTORY = Path(__file__).resolve().parents[1] / "corpus"
ENTRY = re.compile(r"^(?:\[(write|other)\] )?(\$|>>>) ", re.MULTILINE)

# The gate lists what is source. This lists what is not: prose, data, config, backups and build products.
NOT_SOURCE = re.compile(
    r"\.(md|rst|txt|log|out|err|csv|tsv|jsonl?|xml|db|sqlite3?|pkl|png|svg|pdf|dot|gz|tgz|tar|zip|diff|patch"
    r"|toml|ya?ml|ini|cfg|conf|lock|example|pid|prof|bak|backup|old|orig|rej|new|tmp|save|o|so|pyc|class|env)$"
    r"|(^|/)\.[^/]*$|~$|\.config\.\w+$|^\.superpowers/|(^|/)__pycache__/"
)


@dataclass
class CorpusEntry:
    label: str | None
    prompt: str
    text: str

    def to_tool_call(self, scratch):
        text = self.text.replace("@REPO@", str(scratch / "repo")).replace("@TMP@", str(scratch / "tmp"))
        return ("terminal", {"command": text}) if self.prompt == "$" else ("execute_code", {"code": text})


def read_entries(path):
    _, *fields = ENTRY.split(path.read_text(encoding="utf-8"))
    triples = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    return [CorpusEntry(label, prompt, text.rstrip("\n")) for label, prompt, text in triples]


def write_entries(path, entries):
    path.write_text("".join(f"[{e.label}] {e.prompt} {e.text}\n" for e in entries), encoding="utf-8")


def build_environment(scratch):
    identity = {"NAME": "Ada", "EMAIL": "ada@example.com"}
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        **{f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()},
    }


def create_workspace(scratch):
    """Create `repo` (two branches, one uncommitted edit, build output), `tmp` and `home` in `scratch`."""
    _, *fields = re.split(r"^=== (.+)\n", (DIRECTORY / "scratch.txt").read_text(encoding="utf-8"), flags=re.M)
    for name, text in zip(fields[::2], fields[1::2], strict=True):
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(text, encoding="utf-8")
    subprocess.run(["sh", "-e", "../setup"], cwd=scratch / "repo", env=build_environment(scratch), check=True)


def read_source_files(repo, env):
    """Return the content of every source file in `repo`, by path."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing = subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True, check=True).stdout
    paths = [repo / name for name in listing.split("\0") if not NOT_SOURCE.search(name)]
    files = {path: path.read_bytes() for path in paths if path.is_file()}
    return {path: data for path, data in files.items() if path.suffix or data.startswith(b"#!")}
