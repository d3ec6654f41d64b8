"""MATLAB's .mat files, up to version 7."""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Iterator

from ...blocks.errors import BlockidError
from .arrays import array_contents
from .contents import Contents
from .options import MOST_BYTES, MOST_VALUES, Options, check_size

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_SPARSE, _COMPLEX = 5, 0x800
_PLAIN_CLASSES = range(4, 16)


def read_matlab(raw: bytes, options: Options) -> Contents:
    """The file's variables, with a structure's fields as 'structure.field'."""
    from scipy.io import loadmat

    if raw.startswith(b"MATLAB 7.3"):
        raise BlockidError("It is in MATLAB's HDF5 format. Save it again with save(name, '-v7').")
    if b"\0" not in raw[:4]:  # Version 4 begins with a small number, and has no tags.
        _check(memoryview(raw)[_HEADER_BYTES:], "<" if raw[126:128] == b"IM" else ">", MOST_BYTES)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # scipy only warns of a variable that it could not read.
        warnings.simplefilter("ignore", DeprecationWarning)
        variables = loadmat(io.BytesIO(raw), squeeze_me=True)
    return array_contents({name: value for name, value in variables.items() if name[:2] != "__"}, options)


def _check(data: memoryview, order: str, room: int) -> int:
    """Walk the tags, since a damaged one crashes scipy's reader. Returns the room left for unpacking."""
    for kind, content in _elements(data, order):
        if kind == _COMPRESSED:
            unpacked = zlib.decompressobj().decompress(content, room + 1)
            check_size(MOST_BYTES - room + len(unpacked), MOST_BYTES, "bytes or more unpacked")
            room = _check(memoryview(unpacked), order, room - len(unpacked))
        elif kind == _MATRIX and content:
            _check_matrix(list(_elements(content, order)), order)
            room = _check(content, order, room)
    return room


def _check_matrix(parts: list[tuple[int, memoryview]], order: str) -> None:
    flags = struct.unpack_from(order + "I", parts[0][1])[0]
    sizes = struct.unpack_from(f"{order}{len(parts[1][1]) // 4}i", parts[1][1]) if parts[1][0] == 5 else ()
    check_size(math.prod(sizes), MOST_VALUES, "values in one variable")
    if flags & 0xFF in _PLAIN_CLASSES:
        expected = (6 if flags & 0xFF == _SPARSE else 4) + bool(flags & _COMPLEX)
        if len(parts) != expected or len(sizes) < 2 or any(kind not in _PLAIN_TYPES for kind, _ in parts):
            raise ValueError("a variable has the wrong parts")


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and content of each tagged element. A content of up to four bytes is packed into its tag."""
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from(order + "II", data, at)
        if kind >> 16:
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
            continue
        if at + 8 + size > len(data):
            raise ValueError("it ends in the middle of a variable")
        yield kind, data[at + 8 : at + 8 + size]
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
