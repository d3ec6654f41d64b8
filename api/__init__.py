"""Block-diagram simulation and system identification."""

import typing as _typing
from importlib import import_module as _import_module

from .blocks import *
from .graph import *
from .graph.files import Storable as _Storable

_EXPORTING = ("blocks", "graph", "identify", "structures")


def _public_names() -> list[str]:
    """Import every part, and bring its names here. A program that only simulates never pays for this."""
    parts = [_import_module(f".{name}", __name__) for name in _EXPORTING]
    exported = {name: getattr(part, name) for part in parts for name in part.__all__}
    globals().update(exported, plants=_import_module(".plants", __name__))
    return ["plants", *exported]


_Storable.definers.append(_public_names)

if _typing.TYPE_CHECKING:
    from . import plants as plants
    from .identify import *
    from .structures import *
else:

    def __getattr__(name):
        if name in ("plants", *_EXPORTING):
            return _import_module(f".{name}", __name__)
        if name == "__all__":
            return _public_names()
        if not name.startswith("_") and name in _public_names():
            return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*_public_names(), *globals()})
