import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import blockid as bi
from blockid.blocks.errors import BlockidError
from blockid.graph.record import Record, as_signal
from blockid.graph.selection import select

U = np.array([1.0, 0.0, 3.0, 200.0])


@pytest.mark.parametrize(
    "values",
    [
        [1, 0, 3, 200],
        U.astype(np.int16),
        U.astype(">f8"),
        U[:, None],
        np.repeat(U, 2)[::2],
        pd.Series(U, index=[7, 5, 3, 1]),
        pd.Series([1, 0, 3, 200], dtype="Int64"),
        U.astype(object),
    ],
)
def test_every_form_of_a_signal_gives_the_same_array(values):
    signal = as_signal(values, "u")
    assert signal.dtype == np.float64 and signal.flags.c_contiguous
    assert signal.tolist() == U.tolist()


@pytest.mark.parametrize(
    "values", [np.ma.array([1, 2], mask=[0, 1]), [1, None], pd.Series([True, None], dtype="boolean")]
)
def test_missing_entries_become_gaps(values):
    np.testing.assert_array_equal(as_signal(values, "u"), [1, np.nan])


@pytest.mark.parametrize(
    "values", [[1j], ["1"], pd.Series(["1"]), np.ones((3, 2)), [[1], [1, 2]], 3.0, None, [10**400], {"a": 1}]
)
def test_what_is_not_a_signal_is_refused_by_name(values):
    with pytest.raises(BlockidError, match="'speed'"):
        as_signal(values, "speed")


def test_a_record_shares_memory_but_leaves_the_callers_array_writable():
    u = U.copy()
    record = Record({"u": u})
    assert np.shares_memory(record["u"], u) and u.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        record["u"][0] = 5


def test_a_missing_name_is_a_key_error_with_a_suggestion():
    record = Record({"output": U})
    with pytest.raises(KeyError, match="Did you mean 'output'") as caught:
        record["ouput"]
    assert isinstance(caught.value, BlockidError)
    assert record.get("ouput") is None and "ouput" not in record


@pytest.mark.parametrize("dt", [0, -1.0, np.nan, np.inf, "0.1", True])
def test_a_bad_sample_time_is_refused(dt):
    with pytest.raises(BlockidError, match="dt"):
        Record({"u": U}, dt)


def test_lengths_and_clocks_must_agree():
    with pytest.raises(BlockidError, match="'y' has 3, 'u' has 4"):
        Record({"u": U, "y": U[:3]})
    with pytest.raises(BlockidError, match="2 apart"):
        Record({"u": U}, dt=1, time=[0, 2, 4, 6])


@pytest.mark.parametrize("style", ["%.3f", "%.4f", "%.6f", "%g", "%.4e"])
@pytest.mark.parametrize("rate", [3.0, 60.0, 128.0, 610.35])
@pytest.mark.parametrize("start", [0.0, -0.3, 7.123])
def test_rounded_times_are_even_until_a_sample_is_lost(rate, style, start):
    time = np.array([float(style % t) for t in start + np.arange(1000) / rate])
    assert Record({}, time=time).dt == pytest.approx(1 / rate, rel=1e-3)
    assert Record({}, time=np.delete(time, 400)).uneven


def test_single_precision_and_epoch_times_are_even():
    assert Record({}, time=np.float32(np.arange(200_000) * 0.001)).dt == 0.001
    assert Record({}, time=1.7e9 + np.arange(500) * 1e-4).dt == 1e-4


@pytest.mark.parametrize(
    "time",
    [
        [0, 1, 2, 4, 5],
        [0, 1, 1, 2],
        [3, 2, 1],
        [0, np.nan, 2],
        np.delete(np.arange(1000), np.arange(5, 1000, 50)),
        np.arange(100) + np.random.default_rng(0).normal(0, 0.02, 100),
        np.round(np.arange(100) + np.random.default_rng(0).normal(0, 0.02, 100), 2),
        np.cumsum(np.linspace(1, 1.01, 500)),
    ],
)
def test_real_unevenness_is_marked(time):
    record = Record({"u": np.zeros(len(time))}, time=time)
    assert record.uneven and record.dt is None and "uneven" in repr(record)
    with pytest.raises(BlockidError, match=r"record\.resample\("):
        select(record, {"u": "u"})


def test_resampling_matches_interpolation():
    rng = np.random.default_rng(1)
    time, y = 5 + np.cumsum(rng.uniform(0.05, 0.15, 80)), rng.normal(size=80)
    even = Record({"y": y}, time=time).resample(0.1)
    assert even.dt == 0.1 and even.time[0] == time[0] and 0 <= time[-1] - even.time[-1] < 0.1
    np.testing.assert_allclose(even["y"], np.interp(even.time, time, y), atol=1e-12)


def test_resampling_holds_commands_and_keeps_gaps_small():
    record = Record({"u": [0, 1, 5, 5], "y": [0, 2, np.nan, 4]}, time=[0, 0.2, 0.3, 0.4])
    even = record.resample(0.1, hold=["u"])
    assert even["u"].tolist() == [0, 0, 1, 5, 5]
    np.testing.assert_allclose(even["y"], [0, 1, 2, np.nan, 4])


@pytest.mark.parametrize(
    ("time", "dt", "cause"),
    [
        (None, 1, "no clock"),
        ([0, 2, 1, 3], 1, "backwards at sample 2"),
        ([0, 0, 1, 1], 1, "too coarse"),
        ([0, 1, 2, 3], 1e-300, "more than"),
    ],
)
def test_resampling_refuses(time, dt, cause):
    with pytest.raises(BlockidError, match=cause):
        Record({"u": U}, time=time).resample(dt)


def test_slices_keep_their_place_in_time():
    record = Record({"u": U}, dt=0.5)
    assert record[1:3]["u"].tolist() == [0, 3] and record[1:3].time.tolist() == [0.5, 1.0]
    assert record[::2].dt == 1.0 and record[9:].samples == 0
    assert Record({"u": U}, time=[0, 1, 2, 7])[:3].dt == 1
    for span in (slice(None, None, -1), slice(0.5, 2)):
        with pytest.raises(BlockidError, match="forwards"):
            record[span]


@pytest.mark.parametrize("clock", [{}, {"dt": 1 / 3}, {"time": [0, 1, 2, 7]}])
def test_copies_are_equal_and_still_read_only(clock):
    record = Record({"u": U, "y": [1, np.nan, 2, 3]}, constants={"k": 2.0}, **clock)
    for other in (pickle.loads(pickle.dumps(record)), copy.deepcopy(record)):
        assert other == record and other.constants == {"k": 2.0} and not other["u"].flags.writeable
    assert record != Record(record, dt=9) and record != record[:3]


def test_select_reads_only_the_named_columns(tmp_path):
    np.savez(tmp_path / "data.npz", U=U, notes=np.array([{}]))
    structured = np.array([(value, "a") for value in U], dtype=[("U", float), ("notes", "U1")])
    with np.load(tmp_path / "data.npz") as npz:
        for data in ({" u ": U, "notes": "text"}, pd.DataFrame({"U": U, "notes": "a"}), npz, structured):
            assert select(data, {"force": "u"}) == Record({"force": U})


@pytest.mark.parametrize(("written", "typed"), [("m/s\u00b2", "m/s2"), ("e\u0301", "\u00e9"), ("a\u00a0b", "a b")])
def test_select_matches_another_unicode_form(written, typed):
    assert select({written: [1], "other": [2]}, {"y": typed})["y"] == [1]
    assert select({written: [1], typed: [2]}, {"y": typed})["y"] == [2]


def test_select_prefers_an_exact_name_and_never_guesses():
    data = {"ab": U, "AB": -U}
    assert select(data, {"u": "AB"})["u"][0] == -1
    with pytest.raises(BlockidError, match="any of 'ab', 'AB'"):
        select(data, {"u": "Ab"})
    with pytest.raises(BlockidError, match="Did you mean 'ab'"):
        select(data, {"u": "abc"})
    with pytest.raises(BlockidError, match=r"bi\.read"):
        select("data.csv", {"u": "u"})


def test_frames_carry_the_clock():
    record = Record({"u": np.arange(9)}, dt=1 / 3)
    frame = record.to_frame()
    assert select(frame, {"u": "u"}) == record
    assert select(frame.iloc[::2], {"u": "u"}).dt == pytest.approx(2 / 3)
    with pytest.raises(BlockidError, match="uneven"):
        select(frame.drop(frame.index[3]), {"u": "u"})
    dates = pd.date_range("2024-03-31 01:59:59.95", periods=9, freq="20ms", tz="Europe/Paris")
    for index in (dates, dates - dates[0]):
        assert select(pd.DataFrame({"u": np.arange(9)}, index=index), {"u": "u"}).dt == 0.02


def test_records_do_not_load_pandas():
    code = (
        "import sys, blockid; from blockid.graph.selection import select; "
        "select({'u': [1]}, {'u': 'u'}); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.filterwarnings("error")
def test_times_at_the_ends_of_the_range_of_a_double():
    largest, signals = np.finfo(float).max, {"u": [1.0, 2.0, 3.0]}
    assert Record(signals, time=[0, largest / 2, largest]).dt == pytest.approx(largest / 2)
    assert Record(signals, time=[0, 5e-324, 1e-323]).dt > 0
    for time in ([-1e308, 0, 1e308], [-1.7e308, 1.7e308, largest], [0, 1, largest], [1e-300, 1e308, 1.1e308]):
        record = Record(signals, time=time)
        assert record.uneven
        with pytest.raises(BlockidError, match="uneven"):
            select(record, {"u": "u"})
        with pytest.raises(BlockidError, match="Choose a longer one"):
            record.resample(1.0)


def test_a_sample_time_too_large_for_a_double_is_refused():
    with pytest.raises(BlockidError, match="positive number"):
        Record({"u": U}, dt=10**400)


def test_a_frame_takes_its_clock_from_a_time_column():
    frame = pd.DataFrame({"Time": np.arange(30) / 10, "u": np.ones(30)})
    ramp = bi.SignalGraph.series({"y": bi.Integrator()})
    assert ramp.simulate(frame)["y"][-1] == pytest.approx(2.9)
    with pytest.raises(bi.BlockidError, match="uneven"):
        ramp.simulate(frame.drop(range(10, 15)))
