"""Versioned JSON files, written atomically. Loading one never runs code."""

import json
import math
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from ..blocks.errors import BlockidError, suggestion

Document = dict[str, Any]

FORMAT_VERSION = 1
LARGEST_FILE = 256 * 2**20


class Storable:
    """What `save` writes and `load` brings back. A subclass names its kind: `class A(Storable, kind="a")`."""

    kinds: ClassVar[dict[str, type["Storable"]]] = {}
    kind: ClassVar[str]
    definers: ClassVar[list[Callable[[], object]]] = []
    """Each imports a part of the library that defines more kinds, and that may not have been used yet."""

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls.kind, Storable.kinds[kind] = kind, cls

    def to_document(self) -> Document:
        raise NotImplementedError

    @classmethod
    def from_document(cls, document: Document, custom: Mapping[str, Any]) -> Self:
        """`custom` holds the user's own block classes and functions, by name."""
        raise NotImplementedError

    def save(self, path: str | PathLike[str]) -> None:
        document = {"format": "blockid", "version": FORMAT_VERSION, **stored(self)}
        write_atomically(path, (_readable(document) + "\n").encode(errors="backslashreplace"))


def stored(item: Storable) -> Document:
    return {"kind": item.kind, **item.to_document()}


def restore(document: Document, custom: Mapping[str, Any]) -> Any:
    kind = document["kind"]
    if kind not in Storable.kinds:
        for define in Storable.definers:
            define()
    if kind not in Storable.kinds:
        raise BlockidError(f"nothing of the kind {kind!r} can be loaded. {suggestion(kind, Storable.kinds)}")
    return Storable.kinds[kind].from_document(document, custom)


def load(path: str | PathLike[str], custom: Iterable[Any] | Mapping[str, Any] = ()) -> Any:
    """The graph, fit, stepper or online estimator in a file.

    A file holds only the names of your own block classes and functions, so pass those in `custom`.
    """
    file, named = as_path(path), _by_name(custom)
    try:
        return restore(_read_document(file), named)
    except BlockidError as error:
        raise BlockidError(f"{path}: {error}") from None
    except OSError as error:
        raise BlockidError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise BlockidError(f"{path} is damaged or is not a blockid file ({cause}). Save it again.") from None


def _by_name(custom: Any) -> Mapping[str, Any]:
    if isinstance(custom, Mapping):
        return custom
    items = list(custom) if isinstance(custom, Iterable) else [custom]
    if not all(hasattr(item, "__name__") for item in items):
        raise BlockidError("custom is a list of your own functions and block classes, or a dict of them by name.")
    return {item.__name__: item for item in items}


def _read_document(path: Path) -> Document:
    if path.stat().st_size > LARGEST_FILE:
        raise BlockidError(f"the file is over {LARGEST_FILE // 2**20} MB, which no model is. Is it data? Use read().")
    content = path.read_bytes()
    document = json.loads(content, object_pairs_hook=_without_repeats, parse_float=_finite, parse_constant=_finite)
    if not isinstance(document, dict) or document.get("format") != "blockid":
        raise BlockidError('this is not a blockid file, which has "format": "blockid". For data, use read().')
    if document["version"] != FORMAT_VERSION:
        raise BlockidError(
            f"the file has format version {document['version']!r}, and this blockid reads version "
            f"{FORMAT_VERSION}. Upgrade blockid."
        )
    return document


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise BlockidError(f"{literal:.40} is not a finite number. Write one that is, or null for no limit.")
    return number


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    document: Document = {}
    for key, value in pairs:
        if key in document:
            raise BlockidError(f"{key!r} is given twice. Rename or remove one.")
        document[key] = value
    return document


def _readable(value: Any, indent: str = "") -> str:
    """JSON in which whatever fits a line stays on it."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if not isinstance(value, dict) or len(text) <= 100:
        return text
    inner = indent + "  "
    entries = (f"{inner}{_readable(key)}: {_readable(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


def as_path(path: Any) -> Path:
    """The name of a file, checked."""
    if not isinstance(path, str | PathLike) or "\0" in str(path):
        raise BlockidError(f"{path!r:.60} is not the name of a file. Give it as text or as a Path.")
    return Path(path)


def checked_suffix(path: Any, allowed: Collection[str], what: str) -> str:
    """The suffix, in lower case, of the file in which to write `what`."""
    suffix = as_path(path).suffix.lower()
    if suffix not in allowed:
        raise BlockidError(f"Cannot write {what} to {str(path)!r}: end the name with {' or '.join(allowed)}.")
    return suffix


def write_atomically(path: str | PathLike[str], content: str | bytes) -> None:
    """Write a file whole or not at all: on any failure, what was there before is untouched."""
    try:
        target = as_path(path).resolve()
        if target.exists() and not target.is_file():
            raise BlockidError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
        _replace(target, content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise BlockidError(f"Cannot write {path}: {error.strerror}. Check the folder and its free space.") from None


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
