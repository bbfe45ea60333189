import dataclasses
import io
import json
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import nanoprop.search as searching
from nanoprop import Model
from nanoprop.tables.example import PENGUINS
from nanoprop.tables.files import reader

QUICK = ("--trials", 1, "--hidden", 8, "--jobs", 1)


def table(text):
    return pl.read_csv(io.StringIO(text), infer_schema=False)


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def classifier(nanoprop, tmp_path_factory):
    path = tmp_path_factory.mktemp("classifier") / "penguins.nanoprop"
    nanoprop("fit", "--example", "-o", path, *QUICK)
    return path


@pytest.fixture(scope="module")
def flats(tmp_path_factory):
    random = np.random.default_rng(0)
    size, noise = random.uniform(20, 90, 120).round(1), random.normal(size=120)
    columns = {"id": [f"{i:04}" for i in range(120)], "size": size, "floor": np.arange(120) % 5}
    path = tmp_path_factory.mktemp("flats") / "flats.csv"
    frame = pl.DataFrame(columns | {"rent": 10 * size + 9 * noise, "tax": size / 2 - noise})
    frame.write_csv(path, separator=";", decimal_comma=True)
    return path


def test_fit_sums_up_and_its_next_command_works(nanoprop):
    summary = nanoprop("fit", "--example", *QUICK).stdout
    for fact in ("'species' (classification", "344 rows", "island", "guessing", "hidden layers: 8"):
        assert fact in summary
    predictions = table(nanoprop(*shlex.split(summary.splitlines()[-1])[1:]).stdout)
    assert (predictions["prediction"] == pl.read_csv(PENGUINS)["species"]).mean() > 0.97


def test_fit_prints_json_and_held_out_predictions(nanoprop):
    arguments = ("--target", 1, "--drop", "year", "--predictions", "held.csv", "--json")
    facts = json.loads(nanoprop("fit", PENGUINS, *arguments, "--single", *QUICK).stdout)
    assert (facts["task"], facts["target"], facts["rows"]) == ("classification", "species", 344)
    assert (facts["hidden"], facts["nets"], facts["metric"]) == ([8], 1, "accuracy")
    assert [facts["columns"][name] for name in ("sex", "year")] == ["category", "ignored"]
    assert facts["parameters"] == Model.load("penguins.nanoprop").n_parameters
    assert facts["baseline"] == pytest.approx(152 / 344)
    held = pl.read_csv("held.csv")
    assert (held["prediction"] == held["species"]).mean() == pytest.approx(facts["score"])


def test_several_targets_with_intervals_and_identifiers(nanoprop, flats):
    facts = json.loads(
        nanoprop("fit", flats, "--target", "rent", "--target", "tax", "--json", *QUICK).stdout
    )
    assert facts["score"]["rent"] < facts["baseline"]["rent"] / 4
    later = "floor;size;id\n1;50,5;0007\n"
    result = nanoprop(
        "predict", "flats.nanoprop", "-", "--interval", 0.9, "--keep", "floor", stdin=later
    )
    row = table(result.stdout).row(0, named=True)
    assert list(row)[:4] == ["id", "floor", "prediction_rent", "prediction_tax"]
    assert row["id"] == "0007"
    assert float(row["lower_rent"]) < 505 < float(row["upper_rent"])


def test_fit_says_what_it_decided_and_leaves_early_rows_unpredicted(nanoprop, flats):
    result = nanoprop("fit", flats, "--order-by", "id", "--predictions", "held.csv", *QUICK)
    assert "the last column, 'tax'" in result.stderr
    assert "taken for regression" in result.stderr
    assert pl.read_csv("held.csv")["prediction"].is_null()[[0, -1]].to_list() == [True, False]


def test_predict_streams_in_order_and_sums_its_notes(nanoprop, classifier, monkeypatch):
    data = PENGUINS.read_text().replace("Torgersen", "Anvers").replace("Dream", "Anvers")
    whole = nanoprop("predict", classifier, "-", "--probabilities", stdin=data)
    monkeypatch.setattr(reader, "_PART_CELLS", 1)
    parts = nanoprop("predict", classifier, "-", "--probabilities", "-o", "out.csv", stdin=data)
    assert pl.read_csv("out.csv")["prediction"].equals(table(whole.stdout)["prediction"])
    assert table(whole.stdout).columns[1] == "probability_Adelie"
    assert "176 cells with a category unseen in training" in parts.stderr


def test_a_failed_prediction_leaves_the_old_output(nanoprop, classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_PART_CELLS", 1)
    (tmp_path / "out.csv").write_text("old")
    data = PENGUINS.read_text() + "cut,short\n"
    assert (
        "line 346"
        in nanoprop("predict", classifier, "-", "-o", "out.csv", stdin=data, code=2).stderr
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_evaluate_and_report_know_the_training_table(nanoprop, classifier, tmp_path):
    assert "training table" in nanoprop("evaluate", classifier, PENGUINS).stderr
    assert "training table" in nanoprop("report", classifier, PENGUINS, "-o", "r.html").stderr
    assert "species" in (tmp_path / "r.html").read_text(encoding="utf-8")
    some = "".join(PENGUINS.read_text().splitlines(keepends=True)[::2]).replace("Adelie", "", 2)
    result = nanoprop("evaluate", classifier, "-", "--json", stdin=some)
    assert json.loads(result.stdout)["rows"] == 170
    assert result.stderr == "note: left out 2 rows with no target\n"


def test_show_and_export(nanoprop, classifier, tmp_path):
    assert "bill_length_mm" in nanoprop("show", classifier).stdout
    nanoprop("export", classifier, "-o", "net.c", "--prefix", "bird")
    assert "bird_predict" in (tmp_path / "net.h").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit", "--example"),
        ("fit missing.csv", "missing.csv: No such file"),
        ("fit {data} --target specis", "did you mean 'species'"),
        ("fit {data} -o {data}", "is an input"),
        ("fit {data} --predictions nowhere/p.csv", "cannot write nowhere/p.csv"),
        ("fit {data} -o .", "folder"),
        ("fit {data} --hidden 8,x", "--hidden"),
        ("fit {data} --time 0", "time limit"),
        ("fit {data} --target 3 --balanced", "--balanced"),
        ("fit {data} --separator ab", "--separator"),
        ("fit {data} --encoding none", "--encoding"),
        ("fit {data} --activation wobbly", "wobbly"),
        ("predict {data} {data}", "not a nanoprop model"),
        ("predict {model} {data} -o {model}", "is an input"),
        ("predict {model} {data} --interval 0.9", "regression"),
        ("predict {model} {data} --keep wings", "wings"),
        ("predict {model} {flats}", "'island'"),
        ("export {model} -o net.txt", ".onnx"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(
    nanoprop, classifier, flats, tmp_path, command, message
):
    (data := tmp_path / "data.csv").write_bytes(PENGUINS.read_bytes())
    arguments = [word.format(data=data, model=classifier, flats=flats) for word in command.split()]
    result = nanoprop(*arguments, code=2)
    assert message in result.stderr
    assert not result.stdout
    assert list(tmp_path.iterdir()) == [data]


def test_ctrl_c_saves_the_best_so_far(nanoprop, monkeypatch):
    search = searching.search

    def interrupted(table, options, progress):
        progress(searching.Progress("compiling", 0, 0))
        result = search(table, dataclasses.replace(options, ensemble=False))
        raise searching.SearchInterrupted(result)

    monkeypatch.setattr(searching, "search", interrupted)
    result = nanoprop("fit", "--example", *QUICK, code=130)
    assert "Compiling" in result.stderr
    assert "best model so far is saved" in result.stderr
    assert len(Model.load("penguins.nanoprop").members) == 1


def process(*arguments, **streams):
    command = [sys.executable, "-X", "importtime", "-m", "nanoprop", *map(str, arguments)]
    return subprocess.Popen(command, text=True, stderr=subprocess.PIPE, **streams)


def imported(errors):
    return {line.rpartition("|")[2].strip() for line in errors.splitlines()}


def test_help_imports_nothing_heavy():
    output, errors = process("--help", stdout=subprocess.PIPE).communicate()
    assert "predict" in output
    assert not imported(errors) & {"numba", "sklearn", "polars"}


def test_predict_is_lean_and_ends_quietly_on_a_closed_pipe(classifier):
    with process("predict", classifier, PENGUINS, stdout=subprocess.PIPE) as child:
        child.stdout.close()
        errors = child.stderr.read()
    assert child.returncode == 0
    assert all(line.startswith("import time:") for line in errors.splitlines())
    assert not imported(errors) & {"sklearn", "pandas", "narwhals"}
