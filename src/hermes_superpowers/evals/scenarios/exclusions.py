"""Finds scenarios and results inside a plugin, a skill or a repository. The agent must not see them."""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

_SCENARIO_NAMES = ("scenario.yaml", "scenario.yml")
_SCENARIO_KEYS = tuple(re.compile(rb"""(?m)^["']?%b["']?[ \t]*:""" % key) for key in (b"user", b"checks"))


def exclude_eval_files(paths: Iterable[str], read_file: Callable[[str], bytes]) -> list[str]:
    """Return `paths` without scenario files, scenario directories and run directories.

    They are recognized by their content, which `read_file` returns, and not by a directory's name.
    """
    all_paths = list(paths)
    known_paths = set(all_paths)
    files, prefixes = set(), []
    for name in all_paths:
        if not name.lower().endswith((".yaml", ".yml", "run.json", "story.md")):
            continue
        path = PurePosixPath(name)
        if path.name == "run.json":
            is_eval_directory = b'"digests"' in (content := read_file(name)) and b'"arms"' in content
        elif path.name == "story.md":
            is_eval_directory = str(path.with_name("checks.sh")) in known_paths
        else:
            is_eval_directory = path.name.lower() in _SCENARIO_NAMES
            if is_eval_directory or _is_scenario(read_file(name)):
                files.add(name)
        if is_eval_directory and path.parent.name and str(path.with_name("SKILL.md")) not in known_paths:
            prefixes.append(f"{path.parent}/")
    directories = tuple(prefixes)
    return [name for name in all_paths if name not in files and not name.startswith(directories)]


def _is_scenario(content: bytes) -> bool:
    return all(key.search(content) for key in _SCENARIO_KEYS)
