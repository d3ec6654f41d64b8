"""What a caller may say about a file, and how large a file may be."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...blocks.errors import BlockidError

MOST_BYTES = 2 * 2**30
MOST_VALUES = 250_000_000
MOST_COLUMNS = 20_000

Mark = Literal[".", ","]


class Options(BaseModel):
    """The keywords of `read`, checked."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    columns: list[str] | None = None
    names: list[str] | None = None
    time: str | Literal[False] | None = None
    time_unit: str | None = None
    time_format: str | None = None
    dt: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    sheet: str | int | None = None
    skip: Annotated[int, Field(ge=0)] | None = None
    rows: Annotated[int, Field(gt=0)] | None = None
    missing: list[str | float] = []
    separator: Annotated[str, Field(pattern=r"^[\t !#-,/:-@^-`|~]$")] | None = None
    decimal: Mark | None = None
    encoding: str | None = None


def checked_options(**given: Any) -> Options:
    """The options, with a lone name or value standing for a list of one."""
    for name in ("columns", "names", "missing"):
        if isinstance(given[name], str | int | float):
            given[name] = [given[name]]
    try:
        options = Options(**given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise BlockidError(f"{name}={given[name]!r:.60} is not valid. See help(bi.read).") from None
    if options.separator == options.decimal == ",":
        raise BlockidError("The comma cannot be both separator and decimal mark. Leave one option out.")
    return options


def check_size(amount: int, most: int, what: str) -> None:
    """Refuse a file that would not fit in memory."""
    if amount > most:
        raise BlockidError(f"It has {amount:,} {what}, and the limit is {most:,}. Split it into smaller files.")
