"""Calendar tasks for tool-using agents, with rewards proved by CP-SAT.

Its exports and `slotproof.v1` are the public API. docs/reference/python.md lists them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from slotproof._exports import *  # noqa: F403
else:
    # The exports load on first use, because the services and their workers import this package too.
    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            exports = vars(import_module("slotproof._exports"))
            public = sorted(each for each in exports if not each.startswith("_"))
            globals().update({each: exports[each] for each in public}, __all__=public)
        if name not in globals():
            raise AttributeError(f"module 'slotproof' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
