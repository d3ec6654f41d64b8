"""Dealing poles and zeros out again between transfer functions.

A search on blocks in series usually finds the overall dynamics first, with some of them in the wrong block.
"""

from collections.abc import Mapping

import numpy as np

from ...blocks import Free, TransferFunction
from ...graph import SignalGraph
from ...graph.compiler import Array
from .guesses import Entries, listed, stable


def free_filters(graph: SignalGraph) -> list[str]:
    blocks = graph.wiring.blocks.items()
    return [
        key
        for key, block in blocks
        if isinstance(block, TransferFunction) and sum(isinstance(x, Free) for x in block.parameters().values()) > 1
    ]


def redealt(graph: SignalGraph, values: Mapping[str, float], random: np.random.Generator) -> dict[str, Entries]:
    """New coefficients for two of the transfer functions, whose product stays the same where the orders allow."""
    keys = [str(key) for key in random.choice(free_filters(graph), 2, replace=False)]
    result: dict[str, Entries] = {key: {} for key in keys}
    shuffled = (("a", "b"), ("a", "b"), ("a",), ("b",))[random.integers(4)]
    for field in ("a", "b"):
        given = [getattr(graph[key], field) for key in keys]
        delays = [next((i for i, entry in enumerate(entries) if entry != 0), 0) for entries in given]
        polynomials = [
            np.array([values[f"{key}.{field}[{i}]"] for i in range(delay, len(entries))])
            for key, delay, entries in zip(keys, delays, given, strict=True)
        ]
        if field in shuffled:
            polynomials = _deal(polynomials, random)
        for key, delay, polynomial in zip(keys, delays, polynomials, strict=True):
            result[key] |= listed(field, stable(polynomial) if field == "a" else polynomial, delay)
    return result


def _deal(polynomials: list[Array], random: np.random.Generator) -> list[Array]:
    total = sum(len(polynomial) - 1 for polynomial in polynomials)
    roots = np.concatenate([np.roots(polynomial) for polynomial in polynomials])
    groups = [[root, root.conjugate()] if root.imag else [root] for root in roots if root.imag >= 0]
    groups += [[0.0]] * (total - len(roots))
    first: list[complex] = []
    second: list[complex] = []
    room = len(polynomials[0]) - 1
    for index in random.permutation(len(groups)):
        (first if len(first) + len(groups[index]) <= room else second).extend(groups[index])
    if len(first) < room:
        # Only complex pairs were left, so one of them gives way to two real roots.
        pair = next(i for i, root in enumerate(second) if root.imag)
        first.append(second[pair].real)
        second[pair : pair + 2] = [second[pair].real]
    return [np.atleast_1d(np.poly(share)).real for share in (first, second)]
