"""Exempts a page, a query or a single script in a project that contains documents and no program."""

import os
import re
from collections.abc import Sequence

from .source_paths import (
    EXCLUDED_DIRECTORIES,
    SourcePaths,
    WorkspaceContext,
    get_extension,
    has_source_name,
    split_words,
)

MAX_SCANNED_ENTRIES = 2000
DOCUMENTS_PER_EXTRA_SCRIPT = 20
NOTE_SUFFIXES = tuple(
    split_words(".md .markdown .txt .rst .org .adoc .tex .csv .tsv .pdf .doc .docx .odt .xls .xlsx .ods")
)
PAGE_EXTENSIONS = split_words("html htm xhtml css sql graphql gql ipynb")
# The empty extension is that of a script with a `#!` line.
SCRIPT_EXTENSIONS = {"", *split_words("py js mjs cjs ts sh bash zsh fish ps1 bat cmd rb pl r jl lua awk")}
BUILD_MANIFESTS = split_words("""
    package.json deno.json pyproject.toml setup.py setup.cfg cargo.toml go.mod pom.xml build.gradle gemfile
    composer.json mix.exs cmakelists.txt pubspec.yaml dbt_project.yml
""")
PROGRAM_PATH = re.compile(
    r"(?:^|/)(?:(?:src|lib|app|tests?|migrations)/|test_|__init__|.*[._](?:test|spec)\.)"
)
# A new software project also starts with these files, so they are no evidence of notes.
PROJECT_DOCUMENT = re.compile(
    r"^(?:readme|licen[cs]e|copying|changelog|contributing|agents|claude|hermes|todo|docs/)"
    r"|(?<![a-z])(?:superpowers|specs?|design|prd|requirements)(?![a-z])|^plans?[./]"
)


def is_exempt_write(paths: Sequence[str], context: WorkspaceContext) -> bool:
    """Return True if the absolute source `paths` are pages, queries or one script in a notes project.

    An empty project is a new program, and a remote one cannot be inspected: neither is exempt.
    """
    if not (paths and context.local):
        return False
    source_paths = SourcePaths(context)
    directory = source_paths.resolve_symlinks(paths[0].rpartition("/")[0] or source_paths.root)
    root = source_paths.find_work_tree(directory) or source_paths.resolve_symlinks(source_paths.root)
    real_paths = [os.path.realpath(path).replace("\\", "/") for path in paths if "/" in path]
    new_files = {path.removeprefix(f"{root}/").lower() for path in real_paths if path.startswith(f"{root}/")}
    if len(new_files) < len(paths) or any(map(_indicates_program, new_files)):
        return False
    files = _list_files(root)
    document_count = sum(file.endswith(NOTE_SUFFIXES) and not PROJECT_DOCUMENT.search(file) for file in files)
    if not document_count:
        return False
    sources = set(filter(has_source_name, files))
    if any(map(_indicates_program, sources)):
        return False
    scripts = set(filter(_is_script, sources))
    script_count = len(scripts | set(filter(_is_script, new_files)))
    return (
        document_count >= max(2 * len(scripts), len(sources) // 4)
        and script_count <= 1 + document_count // DOCUMENTS_PER_EXTRA_SCRIPT
    )


def _is_script(file: str) -> bool:
    return get_extension(file) not in PAGE_EXTENSIONS or file == "index.html"


def _indicates_program(source_file: str) -> bool:
    is_standalone = get_extension(source_file) in PAGE_EXTENSIONS | SCRIPT_EXTENSIONS
    return not is_standalone or "*" in source_file or bool(PROGRAM_PATH.search(source_file))


def _list_files(root: str) -> set[str]:
    """Return the lower-case relative paths of visible files, or an empty set if one is a build manifest."""
    files: set[str] = set()
    entry_count = 0
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = sorted(d for d in subdirectories if d[0] != "." and d not in EXCLUDED_DIRECTORIES)
        lower_names = [name.lower() for name in names[:MAX_SCANNED_ENTRIES] if name[0] != "."]
        if not BUILD_MANIFESTS.isdisjoint(lower_names):
            return set()
        prefix = f"{directory}/"[len(root) + 1 :].replace("\\", "/").lower()
        files.update(prefix + name for name in lower_names)
        entry_count += 5 + len(names)
        if entry_count > MAX_SCANNED_ENTRIES:
            break
    return files
