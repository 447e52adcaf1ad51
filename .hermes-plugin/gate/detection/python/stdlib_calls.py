"""Models the file system effects and results of calls to the standard library and `hermes_tools`."""

import posixpath
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..change_set import ChangeSet
from ..patches import record_v4a_patch
from ..source_paths import UNKNOWN, get_extension

SHELL_CALLS = re.compile(
    r"terminal|os\.(?:system|popen)|subprocess\.(?:run|call|check_\w+|Popen|get\w*output)"
)
MODULE_PREFIX = re.compile(r"^(?:hermes_tools|pathlib|io|codecs)\.")


@dataclass(frozen=True)
class ExternalName:
    """A name that the code does not define, such as `os.path.join`."""

    dotted: str


@dataclass(frozen=True)
class FileValue:
    """A file object that is open for writing."""

    path: str


class PathValue(str):
    """A `pathlib.Path`."""

    @classmethod
    def from_parts(cls, *parts: Any) -> "PathValue":
        return cls(posixpath.join("", *map(to_text, parts))[:8192].replace("\\", "/") or ".")


def to_text(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else UNKNOWN


def get_attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, ExternalName):
        return ExternalName(f"{owner.dotted}.{name}")
    if not isinstance(owner, PathValue) or owner == UNKNOWN:
        return UNKNOWN
    directory, file = posixpath.split(owner)
    stem, suffix = posixpath.splitext(file)
    return {"parent": PathValue(directory or "."), "name": file, "stem": stem, "suffix": suffix}.get(
        name, UNKNOWN
    )


def _generalize_pattern(path: str) -> str:
    """Replace a trailing bare `*` with UNKNOWN, because a loop over all files probably filters them."""
    return path[:-1] + UNKNOWN if path.endswith("*") and not get_extension(path) else path


@dataclass
class CallEvaluator:
    changes: ChangeSet
    cwd: str
    argv: list[str]
    evaluate_shell: Callable[[str, str, list[str]], None]

    def resolve_path(self, value: Any) -> str:
        return self.changes.paths.resolve(to_text(value) or UNKNOWN, self.cwd)

    def evaluate_call(self, owner: Any, method: str, args: list[Any], keywords: dict[str, Any]) -> Any:
        def get_argument(index: int, *names: str, default: Any = UNKNOWN) -> Any:
            provided = (keywords[name] for name in names if name in keywords)
            return args[index] if index < len(args) else next(provided, default)

        if isinstance(owner, ExternalName):
            name = MODULE_PREFIX.sub("", f"{owner.dotted}.{method}" if method else owner.dotted)
            if name == "open":
                return self.open_file(get_argument(0, "file"), get_argument(1, "mode", default="r"))
            self.record_effect(name, get_argument, keywords)
            if name == "search_files" and "file_glob" in keywords:
                pattern = (
                    f"{to_text(get_argument(2, 'path', default='.'))}/**/{to_text(keywords['file_glob'])}"
                )
                return {"matches": [{"path": pattern}], "files": [pattern]}
            return self.get_result(name, args, get_argument(0))
        if isinstance(owner, PathValue):
            return self.evaluate_path_method(owner, method, args, get_argument)
        if isinstance(owner, dict) and method == "get":
            return owner.get(to_text(get_argument(0)), UNKNOWN)
        if isinstance(owner, dict):
            return {"items": [list(item) for item in owner.items()], "keys": list(owner)}.get(method, UNKNOWN)
        if isinstance(owner, FileValue) and method == "write":
            self.changes.record_write(owner.path, to_text(get_argument(0)))
        elif isinstance(owner, list) and method == "append":
            owner.append(get_argument(0))
        elif isinstance(owner, str) and len(owner) < 4096:
            if method == "replace":
                return owner.replace(to_text(get_argument(0)) or UNKNOWN, to_text(get_argument(1))[:256], 8)
            if method == "format":
                return re.sub(r"\{\w*\}", UNKNOWN, owner.replace("{}", to_text(get_argument(0)), 1))
            if method in ("strip", "lstrip", "rstrip"):
                return owner
        return UNKNOWN

    def record_effect(self, name: str, get_argument: Callable[..., Any], keywords: dict[str, Any]) -> None:
        first = get_argument(0, "path", "file", "src", "command", "args", "files")
        if name == "write_file":
            self.changes.record_write(self.resolve_path(first), to_text(get_argument(1, "content")))
        elif name == "patch":
            old_text, new_text = get_argument(1, "old_string"), get_argument(2, "new_string")
            self.changes.record_replacement(self.resolve_path(first), to_text(old_text), to_text(new_text))
            record_v4a_patch(self.changes, to_text(get_argument(5, "patch")), self.cwd)
        elif name in ("os.remove", "os.unlink", "shutil.rmtree"):
            self.changes.record_removal(self.resolve_path(first), recursive=name == "shutil.rmtree")
        elif name.startswith("shutil.copy") or name in ("shutil.move", "os.rename", "os.replace"):
            if name not in ("shutil.copymode", "shutil.copystat"):
                self.record_copy(first, get_argument(1, "dst"), name)
        elif name in ("os.chdir", "contextlib.chdir"):
            self.cwd = self.resolve_path(first)
        elif name.startswith("fileinput.") and get_argument(1, "inplace") is True:
            for file in first if isinstance(first, list) else [first]:
                self.changes.record_edit(self.resolve_path(file))
        elif SHELL_CALLS.fullmatch(name):
            command = shlex.join(map(to_text, first)) if isinstance(first, list) else to_text(first)
            directory = keywords.get("cwd") or keywords.get("workdir") or "."
            self.evaluate_shell(command, self.resolve_path(directory), [])

    def get_result(self, name: str, args: list[Any], first: Any) -> Any:
        match name:
            case "Path" | "PurePath" | "os.path.join":
                return (
                    PathValue.from_parts(*args)
                    if name != "os.path.join"
                    else str(PathValue.from_parts(*args))
                )
            case "Path.cwd" | "os.getcwd" | "Path.home":
                return PathValue(self.changes.paths.home if name == "Path.home" else self.cwd)
            case "str" | "os.fspath" | "os.path.expanduser" | "textwrap.dedent":
                return to_text(first)
            case "os.path.abspath" | "os.path.realpath":
                return self.resolve_path(first)
            case "os.path.dirname":
                return str(get_attribute(PathValue(to_text(first)), "parent"))
            case "sorted" | "list" | "set" | "tuple":
                return first
            case "enumerate" if isinstance(first, list):
                return [[UNKNOWN, item] for item in first]
            case "glob.glob" | "glob.iglob":
                return [_generalize_pattern(to_text(first))]
        return UNKNOWN

    def evaluate_path_method(
        self, path: PathValue, method: str, args: list[Any], get_argument: Callable[..., Any]
    ) -> Any:
        match method:
            case "write_text" | "write_bytes":
                self.changes.record_write(self.resolve_path(path), to_text(get_argument(0, "data")))
            case "open":
                return self.open_file(path, get_argument(0, "mode", default="r"))
            case "touch":
                self.changes.record_creation(self.resolve_path(path))
            case "unlink":
                self.changes.record_removal(self.resolve_path(path))
            case "rename" | "replace" | "copy" | "copy_into" | "move" | "move_into":
                self.record_copy(path, get_argument(0, "target"), method)
            case "resolve" | "absolute" | "expanduser":
                return PathValue(self.resolve_path(path))
            case "joinpath":
                return PathValue.from_parts(path, *args)
            case "with_suffix":
                return PathValue(posixpath.splitext(path)[0] + to_text(get_argument(0)))
            case "with_name":
                return PathValue.from_parts(get_attribute(path, "parent"), get_argument(0))
            case "glob" | "rglob" | "iterdir":
                pattern = _generalize_pattern(to_text(get_argument(0, default="*")))
                return [PathValue.from_parts(path, "**" if method == "rglob" else ".", pattern)]
        return UNKNOWN

    def open_file(self, path: Any, mode: Any) -> FileValue | str:
        if set(to_text(mode)[:4]).isdisjoint("wax+"):
            return UNKNOWN
        self.changes.record_write(self.resolve_path(path))
        return FileValue(self.resolve_path(path))

    def record_copy(self, source: Any, target: Any, function: str) -> None:
        source, target = self.resolve_path(source), self.resolve_path(target)
        if function != "shutil.copytree" and self.changes.is_directory(target):
            target = posixpath.join(target, posixpath.basename(source))
        self.changes.record_copy(source, target)
        if "copy" not in function:
            self.changes.record_removal(source, recursive=True)
