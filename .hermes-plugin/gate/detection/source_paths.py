"""Classifies paths as source files. Paths are absolute strings with forward slashes on every system."""

# Paths of another system cannot be `Path` objects, and `os.path` is several times faster.
# ruff: noqa: PTH109, PTH110, PTH111

import ntpath
import os
import posixpath
import re
from dataclasses import dataclass

from .gitignore import IgnoreRule, evaluate_rules, list_exclude_files, read_rules

UNKNOWN = "\0"
"""Placeholder in a word or path for text that is known only at run time."""


def split_words(text: str) -> frozenset[str]:
    """Return the whitespace-separated words of `text`."""
    return frozenset(text.split())


SOURCE_EXTENSIONS = split_words("""
    py pyi pyx pxd pyw ipynb js jsx mjs cjs ts tsx mts cts coffee vue svelte astro c h cc cpp cxx hh hpp hxx
    cu cuh ino m mm rs go zig nim cr odin java kt kts scala groovy clj cljs cljc cs fs fsx vb swift dart rb
    rake php pl pm lua r jl ex exs erl hrl gleam hs ml mli elm purs lisp el scm rkt tcl f f90 f95 pas adb ads
    cob asm v sv vhd vhdl sol gd glsl hlsl wgsl sh bash zsh fish bats ps1 psm1 bat cmd awk vim sql graphql gql
    proto feature css scss sass less styl html htm xhtml j2 jinja jinja2 njk hbs handlebars mustache ejs erb
    haml slim pug twig liquid tmpl tpl gohtml templ jsp cshtml razor heex eex xaml qml
""")
CONFIG_FILE_NAME = re.compile(r"(?:[\w.-]+\.(?:config|conf)(?:\.\w+)?|\.\w+rc)\.[cm]?[jt]s")
EXCLUDED_DIRECTORIES = split_words("""
    .git .superpowers node_modules __pycache__ site-packages .venv venv .tox .nox .mypy_cache .pytest_cache
    .ruff_cache .next .nuxt .svelte-kit htmlcov
""")
BUILD_DIRECTORIES = split_words("build dist target out coverage tmp .cache")
"""Top-level directories that are treated as ignored outside a git work tree."""
FILESYSTEM_ROOT = re.compile(r"(?:[a-zA-Z]:)?/?")
REMOTE_HOME = re.compile(r"/~|/root|(?:[a-zA-Z]:)?/(?:home|Users)/[^/]+")
TEMPORARY_DIRECTORY = re.compile(r"(?:/private)?(?:/tmp|/var/tmp|/var/folders)(?:/|$)")


@dataclass(frozen=True)
class WorkspaceContext:
    cwd: str
    """The terminal's current directory."""
    root: str
    """The session's working directory."""
    hermes_home: str
    local: bool
    """False on a remote or container terminal, whose file system cannot be inspected."""


def get_extension(path: str) -> str:
    """Return the lower-case extension of `path` without its dot, or an empty string."""
    stem, _, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if stem else ""


def has_source_name(path: str) -> bool:
    """Return True if the file name of `path` denotes code, a test, a style sheet or a template."""
    return get_extension(path) in SOURCE_EXTENSIONS and not CONFIG_FILE_NAME.fullmatch(
        path.rpartition("/")[2]
    )


class SourcePaths:
    """Resolves and classifies the paths of one tool call. Its caches must not outlive that call."""

    def __init__(self, context: WorkspaceContext) -> None:
        self.local = context.local
        self._windows = bool(ntpath.splitdrive(context.root or context.cwd)[0])
        self.home = os.path.expanduser("~").replace("\\", "/") if context.local else "/~"
        start = os.getcwd() if context.local else "/remote"
        self.root = self.resolve(context.root or context.cwd or ".", start)
        self.cwd = self.resolve(context.cwd or ".", self.root)
        self.hermes_home = self.resolve(context.hermes_home or UNKNOWN, self.root)
        self.new_work_trees: set[str] = set()
        self._real_paths: dict[str, str] = {}
        self._work_trees: dict[str, str | None] = {}
        self._rules: dict[str, tuple[IgnoreRule, ...]] = {}
        self._ignored: dict[tuple[str, bool], bool] = {}

    def resolve(self, path: str, cwd: str) -> str:
        """Return `path` as a normalized absolute path, relative to `cwd`, or `UNKNOWN`."""
        if path == "~" or path.startswith(("~/", "~\\")):
            path = self.home + path[1:]
        if path.startswith((UNKNOWN, "~")) or len(path) > 4096:
            return UNKNOWN
        if self._windows:
            # Hermes's terminal on Windows is Git Bash, which spells C:\ as /c/.
            path = ntpath.join(
                cwd, re.sub(r"^/([a-zA-Z])(?:/|$)", lambda drive: f"{drive[1].upper()}:/", path)
            ).replace("\\", "/")
        else:
            path = posixpath.join(cwd, path)
        return UNKNOWN if path.startswith(UNKNOWN) else posixpath.normpath(path)

    def is_temporary_script(self, path: str) -> bool:
        """Return True if `path` is in a temporary directory and outside every project."""
        is_temporary = (
            TEMPORARY_DIRECTORY.match(path) or "/.superpowers/" in path or "/AppData/Local/Temp/" in path
        )
        return bool(is_temporary) and not self.is_in_project(path, is_directory=False)

    def is_in_project(self, path: str, *, is_directory: bool) -> bool:
        """Return True if `path` is in a project and is neither ignored nor excluded."""
        if path.startswith(UNKNOWN):
            return False
        path = path.replace(UNKNOWN, "*")
        directory, name = (path, "") if is_directory else posixpath.split(path)
        directory = self.resolve_symlinks(directory)
        if self._get_relative_segments(directory, self.hermes_home) is not None:
            return False
        if root_directory := self.find_work_tree(directory):
            segments = directory[len(root_directory) :].split("/")
            path = f"{directory}/{name}" if name else directory
            return EXCLUDED_DIRECTORIES.isdisjoint(segments) and not self._is_ignored(
                path, root_directory, is_directory
            )
        roots = [self.root] if self.local or TEMPORARY_DIRECTORY.match(self.cwd) else [self.root, self.cwd]
        for root in roots:
            names = self._get_relative_segments(directory, root)
            if names is not None and self._is_valid_root(root):
                return EXCLUDED_DIRECTORIES.isdisjoint(names) and BUILD_DIRECTORIES.isdisjoint(names[:1])
        return False

    def find_work_tree(self, directory: str) -> str | None:
        """Return the root of the git work tree that contains `directory`, or None."""
        if directory not in self._work_trees:
            root_directory: str | None = directory
            while root_directory and not (
                root_directory in self.new_work_trees
                or (self.local and os.path.exists(f"{root_directory}/.git"))
            ):
                root_directory = root_directory.rpartition("/")[0]
            self._work_trees[directory] = (
                root_directory if root_directory and self._is_valid_root(root_directory) else None
            )
        return self._work_trees[directory]

    def add_work_tree(self, directory: str) -> None:
        """Treat `directory` as a git work tree, because the tool call runs `git init` in it."""
        self.new_work_trees.add(self.resolve_symlinks(directory))
        self._work_trees.clear()

    def resolve_symlinks(self, directory: str) -> str:
        """Return the real path of `directory`, or `directory` itself if it is not on this file system."""
        if (
            not self.local
            or UNKNOWN in directory
            or FILESYSTEM_ROOT.fullmatch(directory)
            or self._windows != (os.name == "nt")
        ):
            return directory
        if directory not in self._real_paths:
            real_path = os.path.realpath(directory)
            self._real_paths[directory] = real_path.replace("\\", "/") if self._windows else real_path
        return self._real_paths[directory]

    def _is_valid_root(self, directory: str) -> bool:
        is_home = (
            self._get_relative_segments(self.resolve_symlinks(directory), self.home) == [""]
            if self.local
            else REMOTE_HOME.fullmatch(directory)
        )
        return not is_home and not FILESYSTEM_ROOT.fullmatch(directory)

    def _get_relative_segments(self, directory: str, root_directory: str) -> list[str] | None:
        directory, root_directory = f"{directory}/", f"{self.resolve_symlinks(root_directory)}/"
        if self._windows:
            directory, root_directory = directory.lower(), root_directory.lower()
        return directory[len(root_directory) :].split("/") if directory.startswith(root_directory) else None

    def _is_ignored(self, path: str, root_directory: str, is_directory: bool) -> bool:
        if path == root_directory or not self.local:
            return False
        if (path, is_directory) not in self._ignored:
            directory = path.rpartition("/")[0]
            self._ignored[path, is_directory] = self._is_ignored(
                directory, root_directory, True
            ) or self._matches_ignore_rule(path, root_directory, is_directory)
        return self._ignored[path, is_directory]

    def _matches_ignore_rule(self, path: str, root_directory: str, is_directory: bool) -> bool:
        directory = path
        while directory != root_directory:
            directory = directory.rpartition("/")[0]
            if directory not in self._rules:
                shared = list_exclude_files(root_directory, self.home) if directory == root_directory else []
                self._rules[directory] = sum(map(read_rules, [*shared, f"{directory}/.gitignore"]), ())
            is_ignored = evaluate_rules(
                self._rules[directory], path[len(directory) + 1 :].split("/"), is_directory
            )
            if is_ignored is not None:
                return is_ignored
        return False
