"""Moves installed dependencies from one sandbox to another. Run it in the sandbox's root directory.

`pack WORKSPACE ARCHIVE` archives what an install added to the workspace and to `home/`.
`unpack WORKSPACE ARCHIVE` extracts it. Virtual environments and editable installs contain absolute paths,
so it replaces the first sandbox's root in text files and symbolic links. Each trial then imports the code of
its own workspace.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

MANIFEST = Path("dependency-manifest.json")
_EXCLUDED_FROM_HOME = {".cache", ".npm", ".hermes", ".gitconfig"}


def pack_dependencies(workspace: str, archive: str) -> None:
    """Write `archive`, with a manifest of the files and links that contain the path of the root."""
    members = [Path(workspace, name) for name in _list_untracked(workspace)]
    members += [path for path in Path("home").iterdir() if path.name not in _EXCLUDED_FROM_HOME]
    root = os.fsencode(Path.cwd())
    paths = [str(path) for member in members for path in _iter_files(member) if _contains_root(path, root)]
    MANIFEST.write_text(json.dumps({"root": str(Path.cwd()), "paths": paths}))
    names = b"\0".join(os.fsencode(path) for path in (MANIFEST, *members))
    subprocess.run(["tar", "-cf", archive, "--null", "-T", "-"], input=names, check=True)


def unpack_dependencies(workspace: str, archive: str) -> None:
    """Extract and delete `archive`, relocate its paths, and make git ignore what it adds to `workspace`."""
    subprocess.run(["tar", "-xf", archive], check=True)
    manifest = json.loads(MANIFEST.read_text())
    old_root, new_root = os.fsencode(manifest["root"]), os.fsencode(Path.cwd())
    for path in map(Path, manifest["paths"]):
        if path.is_symlink():
            target = os.fsencode(path.readlink()).replace(old_root, new_root)
            path.unlink()
            path.symlink_to(os.fsdecode(target))
        else:
            mode = path.stat().st_mode
            path.chmod(0o600)
            path.write_bytes(path.read_bytes().replace(old_root, new_root))
            path.chmod(mode)
    MANIFEST.unlink()
    Path(archive).unlink()
    subprocess.run(["git", "reset", "--quiet", "--hard"], cwd=workspace, check=True)
    with Path(workspace, ".git/info/exclude").open("a", errors="surrogateescape") as patterns:
        patterns.writelines(f"/{name}\n" for name in _list_untracked(workspace, "--exclude-standard"))


def _list_untracked(workspace: str, *options: str) -> list[str]:
    command = ["git", "ls-files", "-z", "--others", "--directory", *options]
    return os.fsdecode(subprocess.check_output(command, cwd=workspace)).split("\0")[:-1]


def _iter_files(path: Path) -> Iterator[Path]:
    if path.is_symlink() or path.is_file():
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            yield from _iter_files(child)


def _contains_root(path: Path, root: bytes) -> bool:
    content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
    return root in content and b"\0" not in content


if __name__ == "__main__":
    {"pack": pack_dependencies, "unpack": unpack_dependencies}[sys.argv[1]](*sys.argv[2:])
