"""One or more configured blocks of every kind. A new block joins the contract suite by being listed here."""

import numpy as np

import blockid as bi

DT = 0.1


def valve(opening, pressure, flow, bend):
    return flow * np.tanh(opening) * np.sqrt(1 + pressure**2) + bend[0] * opening + bend[1] * pressure


def polar(x, y):
    return np.hypot(x, y), np.arctan2(y, x)


def logistic(x, u, rate):
    return [rate * x[0] / (1 + x[1] ** 2) + u, x[0]]


def pendulum(x, torque, gravity, damping):
    return [x[1], torque - gravity * np.sin(x[0]) - damping * x[1]]


def height(x, length):
    return -length * np.cos(x[0])


def tank(x, inflow, drain):
    return inflow + 0.5 - drain * np.sqrt(x[0])


FUNCTIONS = [valve, polar, logistic, pendulum, height, tank, np.sin, np.tanh]

BLOCKS = {
    "constant": bi.Constant(1.5),
    "gain": bi.Gain(-2.5),
    "sum": bi.Sum("+-+"),
    "product": bi.Product("**/"),
    "delay": bi.Delay(3),
    "long_delay": bi.Delay(20),
    "transfer_function": bi.TransferFunction([0.3, 0, 0.5, -0.2], [2, -0.9, 0.4]),
    "sampled_transfer_function": bi.SampledTransferFunction([0, 0.5], [1, -0.8], DT),
    "noise": bi.ARMANoise([1, -0.6], [1, 0.4, 0.1], 0.3),
    "polynomial": bi.Polynomial([0.1, 1, 0, -0.2]),
    "chebyshev": bi.Polynomial([0.1, 1, 0.5, -0.2], "chebyshev", (-3, 4)),
    "legendre": bi.Polynomial([0.1, 1, 0.5, -0.2], "legendre", (-3, 4)),
    "own_basis": bi.Polynomial([0.7, -0.4], (np.sin, np.tanh)),
    "spline": bi.Spline([-1.5, -0.2, 0.4, 1.1], [0.3, -1, 0.5, 0.8]),
    "table": bi.PiecewiseLinear([-1.5, -0.2, 0.4, 1.1], [0.3, -1, 0.5, 0.8]),
    "long_table": bi.PiecewiseLinear(np.arange(-17, 18) / 16, np.arange(35) ** 2 % 7 / 8, hold_ends=True),
    "stribeck": bi.Stribeck(0.6, 1.0, 0.5, 0.4),
    "smoothed_stribeck": bi.Stribeck(0.6, 1.0, 0.5, 0.4, exponent=1.5, width=0.2),
    "smooth_friction": bi.SmoothFriction(1.0, 0.6, 0.4),
    "saturation": bi.Saturation(-0.5, 0.8),
    "floor": bi.Saturation(lower=-0.5),
    "dead_zone": bi.DeadZone(-0.3, 0.6),
    "abs": bi.Abs(),
    "quantizer": bi.Quantizer([-0.5, 0.2, 1]),
    "smoothed_quantizer": bi.Quantizer([-0.5, 0.2], [-1, 0.5, 3], width=0.3),
    "ramp_quantizer": bi.Quantizer(np.arange(-9, 10) / 8, width=0.3),
    "encoder": bi.Quantizer.uniform(0.25, 0.1, -1, 1.2),
    "integrator": bi.Integrator(2.0, -0.3, 0.4),
    "pid": bi.PID(1.2, 3.0, 0.05, 0.2, -1.5, 1.0),
    "backlash": bi.Backlash(0.7),
    "rate_limiter": bi.RateLimiter(4.0, 7.0),
    "even_rate_limiter": bi.RateLimiter(4.0),
    "relay": bi.Relay(-0.5, 2.0, 0.1, 0.6),
    "smoothed_relay": bi.Relay(-0.5, 2.0, 0.1, 0.6, width=0.5),
    "state_space": bi.StateSpace([[0.5, 1], [-0.2, 0.3]], [[1, 0], [0.4, 2]], [[1, 0], [0.3, 0.7]], [[0, 0], [0, 0.6]]),
    "sampled_state_space": bi.SampledStateSpace([[0.5]], [[1]], [[2]], sample_time=DT),
    "continuous": bi.ContinuousTransferFunction([0.5, 1, 2], [2, 1.4, 3], 0.23),
    "process": bi.ProcessModel(1.5, [0.8, 0.8], 1.57, leads=[-0.3]),
    "integrating_process": bi.ProcessModel(1.5, [0.4], 0.04, integrators=1),
    "mass": bi.StickingMass(0.8, 0.4, 0.7, 0.1, 0.3, load=0.05, substeps=2),
    "coulomb_mass": bi.StickingMass(0.8, 0.4, viscous=0.001),
    "function": bi.Function(valve, {"flow": 1.3, "bend": [0.2, -0.1]}),
    "two_functions": bi.Function(polar, outputs=("radius", "angle")),
    "difference_equation": bi.DifferenceEquation(logistic, ("now", "before"), {"rate": 0.6}),
    "ode": bi.ODE(pendulum, 2, {"gravity": 4.0, "damping": 0.5, "length": 1.2}, height, substeps=2),
    "limited_ode": bi.ODE(tank, 1, {"drain": 0.4}, lower=[0.05], upper=[0.8], substeps=1),
}


def wired(block):
    return block(*(f"u{number}" for number in range(block.input_count())))


def alone(block):
    """The block under the key "y", on inputs of its own."""
    return bi.SignalGraph({**dict.fromkeys(wired(block).inputs, bi.Input()), "y": wired(block)}, dt=DT)


def together():
    """Every example in one graph, with a nested graph, bounds and ties."""
    inner = bi.SignalGraph.series(
        {"first": bi.Gain(bi.Free(min=0, max=5, name="k")), "second": bi.Gain(bi.Free(name="k"))}
    )
    blocks = {name: wired(block) for name, block in BLOCKS.items()} | {"nested": inner("u0")}
    graph = bi.SignalGraph({"u0": bi.Input(), "u1": bi.Input(), "u2": bi.Input()} | blocks, dt=DT)
    return graph.with_params({"nested.first.k": 1.5})


def excitation(samples=60):
    return {f"u{number}": np.random.default_rng(number).standard_normal(samples) for number in range(3)}


def on_floats(block, inputs, state=None, dt=DT):
    """A plain loop over the block's equations: a row for each output, and the last state."""
    bound, rows = block.bound({}, dt), []
    state = [0.0] * block.state_size(dt) if state is None else list(state)
    for sample in np.column_stack(list(inputs.values())).tolist():
        sample = sample[: 1 if block.source else block.input_count()]
        rows.append(np.array(bound.output(state, *sample), dtype=float).reshape(-1))
        state = bound.update(state, *sample)
    return np.array(rows).T, np.array(state, dtype=float)
