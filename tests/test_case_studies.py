"""The case studies in examples/, run on the measured records."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
MEASURED = ["wiener_hammerstein", "wiener_hammerstein_record", "silverbox", "emps", "cascaded_tanks"]
MEASURED += ["coupled_drives", "robot_joints", "tclab", "quantized_circuit"]


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


@pytest.mark.parametrize("script", MEASURED)
def test_a_script_without_its_data_says_where_that_is_published(script, monkeypatch):
    monkeypatch.delenv("BLOCKID_DATA", raising=False)
    with pytest.raises(SystemExit, match=r"BLOCKID_DATA.*https://"):
        run(script)


def test_wiener_hammerstein(measured):
    case = run("wiener_hammerstein_record")
    assert case["fit"].converged
    assert case["rmse"] < 0.241


def test_silverbox(measured):
    rmse = run("silverbox")["rmse"]
    assert rmse["multisine"] < 0.301
    assert rmse["arrow"] < 0.45
    assert rmse["no extrapolation"] < 0.32


def test_emps_agrees_with_the_published_values(measured):
    case = runpy.run_path(str(EXAMPLES / "emps.py"))
    fit = case["bi"].PEM().attach(case["loop"], ["qg", "qm"]).fit(case["train"])
    for name, value in {"mass": 95.1089, "viscous": 203.5034, "coulomb": 20.3935, "load": -3.1648}.items():
        assert fit.params[f"slide.{name}"] == pytest.approx(value, rel=0.03)


def test_cascaded_tanks(measured):
    case = run("cascaded_tanks")
    assert case["rmse"] < 0.33
    params = case["fit"].params
    # Nothing tells the model that the two outlets are alike.
    assert params["level.upper_drain"] == pytest.approx(params["level.lower_drain"], rel=0.1)
    assert all(0 < level < 10 for level in case["fit"].initial["level"])


def test_coupled_drives(measured):
    low, high = run("coupled_drives")["rmse"]
    assert low < 0.096
    assert high < 0.074


def test_robot_joints(measured):
    fits = run("robot_joints")["fits"]
    assert [fit.compare().rmse for fit in fits.values()] == pytest.approx([0.500, 0.070, 0.063], abs=1e-3)
    assert all(
        fit.converged and fit.params["friction.static"] > fit.params["friction.coulomb"] for fit in fits.values()
    )


def test_tclab(measured):
    case = run("tclab")
    fit = case["fit"]
    assert fit.converged
    assert all(0 < error < 0.5 * fit.params[name] for name, error in fit.stderr.items())
    assert fit.params["room.value"] == pytest.approx(case["log"]["kelvin"][:10].mean(), abs=0.5)
    assert fit.compare().fit_percent > 95


def test_valve():
    case = run("valve")
    for name, error in case["fit"].stderr.items():
        assert case["fit"].params[name] == pytest.approx(case["plant"].params[name], abs=4 * error, rel=0)
        assert error < 0.03 * abs(case["plant"].params[name])
