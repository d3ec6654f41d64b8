"""Named arrays as signals and constants, and numpy's files of them. Nothing is unpickled."""

import io
import math
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...blocks.errors import BlockidError
from ..clock import seconds
from ..record import as_signal
from .contents import Contents, final_names, requested
from .options import MOST_COLUMNS, MOST_VALUES, Options, check_size
from .timing import may_give_time

# Beside signals ten times as long, a list this short is a set of coefficients.
_MOST_COEFFICIENTS = 32
_KINDS = {"O": "a cell array or an object", "c": "complex", "V": "an array of structures"}


def read_npz(archive: zipfile.ZipFile, options: Options) -> Contents:
    """The arrays of a .npz file."""
    members = [name for name in archive.namelist() if name.endswith(".npy")]
    return array_contents({name.removesuffix(".npy"): _load(archive.read(name)) for name in members}, options)


def read_npy(raw: bytes, options: Options) -> Contents:
    """The columns of a .npy file."""
    return array_contents({"": _load(raw)}, options)


def _load(raw: bytes) -> Any:
    """One array, or an empty object in place of an array that would have to be unpickled."""
    stream, npy = io.BytesIO(raw), np.lib.format
    header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = header(stream)
    check_size(math.prod(shape), MOST_VALUES, "values")
    return np.array(None) if dtype.hasobject else np.load(io.BytesIO(raw), allow_pickle=False)


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    array = np.squeeze(value) if isinstance(value, np.ndarray | np.generic) or np.isscalar(value) else np.array(None)
    if type(value).__name__.startswith("Matlab"):
        yield name, np.array(None)
    elif array.dtype.names and (array.ndim == 0 or not array.dtype.hasobject):
        for field in array.dtype.names:
            inner = array[field].item() if array.dtype.hasobject else array[field]
            yield from _fields(f"{name}.{field}" if name else field, inner)
    else:
        yield name, array


def array_contents(variables: dict[str, Any], options: Options) -> Contents:
    """Vectors and the columns of matrices become signals, and single numbers constants."""
    arrays = dict(field for name, value in variables.items() for field in _fields(name, value))
    unfit = {name: why for name, array in arrays.items() if (why := _why_unfit(array))}
    numeric = {n: a for n, a in arrays.items() if n not in unfit and a.size and a.dtype.kind in "fiubMm"}
    longest = max((max(array.shape, default=1) for array in numeric.values()), default=0)
    contents, columns = Contents(nameless="" in numeric and not options.names), {}
    for name, array in numeric.items():
        if array.ndim == 0 or array.size <= min(_MOST_COEFFICIENTS, longest / 10):
            places = [name + (str(list(at)) if at else "") for at in np.ndindex(array.shape)]
            if array.dtype.kind not in "Mm":
                contents.constants.update(zip(places, map(float, array.flat), strict=True))
        else:
            columns.update(_columns(name, array, {len(a) for a in numeric.values() if a.ndim == 1}))
    columns = dict(zip(final_names(list(columns), options), columns.values(), strict=True))
    wanted = requested([*columns, *unfit], options)
    _report(
        [f"{name!r} is {unfit[name]}" for name in wanted if name in unfit],
        bool(options.columns or not columns),
    )
    lengths = {len(columns[name]) for name in wanted if name in columns}
    for name, column in columns.items():
        timed = column.dtype.kind in "Mm"
        if name in wanted or (len(column) in lengths and (timed or may_give_time(name, "", options))):
            values = seconds(column) if timed else as_signal(column[: options.rows], name)
            gaps = np.isin(values, [value for value in options.missing if not isinstance(value, str)])
            contents.columns[name] = np.where(gaps, np.nan, values)[: options.rows]
            contents.stamped += [name] if timed else []
    if len({len(column) for column in contents.columns.values()}) > 1:
        sizes = ", ".join(f"{name!r} has {len(column)}" for name, column in list(contents.columns.items())[:12])
        raise BlockidError(f"Its signals differ in length: {sizes}. Pick those of one length with columns=.")
    return contents


def _why_unfit(array: Any) -> str | None:
    if array.ndim > 2:
        return f"an array of {array.ndim} dimensions"
    return _KINDS.get(array.dtype.kind) if array.size else None


def _columns(name: str, array: Any, lengths: set[int]) -> dict[str, Any]:
    """A vector, or a matrix's signals. Time runs along the side that matches a vector, else the longer."""
    if array.ndim == 1:
        return {name or "column1": array}
    rows, columns = ((size in lengths and size > _MOST_COEFFICIENTS, size) for size in array.shape)
    signals = array.T if rows >= columns else array
    check_size(len(signals), MOST_COLUMNS, "columns")
    return {f"{name}[{at}]" if name else f"column{at + 1}": signal for at, signal in enumerate(signals)}


def _report(unfit: list[str], fatal: bool) -> None:
    message = f"{', '.join(unfit[:12])}, not a signal. Save each signal as a plain vector of real numbers."
    if unfit and fatal:
        raise BlockidError(f"Variable {message}")
    if unfit:
        warnings.warn(f"Left out of the record: {message}", stacklevel=2)
