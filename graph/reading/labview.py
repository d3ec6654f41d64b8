"""LabVIEW measurement files (.lvm): a table under headers that state its separator and clock."""

import math
import re

from ...blocks.errors import BlockidError
from .cells import number
from .contents import Contents
from .options import Options
from .text import read_text

SIGNATURE = "LabVIEW Measurement"


def read_labview(text: str, options: Options) -> Contents:
    """One segment of the file."""
    separator = "," if text.startswith(SIGNATURE + ",") else "\t"
    text = re.sub(r"(?s)\*\*\*Start_Special\*\*\*.*?\*\*\*End_Special\*\*\*[^\n]*\n", "", text)
    opening, *segments = re.split(rf"\n(?=Channels{separator})", text)
    header, _, table = _chosen(segments or [opening], options).rpartition("***End_of_Header***")
    stated = {key: cells for key, *cells in (line.split(separator) for line in header.split("\n"))}
    table = re.sub(rf"(?m)^(?:Notes|Test_\w+|UUT_\S+){separator}.*", "", table)
    mark = "," if "Decimal_Separator\t," in opening else "." if "Decimal_Separator" in opening else None
    settled = {"separator": separator, "decimal": options.decimal or mark}
    contents = read_text(table, options.model_copy(update=settled))
    if set(stated.get("X_Dimension", ())) - {"Time", ""}:
        return contents
    axes = [name for name in contents.columns if name.startswith("X_Value")]
    contents.units.update(dict.fromkeys(axes, "s"))
    steps = {number(cell.replace(",", "."), ".") for cell in stated.get("Delta_X", ()) if cell}
    if not axes and len(steps) > 1 and options.dt is None:
        raise BlockidError("Its channels have different Delta_X. Pick those of one rate with columns= and dt=.")
    if not axes and (step := next(iter(steps), None)) and math.isfinite(step):
        contents.constants["Delta_X (s)"] = step
    return contents


def _chosen(segments: list[str], options: Options) -> str:
    if options.sheet is None and len(segments) == 1:
        return segments[0]
    if isinstance(options.sheet, int) and 0 <= options.sheet < len(segments):
        return segments[options.sheet]
    raise BlockidError(
        f"It has {len(segments)} segments, each with its own start time. "
        f"Pick one with sheet=, counting from 0 to {len(segments) - 1}."
    )
