import numpy as np
import pytest
from diagram_geometry import check_graph

import blockid as bi
from blockid.blocks.block import Block
from blockid.blocks.parameters import Coefficients, Param
from blockid.graph import diagram

TF = bi.TransferFunction


class SoftLimit(Block):
    size: Param

    def output(self, state, u):
        return self.size * np.tanh(u)


class Mixer(Block):
    weights: Coefficients
    bias: Param

    def output(self, state, hot, cold):
        return self.weights[0] * hot + self.weights[1] * cold + self.bias


class Root(Block):
    def output(self, state, u):
        return np.sqrt(u)


class Square(bi.Gain):
    def output(self, state, u):
        return self.k * u * u


def alone(block):
    names = [f"in{index}" for index in range(block.input_count())]
    graph = bi.SignalGraph({**dict.fromkeys(names, bi.Input()), "out": block(*names)}, dt=0.1)
    scene = diagram.scene(graph)
    check_graph(graph, scene)
    return scene


def lines(block):
    return [label.text.plain for label in alone(block).labels if not label.text.italic or label.text.size < 10]


def sketch(block):
    """The sketched curve, scaled to the unit square."""
    points = np.concatenate([curve.points for curve in alone(block).curves if curve.ink == "plain"])
    return (points - points.min(axis=0)) / np.ptp(points, axis=0)


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (TF([0, 1, -0.3], [1, 0, 0.25]), ["(z^-1 - 0.3z^-2) / (1 + 0.25z^-2)"]),
        (TF([-1, 2e-7]), ["-1 + 2\N{MULTIPLICATION SIGN}10^-7 z^-1"]),
        (TF([0.0]), ["0"]),
        (TF.unknown(nb=1, na=1, delay=2), ["(b_2 z^-2) / (1 + a_1 z^-1)"]),
        (TF(np.arange(1, 501)), ["1 + 2z^-1 + \N{HORIZONTAL ELLIPSIS} + 500z^-499"]),
        (bi.Gain(51200.0), ["51200"]),
        (bi.Gain(-1e-9), ["-10^-9"]),
        (bi.Gain(bi.Free(start=3.0)), ["k"]),
        (bi.Delay(3), ["z^-3"]),
        (bi.Saturation(upper=2.0), ["Saturation", "(-\N{INFINITY}, 2]"]),
        (
            bi.ARMANoise([1, -0.5], std=2.0),
            ["Noise, \N{GREEK SMALL LETTER SIGMA} = 2", "1 / (1 - 0.5z^-1)"],
        ),
        (bi.Stribeck(coulomb=1.0), ["Stribeck", "F_c = 1, F_s, v_s", "F_v"]),
        (bi.Integrator(bi.Free(), upper=5), ["K / s", "(-\N{INFINITY}, 5]"]),
        (bi.PID(2, bi.Free()), ["PI", "K_p = 2, K_i"]),
        (bi.Product("*/"), ["\N{DIVISION SIGN}"]),
        (bi.ContinuousTransferFunction([3, 2], [1, 0, 4], 0.5), ["(3s + 2) / (s^2 + 4) e^(-0.5 s)"]),
        (bi.ProcessModel(2, [bi.Free()], leads=[-3], integrators=1), ["(2(1 - 3s)) / (s(1 + T_0 s))"]),
        (
            bi.Function(lambda u, gain: gain * u, {"gain": -2}),
            ["f(\N{MIDDLE DOT})", "gain = \N{MINUS SIGN}2"],
        ),
        (Square(3), ["Square", "k = 3"]),
        (SoftLimit(size=2.0), ["Soft limit", "size = 2"]),
        (Mixer(weights=[1, bi.Free()], bias=bi.Free()), ["Mixer", "weights = 1, ?", "bias", "hot", "cold"]),
    ],
)
def test_caption(block, expected):
    assert lines(block) == expected


def test_similar_blocks_get_different_symbols():
    graph = bi.SignalGraph({"u": bi.Input(), "x": TF.unknown(1, 0)("u"), "w": TF.unknown(1, 0)("x")})
    assert [label.text.tex for label in diagram.scene(graph).labels if label.text.tex] == [
        "b_{x1}z^{-1}",
        "b_{w1}z^{-1}",
    ]


def test_relay_switches_later_on_the_way_up_than_on_the_way_down():
    x, y = sketch(bi.Relay(threshold=20, hysteresis=2)).T
    steps = np.diff(y)
    assert (x[1:][steps > 0.5], x[1:][steps < -0.5]) == pytest.approx((0.75, 0.25), abs=0.01)


def test_sketch_is_the_block_itself():
    x, y = sketch(SoftLimit(size=-3.0)).T
    assert y == pytest.approx(0.5 - np.tanh(4 * x - 2) / (2 * np.tanh(2)), abs=0.01)
    x, y = sketch(bi.Saturation(10.0, 30.0)).T
    assert y == pytest.approx(np.clip(2 * x - 0.5, 0, 1), abs=0.01)
    x, y = sketch(Root()).T
    assert y == pytest.approx(np.sqrt(x), abs=0.01)


@pytest.mark.parametrize(
    "block",
    [
        bi.Stribeck(),
        bi.StickingMass(),
        bi.Backlash(),
        bi.Relay(hysteresis=bi.Free()),
        bi.PiecewiseLinear.unknown(4),
        bi.SmoothFriction(),
        bi.Polynomial.unknown(7, basis="chebyshev"),
        bi.Spline.unknown(5),
        bi.DeadZone(bi.Free(), bi.Free()),
        bi.Quantizer([bi.Free()]),
        bi.Quantizer([bi.Free(), bi.Free()]),
    ],
    ids=lambda block: type(block).__name__,
)
def test_unknown_nonlinearity_is_shaded_and_has_a_typical_sketch(block):
    assert alone(block).boxes[0].ink == "unknown"
    assert len(sketch(block)) >= 4
