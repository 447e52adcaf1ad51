"""Code that runs under Hermes's, a sandbox's or the user's interpreter works on Python 3.11."""

import ast
import json
import sys

import pytest
import uv

from hermes_superpowers.core import processes
from support.tools import ROOT

PLUGIN_FILES = sorted((ROOT / ".hermes-plugin").rglob("*.py"))
GUEST_FILES = sorted((ROOT / "src/hermes_superpowers/guest").rglob("*.py"))
OTHER_FILES = [
    ROOT / "__init__.py",
    *(path for directory in ("skills", "evals", "examples") for path in (ROOT / directory).rglob("*.py")),
]

# Python 3.11 evaluates annotations on import, so compiling alone would miss an unquoted forward reference.
IMPORT_SCRIPT = """
import importlib, json, sys
from unittest.mock import MagicMock
root, files, modules = json.load(sys.stdin)
for path in files:
    compile(open(path, "rb").read(), path, "exec")
sys.path[:0] = [root + "/src", root + "/tests"]
sys.modules.update(dict.fromkeys(["psutil", "libtmux", "libtmux.exc"], MagicMock()))
import support.plugin
for name in modules:
    importlib.import_module(name)
"""


def import_on_python_311(files, modules):
    find_command = [uv.find_uv_bin(), "python", "find", "--no-project", "3.11"]
    python = processes.run_process(find_command, timeout=60).stdout.strip()
    if not python:
        pytest.skip("Python 3.11 is not installed")
    request = json.dumps([str(ROOT), list(map(str, files)), modules])
    return processes.run_process([python, "-I", "-B", "-c", IMPORT_SCRIPT], stdin=request, timeout=120)


def get_module_name(path, directory):
    return ".".join(path.relative_to(directory).with_suffix("").parts).removesuffix(".__init__")


def test_plugin_and_guest_modules_import_on_python_311():
    modules = [
        get_module_name(path, ROOT).replace(".hermes-plugin", "superpowers_plugin") for path in PLUGIN_FILES
    ]
    # The modules directly under `guest/` that Hermes loads need its packages; their own tests import them.
    modules += [get_module_name(path, ROOT / "src") for path in GUEST_FILES if path.parent.name != "guest"]
    completed = import_on_python_311(PLUGIN_FILES + GUEST_FILES + OTHER_FILES, modules)
    assert completed.returncode == 0, completed.stderr


def test_newer_syntax_fails_on_python_311(tmp_path):
    path = tmp_path / "newer.py"
    path.write_text("try:\n    pass\nexcept OSError, ValueError:\n    pass\n")
    assert "SyntaxError" in import_on_python_311([path], []).stderr


def test_plugin_imports_only_the_standard_library():
    """The plugin looks up Hermes's modules by name, because any of them may be missing."""
    packages = set()
    for node in (node for path in PLUGIN_FILES for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            packages |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            packages.add(node.module.partition(".")[0])
    assert "json" in packages
    assert packages <= sys.stdlib_module_names
