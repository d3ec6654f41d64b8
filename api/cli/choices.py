"""Ready-made models, identifiers and signals, each written as `name` or `name:key=value,key=value`."""

import ast
import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .. import identify, plants
from ..blocks import Quantizer
from ..blocks.errors import BlockidError, suggestion
from ..graph import SignalGraph
from ..graph.files import load
from ..identify import Fit, Identifier
from ..plants import excitation
from ..plants.parts import Options

T = TypeVar("T")
_WORDS = {"true": True, "false": False, "none": None}
_READY_MADE = dict(inspect.getmembers(plants, inspect.isfunction))

SIGNALS = {name: maker for name, maker in _READY_MADE.items() if maker.__module__ == excitation.__name__}
STRUCTURES = {
    name: maker
    for name, maker in _READY_MADE.items()
    if maker.__annotations__.get("return") is SignalGraph and "graph" not in maker.__annotations__
}
IDENTIFIERS = {
    name: kind
    for name, kind in vars(identify).items()
    if isinstance(kind, type) and issubclass(kind, Identifier) and not name.endswith("Identifier")
}


def _key(text: str) -> str:
    return text.partition(":")[0].strip().lower().replace("-", "").replace("_", "")


def is_one_of(text: str, names: Collection[str]) -> bool:
    return _key(text) in map(_key, names)


def _chosen(text: str, choices: Mapping[str, T], what: str) -> T:
    """Case, hyphens and underscores do not matter."""
    for name, choice in choices.items():
        if _key(name) == _key(text):
            return choice
    raise BlockidError(f"There is no {what} {text.partition(':')[0]!r}. {suggestion(text.partition(':')[0], choices)}")


def settings(text: str, allowed: Collection[str]) -> dict[str, Any]:
    """What follows the colon. It is parsed, never run: values are numbers, words and lists of them."""
    name, _, given = text.partition(":")
    try:
        match ast.parse(f"_({given})", mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=keywords):
                found = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
            case _:
                raise SyntaxError
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise BlockidError(
            f"Cannot read {text!r:.80}. Write {name}:key=value,key=value with a number, word or [list] for each value."
        ) from None
    if len(found) < len(keywords):
        raise BlockidError(f"{text!r:.80} gives a setting twice. Remove one.")
    if unknown := [key for key in found if key not in allowed]:
        raise BlockidError(f"{name} has no setting {unknown[0]!r}. {suggestion(unknown[0], allowed)}")
    return found


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.lower(), node.id)
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(map(_value, node.elts))
    return ast.literal_eval(node)


def keywords(function: Callable[..., Any]) -> list[str]:
    return [name for name, x in inspect.signature(function).parameters.items() if x.kind != x.VAR_KEYWORD]


def identifier(text: str) -> Identifier:
    kind = _chosen(text, IDENTIFIERS, "identifier")
    return kind(**settings(text, kind.own_fields()))


def structure(text: str) -> SignalGraph:
    """In place of the library's `sensor`, a structure takes a quantizer's `thresholds` and `levels`."""
    maker = _chosen(text, STRUCTURES, "file or ready-made structure")
    if "options" not in inspect.signature(maker).parameters:
        return maker(**settings(text, keywords(maker)))  # type: ignore[no-any-return]
    shared = [name for name in Options.__annotations__ if name != "sensor"]
    given = settings(text, [*keywords(maker), *shared, "thresholds", "levels"])
    if sensor := {name: given.pop(name) for name in ("thresholds", "levels") if name in given}:
        given["sensor"] = Quantizer(**sensor)
    return maker(**given)  # type: ignore[no-any-return]


def is_model_file(text: str) -> bool:
    return text.lower().endswith(".json")


def model(text: str) -> SignalGraph | Fit:
    """A saved graph or fit, or a ready-made structure."""
    if not is_model_file(text):
        if not is_one_of(text, STRUCTURES) and Path(text).suffix and ":" not in text:
            raise BlockidError(f"{text!r} stands where the model should. Give a .json file or a ready-made structure.")
        return structure(text)
    loaded = load(text)
    if not isinstance(loaded, SignalGraph | Fit):
        raise BlockidError(f"{text!r} holds a saved {type(loaded).__name__}. Give a saved graph or fit.")
    return loaded


def signal(text: str, samples: int, dt: float | None, seed: int) -> Any:
    """A number, or a ready-made excitation on this clock."""
    try:
        return np.full(samples, float(text))
    except ValueError:
        maker = _chosen(text, SIGNALS, "ready-made signal")
    own = keywords(maker)[1:]
    defaults = {name: value for name, value in {"dt": dt or 1.0, "seed": seed}.items() if name in own}
    return maker(samples, **defaults | settings(text, own))
