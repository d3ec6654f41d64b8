import numpy as np
import pytest
from scipy.signal import lfilter

import blockid as bi

U, OTHER, NOISE = np.random.default_rng(0).standard_normal((3, 800))


def lagged(signal, delay, a=(1, -0.8)):
    return lfilter([0] * delay + [0.5, 0.2], a, signal)


@pytest.mark.parametrize("delay", [0, 1, 7, 120])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_delay_is_the_first_lag_that_acts(delay, noise):
    assert bi.estimate_delay({"u": U, "y": lagged(U, delay) + noise * NOISE}) == delay


@pytest.mark.parametrize(
    "y",
    [
        lagged(U**2, 6) + 0.1 * NOISE,
        lagged(U, 6) + lfilter([0.2], [1, -0.97], NOISE),
        1e9 + 1e6 * lagged(U, 6),
        np.where(np.arange(800) % 10 == 3, np.nan, lagged(U, 6)),
        lagged(U + 0.1 * NOISE, 6, np.poly([1, 1, 1])),
    ],
    ids=["even nonlinearity", "coloured noise", "other units", "gaps", "integrators"],
)
def test_the_delay_shows_through(y):
    assert bi.estimate_delay({"u": U, "y": y}) == 6


def test_each_input_has_its_own_delay():
    data = {"a": U, "b": OTHER, "y": lagged(U, 2) - lagged(OTHER, 11) + 0.05 * NOISE}
    assert bi.estimate_delay(data, ["a", "b"]) == {"a": 2, "b": 11}


def test_experiments_are_pooled():
    assert bi.estimate_delay([{"u": u, "y": lagged(u, 4)} for u in U.reshape(8, 100)]) == 4


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"u": U, "y": NOISE}, {}, "no response to 'u'"),
        ({"u": U, "y": lagged(U, 90)}, {"max_delay": 20}, "raise max_delay"),
        ({"u": U, "y": lagged(U, 1)}, {"max_delay": -1}, "max_delay is -1"),
        ({"u": np.ones(800), "y": NOISE}, {}, "'u' is 1 throughout"),
        ({"u": np.where(np.arange(800) == 5, np.nan, U), "y": NOISE}, {}, "at sample 5"),
        ({"u": U[:10], "y": NOISE[:10]}, {}, "10 readings"),
        ({"u": U, "output": NOISE}, {"output": "ouput"}, "Did you mean 'output'"),
        ({"u": U}, {"output": "u"}, "one other for the output"),
        ([], {}, "experiments is empty"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(bi.BlockidError, match=message):
        bi.estimate_delay(data, **options)


def test_the_gas_furnace_has_the_delay_of_box_and_jenkins(measured):
    assert bi.estimate_delay(bi.read(measured / "gas_furnace" / "gas_furnace.csv"), "InputGasRate", "CO2") == 3
