"""Blocks as JSON. A user's class or function is stored by name only, and supplied again on loading."""

import math
from collections.abc import Mapping
from typing import Any

from .. import blocks as library
from ..blocks.block import Block
from ..blocks.errors import BlockidError, blaming, suggestion
from ..blocks.frozen import Frozen
from ..blocks.parameters import Free
from .files import Document

_BUILT_IN: dict[str, Any] = {
    name: kind for name, kind in vars(library).items() if isinstance(kind, type) and issubclass(kind, Block | Free)
}


def encode_blocks(blocks: Mapping[str, Block]) -> Document:
    document = {}
    names: dict[str, Any] = dict(_BUILT_IN)
    for key, block in blocks.items():
        with blaming(key):
            document[key] = _encode(block, names)
    return document


def decode_blocks(document: Document, custom: Mapping[str, Any]) -> dict[str, Block]:
    if not document:
        raise BlockidError("the graph has no blocks.")
    blocks = {}
    for key, entry in document.items():
        with blaming(key):
            blocks[key] = _decode(entry, custom)
    return blocks


def _encode(value: Any, names: dict[str, Any]) -> Any:
    """A frozen model becomes its "type" and the fields that differ from their defaults."""
    if isinstance(value, Frozen):
        kind = type(value)
        fields = sorted(kind.model_fields.items(), key=lambda item: not item[1].repr)
        changed = (name for name, field in fields if getattr(value, name) != field.default)
        return {"type": _stored_name(kind, names)} | {name: _encode(getattr(value, name), names) for name in changed}
    if isinstance(value, Mapping):
        return {"type": "dict", "items": {key: _encode(item, names) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encode(item, names) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, str | float | int):
        return value
    if callable(value) and getattr(value, "__name__", "").isidentifier():
        return {"type": "function", "name": _stored_name(value, names)}
    raise BlockidError(f"{value!r:.60} cannot be saved. Use numbers, text, or a function defined with def.")


def _stored_name(item: Any, names: dict[str, Any]) -> str:
    """The name of a class or function, which must lead back to it alone."""
    if names.setdefault(item.__name__, item) != item:
        raise BlockidError(f"another class or function is also called {item.__name__}. Rename yours to save it.")
    return str(item.__name__)


def _decode(value: Any, custom: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, custom) for item in value)
    if not isinstance(value, dict):
        return value
    if value["type"] == "dict":
        return {key: _decode(item, custom) for key, item in value["items"].items()}
    if value["type"] == "float":
        return float(value["value"])
    if value["type"] == "function":
        return _supplied(value["name"], custom)
    kind = _supplied(value["type"], {**custom, **_BUILT_IN})
    if not (isinstance(kind, type) and issubclass(kind, Frozen)):
        raise BlockidError(f"{value['type']!r} is not a block class.")
    return kind(**{name: _decode(item, custom) for name, item in value.items() if name != "type"})


def _supplied(name: str, available: Mapping[str, Any]) -> Any:
    if name not in available:
        other = f" Otherwise: {suggestion(name, available)}" if available else ""
        raise BlockidError(f"{name!r} is not built in. If it is your own, use load(path, custom=[{name}]).{other}")
    return available[name]
