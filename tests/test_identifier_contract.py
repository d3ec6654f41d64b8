"""What every identifier promises, whichever method it is."""

import pickle
from functools import cache

import numpy as np
import pytest
from papers import error, picked

import blockid as bi

EXPORTED = [getattr(bi, name) for name in bi.identify.__all__]
KINDS = [x for x in EXPORTED if isinstance(x, type) and issubclass(x, bi.Identifier) and "Identifier" not in x.__name__]

each = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


@cache
def case(kind, unit=1.0):
    """A plant that suits the identifier, its model, taps and a record. The output is multiplied by `unit`."""
    b = [0, unit, 0.5 * unit]
    if kind is bi.ThreeStep:
        plant = bi.plants.oe(b, [1, -0.6], std=0.5 * unit, sensor=bi.Quantizer.binary(0.3 * unit))
        model, taps = plant.free("x"), ["u", "q"]
    else:
        plant = bi.plants.arx(b, [1, -0.6], std=0.1 * unit)
        model, taps = plant.free("x.b", "y.a", "v"), ["u", "y"]
    u = np.resize(np.random.default_rng(0).standard_normal(50), 6000)
    return plant, model, taps, plant.simulate({"u": u}, seed=1)


@cache
def fitted(kind, unit=1.0):
    _, model, taps, data = case(kind, unit)
    return kind().attach(model, taps).fit(data)


def miss(fit, plant):
    names = list(fit.stderr)
    return error(picked(fit.params, names), picked(plant.params, names))


def test_the_suite_covers_every_identifier():
    assert len(KINDS) >= 10


@each
def test_it_finds_the_plant_with_no_arguments(kind):
    (plant, _, _, data), fit = case(kind), fitted(kind)
    for name, spread in fit.stderr.items():
        assert abs(fit.params[name] - plant.params[name]) < 4 * spread < 0.3
    assert error(fit.signals["x"], data["x"]) < 10
    assert str(fit).startswith(f"{kind.__name__}()")
    assert 1 < fit.history.samples <= 2100
    assert fit.history["x.b[1]"][-1] == pytest.approx(fit.params["x.b[1]"])


@each
def test_a_fit_is_repeatable_and_reads_only_its_taps(kind):
    _, model, taps, data = case(kind)
    columns = {f"{tap} column": data[tap].copy() for tap in taps} | {"x": np.full(3, np.nan)}
    estimator, before = kind().attach(model, {tap: f"{tap} column" for tap in taps}), dict(model.params)
    for _ in range(2):
        assert estimator.fit(columns).params == fitted(kind).params
    assert model.params == before
    assert all(np.array_equal(columns[f"{tap} column"], data[tap]) for tap in taps)


@each
@pytest.mark.parametrize("unit", [1e-6, 1e5])
def test_units_change_nothing(kind, unit):
    plain, scaled = fitted(kind), fitted(kind, unit)
    for name, spread in plain.stderr.items():
        size = 1.0 if ".a[" in name else unit
        assert scaled.params[name] / size == pytest.approx(plain.params[name], abs=0.2 * spread)


@each
def test_gaps_and_several_experiments(kind):
    plant, model, taps, data = case(kind)
    readings = np.where(np.random.default_rng(2).random(data.samples) < 0.03, np.nan, data[taps[1]])
    gappy = bi.Record({"u": data["u"], taps[1]: readings})
    fit = kind().attach(model, taps).fit([gappy[:3000], gappy[3100:]])
    assert miss(fit, plant) < 8
    assert [x.samples for x in fit.signals] == [3000, 2900]


@each
def test_settings_are_immutable_and_checked(kind):
    with pytest.raises(bi.BlockidError, match="immutable"):
        kind().anything = 1
    with pytest.raises(bi.BlockidError, match="no setting 'forgeting'"):
        kind(forgeting=0.9)
    assert pickle.loads(pickle.dumps(kind())) == kind()


@each
def test_bad_data_is_refused(kind):
    _, model, taps, data = case(kind)
    estimator, tap = kind().attach(model, taps), taps[1]
    with pytest.raises(bi.BlockidError, match=f"no column '{tap}'"):
        estimator.fit({"u": data["u"]})
    with pytest.raises(bi.BlockidError, match="'u' is nan at sample 7"):
        estimator.fit({"u": np.where(np.arange(data.samples) == 7, np.nan, data["u"]), tap: data[tap]})
    with pytest.raises(bi.BlockidError, match="no readings"):
        estimator.fit({"u": data["u"], tap: data[tap] * np.nan})
    with pytest.raises(bi.BlockidError):
        estimator.fit(data[:0])


@each
def test_an_output_that_has_nothing_to_do_with_the_input_is_not_converged(kind):
    _, model, taps, data = case(kind)
    shuffled = np.random.default_rng(3).permutation(data[taps[1]])
    assert not kind().attach(model, taps).fit({"u": data["u"], taps[1]: shuffled}).converged


@each
def test_a_fit_and_an_estimator_travel(kind, tmp_path):
    (_, model, taps, _), fit = case(kind), fitted(kind)
    fit.save(tmp_path / "fit.json")
    assert str(bi.load(tmp_path / "fit.json")) == str(pickle.loads(pickle.dumps(fit))) == str(fit)
    assert pickle.loads(pickle.dumps(kind().attach(model, taps))).identifier == kind()
