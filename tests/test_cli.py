import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import blockid as bi
from blockid.cli import main

QUICK = "-i PEM:effort=0"


def first_order(seed, samples=400, std=0.05):
    random = np.random.default_rng(seed)
    u = random.standard_normal(samples)
    y = lfilter([0, 0.5], [1, -0.8], u) + std * random.standard_normal(samples)
    return pd.DataFrame({"time": np.arange(samples) / 20, "u": u, "y": y}).round(4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first_order(0).to_csv("run.csv", index=False)
    plant = bi.SignalGraph({"u": bi.Input(), "y": bi.TransferFunction([0, 0.5], [1, -0.8])("u")})
    plant.save("plant.json")
    plant.free("y").save("model.json")


@pytest.fixture
def run(capsys):
    def command(line, status=0):
        try:
            code = main(shlex.split(line))
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return command


@pytest.fixture
def fitted(run):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return lambda line, status=0: json.loads(run(f"fit {line} --json", status).out, parse_constant=refuse)


def test_the_demo_finds_the_truth_and_its_files_can_be_fitted_again(run):
    lines = run("demo -o 'my demo'").out.splitlines()
    rows = [line.split() for line in lines if line.startswith(("  x.", "  m.", "  w."))]
    assert len(rows) == 12 and all(abs(float(truth) - float(estimate)) < 0.05 for _, truth, estimate, _ in rows)
    assert "<svg" in Path("my demo/plant.svg").read_text() and "converged" in Path("my demo/report.html").read_text()
    again = run(lines[-1].strip().removeprefix("blockid ")).out
    assert all(estimate in again for _, _, estimate, _ in rows)


def test_a_model_file_gives_what_the_library_gives(fitted):
    result = fitted("model.json run.csv --taps u y -o fit.json --report fit.html --diagram fit.mmd")
    fit = bi.PEM().attach(bi.load("model.json"), ["u", "y"]).fit(bi.read("run.csv"))
    assert result["params"] == dict(fit.params) == dict(bi.load("fit.json").params)
    assert result["params"]["y.a[1]"] == pytest.approx(-0.8, abs=0.01) and result["dt"] == 0.05
    assert result["stderr"] == fit.stderr and result["scores"]["fitted"]["y"]["rmse"] == fit.compare().rmse
    assert result["residuals"] == {"white": True, "independent": True}
    assert Path("fit.html").exists() and Path("fit.mmd").exists()


def test_taps_name_their_columns_and_a_saved_fit_remembers_them(run, fitted):
    first_order(0).rename(columns={"u": "Drive (V)", "y": "a=b"}).to_csv("rig.csv", index=False)
    expected = fitted(f"model.json run.csv {QUICK}")["params"]
    assert fitted(f"plant.json rig.csv --free y --taps 'u=drive (v)' y=a=b -o fit.json {QUICK}")["params"] == expected
    assert fitted(f"fit.json rig.csv {QUICK}")["params"] == expected
    run("simulate fit.json rig.csv -o out.csv")
    response = lfilter([0, expected["y.b[1]"]], [1, expected["y.a[1]"]], first_order(0)["u"])
    assert np.allclose(bi.read("out.csv")["y"], response) and bi.read("out.csv").dt == 0.05


def test_two_signals_are_taken_as_input_and_output_and_that_is_said(run):
    table = first_order(0).rename(columns={"u": "volts", "y": "rpm"}).assign(row=range(400), gain=3)
    table.to_csv("rig.csv", index=False)
    printed = run(f"fit oe:b=1,a=1 rig.csv {QUICK}")
    assert "'volts' as the input and 'rpm' as the output" in printed.err
    assert printed.out == run(f"fit oe:b=1,a=1 run.csv {QUICK}").out
    table.assign(amps=table["rpm"] ** 2).to_csv("rig.csv", index=False)
    assert "--taps INPUT OUTPUT" in run("fit oe rig.csv", 1).err
    assert printed.out == run(f"fit oe:b=1,a=1 rig.csv --taps y=rpm u=volts {QUICK}").out


def test_a_data_file_alone_is_enough(fitted):
    first_order(0).rename(columns={"u": "in [V]", "y": "out.1"}).to_csv("rig.csv", index=False)
    result = fitted("search:structures=linear,max_order=2,jobs=1 rig.csv --taps 'in [V]' speed=out.1 -o fit.json")
    best = result["ranking"][0]
    assert (best["nb"], best["na"], best["delay"]) == (1, 1, 1)
    assert bi.load("fit.json").taps.columns == result["taps"] == {"in (V)": "in [V]", "speed": "out.1"}


def test_a_long_record_is_searched_by_free_run_without_its_held_out_part(run):
    command = "fit search:structures=linear,max_order=1,max_noise_order=0,jobs=1 long.csv --hold-out 0.2 -o fit.json"
    table, printed = first_order(0, 1500), []
    for _ in range(2):
        table.to_csv("long.csv", index=False)
        printed.append(run(command).out.split("\n\n"))
        table.loc[1200:, "y"] *= -1
    assert printed[0][0].startswith("Ranked by held-out error")
    assert printed[0][:2] == printed[1][:2]
    fit = bi.load("fit.json")
    assert (fit.identifier, fit.samples) == ("PEM()", 1200)
    assert (fit.params["x.a[1]"], fit.params["x.b[1]"]) == pytest.approx((-0.8, 0.5), abs=0.01)


def test_a_step_test_is_searched_by_bic_since_its_end_is_still(run):
    u = np.arange(1200) >= 100
    y = lfilter([0, 0.1], [1, -0.9], u) + 0.01 * np.random.default_rng(0).standard_normal(1200)
    bi.Record({"u": u, "y": y}).save("step.csv")
    printed = run("fit search:structures=linear,max_order=1,max_noise_order=0,jobs=1 step.csv -i PEM:seed=3").out
    assert printed.startswith("Ranked by BIC")
    assert "PEM(seed=3): converged" in printed


def test_several_files_are_several_experiments(fitted):
    for name, start in (("a", 10.0), ("b", -10.0)):
        u = np.random.default_rng(ord(name)).standard_normal(50)
        bi.Record({"u": u, "y": lfilter([0, 0.5], [1, -0.9], u, zi=[start])[0]}).save(f"{name}.csv")
    params = fitted("model.json a.csv b.csv")["params"]
    assert (params["y.a[1]"], params["y.b[1]"]) == pytest.approx((-0.9, 0.5), abs=1e-7)


def test_held_out_samples_are_scored_and_never_fitted(fitted):
    table = first_order(0)
    table.loc[300:, "y"] += 2
    table.to_csv("shifted.csv", index=False)
    result = fitted(f"model.json shifted.csv --hold-out 0.25 {QUICK}")
    assert result["params"] == fitted(f"model.json run.csv --span :300 {QUICK}")["params"]
    score = result["scores"]["held_out"]["y"]
    assert score["samples"] == 100 and score["rmse"] == pytest.approx(2, abs=0.03)
    first_order(1).to_csv("other.csv", index=False)
    score = fitted(f"model.json run.csv --validate other.csv --skip 10 --horizon 2 {QUICK}")["scores"]["held_out"]["y"]
    assert (score["samples"], score["horizon"]) == (390, 2) and score["rmse"] == pytest.approx(0.05, rel=0.1)


def test_an_uneven_clock_is_refused_until_it_is_resampled(run, fitted):
    table = first_order(0, std=0)
    extra = table[:-1:7].assign(time=lambda x: x["time"] + 0.02)
    pd.concat([table, extra]).sort_values("time").to_csv("uneven.csv", index=False)
    assert "--resample 0.05" in run("fit model.json uneven.csv", 1).err
    result = fitted(f"model.json uneven.csv --resample 0.05 --hold u {QUICK}")
    assert result["samples"] == 400 and result["params"]["y.a[1]"] == pytest.approx(-0.8, abs=1e-4)


def test_a_lost_time_is_filled_in_only_between_others(run, fitted):
    table = first_order(0)
    table.loc[7, "time"] = np.nan
    table.to_csv("gap.csv", index=False)
    assert fitted(f"model.json gap.csv {QUICK}") == fitted(f"model.json run.csv {QUICK}")
    table.loc[399, "time"] = np.nan
    table.drop(7).to_csv("gap.csv", index=False)
    assert "is missing in data row 399" in run("fit model.json gap.csv", 1).err


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "npz"])
def test_a_number_can_mark_a_gap_in_any_format(fitted, suffix):
    table = first_order(0)
    table.loc[[5, 50], "y"] = -9999.0
    table.to_csv("t.csv", index=False), table.to_excel("t.xlsx", index=False), np.savez("t.npz", **table)
    assert fitted(f"model.json t.{suffix} --missing -9999 {QUICK}")["samples"] == 398


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_untidy_table_gives_the_same_fit(fitted, encoding):
    body = first_order(0).to_csv(index=False, header=False, sep=";", decimal=",", lineterminator="\n")
    body = body.replace("\n", ";\r\n")
    Path("untidy.csv").write_text(
        f"Prüfstand 3\r\n\r\n TIME ; U ; Y ;\r\ns;V;°C;\r\n{body};;;\r\n", encoding, newline=""
    )
    assert fitted(f"model.json untidy.csv {QUICK}") == fitted(f"model.json run.csv {QUICK}")


def test_an_identifier_is_chosen_with_its_settings(fitted):
    result = fitted("arx:b=1,a=1,offset=false run.csv -i rls:forgetting=0.999")
    assert result["identifier"] == "RLS(forgetting=0.999)"
    assert result["params"]["y.a[1]"] == pytest.approx(-0.8, abs=0.02)


def test_simulated_bits_are_fitted_through_their_threshold(run, fitted):
    plant = "oe:b=[0,0.5],a=[1,-0.8],std=0.2,thresholds=0.3"
    run(f"simulate {plant} --input u=filtered_noise --samples 4000 --dt 0.1 --taps u=drive q=switch -o bits.csv")
    bits = bi.read("bits.csv")
    assert list(bits) == ["drive", "switch"] and set(bits["switch"]) == {0, 1} and bits.dt == 0.1
    params = fitted("oe:b=1,a=1,offset=false,thresholds=0.3 bits.csv --taps drive switch")["params"]
    assert (params["x.b[1]"], params["x.a[1]"], params["v.std"]) == pytest.approx((0.5, -0.8, 0.2), abs=0.04)


def test_simulation_repeats_by_seed_and_can_be_silent(run):
    for name, options in {"a": "", "b": "", "c": "--seed 1", "d": "--no-noise"}.items():
        run(f"simulate oe:b=[0,1],a=[1,-0.5],std=1 --input u=2 --samples 4 {options} -o {name}.csv")
    assert bi.read("a.csv") == bi.read("b.csv") != bi.read("c.csv")
    assert bi.read("d.csv")["y"].tolist() == [0, 2, 3, 3.5]


def test_draw_shows_a_model_or_its_estimator(run):
    run("draw model.json -o model.dot"), run("draw model.json --taps u y -i recursive-pem -o estimator.dot")
    bi.load("model.json").draw("expected.dot")
    assert Path("model.dot").read_text() == Path("expected.dot").read_text()
    assert "RecursivePEM" in Path("estimator.dot").read_text()


def test_a_fit_that_did_not_work_has_a_status_of_its_own(fitted):
    table = first_order(0)
    table.assign(y=np.random.default_rng(5).standard_normal(400) + 100).to_csv("noise.csv", index=False)
    result = fitted(f"fir:b=2,offset=false noise.csv -o fit.json {QUICK}", 3)
    assert not result["converged"] and result["faults"] == list(bi.load("fit.json").faults)


@pytest.mark.parametrize(
    "line",
    [
        "fit model.json run.csv -o model.json",
        "fit model.json run.csv -o sub/../run.csv",
        "fit model.json run.csv --report link.html",
        "simulate plant.json run.csv -o ./run.csv",
        "draw model.json -o model.json",
    ],
)
def test_an_input_is_never_overwritten(run, line):
    os.mkdir("sub"), os.link("run.csv", "link.html")
    before = {name: Path(name).read_bytes() for name in ("run.csv", "model.json")}
    assert "is an input" in run(line, 1).err
    assert before == {name: Path(name).read_bytes() for name in before}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit model.json", "Give a data file"),
        ("fit model.json rum.csv", "Did you mean 'run.csv'"),
        ("fit hamerstein run.csv", "Did you mean 'hammerstein'"),
        ("fit oe:dely=2 run.csv", "Did you mean 'delay'"),
        ("fit oe:b=1,b=2 run.csv", "twice"),
        ("fit oe:b=exit(1) run.csv", "Cannot read"),
        ("fit oe:thresholds=[1,[2]] run.csv", "thresholds"),
        ("fit plant.json run.csv", "--free"),
        ("fit model.json run.csv -i RSL", "Did you mean"),
        ("fit model.json run.csv --taps u=y y", "same column"),
        ("fit model.json run.csv --taps u y=yy", "no column 'yy'"),
        ("fit model.json run.csv --dt 3", "--time 'time' (and --time-unit), or ignore it with --no-time and --dt."),
        ("fit model.json dt=1.csv", "'dt=1.csv'"),
        ("fit model.json run.csv --hold-out 25", "between 0 and 1"),
        ("fit model.json run.csv --span 900:", "none of the 400 rows"),
        ("fit model.json run.csv --report fit.pdf", ".html"),
        ("fit model.json run.csv -o none/fit.json", "no folder 'none'"),
        ("fit run.csv -i RLS", "name a model"),
        ("fit servo run.csv --no-time", "Give it with --dt"),
        ("simulate plant.json -o out.csv", "--input u="),
        ("simulate model.json run.csv -o out.csv", "Fit the model first"),
        ("fit model.json run.csv --taps u y=", "NAME="),
        ("fit model.json run.csv --taps u u", "given twice"),
        ("fit model.json run.csv --hold u", "--resample too"),
        ("fit model.json run.csv --no-time --resample 1", "no clock"),
        ("fit model.json run.csv --skip 5", "for held-out data"),
        ("fit model.json run.csv --horizon 0", "at least 1"),
        ("fit run.csv --taps u", "INPUT... OUTPUT"),
        ("fit oversample run.csv", "no file or ready-made structure"),
        ("fit oe:2 run.csv", "key=value"),
        ("simulate plant.json run.csv --taps u=y y -o out.csv", "same column"),
        ("simulate plant.json --input v=1 --samples 9 -o out.csv", "no input 'v'"),
        ("simulate plant.json run.csv --input u=1 -o out.csv", "Leave the file out"),
        ("simulate plant.json run.csv --samples 9 -o out.csv", "file sets the length"),
        ("draw run.csv -o out.svg", "where the model should"),
        ("draw model.json -o out.jpg", ".svg"),
    ],
)
def test_a_mistake_is_one_line(run, line, message):
    printed = run(line, 1)
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out


def test_a_wrong_option_is_one_line_too(run):
    assert run("fit run.csv --span x", 2).err.count("\n") == 1


def test_ctrl_c_leaves_one_line_and_no_file(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(bi.PEM, "estimate", interrupt)
    assert run("fit model.json run.csv -o fit.json", 130).err == "blockid: Interrupted.\n"
    assert not Path("fit.json").exists()


def test_help_lists_what_can_be_chosen(run):
    assert all(name in run("fit --help").out for name in ("RecursivePEM", "ThreeStep", "box_jenkins", "--hold-out"))
    assert "multisine" in run("simulate --help").out and "simulate" in run("").out


def test_the_module_runs_and_starts_without_the_heavy_libraries():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "blockid", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "demo" in done.stdout and "numpy" in imported
    assert not imported & {"scipy", "pandas", "matplotlib", "numba", "joblib"}
