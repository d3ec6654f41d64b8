import datetime
import pickle

import numpy as np
import openpyxl
import pytest
import scipy.io

from blockid.blocks.errors import BlockidError
from blockid.graph.reading import read
from blockid.graph.record import Record

U, Y = np.linspace(-1, 1, 50), np.arange(50.0) ** 2


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_notes_an_offset_table_and_numbers_as_text(tmp_path):
    rows = [["Run 3"], [], [None, "Time", "y"], [None, "ms", "V"]]
    rows += [[None, 0, 1.234], [], [None, 20, "2.5"], [None, 40, "#N/A"], [None, 60, 7], [None, 80, 8]]
    record = read(workbook(tmp_path / "a.xlsx", Notes=[["Version", 2]], Data=rows))
    assert record == Record({"Time": [0, 20, 40, 60, 80], "y": [1.234, 2.5, np.nan, 7, 8]}, dt=0.02)


@pytest.mark.parametrize("start", [datetime.datetime(2024, 1, 31, 23, 59, 59), datetime.timedelta(seconds=86399)])
def test_a_workbook_with_timestamps(tmp_path, start):
    rows = [["when", "y"], *([start + datetime.timedelta(seconds=k / 2), k] for k in range(5))]
    assert read(workbook(tmp_path / "a.xlsx", Data=rows)).dt == 0.5


def test_two_sheets_of_data_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Cold=[["y"], [1], [2]], Warm=[["y"], [3], [4]])
    with pytest.raises(BlockidError, match=r"'Cold', 'Warm'.*sheet="):
        read(path)
    assert read(path, sheet="warm")["y"].tolist() == read(path, sheet=1)["y"].tolist() == [3, 4]


@pytest.mark.parametrize("style", [{}, {"do_compression": True}, {"oned_as": "column"}, {"format": "4"}])
def test_matlab_vectors_and_scalars(tmp_path, style):
    scipy.io.savemat(tmp_path / "a.mat", {"u": U, "y": Y, "fs": 50.0, "b": [1.0, 2.0], "note": "hi"}, **style)
    record = read(tmp_path / "a.mat")
    assert record == Record({"u": U, "y": Y}, dt=0.02)
    assert record.constants == {"fs": 50, "b[0]": 1, "b[1]": 2}


def test_matlab_structures_and_matrices(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"run": {"t": np.arange(50) / 4, "x": np.array([U, Y])}})
    assert read(tmp_path / "a.mat") == Record({"run.t": np.arange(50) / 4, "run.x[0]": U, "run.x[1]": Y}, dt=0.25)


def test_static_friction_is_not_a_sample_rate(tmp_path):
    np.savez(tmp_path / "a.npz", u=U, Fs=25.0, Fc=20.0)
    assert read(tmp_path / "a.npz").dt is None


def test_what_is_no_signal_is_named(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"u": U, "spectrum": U * 1j, "runs": np.array([U, Y[:3]], dtype=object)})
    with pytest.warns(UserWarning, match="'spectrum' is complex, 'runs' is a cell"):
        assert list(read(tmp_path / "a.mat")) == ["u"]
    with pytest.raises(BlockidError, match="'runs' is a cell"):
        read(tmp_path / "a.mat", columns=["runs"])


def test_signals_of_two_lengths_need_a_choice(tmp_path):
    np.savez(tmp_path / "a.npz", u=U, short=Y[:40], t=np.arange(50) / 4)
    with pytest.raises(BlockidError, match=r"'u' has 50, 'short' has 40.*columns="):
        read(tmp_path / "a.npz")
    assert read(tmp_path / "a.npz", columns=["u"]) == Record({"u": U}, dt=0.25)
    assert read(tmp_path / "a.npz", columns=["short"]) == Record({"short": Y[:40]})


def test_npy_matrices_and_structured_arrays(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([Y, U]))
    assert read(tmp_path / "a.npy", names=["y", "u"]) == Record({"u": U, "y": Y})
    stamps = np.datetime64("2024-01-01") + np.arange(50) * np.timedelta64(2, "s")
    np.save(tmp_path / "a.npy", np.rec.fromarrays([stamps, U], names="at,u"))
    assert read(tmp_path / "a.npy", columns=["u"]) == Record({"u": U}, dt=2)


def test_nothing_is_unpickled(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", u=np.array([{}, {}]))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(BlockidError, match="'u' is a cell array or an object"):
        read(tmp_path / "a.npz")


def test_an_absurd_shape_is_refused_before_memory_is_taken(tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with pytest.raises(BlockidError, match="limit"):
        read(tmp_path / "a.npy")


def test_damaged_binary_files_are_refused(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"u": U, "y": Y})
    np.savez(tmp_path / "a.npz", u=U)
    workbook(tmp_path / "a.xlsx", Data=[[1], [2]])
    whole = (tmp_path / "a.mat").read_bytes()
    bad_tag = whole[:176] + b"\x63" + whole[177:]
    for raw in [bad_tag, *(path.read_bytes()[:300] for path in tmp_path.iterdir())]:
        (tmp_path / "damaged").write_bytes(raw)
        with pytest.raises(BlockidError, match="not a whole, valid"):
            read(tmp_path / "damaged")


@pytest.mark.parametrize(
    ("name", "above", "dt"),
    [
        ("buck_converter/buck_id.csv", 1, 1e-5),
        ("buck_converter/buck_valid.csv", 1, 1e-5),
        ("cascaded_tanks/dataBenchmark.csv", 1, 4),
        ("ced/DATAUNIF.csv", 1, None),
        ("gas_furnace/gas_furnace.csv", 1, None),
        ("wiener_hammerstein/WienerHammerBenchmark.csv", 1, 1 / 51200),
        ("instrument_files/keysight_scope_2.csv", 2, 5e-6),
        ("instrument_files/quarter_drone_seq.csv", 1, "uneven"),
        ("instrument_files/tclab_mimo_data.txt", 1, "uneven"),
        ("instrument_files/tclab_step_test.csv", 0, "uneven"),
    ],
)
def test_measured_tables_match_numpy(measured, name, above, dt):
    record = read(measured / name)
    table = np.loadtxt(measured / name, delimiter=",", skiprows=above, usecols=range(len(record)))
    np.testing.assert_array_equal(np.column_stack(list(record.values())), table)
    assert len(record) > 1 and ("uneven" if record.uneven else record.dt) == dt


@pytest.mark.parametrize(
    ("name", "dt"),
    [
        ("cascaded_tanks/dataBenchmark.mat", 4),
        ("ced/DATAUNIF.MAT", None),
        ("emps/DATA_EMPS.mat", 0.001),
        ("emps/DATA_EMPS_PULSES.mat", 0.001),
        ("silverbox/SNLS80mV.mat", None),
    ],
)
def test_measured_matlab_files_match_scipy(measured, name, dt):
    record = read(measured / name)
    for key, values in scipy.io.loadmat(measured / name).items():
        if not key.startswith("__"):
            np.testing.assert_array_equal({**record, **record.constants}[key], values.ravel())
    assert record.dt == dt


def test_measured_instrument_files(measured):
    folder = measured / "instrument_files"
    assert read(folder / "tclab_step_test.xlsx") == read(folder / "tclab_step_test.csv")
    assert read(folder / "quarter_drone_seq.csv").time[-1] == pytest.approx(60.719)
    labview = read(folder / "labview_short.lvm")
    assert (labview.dt, labview.samples) == (1 / 25600, 10)
    assert [values[-1] for values in labview.values()] == [0.680572, 1.212775]
    with pytest.raises(BlockidError, match="'joint_t_v_mean' is a cell"):
        read(measured / "robot_joints/joint_t_v_mean_without_g.mat")
