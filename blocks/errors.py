"""The one exception that users meet, and the wording that messages and labels share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_MOST_NAMES_LISTED = 12


class BlockidError(ValueError):
    """Something the caller can put right. The message names the place, the cause and what to try."""


def listing(names: Iterable[str]) -> str:
    """The names in quotes, cut short when there are many."""
    quoted = [repr(name) for name in names]
    hidden = len(quoted) - _MOST_NAMES_LISTED
    return ", ".join(quoted[:_MOST_NAMES_LISTED]) + (f" and {hidden} more" if hidden > 0 else "")


def printable(text: str) -> str:
    """A user's text on one line: line breaks and other unprintable characters become spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def suggestion(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    names = [str(choice) for choice in choices]
    if close := get_close_matches(str(name), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from {listing(names)}." if names else "There is none to choose from."


@contextmanager
def blaming(block: str) -> Iterator[None]:
    """Name the block in any error that its settings or equations raise."""
    try:
        yield
    except (ValueError, TypeError, ArithmeticError, LookupError, AttributeError) as error:
        cause = error if isinstance(error, BlockidError) else f"{type(error).__name__}: {error}"
        raise BlockidError(f"Block {block!r}: {cause}") from error
