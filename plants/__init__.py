"""Ready-made structures, the papers' examples, and excitation signals.

Each structure is an ordinary SignalGraph from the input "u" to the output "y", or "q" behind a `sensor`.
Give each part its values, for a plant to simulate, or its order, for a model to fit.
"""

from .examples import example_h1, example_h2, example_s, example_v
from .excitation import chirp, filtered_noise, multisine, prbs, steps
from .linear import armax, arx, box_jenkins, fir, oe
from .nonlinear import (
    hammerstein,
    hammerstein_car,
    hammerstein_cararma,
    hammerstein_wiener,
    nonlinear_feedback,
    sandwich,
    servo,
    wiener,
    wiener_hammerstein,
)
from .oversampling import oversample

__all__ = [
    "armax",
    "arx",
    "box_jenkins",
    "chirp",
    "example_h1",
    "example_h2",
    "example_s",
    "example_v",
    "filtered_noise",
    "fir",
    "hammerstein",
    "hammerstein_car",
    "hammerstein_cararma",
    "hammerstein_wiener",
    "multisine",
    "nonlinear_feedback",
    "oe",
    "oversample",
    "prbs",
    "sandwich",
    "servo",
    "steps",
    "wiener",
    "wiener_hammerstein",
]
