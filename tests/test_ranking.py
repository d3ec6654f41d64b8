import math
import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

import blockid as bi

U, NOISE = np.random.default_rng(1).standard_normal((2, 400))
CLEAN = lfilter([0, 1, 0.6], [1], U)
DATA = {"u": U, "y": CLEAN + 0.1 * NOISE}
MODELS = {f"{count} terms": bi.plants.fir(count, offset=False) for count in (1, 2, 4)}


def ranked(models=MODELS, data=DATA, **options):
    return bi.rank(models, ["u", "y"], data, **{"jobs": 1} | options)


def regression(count, rows=slice(None)):
    """The residual of plain least squares on these rows, over all rows."""
    lags = np.column_stack([lfilter([0] * (lag + 1) + [1], [1], U) for lag in range(count)])
    return DATA["y"] - lags @ np.linalg.lstsq(lags[rows], DATA["y"][rows])[0]


@pytest.fixture(scope="module")
def ranking():
    return ranked(identifier=bi.PEM(initial="rest"))


def test_bic_is_that_of_least_squares(ranking):
    assert [row.name for row in ranking] == ["2 terms", "4 terms", "1 terms"]
    for count in (1, 2, 4):
        expected = 400 * (math.log(2 * math.pi * np.mean(regression(count) ** 2)) + 1) + (count + 1) * math.log(400)
        assert ranking[f"{count} terms"].bic == pytest.approx(expected, abs=1e-3)


def test_held_out_samples_are_scored_and_not_fitted():
    ranking = ranked(validation=0.25, identifier=bi.PEM(initial="rest"))
    expected = np.sqrt(np.mean(regression(2, slice(300))[300:] ** 2))
    assert ranking["2 terms"].rmse == pytest.approx(expected, rel=1e-4)
    assert ranking.by == "held-out error"
    assert ranking[-1].name == "1 terms"


def test_validation_data_decides_the_order():
    other = {"u": NOISE, "y": lfilter([0, 1], [1], NOISE)}
    assert ranked(validation=other)[0].name == "1 terms"


def test_noise_free_data_goes_to_the_smallest_exact_model():
    assert ranked(data={"u": U, "y": CLEAN})[0].name == "2 terms"


def test_a_model_that_fails_comes_last_with_its_reason():
    ranking = ranked({"known": bi.plants.fir([0, 1.0]), "too large": bi.plants.fir(12), **MODELS}, bi.Record(DATA)[:20])
    assert [row.status for row in ranking][-2:] == ["failed", "failed"]
    assert "20 readings" in ranking["too large"].failure
    assert "! known: No tap" in repr(ranking)
    assert ranking.best.params["x.b[2]"] == pytest.approx(0.6, abs=0.1)


def test_the_table_and_a_pickle_keep_the_rows(ranking):
    frame = pickle.loads(pickle.dumps(ranking)).to_frame()
    assert frame.loc[1, ["model", "unknowns", "status"]].tolist() == ["2 terms", 3, "converged"]
    assert frame["bic"].is_monotonic_increasing
    with pytest.raises(bi.BlockidError, match="Did you mean '2 terms'"):
        ranking["2 trms"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": []}, "maps names to graphs"),
        ({"models": {"a": "fir"}}, "must be a SignalGraph"),
        ({"validation": 1.5}, "share to hold out"),
        ({"identifier": "PEM"}, "not an identifier"),
        ({"jobs": 0}, "jobs is 0"),
        ({"data": []}, "is empty"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(bi.BlockidError, match=message):
        ranked(**options)
