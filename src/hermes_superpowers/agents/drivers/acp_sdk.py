"""The ACP SDK's connection, without its typed models, which we do not use and which take 0.4 s to import.

`import acp` loads them all, so its directory gets a second package name whose `__init__` never runs.
"""

import sys
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["Connection", "RequestError"]

if TYPE_CHECKING:
    from acp.connection import Connection
    from acp.exceptions import RequestError
else:
    sys.modules["_bare_acp"] = ModuleType("_bare_acp")
    sys.modules["_bare_acp"].__path__ = find_spec("acp").submodule_search_locations
    from _bare_acp.connection import Connection
    from _bare_acp.exceptions import RequestError
