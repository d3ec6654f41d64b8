"""The regressors: three ways to see a graph's prediction as moving along phi when theta moves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from ...blocks.parameters import Value
from ...graph.compiler import Expr, merge_repeats, ordered, substituted, with_slope
from ..likelihood import Observation
from ..predictor import Inversion, invert
from ..taps import block_of
from .expansion import Expansion, NotLinear, Product, Terms, dependencies, reached_from
from .recovery import RecoveryName
from .setting import Setting

_MOST_CARRIED = 100


@dataclass
class Regression:
    """One traced step. The regressor phi is the derivative of each observation's mean along the `lanes`."""

    states: Sequence[Expr]
    updates: Sequence[Value]
    observations: Sequence[Observation]
    products: Sequence[Product]
    """The unknowns whose product each entry of theta is."""
    theta: Sequence[Expr]
    lanes: Sequence[Sequence[Expr]]
    levels: Mapping[int, tuple[int, float]]
    """As `Setting.levels`."""
    recovery: RecoveryName | None = None
    """How the parameters follow from theta, where it is estimated as it stands and they only when asked for."""
    by_key_terms: bool = False
    """Whether phi takes the hidden signals as given."""
    fixed: bool = False
    """Whether phi and the state do not depend on the estimate. The means are then those at theta = 0."""
    slopes: Sequence[Sequence[Value]] = ()
    """phi for each sensor, where it is known without differentiating."""
    unrecorded: Sequence[int] = ()
    """The states that hold samples from before the record began."""
    doubts: Sequence[Value] = ()
    """For each sensor, the error that a jump may have put into this prediction."""
    carried: Sequence[Expr] = ()
    """The states that move with each step of theta, by their sensitivities."""

    def widened(self, sensor: int, spread: Value) -> Value:
        """A sensor's noise level, together with the doubt."""
        doubt = self.doubts[sensor] if self.doubts else 0.0
        return spread if isinstance(doubt, float) else np.sqrt(spread * spread + doubt * doubt)

    @property
    def redundant(self) -> bool:
        """Whether theta may have more entries than there are unknowns."""
        return self.recovery is not None


def sensitivity(setting: Setting, with_sizes: bool = False, carrying: bool = False) -> Regression:
    """phi = d prediction / d parameters, through the whole past. Every graph has it.

    That phi assumes that a step changes the past as well. With `carrying` the state is moved as if it had.
    Otherwise the errors that a large step has explained linger in the state, and are explained a second time.
    """
    prediction, levels = setting.criterion.prediction, setting.levels()
    slots = sorted([*setting.unknowns, *(setting.sizes if with_sizes and not levels else ())])
    theta = setting.coefficients(len(slots))
    now, before = [setting.parameters[slot] for slot in slots], [setting.register(0.0) for _ in slots]
    setting.changes |= dict(zip(before, now, strict=True))
    # A state that stores the prediction itself keeps the sensitivity that the update was made with.
    means = [x.mean for x in prediction.observations]
    merged = merge_repeats([*means, *prediction.updates])[0]
    used = substituted(means, dict(zip(now, before, strict=True)))
    as_used = {id(mean): old for mean, old in zip(merged, used, strict=False) if type(mean) is Expr}
    updates = [
        with_slope(update, as_used[id(same)]) if id(same) in as_used else update
        for update, same in zip(prediction.updates, merged[len(means) :], strict=True)
    ]
    lanes = [list(pair) for pair in zip(now, before, strict=True)]
    products = [(slot,) for slot in slots]
    carried = _moving_states(setting, updates, now) if carrying else []
    shifts, next_shifts, doubts = setting.doubted()
    states, updates = [*prediction.states, *shifts], [*updates, *map(finite, next_shifts)]
    return Regression(
        states, updates, prediction.observations, products, theta, lanes, levels, doubts=doubts, carried=carried
    )


def _moving_states(setting: Setting, updates: Sequence[Value], unknowns: Sequence[Expr]) -> list[Expr]:
    """The blocks' states that depend on these unknowns, unless a long delay makes them too many to be worth it."""
    states = setting.criterion.prediction.states
    reached = reached_from(dependencies(states, updates), unknowns)
    moving = [x for x in states[: len(setting.graph.equations(setting.dt).states)] if x in reached]
    return moving if len(moving) <= _MOST_CARRIED else []


def key_term(setting: Setting) -> Regression | None:
    """The prediction as phi' theta, each hidden signal written out where it first occurs and stored elsewhere.

    Each entry of theta is one more unknown times those before it. None where the graph has no such form.
    """
    prediction = setting.criterion.prediction
    if not isinstance(prediction, Inversion) or len(prediction.observations) > 1 or setting.jumps:
        return None
    (observation,) = prediction.observations
    mean, *updates = merge_repeats([observation.mean, *prediction.updates])[0]
    expansion = Expansion(prediction.states, updates, _unknown_symbols(setting))
    try:
        terms = expansion.by_key_terms(mean)
    except NotLinear:
        return None
    products = sorted(filter(None, terms), key=len)
    chained = all(len(product) == 1 or product[:-1] in terms for product in products)
    if not chained or sorted(product[-1] for product in products) != setting.unknowns:
        return None
    theta = setting.coefficients(len(products))
    linear = replace(observation, mean=_combined(terms, products, theta))
    lanes, levels = [[entry] for entry in theta], setting.levels()
    return Regression(expansion.states, expansion.updates, [linear], products, theta, lanes, levels, by_key_terms=True)


def over_parameterised(setting: Setting, coloured: bool, recovery: RecoveryName = "weighted") -> Regression:
    """The prediction as phi' theta, with an entry for each product of unknowns and phi made of measured signals.

    With `coloured`, phi may hold the past noise too, as it was estimated. A gap spoils the rows that it enters,
    which are then left out. Raises NotLinear where the graph has no such form.
    """
    prediction, equations = _linear_predictor(setting, coloured), setting.taps.graph.equations(setting.dt)
    noise = [state for key in prediction.noises for state in equations.states[equations.spans[key]]]
    unknown = {symbol: slot for slot, symbol in enumerate(equations.parameters) if slot in setting.unknowns}
    expansion = Expansion(prediction.states, prediction.updates, unknown, noise)
    sums = expansion.in_full([x.mean for x in prediction.observations])
    products = sorted({key for terms in sums for key in terms if key}, key=lambda key: (len(key), key))
    if any(len(product) > 2 for product in products) or {x for key in products for x in key} != {*unknown.values()}:
        raise NotLinear("its unknowns are not those of one curve and one linear block")
    theta = setting.coefficients(len(products))
    means = [_combined(terms, products, theta) for terms in sums]
    estimates = {x.mean: mean for x, mean in zip(prediction.observations, means, strict=True)}
    estimates |= {equations.parameters[key[0]]: x for key, x in zip(products, theta, strict=True) if len(key) == 1}
    stepped = zip(expansion.states, expansion.updates, strict=True)
    updates = substituted([0.0 if x in expansion.uncertain else new for x, new in stepped], estimates)
    recurring = _recurring(expansion.states, updates) | set(noise)
    if not noise:
        means = [terms.get((), 0.0) for terms in sums]
    return Regression(
        expansion.states,
        [finite(new) if x in recurring else new for x, new in zip(expansion.states, updates, strict=True)],
        [replace(x, mean=mean) for x, mean in zip(prediction.observations, means, strict=True)],
        products,
        theta,
        lanes=[],
        levels=_levels(setting, prediction),
        recovery=recovery,
        fixed=not noise,
        slopes=[[terms.get(product, 0.0) for product in products] for terms in sums],
        unrecorded=[state.index for state in expansion.states if state not in recurring],
    )


def _linear_predictor(setting: Setting, coloured: bool) -> Inversion:
    """The predictor of a model whose sensors and noise suit least squares."""
    sensors = setting.taps.sensors
    if limited := [sensor.tap for sensor in sensors if sensor.kind != "exact"]:
        raise NotLinear(f"tap {limited[0]!r} is quantized or saturates, which would bias least squares")
    prediction = invert(setting.taps.graph, sensors, setting.dt, gaps=False, unit_noise=True)
    if prediction is None or not prediction.complete:
        raise NotLinear("the noise cannot be worked out from the readings")
    if not coloured and any(block_of(setting.layout.names[slot]) in prediction.noises for slot in setting.unknowns):
        raise NotLinear("the colour of the noise is unknown")
    return prediction


def finite(value: Value) -> Value:
    """The traced value, or 0 where it is NaN or infinite."""
    return value if isinstance(value, float) else np.where(np.abs(value) < math.inf, value, 0.0)


def _unknown_symbols(setting: Setting) -> dict[Expr, int]:
    return {setting.parameters[slot]: slot for slot in setting.unknowns}


def _combined(terms: Terms, products: Sequence[Product], theta: Sequence[Expr]) -> Value:
    return sum((x * terms.get(key, 0.0) for key, x in zip(products, theta, strict=True)), terms.get((), 0.0))


def _recurring(states: Sequence[Expr], updates: Sequence[Value]) -> set[Expr]:
    """The states that feed themselves, from which a NaN would never leave."""
    network = dependencies(states, updates)
    loops = (nodes for nodes in nx.strongly_connected_components(network) if len(nodes) > 1)
    return {node for nodes in loops for node in nodes if node.op == "state"}


def _levels(setting: Setting, prediction: Inversion) -> dict[int, tuple[int, float]]:
    layout, levels = setting.layout, {}
    for number, (key, observation) in enumerate(zip(prediction.noises, prediction.observations, strict=True)):
        symbols = (node for node in ordered([observation.spread]) if node.op == "param")
        known = {node: float(layout.values[node.index]) for node in symbols if not layout.free[node.index]}
        (gain,) = substituted([observation.spread], known)
        if type(gain) is Expr:
            raise NotLinear("the size of the noise depends on a signal or on another unknown")
        if layout.slots[f"{key}.std"] in setting.sizes:
            levels[number] = layout.slots[f"{key}.std"], gain
    return levels
