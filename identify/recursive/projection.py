"""The projection: from theta to parameters that are within their bounds and keep the predictor stable."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_

import networkx as nx
import numpy as np

from ...blocks import ARMANoise, TransferFunction
from ...blocks.maths import clip
from ...blocks.parameters import Value
from ...graph.compiler import Expr, substituted
from ...graph.simulation import noise_blocks
from .regressors import Regression
from .setting import Setting

_LARGEST_GROWTH = 1.5
"""How much a size that must stay positive may grow or shrink in one sample."""
_LARGEST_TESTED_ORDER = 40


def project(setting: Setting, regression: Regression, reflection: float | None) -> None:
    """Add to the setting's changes the parameters that theta stands for, and theta rebuilt from them.

    A step that would make a stable filter unstable is not taken, unless its `reflection` coefficients are to be
    clipped. A redundant theta is left alone, since least squares never makes up for a step that it did not take.
    Only the colour of the noise is copied from it, for the auxiliary model.
    """
    pairs = list(zip(regression.products, regression.theta, strict=True))
    if regression.redundant:
        pairs = [(key, x) for key, x in pairs if setting.is_of_noise(key[0])]
    new: dict[Expr, Value] = {}
    for product, entry in pairs:
        *known, last = (setting.parameters[slot] for slot in product)
        new[last] = _bounded(setting, last, entry / math.prod(new[symbol] for symbol in known))
    for polynomial in _recursions(setting):
        if not new.keys().isdisjoint(x for x in polynomial if type(x) is Expr):
            new |= _stabilised(polynomial, new, reflection)
    setting.changes |= new
    if not regression.redundant:
        setting.changes |= {x: math.prod(new[setting.parameters[slot]] for slot in key) for key, x in pairs}


def _bounded(setting: Setting, old: Value, value: Value) -> Value:
    layout, slot = setting.layout, old.index
    value = np.where(np.abs(value) < math.inf, value, old)
    if layout.roles[slot].positive:
        value = clip(value, old / _LARGEST_GROWTH, old * _LARGEST_GROWTH)
    return clip(value, *(float(x) if math.isfinite(x) else None for x in (layout.lower[slot], layout.upper[slot])))


def _recursions(setting: Setting) -> Iterator[Sequence[Value]]:
    """The polynomials that the predictor divides by. A block in a loop, or one behind the noise, may be unstable."""
    graph = setting.graph
    blocks, network = graph.equations(setting.dt).blocks, graph.wiring.network
    noises = set(noise_blocks(graph))
    exact = all(sensor.kind == "exact" for sensor in setting.taps.sensors)
    for key, block in blocks.items():
        if isinstance(block, ARMANoise):
            yield from [block.ma] if exact else [block.ma, block.ar]
        elif isinstance(block, TransferFunction):
            upstream = nx.ancestors(network, key)
            in_loop = any(x == key or x in upstream for x in network.successors(key))
            if not in_loop and not (exact and upstream & noises):
                yield block.a


def _stabilised(old: Sequence[Value], new: dict[Expr, Value], reflection: float | None) -> dict[Expr, Value]:
    if len(old) > _LARGEST_TESTED_ORDER + 1:
        return {}
    moving: list[Value] = [x for x in old if type(x) is Expr and x in new]
    proposed = substituted(old, new)
    if reflection is not None and len(moving) == len(old) - 1:
        clipped = _from_reflections(_reflections(proposed, reflection))
        return {symbol: value * old[0] for symbol, value in zip(moving, clipped[1:], strict=True)}
    refused = _is_stable(old) & ~_is_stable(proposed)
    return {symbol: np.where(refused, symbol, new[symbol]) for symbol in moving}


def _is_stable(polynomial: Sequence[Value]) -> Value:
    return reduce(and_, (np.abs(k) < 1 for k in _reflections(polynomial, None)[::-1]))


def _reflections(polynomial: Sequence[Value], limit: float | None) -> list[Value]:
    """Levinson's recursion downwards. The roots lie inside the unit circle if each result does."""
    a, found = [entry / polynomial[0] for entry in polynomial], []
    while len(a) > 1:
        k = a[-1] if limit is None else clip(a[-1], -limit, limit)
        found.append(k)
        a = [1.0, *((a[i] - k * a[-1 - i]) / (1 - k * k) for i in range(1, len(a) - 1))]
    return found


def _from_reflections(reflections: Sequence[Value]) -> list[Value]:
    a: list[Value] = [1.0]
    for k in reflections[::-1]:
        a = [x + k * y for x, y in zip([*a, 0.0], [0.0, *a[::-1]], strict=True)]
    return a
