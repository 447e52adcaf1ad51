"""Importing this module makes `.hermes-plugin/` importable as `superpowers_plugin`. Standard library only."""

import importlib.util
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PLUGIN_DIRECTORY = ROOT / ".hermes-plugin"

_spec = importlib.util.spec_from_file_location("superpowers_plugin", PLUGIN_DIRECTORY / "__init__.py")
sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[_spec.name])
