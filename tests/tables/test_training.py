import io

import numpy as np
import polars as pl
import pytest

from nanoprop.tables import limits
from nanoprop.tables.columns import GAP, UNSEEN
from nanoprop.tables.frames import as_frame
from nanoprop.tables.inference import infer_schema
from nanoprop.tables.targets import Target
from nanoprop.tables.training import Roles, prepare
from nanoprop.tables.writing import check_outputs, write_csv

NOISE = np.random.default_rng(0).normal(size=(3, 120))


def prepared(columns, **roles):
    text = {name: pl.Series(list(map(str, cells))) for name, cells in columns.items()}
    return prepare(as_frame(text), Roles(**roles))


def with_target(cells, name="y", **roles):
    return prepared({"x": np.arange(len(cells)) / 2, name: cells}, **roles)


@pytest.mark.parametrize(
    ("name", "cells", "task"),
    [
        ("y", ["a", "b", "c"], "classification"),
        ("y", [0, 1, 1, 0], "classification"),
        ("y", [2, 4, 4], "classification"),
        ("y", list(range(10)) * 5, "classification"),
        ("y", list(range(1, 27)) * 5, "classification"),
        ("class", [10, 20, 70] * 5, "classification"),
        ("y", [3, 4, 5, 6, 7, 8] * 5, "regression"),
        ("y", [0] * 60 + [1] * 30 + [2] * 9 + [3, 3, 4, 5], "regression"),
        ("visits", [0, 1, 2, 3] * 5, "regression"),
        ("y", [0, 1, 2, 3, 4], "regression"),
        ("y", [0.5, 1.5, 2.5] * 5, "regression"),
    ],
)
def test_the_task_is_inferred_and_stated(name, cells, task):
    training = with_target(cells, name)
    assert training.target.task == task
    assert any(task in note and "--task" in note for note in training.notes)


def test_the_task_can_be_overridden():
    assert with_target([0, 1, 0], task="regression").y.tolist() == [[0], [1], [0]]
    assert with_target([3.5, 4.5, 9.5], task="classification").target.labels == (3.5, 4.5, 9.5)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "0", "1.0", "1"], (0, 1)),
        (["007", "012"], ("007", "012")),
        (["+1", "-1"], ("+1", "-1")),
        (["Yes", " yes", "Yes", "No"], ("No", "Yes")),
        (["None", "mild"], ("None", "mild")),
        (["1,5", "2,5"], ("1,5", "2,5")),
    ],
)
def test_labels_keep_their_spelling(cells, labels):
    training = with_target(cells)
    assert training.target.labels == labels
    assert len(training.y) == len(cells)


def test_rows_with_no_target_are_left_out_and_counted():
    training = with_target(["1.5", "", "NA", "2.5", "4"])
    assert training.columns[0].tolist() == [0, 1.5, 2]
    assert training.labelling["row"].to_list() == [1, 4, 5]
    assert "left out 2 rows with no target" in training.notes


@pytest.mark.parametrize(
    ("cells", "roles", "message"),
    [
        (["a", "a"], {}, "only 'a'"),
        ([1.5, 1.5], {}, "every row"),
        (["", ""], {}, "only gaps"),
        (["a", "b"], {"task": "regression"}, "no numbers"),
        (["2024-01-01", "2024-01-02"], {}, "no numbers"),
        ([f"name {i}" for i in range(30)], {}, "different label in most rows"),
        (range(limits.MAX_CLASSES + 1), {"task": "classification"}, "limit is 10,000"),
        ([1, 2], {"targets": ["yy"]}, "did you mean 'y'"),
        ([1, 2], {"dropped": ["y"]}, "two roles"),
        ([1, 2], {"dropped": ["x"]}, "no column is left"),
    ],
)
def test_a_table_that_cannot_be_learnt_is_refused(cells, roles, message):
    with pytest.raises(ValueError, match=message):
        with_target(cells, **roles)


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="limit is 100,000"):
        infer_schema(np.zeros((1, limits.MAX_COLUMNS + 1)))


def test_roles_are_given_by_name_or_number():
    table = {
        "y": [1.5, 2, 3, 4],
        "tag": [5, 5, 6, 7],
        "farm": ["a", "A", "", ""],
        "when": ["13/01/2024", "02/02/2023", "01/01/2025", "01/01/2020"],
        "zone": [1, 2, 1, 2],
        "id": [1, 2, 3, 4],
    }
    roles = {"group": "FARM", "order_by": "4", "categorical": ["zone"], "numeric": ["id"]}
    training = prepared(table, targets=["1"], identifiers=["tag"], **roles)
    assert [(c.name, c.kind) for c in training.schema.inputs] == [
        ("zone", "category"),
        ("id", "number"),
    ]
    assert training.groups[0] == training.groups[1]
    assert len(set(training.groups)) == 3
    assert training.order.argsort().tolist() == [3, 1, 0, 2]


def leaks(**columns):
    return [note for note in prepared(columns).notes if "leak" in note]


def test_columns_that_give_the_target_away_are_pointed_out():
    a, b, c = NOISE
    assert "'a', 'b'" in leaks(a=a, b=b, c=c, y=a + b)[0]
    assert "column 'log'" in leaks(c=c, log=a, y=np.exp(a))[0]
    assert "column 'word'" in leaks(c=c, word=np.where(a > 0, "up", "down"), y=a > 0)[0]
    assert "column 'paid'" in leaks(c=c, paid=np.where(a > 0, b, np.nan), y=a > 0)[0]


def test_columns_that_only_help_are_not_leaks():
    a, b, c = NOISE
    assert not leaks(a=a, b=b, y=a + b + c / 10)
    assert not leaks(a=a, b=b > 0, y=np.sort(c) > 0)
    assert not leaks(a=a, b=b, y=np.arange(120) == 5)
    assert not leaks(a=a, b=b, y=(np.arange(120) == a.argmax()) * 2.5 + (np.arange(120) == 0))


@pytest.mark.parametrize(
    "y", [["b", "B", "a"], [10, -1, 3], [True, False], [0.5, 2.0], ["NA", "EU"]]
)
def test_labels_from_python_come_back_exactly(y):
    target = Target.infer(y, "classification")
    assert target.decode(target.encode(y)).tolist() == y
    assert target.classes.dtype == np.array(y).dtype


def test_gaps_and_unseen_labels_have_their_codes():
    target = Target.infer(["a", "b", None], "classification")
    assert target.encode(["B", None, "c"]).tolist() == [1, GAP, UNSEEN]


def written(cells):
    file = io.BytesIO()
    write_csv(file, {"=name": pl.Series(cells), "n": pl.Series([-1.5] * len(cells))})
    return pl.read_csv(file.getvalue(), infer_schema=False)


def test_formulas_are_written_as_text():
    formulas = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=A1", '=HYPERLINK("x","y")']
    assert written(formulas)["'=name"].to_list() == [f"'{cell}" for cell in formulas]


def test_ordinary_labels_are_written_unchanged():
    labels = ["+", "-", "-1", "+1", "-1.5e3", "<=50K", "A-", "+/-", "a,b", "two\nlines", "007"]
    assert written(labels)["'=name"].to_list() == labels


def test_an_output_may_not_be_an_input_by_any_name(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("a")
    (tmp_path / "soft").symlink_to(data)
    (tmp_path / "hard").hardlink_to(data)
    for name in ("data.csv", "soft", "hard"):
        with pytest.raises(ValueError, match="is an input"):
            check_outputs([tmp_path / name], inputs=[data])
    with pytest.raises(ValueError, match="two outputs"):
        check_outputs([tmp_path / "new", tmp_path / "new"], inputs=[data])
