"""The arguments of a study, checked, and brought from their short forms to one."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...blocks.errors import BlockidError, listing, suggestion
from ...blocks.parameters import positive_number, whole_number
from ...graph import SignalGraph
from ...graph.feeds import MOST_SAMPLES
from ...graph.simulation import checked_signals, noise_blocks
from ..estimator import Identifier
from ..parallel import silenced
from .design import Design, as_inputs

MOST_FITS = 1_000_000
_USUAL_SAMPLES = 1000


def checked_seeds(seeds: int | Iterable[int]) -> list[int]:
    """A count stands for the seeds from 0."""
    seeds = seeds if isinstance(seeds, Iterable) else range(whole_number(seeds, "seeds", 1, MOST_FITS))
    return _whole_numbers(seeds, "seeds", 0, 2**63)


def checked_design(plant: SignalGraph, model: SignalGraph, taps: Sequence[str], inputs: Any, samples: Any) -> Design:
    if not isinstance(plant, SignalGraph) or not isinstance(model, SignalGraph):
        raise BlockidError("A study takes two graphs: the plant with its true values, then the model to fit.")
    if isinstance(taps, str) or not isinstance(taps, Iterable):
        raise BlockidError('taps lists the measured signals, inputs included, as in taps=["u", "y"].')
    fixed = inputs is not None and not callable(inputs)
    if samples is None:
        samples = as_inputs(plant, inputs, None).samples if fixed else _USUAL_SAMPLES
    lengths = sorted(_whole_numbers(samples, "samples", 1, MOST_SAMPLES))
    inputs = as_inputs(plant, inputs, lengths[-1]) if fixed else inputs
    return Design(plant, model, list(checked_signals(plant, taps)), inputs, lengths)


def _listed(given: Any, what: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Identifier) else [given]
    if not values:
        raise BlockidError(f"{what} is empty. Give at least one.")
    return values


def _whole_numbers(given: Any, what: str, least: int, most: int) -> list[int]:
    return list(dict.fromkeys(whole_number(x, what, least, most) for x in _listed(given, what)))


def named_identifiers(identifiers: Any) -> dict[str, Identifier]:
    if not isinstance(identifiers, Mapping):
        identifiers = {repr(x).removesuffix("()"): x for x in _listed(identifiers, "identifiers")}
    return {str(name): silenced(x) for name, x in _listed(identifiers.items(), "identifiers")}


def designs_by_noise_level(design: Design, noise: Any) -> dict[float, Design]:
    """Where the plant has no one noise level, NaN stands for it."""
    keys = noise_blocks(design.plant)
    if noise is None:
        return {design.plant.params.get(f"{keys[0]}.std", math.nan) if len(keys) == 1 else math.nan: design}
    if not keys:
        raise BlockidError("The plant has no noise block whose level could vary. Add an ARMANoise to it.")
    named = dict(noise) if isinstance(noise, Mapping) else dict.fromkeys(keys, noise)
    if len(named) != 1:
        raise BlockidError(f"Name one of the noise blocks {listing(keys)}, as in noise={{{keys[0]!r}: [0.1, 0.5]}}.")
    ((key, levels),) = named.items()
    if key not in keys:
        raise BlockidError(f"The plant has no noise block {key!r}. {suggestion(key, keys)}")
    sizes = [positive_number(level, "noise") for level in _listed(levels, "noise")]
    return {std: design.at_noise(key, std) for std in sizes}
