"""One plant in each simulator: a filter, Stribeck friction, a second filter, and noise v added to give y.

In open loop the input r drives it. In closed loop a saturating PI controller does, from the error r - y.
Each function takes r, v and `closed`, and returns the work. Slow simulators get only the start of the record.
"""

import os

import numpy as np

(B1, A1), (B2, A2) = FIRST, SECOND = ([0, 1, 0.3], [1, 0.4, -0.2]), ([0, 1, 0.5], [1, 0.3, 0.4])
FRICTION = COULOMB, STATIC, VELOCITY, VISCOUS = 0.6, 1.0, 0.5, 0.4
KP, KI, LIMIT = 0.1, 0.05, 2.0


def friction(x, np=np):
    return np.sign(x) * (COULOMB + (STATIC - COULOMB) * np.exp(x * x * (-1 / VELOCITY**2))) + VISCOUS * x


def graph(closed, noise=None):
    import blockid as bi

    blocks = {
        "r": bi.Input(),
        "v": noise or bi.Input(),
        "x": bi.TransferFunction(*FIRST)("u" if closed else "r"),
        "m": bi.Stribeck(*FRICTION)("x"),
        "w": bi.TransferFunction(*SECOND)("m"),
        "y": bi.Sum("++")("w", "v"),
    }
    if closed:
        blocks["e"] = bi.Sum("+-")("r", "y")
        blocks["u"] = bi.PID(KP, KI, lower=-LIMIT, upper=LIMIT, anti_windup=False)("e")
    return bi.SignalGraph(blocks, dt=1)


def blockid(r, v, closed):
    plant = graph(closed)
    return lambda: plant.simulate({"r": r, "v": v}, taps=["y"])["y"]


def blockid_avx2(r, v, closed):
    os.environ["BLOCKID_CPU"] = "haswell"
    return blockid(r, v, closed)


def lfilter(r, v, closed):
    """In place wherever numpy allows it, since fresh arrays would double the time."""
    from scipy import signal

    m, sign = np.empty((2, len(r)))

    def work(m=m):
        x = signal.lfilter(*FIRST, r)
        np.multiply(x, x, out=m)
        m *= -1 / VELOCITY**2
        np.exp(m, out=m)
        m *= STATIC - COULOMB
        m += COULOMB
        m *= np.sign(x, out=sign)
        x *= VISCOUS
        m += x
        del x
        y = signal.lfilter(*SECOND, m)
        y += v
        return y

    return work


def numba_loop(closed):
    """Fills y for one run. The numbers are compiled in, and the filters are in transposed form."""
    from numba import njit

    advance = numba_step()

    @njit(fastmath=True)
    def loop(r, v, y, kp):
        x = x2 = w = w2 = integral = 0.0
        for k in range(len(r)):
            x, x2, w, w2, integral, y[k] = advance(x, x2, w, w2, integral, r[k], v[k], closed, kp)
        return y

    return loop


def numba_step():
    from numba import njit

    b11, b12, a11, a12, b21, b22, a21, a22 = *B1[1:], *A1[1:], *B2[1:], *A2[1:]

    @njit(fastmath=True, inline="always")
    def advance(x, x2, w, w2, integral, r, v, closed, kp):
        y, u = w + v, r
        if closed:
            u = min(max(kp * (r - y) + integral, -LIMIT), LIMIT)
            integral += KI * (r - y)
        level = COULOMB + (STATIC - COULOMB) * np.exp(x * x * (-1 / VELOCITY**2))
        m = (np.copysign(level, x) if x != 0 else 0.0) + VISCOUS * x
        return x2 + b11 * u - a11 * x, b12 * u - a12 * x, w2 + b21 * m - a21 * w, b22 * m - a22 * w, integral, y

    return advance


def numba(r, v, closed):
    loop = numba_loop(closed)
    return lambda: loop(r, v, np.empty(len(r)), KP)


def step(state, r, v, closed, kp=KP, np=np):
    """The next state, and y."""
    x, x2, w, w2, integral = state
    y, m = w + v, friction(x, np)
    u = np.minimum(np.maximum(kp * (r - y) + integral, -LIMIT), LIMIT) if closed else r
    first = x2 + B1[1] * u - A1[1] * x, B1[2] * u - A1[2] * x
    return (*first, w2 + B2[1] * m - A2[1] * w, B2[2] * m - A2[2] * w, integral + KI * (r - y)), y


def scanned(closed):
    import jax

    jax.config.update("jax_enable_x64", True)

    def run(r, v, kp=KP):
        # XLA's CPU runtime fuses a loop far better when its state is one array.
        def body(state, sample):
            state, y = step(state, *sample, closed, kp, jax.numpy)
            return jax.numpy.stack(state), y

        return jax.lax.scan(body, np.zeros(5), (r, v))[1]

    return jax, run


def lax_scan(r, v, closed):
    jax, run = scanned(closed)
    run, r, v = jax.jit(run), jax.device_put(r), jax.device_put(v)
    return lambda: run(r, v).block_until_ready()


def python_control(r, v, closed):
    import control as ct

    parts = [
        ct.ss(ct.tf(*FIRST, 1), inputs="u" if closed else "r", outputs="x"),
        ct.nlsys(None, lambda t, state, x, params: friction(x), inputs="x", outputs="m", dt=1),
        ct.ss(ct.tf(*SECOND, 1), inputs="m", outputs="w"),
        ct.summing_junction(["w", "v"], "y", dt=1),
    ]
    if closed:
        parts += [
            ct.summing_junction(["r", "-y"], "e", dt=1),
            ct.ss(1, KI, 1, KP, 1, inputs="e", outputs="c"),
            ct.nlsys(None, lambda t, state, c, params: np.clip(c, -LIMIT, LIMIT), inputs="c", outputs="u", dt=1),
        ]
    system, inputs = ct.interconnect(parts, inputs=["r", "v"], outputs="y"), np.array([r, v])[:, :2000]
    return lambda: np.ravel(ct.input_output_response(system, np.arange(inputs.shape[1]), inputs).outputs)


def wires(closed):
    """Each wire as (source, target, port), for simulators that take them one by one."""
    plant = [("x", "m", 0), ("m", "w", 0), ("w", "y", 0), ("v", "y", 1)]
    loop = [("r", "e", 0), ("y", "e", 1), ("e", "c", 0), ("c", "u", 0), ("u", "x", 0)]
    return plant + (loop if closed else [("r", "x", 0)])


def jaxonomy(r, v, closed):
    import jax.numpy as jnp
    import jaxonomy as jx
    from jaxonomy import library

    r, v = r[:100_000], v[:100_000]
    blocks = {
        "r": jaxonomy_source(r),
        "v": jaxonomy_source(v),
        "x": library.TransferFunctionDiscrete(1.0, B1[1:], A1),
        "m": library.FeedthroughBlock(lambda x: friction(x, jnp)),
        "w": library.TransferFunctionDiscrete(1.0, B2[1:], A2),
        "y": library.Adder(2),
    }
    if closed:
        blocks["e"] = library.Adder(2, operators="+-")
        blocks["c"] = library.TransferFunctionDiscrete(1.0, [KP, KI - KP], [1, -1])
        blocks["u"] = library.FeedthroughBlock(lambda c: jnp.clip(c, -LIMIT, LIMIT))
    builder = jx.DiagramBuilder()
    for block in blocks.values():
        builder.add(block)
    for source, target, port in wires(closed):
        builder.connect(blocks[source].output_ports[0], blocks[target].input_ports[port])
    return jaxonomy_run(builder.build(), blocks["y"].output_ports[0], len(r))


def jaxonomy_source(values):
    import jax.numpy as jnp
    from jaxonomy.library import SourceBlock

    values = jnp.asarray(values)
    return SourceBlock(lambda t: values[jnp.round(t).astype(int)])


def jaxonomy_run(diagram, port, samples):
    import jaxonomy as jx

    context, span = diagram.create_context(), (0.0, samples - 1.0)
    options = jx.SimulatorOptions(max_major_steps=samples + 10, buffer_length=samples + 10)
    return lambda: np.squeeze(jx.simulate(diagram, context, span, options, recorded_signals={"y": port}).outputs["y"])


def pathsim(r, v, closed):
    """Open loop only: its sampled blocks fire one after another, which adds a delay to a loop of them."""
    from pathsim import Connection, Simulation
    from pathsim import blocks as library

    samples = min(len(r), 2000)
    blocks = {
        "r": library.Source(lambda t: r[min(round(t), samples - 1)]),
        "v": library.Source(lambda t: v[min(round(t), samples - 1)]),
        "x": library.DiscreteTransferFunction(B1[1:], A1),
        "m": library.Function(lambda x: friction(x)),
        "w": library.DiscreteTransferFunction(B2[1:], A2),
        "y": library.Adder("++"),
        "scope": library.Scope(),
    }
    joined = [Connection(blocks[a], blocks[b][port]) for a, b, port in [*wires(closed), ("y", "scope", 0)]]
    simulation = Simulation(list(blocks.values()), joined, dt=1.0, log=False)

    def work():
        simulation.run(samples - 1, reset=True)
        return blocks["scope"].read()[1][0][:samples]

    return work


def bdsim(r, v, closed):
    from bdsim import BDSim

    simulator, samples = BDSim(graphics=False, progress=False, quiet=True, sysargs=False), min(len(r), 2000)
    diagram = simulator.blockdiagram()
    clock = diagram.clock(1.0)
    blocks = {
        "t": diagram.TIME(),
        "r": diagram.FUNCTION(lambda t: r[round(t) - 1]),
        "v": diagram.FUNCTION(lambda t: v[round(t) - 1]),
        "x": diagram.LTI_SISO_S(clock, B1[1:], A1),
        "m": diagram.FUNCTION(lambda x: friction(x)),
        "w": diagram.LTI_SISO_S(clock, B2[1:], A2),
        "y": diagram.SUM("++"),
    }
    if closed:
        blocks["e"] = diagram.SUM("+-")
        blocks["c"] = diagram.LTI_SISO_S(clock, [KP, KI - KP], [1, -1])
        blocks["u"] = diagram.CLIP(-LIMIT, LIMIT)
    for source, target, port in [*wires(closed), ("t", "r", 0), ("t", "v", 0)]:
        diagram.connect(blocks[source], blocks[target][port])
    diagram.compile(verbose=False)
    # The clock first ticks at t = 1, so that is where the record starts.
    return lambda: np.ravel(simulator.run(diagram, samples, watch=[blocks["y"]]).y)[1:]
