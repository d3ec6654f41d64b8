"""A tracker as plain data. Arrays are kept as their bytes, so that a resumed run goes on to the last bit."""

import base64
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from ...blocks.errors import BlockidError
from ...blocks.parameters import whole_number
from ...graph.files import Document
from ...graph.record import as_step
from ..gauge import Pins
from ..taps import Taps
from .plan import COUNTERS
from .recursion import Recursion
from .tracker import Tracker

if TYPE_CHECKING:
    from .identifier import RecursiveIdentifier

_STORED_TYPE = "<f8"


def _arrays(tracker: Tracker) -> dict[str, Any]:
    recursion = tracker.recursion
    log = {"recent": tracker.log.recent, "history": tracker.log.history}
    return recursion.arrays | {"observer": recursion.observer_state} | log


def snapshot(tracker: Tracker) -> Document:
    counters = np.array([tracker.recursion.plan[name] for name in COUNTERS])
    arrays = _arrays(tracker) | {"counters": counters, "excitation": np.array(tracker.excitation)}
    return {
        "dt": tracker.dt,
        "samples": tracker.log.samples,
        "began": tracker.began,
        "warm": bool(tracker.warm),
        "careful": tracker.recursion.scheme.setting.careful,
        "due": [None if x == math.inf else x for x in (tracker.next_review, tracker.next_refresh)],
        "pins": {"names": list(tracker.pins.names), "notes": list(tracker.pins.notes)},
        "arrays": {name: base64.b64encode(x.astype(_STORED_TYPE).tobytes()).decode() for name, x in arrays.items()},
    }


def resumed(identifier: "RecursiveIdentifier", taps: Taps, state: Document) -> Tracker:
    dt = None if state["dt"] is None else as_step(state["dt"])
    pins = TypeAdapter(Pins).validate_python(state["pins"])
    tracker = Tracker(identifier, taps, dt, observing=True)
    scheme = identifier.scheme(taps, dt, pins.names, bool(state["careful"]))
    tracker.install(Recursion(scheme, tracker.guess), pins)
    counters, excitation = np.zeros(len(COUNTERS)), np.array(tracker.excitation)
    for name, array in (_arrays(tracker) | {"counters": counters, "excitation": excitation}).items():
        array[...] = np.frombuffer(base64.b64decode(state["arrays"][name]), _STORED_TYPE).reshape(array.shape)
    samples = whole_number(state["samples"], "samples", most=2**62)
    for name, value in zip(COUNTERS, counters, strict=True):
        tracker.recursion.plan[name] = value
    whole_number(int(tracker.recursion.plan["age"]), "the recursion's age", most=samples)
    tracker.log.resume(samples)
    tracker.began, tracker.warm = whole_number(state["began"], "began", most=samples), bool(state["warm"])
    tracker.excitation = excitation.tolist()
    tracker.next_review, tracker.next_refresh = (
        math.inf if new == math.inf else whole_number(due, "due", samples + 1, 2**63)
        for due, new in zip(state["due"], (tracker.next_review, tracker.next_refresh), strict=True)
    )
    return tracker


def named_identifier(identifier: "RecursiveIdentifier") -> Document:
    try:
        return {"type": type(identifier).__name__, **identifier.model_dump(mode="json")}
    except ValueError as error:
        raise BlockidError(f"{type(identifier).__name__} has a setting that no file can hold: {error}") from None


def identifier_from(document: Document, custom: Mapping[str, Any]) -> "RecursiveIdentifier":
    from . import methods
    from .identifier import RecursiveIdentifier

    settings = dict(document)
    name = settings.pop("type")
    kind = custom.get(name) or vars(methods).get(name)
    if not (isinstance(kind, type) and issubclass(kind, RecursiveIdentifier)):
        raise BlockidError(f"there is no identifier {name!r}. If it is your own, pass its class in custom=[...].")
    return kind(**settings)
