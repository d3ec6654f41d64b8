"""Simulated rigs, each built for any units: its input is multiplied by `a`, its output by `b` and time by `t`."""

import numpy as np

import blockid as bi
from blockid.blocks.parameters import Positive


class Dahl(bi.Block):
    coulomb: Positive = bi.Free()
    stiffness: Positive = bi.Free()

    needs_dt = True

    def state_size(self, dt):
        return 1

    def output(self, state, v):
        return state[0]

    def update(self, state, v):
        limit = self.coulomb * np.sign(v)
        return [limit + (state[0] - limit) * np.exp(-self.stiffness * np.abs(v) * self.dt / self.coulomb)]


def pendulum(x, u, gain, stiffness, damping, arm):
    return [x[1], gain * u - stiffness * np.sin(x[0] / arm) - damping * x[1]]


def duffing(x, u, mass, damping, linear, cubic):
    return [x[1], (u - damping * x[1] - linear * x[0] - cubic * x[0] ** 3) / mass]


def tank(x, u, inflow, outflow):
    return inflow * u - outflow * np.sqrt(x[0])


def reactor(x, u, feed, most, half):
    return feed * u - most * x[0] / (half + x[0])


def oven(x, u, capacity, loss, ambient):
    return (u - loss * (x[0] - ambient)) / capacity


def valve(u, most, knee):
    return most * np.tanh(u / knee)


def cooling(x, u, gain, loss):
    return x[0] + gain * u - loss * x[0] * np.abs(x[0])


def cascade(x, u, pump, top, bottom):
    return [top * np.sqrt(x[1]) - bottom * np.sqrt(x[0]), pump * u - top * np.sqrt(x[1])]


def radiator(x, u, gain, loss, glow, ambient):
    return gain * u - loss * (x[0] - ambient) - glow * (x[0] ** 4 - ambient**4)


def hill(u, most, half, power):
    return most * u**power / (half**power + u**power)


def lag(a, b, t):
    return bi.ProcessModel(b / a, [6 * t])


def rigs(a, b, t):
    """For each rig its blocks from "u" to "y", the level of its input, and its initial state."""
    k = b / a
    swing = {"gain": 0.01 * k / t**2, "stiffness": 0.04 * b / t**2, "damping": 0.06 / t, "arm": b}
    spring = {"mass": 20 * t**2 / k, "damping": 1.5 * t / k, "linear": 1 / k, "cubic": 0.4 * a / b**3}
    mass = bi.StickingMass(12 * t / k, 0.3 * a, 0.45 * a, 0.15 * b, 0.6 / k, 0.05 * a)
    slide = bi.StickingMass(12 * t**2 / k, 0.2 * a, viscous=0.6 * t / k)
    glowing = {"gain": 2 * k / t, "loss": 0.01 / t, "glow": 1e-10 / t / b**3, "ambient": 293 * b}
    flows = {"pump": 0.03 * k / t, "top": 0.05 * b**0.5 / t, "bottom": 0.08 * b**0.5 / t}
    drawn = {
        "net": bi.Sum("+--")("u", "damper", "spring"),
        "v": bi.Integrator(0.05 * k / t**2)("net"),
        "y": bi.Integrator()("v"),
        "damper": bi.Gain(3 * t / k)("v"),
        "spring": bi.Polynomial([0, 0.6 / k, 0, 0.2 * a / b**3])("y"),
    }
    loop = {"e": bi.Sum("+-")("u", "y")}
    return {
        "process": ({"y": bi.ProcessModel(-2 * k, [30 * t, 7 * t], 23.4 * t)("u")}, 0, {}),
        "inverse response": ({"y": bi.ProcessModel(k, [20 * t, 5 * t], 3.5 * t, [-8 * t])("u")}, 0, {}),
        "integrating": ({"y": bi.ProcessModel(0.02 * k / t, [9 * t], 12.3 * t, integrators=1)("u")}, 0, {}),
        "resonance": (
            {
                "y": bi.ContinuousTransferFunction([0.1 * k / t, 0.09 * k / t**2], [1, 0.06 / t, 0.09 / t**2], 7.7 * t)(
                    "u"
                )
            },
            0,
            {},
        ),
        "sticking": ({"m": mass("u"), "y": bi.Sum("+")("m.speed")}, 0, {}),
        "positioning": (
            loop
            | {
                "c": bi.PID(0.1 / a, 0, 0.5 * t / a)("e"),
                "f": bi.Gain(3 * a)("c"),
                "m": bi.StickingMass(12 * t**2, 0.05 * a, viscous=0.6 * t)("f"),
                "y": bi.Sum("+")("m.position"),
            },
            0,
            {},
        ),
        "sliding": ({"m": slide("u"), "y": bi.Sum("+")("m.position")}, 0, {}),
        "controller": (
            loop
            | {"c": bi.PID(1.5 * k, 0.1 * k / t, 2 * k * t)("e"), "y": bi.ProcessModel(1 / k, [15 * t, 3 * t])("c")},
            0,
            {},
        ),
        "integrator": (loop | {"m": bi.Saturation(-0.5 * a, 0.8 * a)("e"), "y": bi.Integrator(0.15 / t)("m")}, 0, {}),
        "backlash": (
            {"x": bi.ProcessModel(1, [3 * t])("u"), "m": bi.Backlash(0.7 * a)("x"), "y": lag(a, b, t)("m")},
            0,
            {},
        ),
        "rate limit": ({"m": bi.RateLimiter(0.1 * a / t, 0.25 * a / t)("u"), "y": lag(a, b, t)("m")}, 0, {}),
        "relay": (
            {
                "x": bi.ProcessModel(1, [5 * t])("u"),
                "m": bi.Relay(-b, 2 * b, 0.2 * a, 0.6 * a)("x"),
                "y": lag(1, 1, t)("m"),
            },
            0,
            {},
        ),
        "state space": (
            {
                "y": bi.StateSpace(
                    [[0, 1, 0], [0, 0, 1], [0.81, -2.52, 2.7]], [[0.1 * k], [0.3 * k], [0.4 * k]], [[1, 0, 0]]
                )("u")
            },
            0,
            {},
        ),
        "valve": ({"m": bi.Function(valve, {"most": 2 * b, "knee": 0.6 * a})("u"), "y": lag(1, 1, t)("m")}, 0, {}),
        "cooling": ({"y": bi.DifferenceEquation(cooling, 1, {"gain": 0.05 * k, "loss": 0.04 / b})("u")}, 0, {}),
        "pendulum": ({"y": bi.ODE(pendulum, 2, swing)("u")}, 0, {}),
        "duffing": ({"y": bi.ODE(duffing, 2, spring)("u")}, 0, {}),
        "tank": (
            {"y": bi.ODE(tank, 1, {"inflow": 0.02 * k / t, "outflow": 0.05 * b**0.5 / t}, lower=[0])("u")},
            3,
            {"y": [b]},
        ),
        "reactor": (
            {"y": bi.ODE(reactor, 1, {"feed": 0.02 * k / t, "most": 0.15 * b / t, "half": b})("u")},
            3,
            {"y": [0.5 * b]},
        ),
        "oven": (
            {"y": bi.ODE(oven, 1, {"capacity": 20 * t / k, "loss": 0.3 / k, "ambient": 293 * b})("u")},
            3,
            {"y": [293 * b]},
        ),
        "radiator": ({"y": bi.ODE(radiator, 1, glowing)("u")}, 3, {"y": [293 * b]}),
        "cascade": ({"y": bi.ODE(cascade, 2, flows, lower=[0, 0], upper=[None, 4 * b])("u")}, 3, {"y": [b, 2 * b]}),
        "hill": (
            {"m": bi.Function(hill, {"most": b, "half": 2.5 * a, "power": 3})("u"), "y": lag(1, 1, t)("m")},
            3,
            {},
        ),
        "own block": ({"y": Dahl(2 * b, 0.3 * k / t)("u")}, 0, {}),
        "dead zone": (
            {"m": bi.DeadZone(-0.3 * a, 0.6 * a)("u"), "y": bi.ProcessModel(k, [12 * t], 31.4 * t)("m")},
            0,
            {},
        ),
        "drawn spring": (drawn, 0, {}),
        "unstable": (
            {
                "e": bi.Sum("+-")("u", "z"),
                "c": bi.PID(3, 0.05 / t, 10 * t)("e"),
                "z": bi.ContinuousTransferFunction([0.01 / t**2], [1, 0.05 / t, -0.01 / t**2])("c"),
                "y": bi.Gain(k)("z"),
            },
            0,
            {},
        ),
    }


KNOWN = {
    "positioning": ("c", "f"),
    "controller": ("y",),
    "backlash": ("x",),
    "relay": ("x", "y"),
    "valve": ("y",),
    "hill": ("y",),
    "drawn spring": ("y",),
    "unstable": ("c", "y"),
}
NAMES = list(rigs(1.0, 1.0, 1.0))


def trial(name, a, b, t, seed=0):
    """The plant, a fit to 1,000 samples of it with 1% noise, and the fit's error as a share of that noise."""
    blocks, level, initial = rigs(a, b, t)[name]
    plant = bi.SignalGraph({"u": bi.Input()} | blocks, dt=t)
    random = np.random.default_rng(seed)
    u = a * (level + np.repeat(random.uniform(-1.7, 1.7, 50), 20))
    clean = plant.simulate({"u": u}, initial=initial)["y"]
    noise = 0.01 * clean.std()
    freed = [key for key, block in blocks.items() if block.parameters() and key not in KNOWN.get(name, ())]
    model = plant.free(*freed)
    if name == "state space":
        model = plant.replace({"y": bi.StateSpace.unknown(3)("u")})
    data = {"u": u, "y": clean + noise * random.standard_normal(len(u))}
    fit = bi.PEM(progress=False).attach(model, ["u", "y"]).fit(data)
    simulated = fit.graph.simulate({"u": u}, initial=fit.initial)["y"]
    return plant, fit, np.sqrt(np.mean((simulated - clean) ** 2)) / noise
