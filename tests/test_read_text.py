import numpy as np
import pytest

from blockid.blocks.errors import BlockidError
from blockid.graph.reading import read
from blockid.graph.record import Record
from blockid.graph.selection import select

BODY = "0,1.5,-2250.25\n0.25,-0.125,3\n0.5,2,1004.5\n0.75,7.75,0.001\n"
CLEAN = "time,u,y\n" + BODY
EXPECTED = Record({"u": [1.5, -0.125, 2, 7.75], "y": [-2250.25, 3, 1004.5, 0.001]}, dt=0.25)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def parse(tmp_path):
    def parse(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, **options)

    return parse


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces and decimal commas": EUROPEAN.replace(";", "  "),
    "aligned with tabs": CLEAN.replace(",", "\t").replace("0\t1.5", "0\t\t1.5"),
    "thousands points": EUROPEAN.replace("2250", "2.250").replace("1004", "1.004"),
    "thousands commas": CLEAN.replace("-2250.25", '"-2,250.25"'),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows": ("Prüfstand 20 °C\n" + EUROPEAN).replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Run 3, warm\n\n" + CLEAN,
    "settings": "Operator,Jo\nPoints,4\n4\n2024-01-31\n" + CLEAN,
    "units row": "time,u,y\ns,V,m/s\n" + BODY,
    "units of one": "time,u,y\ns,1,1\n" + BODY,
    "group row": ",drive,sensor\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n0.5", "\n\n  \n,,\n0.5") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "case and spaces": " TIME , U ,Y \n" + BODY.replace(",", " , "),
    "comments": "# made by a script\n# time u y\n#9 9 9\n" + BODY.replace(",", " ") + "# end 3\n",
    "separator line": "sep=;\n" + EUROPEAN,
    "totals": CLEAN + "Total,11.125,-1242.749\nEnd of data\n",
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "Fortran exponent": CLEAN.replace("0.001", "1.0D-03"),
    "text column": "mode,time,u,y\n" + "".join(f'"run; 1, 2",{row}\n' for row in BODY.split()),
    "a mode called max": "time,u,y,mode\n" + BODY.replace("\n", ",idle\n", 3)[:-1] + ",max\n",
    "units in the cells": "time,u,y\n0 ms,1.5 V,-2250.25\n250 ms,-0.125 V,3\n500 ms,2 V,1004.5\n750 ms,7.75 V,0.001\n",
    "newest first": "time,u,y\n" + "\n".join(reversed(BODY.split())),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_way_a_table_is_saved_does_not_matter(parse, content):
    assert select(parse(content), {"u": "u", "y": "y"}) == EXPECTED


def test_names(parse):
    assert list(parse("T (°C);Höhe\n1;2\n".encode("cp1252"))) == ["T (°C)", "Höhe"]
    assert list(parse("вход;выход\n1;2\n".encode("cp1251"), encoding="cp1251")) == ["вход", "выход"]
    assert list(parse("Time (s) Force (N m)\n0 1\n1 2\n")) == ["Time (s)", "Force (N m)"]
    assert list(parse("Heater 1   Sensor 2\n0.5 1\n1 2\n")) == ["Heater 1", "Sensor 2"]
    assert list(parse("u,u,\n1,2,3\n4,5,6\n")) == ["u #1", "u #2", "column3"]
    assert list(parse(BODY)) == ["column1", "column2", "column3"]
    assert select(parse(BODY, names=["t", "u", "y"]), {"u": "u", "y": "y"}) == EXPECTED


def test_gaps_keep_their_rows(parse):
    record = parse("u,y,on\nNaN,NaN,NaN\n1,,true\n#N/A,2,FALSE\nnan,nan,nan\n-999,OVLD,true\n", missing=[-999, "OVLD"])
    gap = np.nan
    assert record == Record({"u": [gap, 1, gap, gap, gap], "y": [gap, gap, 2, gap, gap], "on": [gap, 1, 0, gap, 1]})


def test_one_column_with_decimal_commas(parse):
    assert parse("y\n1,5\n2,25\n")["y"].tolist() == [1.5, 2.25]
    assert parse("1,5\n2,05\n")["column1"].tolist() == [1.5, 2.05]
    assert parse("u,y\n1,5\n2,25\n")["y"].tolist() == [5, 25]


@pytest.mark.parametrize(
    ("content", "dt"),
    [
        ("Time (ms),y\n0,1\n20,2\n40,3\n", 0.02),
        ("time_us,y\n0,1\n20,2\n40,3\n", 2e-5),
        ("timeMs,y\n0,1\n20,2\n40,3\n", 0.02),
        ("Zeit [min];y\n0;1\n0,5;2\n1;3\n", 30),
        ("x-axis,1\nµs,V\n0,1\n5,2\n10,3\n", 5e-6),
        ("timestamp,y\n1700000000000,1\n1700000000050,2\n1700000000100,3\n", 0.05),
        (
            "when,y\n2024-03-31T01:59:59+01:00,1\n2024-03-31T03:00:00+02:00,2\n2024-03-31T03:00:01+02:00,3\n",
            1,
        ),
        ("when;y\n03/04/2024 23:59;1\n04/04/2024 00:00;2\n04/04/2024 00:01;3\n", 60),
        ("when,y\n1/31/2024 11:30 AM,1\n1/31/2024 12:30 PM,2\n1/31/2024 1:30 PM,3\n", 3600),
        ("Date Time y\n31.01.2024 23:59:59,5 1\n01.02.2024 00:00:00,0 2\n01.02.2024 00:00:00,5 3\n", 0.5),
        ("clock,y\n23:59:59.9,1\n00:00:00.0,2\n00:00:00.1,3\n", 0.1),
        ("clock,y\n59:59.9,1\n00:00.0,2\n00:00.1,3\n", 0.1),
        ("y,fs\n1,50\n2,\n3,\n", 0.02),
        ("y,Ts\n1,4\n2,4\n3,4\n", 4),
        ("Sample rate: 2 kHz\nu,y\n1,2\n3,4\n", 5e-4),
        ("# dt = 0.01\n1.5 2\n3 4\n", 0.01),
        ("X,CH1,Start,Increment,\nSequence,Volt,-6e-3,1e-5\n0,0.1,\n1,0.2,\n2,0.3,\n", 1e-5),
        ("T,y\n20,1\n25,2\n27,3\n28,4\n28.5,5\n", None),
        ("T (K),y\n20,1\n21,2\n22,3\n", None),
        ("rise time,y\n3,1\n1,2\n2,3\n", None),
    ],
)
def test_the_clock(parse, content, dt):
    record = parse(content)
    assert record.dt == dt and not record.uneven


def test_an_uneven_clock_keeps_every_row_in_seconds(parse):
    content = "t_ms,y\n0,1\n10,2\n27,3\n30,4\n"
    record = parse(content, columns=["y"])
    assert record.uneven and list(record) == ["y"]
    np.testing.assert_allclose(record.time, [0, 0.01, 0.027, 0.03])
    assert parse(content, time=False, dt=0.01).dt == 0.01


@pytest.mark.parametrize(
    ("content", "cause", "options", "y", "dt"),
    [
        ("u\ty\n1\t1,234\n2\t567\n", "decimal=", {"decimal": "."}, [1234, 567], None),
        ("u;y\n1;1.234\n2;567\n", "decimal=", {"decimal": ","}, [1234, 567], None),
        ("My log\n\n1,5\n2,25\n", "one number or two", {"names": ["u", "y"]}, [5, 25], None),
        ("0,1,2\n.5,.6,.7\n.1,.2,.3\n", "skip=1", {"skip": 1, "names": ["u", "v", "y"]}, [0.7, 0.3], None),
        (
            "day,y\n01/03/2024,1\n02/03/2024,2\n",
            "day or the month",
            {"time_format": "%d/%m/%Y"},
            [1, 2],
            86400,
        ),
        ("at,y\n10:00,1\n10:01,2\n", "hours and minutes", {"time_format": "%H:%M"}, [1, 2], 60),
        ("date,y\n45352,1\n45353,2\n", "spreadsheet", {"time_unit": "day"}, [1, 2], 86400),
        ("time (ticks),y\n0,1\n5,2\n", "'ticks'", {"time_unit": "ms"}, [1, 2], 0.005),
        ("time,Zeit,y\n0,0,1\n1,5,2\n2,10,3\n3,15,4\n", "disagree", {"time": "zeit"}, [1, 2, 3, 4], 5),
        ("y,Ts,fs\n1,4,50\n2,,\n", "different sample times", {"dt": 4}, [1, 2], 4),
        ("time,y,Ts\n0,1,0.1\n1,2,\n", "given as 0.1", {"time": False}, [1, 2], 0.1),
        ("u,y\nabout 1,2\n3,4\n5,6\n", "'about 1' in data row 1", {"columns": "y"}, [2, 4, 6], None),
        ("u,y\n1,2\n3,4\nu,y\n5,6\n", "data row 3", {"rows": 2}, [2, 4], None),
        ("u v y\n1 2 3\n4 5\n6 7 8\n", "row 2 has 2 cells", {"rows": 1}, [3], None),
        ("u,v,y\n1,2,3\n4,5,6\n7,8.", "row 3 has 2 cells", {"rows": 2}, [3, 6], None),
    ],
)
def test_a_doubtful_file_is_refused_and_an_option_settles_it(parse, content, cause, options, y, dt):
    with pytest.raises(BlockidError, match=rf"data\.csv.*{cause}"):
        parse(content)
    record = parse(content, **options)
    assert record["y"].tolist() == y and record.dt == dt


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("u,y\n", "no table"),
        ("u,y\n1,5,2,5\n3,5,4,5\n", "Decimal commas"),
        ("u,y\n1,2\n3\x004,5\n6,7\n" + "8,9\n" * 50, "data row 2"),
        ('u,y,note\n1,2,"a\n3,4,b"\n5,6,c\n', "quotation mark"),
        ("u,y\n1 V,2\n3 mV,4\n5 V,6\n", "'3 m'|'3 mV'"),
        ("u,y\n" + "1.5,2\n" * 1500 + "1.5,2,3\n", "row 1501 has 3 cells"),
        ("u,y\n" + "1.5,2\n" * 1500 + "1.5,2..\n", "row 1501"),
        ("1," * 30_000 + "\n", "limit"),
        (b"\x80\x04K\x01.", "pickle"),
    ],
    ids=range(10),
)
def test_a_damaged_file_is_refused(parse, content, cause):
    with pytest.raises(BlockidError, match=cause):
        parse(content)


@pytest.mark.parametrize(
    "options",
    [
        {"dt": -1},
        {"dt": 0.1},
        {"separator": "ab"},
        {"decimal": "x"},
        {"names": ["u"]},
        {"time": "z"},
        {"skip": 99},
        {"encoding": "no"},
        {"columns": ["z"]},
    ],
)
def test_bad_options_are_refused(parse, options):
    with pytest.raises(BlockidError, match=r"data\.csv"):
        parse(CLEAN, **options)


def test_a_wrong_path_suggests_the_right_one(parse, tmp_path):
    parse(CLEAN)
    with pytest.raises(BlockidError, match=r"Did you mean 'data\.csv'"):
        read(tmp_path / "date.csv")
    with pytest.raises(BlockidError, match="folder"):
        read(tmp_path)


def test_labview_segments_and_time_columns(parse):
    opening = "LabVIEW Measurement,\nSeparator,Comma\n***End_of_Header***,\n\n"
    segment = "Channels,1,\nX_Dimension,Time,\nDelta_X,0.5,\n***End_of_Header***,,\nX_Value,y,Comment\n"
    first, second = segment + ",1\n,2\n\n", segment + "0,3,start\n0.5,4\n1.7,5\n"
    assert parse(opening + first) == Record({"y": [1, 2]}, dt=0.5)
    with pytest.raises(BlockidError, match="2 segments"):
        parse(opening + first + second)
    record = parse(opening + first + second, sheet=1)
    assert record.uneven and record["y"].tolist() == [3, 4, 5]


@pytest.mark.parametrize("samples", [1, 2, 50])
@pytest.mark.parametrize("clock", ["none", "even", "uneven"])
def test_a_saved_record_reads_back_exactly(tmp_path, clock, samples):
    rng = np.random.default_rng(samples)
    names = ["t", "Ts", "1", ' a,"b"\n', "=1+1", "'", "record.time", "Höhe", ""]
    signals = {name: rng.normal(size=samples) * 10.0 ** rng.integers(-300, 300, samples) for name in names}
    signals |= {
        "time": np.arange(samples),
        "lost": np.full(samples, np.nan),
        "big": np.full(samples, -np.inf),
    }
    clocks = {"none": {}, "even": {"dt": rng.random()}, "uneven": {"time": np.cumsum(rng.random(samples))}}
    record = Record(signals, constants={"gain": 1 / 3}, **clocks[clock])
    record.save(tmp_path / "saved.csv")
    back = read(tmp_path / "saved.csv")
    assert back == record and list(back) == list(record) and back.constants == record.constants
    np.testing.assert_array_equal(back.time, record.time)
    assert '"=' not in (tmp_path / "saved.csv").read_text(encoding="utf-8")


def test_a_saved_record_survives_a_european_spreadsheet(parse, tmp_path):
    EXPECTED.save(tmp_path / "saved.csv")
    header, body = (tmp_path / "saved.csv").read_text().replace('"', "").replace(",", ";").split("\n", 1)
    assert parse(header + "\n" + body.replace(".", ",")) == EXPECTED


def test_random_damage_gives_a_record_or_a_message(parse):
    rng, refused = np.random.default_rng(0), 0
    for content in SAME_TABLE.values():
        for _ in range(8):
            raw = bytearray(content if isinstance(content, bytes) else content.encode())
            raw[rng.integers(len(raw))] = rng.choice(list(b'",;\n \0#:e\xff'))
            try:
                assert 0 < parse(bytes(raw)).samples <= 7
            except BlockidError:
                refused += 1
    assert refused > 0


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("y\n1\n2\n\n4\n\n", {"y": [1, 2, np.nan, 4]}),
        ("y\n\n1\n\n2\n\n3\n\n", {"y": [1, 2, 3]}),
        ("u,y\n1,5 V\n2,6 V\n", {"u": [1, 2], "y": [5, 6]}),
        ("u,pump\n1,ON\n2,off\n3,\n4,On\n", {"u": [1, 2, 3, 4], "pump": [1, 0, np.nan, 1]}),
    ],
)
def test_lone_gaps_units_in_cells_and_switches(text, columns, parse):
    np.testing.assert_equal(dict(parse(text)), columns)
