"""Open a file, tell its format, and hand it to that format's reader."""

import csv
import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...blocks.errors import BlockidError, suggestion
from ..record import Record
from .arrays import read_npy, read_npz
from .contents import Contents
from .labview import SIGNATURE, read_labview
from .matlab import read_matlab
from .options import MOST_BYTES, Options, check_size, checked_options
from .text import decode, read_text
from .timing import timed_record
from .workbook import read_workbook

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or a locked Excel workbook",
    b"\x89HDF": "an HDF5 file",
    b"\x1f\x8b": "compressed",
    b"\x80": "a pickle, and loading one could run code",
    b"PAR1": "a Parquet file",
    b"TDSm": "a TDMS file",
    b"PK\x03\x04": "an archive, but not an xlsx or .npz one",
}


def read_file(path: str | os.PathLike[str], **given: Any) -> Record:
    """The record in the file. Every error gains the file's name."""
    if not isinstance(path, str | os.PathLike):
        raise BlockidError(f"bi.read takes the path of a file, not a {type(path).__name__}.")
    try:
        options = checked_options(**given)
        with np.errstate(all="ignore"):  # Infinite or missing times make a clock uneven, with no need to warn.
            return timed_record(_contents(Path(path), options), options)
    except BlockidError as error:
        raise type(error)(f"Cannot read {os.fspath(path)!r}. {error}") from None


def _contents(path: Path, options: Options) -> Contents:
    """The format is told from the first bytes, since instruments put any suffix on their text."""
    raw = _bytes(path)
    if (raw.startswith(b"MATLAB ") and b"MAT-file" in raw[:24]) or (path.suffix.lower() == ".mat" and b"\0" in raw[:4]):
        with _damage_reported(".mat file"):
            return read_matlab(raw, options)
    if raw.startswith(b"\x93NUMPY"):
        with _damage_reported(".npy file"):
            return read_npy(raw, options)
    if raw.startswith(b"PK\x03\x04"):
        with _damage_reported("xlsx or .npz file"), zipfile.ZipFile(io.BytesIO(raw)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), MOST_BYTES, "bytes unpacked")
            if "xl/workbook.xml" in archive.namelist():
                return read_workbook(raw, options)
            if any(name.endswith(".npy") for name in archive.namelist()):
                return read_npz(archive, options)
    for signature, what in _OTHER_FORMATS.items():
        if raw.startswith(signature):
            raise BlockidError(f"It is {what}. Save the data as CSV, xlsx, .mat or .npz.")
    text = decode(raw, options)
    with _damage_reported("table", csv.Error):
        return read_labview(text, options) if text.startswith(SIGNATURE) else read_text(text, options)


def _bytes(path: Path) -> bytes:
    try:
        path = path.expanduser()
        if path.is_file():
            check_size(path.stat().st_size, MOST_BYTES, "bytes")
            if raw := path.read_bytes():
                return raw
            raise BlockidError("It is empty. Export the data again.")
        if path.exists():
            raise BlockidError("It is a folder or a device. Give the path of one file.")
        nearby = os.listdir(path.parent) if path.parent.is_dir() else []
    except (OSError, RuntimeError) as error:
        raise BlockidError(f"The system says: {error}.") from None
    raise BlockidError(f"There is no such file. {suggestion(path.name, nearby) if nearby else 'Check the folder.'}")


@contextmanager
def _damage_reported(what: str, expected: type[Exception] = Exception) -> Iterator[None]:
    """The binary formats' libraries raise a dozen kinds of error on a damaged file."""
    try:
        yield
    except BlockidError:
        raise
    except expected as error:
        raise BlockidError(f"It is not a whole, valid {what} ({error!s:.120}). Copy or export it again.") from None
