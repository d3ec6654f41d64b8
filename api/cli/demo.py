"""Simulate a plant, identify it, and compare with the truth."""

import argparse
import shlex
from pathlib import Path

import numpy as np

from ..blocks import ARMANoise, Input, Quantizer, Stribeck, Sum, TransferFunction
from ..blocks.errors import BlockidError
from ..blocks.parameters import whole_number
from ..graph import Record, SignalGraph
from ..identify import PEM, Fit
from ..identify.report import parameter_rows, remarks
from ..identify.tables import table
from .console import Exit

_SAMPLES, _FRESH_SAMPLES = 10_000, 1000
_TAPS = ("u", "q")
_STORY = f"""\
Friction sits between two linear blocks, and the only sensor gives one bit a sample:

  u -> [linear] -> x -> [friction] -> m -> [linear] -> w -> (+ noise) -> [above 0.5?] -> q

Estimating all three blocks from {_SAMPLES:,} samples of u and q, with no starting values...
"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, default="blockid-demo", metavar="FOLDER", help="by default %(default)s")
    add("--seed", type=int, default=0, metavar="N", help="of the input and the noise, 0 by default")


def _plant() -> SignalGraph:
    return SignalGraph(
        {
            "u": Input(),
            "x": TransferFunction(b=[0, 1, 0.3], a=[1, 0.4, -0.2])("u"),
            "m": Stribeck(coulomb=0.6, static=1.0, velocity=0.5, viscous=0.4)("x"),
            "w": TransferFunction(b=[0, 1, 0.5], a=[1, 0.3, 0.4])("m"),
            "v": ARMANoise(std=0.1),
            "y": Sum("++")("w", "v"),
            "q": Quantizer(thresholds=[0.5])("y"),
        }
    )


def run(options: argparse.Namespace) -> Exit:
    plant, seed = _plant(), whole_number(options.seed, "--seed", most=2**62)
    print(_STORY, flush=True)
    u = np.random.default_rng(seed).standard_normal(_SAMPLES + _FRESH_SAMPLES)
    data = plant.simulate({"u": u[:_SAMPLES]}, seed=seed, taps=_TAPS)
    fresh = plant.simulate({"u": u[_SAMPLES:]}, seed=seed + 1)
    fit = PEM().attach(plant.free("x", "m", "w"), _TAPS).fit(data)
    rows = [(name, f"{plant.params[name]:g}", *figures) for name, *figures in parameter_rows(fit)]
    print(*(f"  {line}" for line in table([("parameter", "truth", "estimate", "std. error"), *rows])), sep="\n")
    print("", *remarks(fit), "", sep="\n")
    scores = fit.compare(fresh, taps=["q", "m"])
    print(f"On {_FRESH_SAMPLES:,} fresh samples the model gets {scores['q'].hit_rate:.1%} of the bits right,")
    print(f"and rebuilds the friction m, which nobody measured, with a fit of {scores['m'].fit_percent:.1f}%.\n")
    _write(options.output, plant, data, fit, fresh)
    return Exit.OK if fit.converged else Exit.NOT_CONVERGED


def _write(folder: Path, plant: SignalGraph, data: Record, fit: Fit, fresh: Record) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BlockidError(f"Cannot make the folder {str(folder)!r}: {error.strerror}. Name another with -o.") from None
    plant.draw(diagram := folder / "plant.svg")
    fit.report(report := folder / "report.html", fresh)
    fit.model.save(model := folder / "model.json")
    data.save(signals := folder / "data.csv")
    print(f"Wrote the diagram {diagram} and the report {report}. To fit the same data again:\n")
    print(" ", shlex.join(["blockid", "fit", str(model), str(signals), "--taps", *_TAPS]))
