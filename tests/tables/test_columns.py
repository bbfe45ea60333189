import datetime
import decimal

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest

from nanoprop.tables.columns import GAP, UNSEEN, Schema, describe_notes
from nanoprop.tables.example import PENGUINS
from nanoprop.tables.inference import infer_schema
from tests.tables.helpers import day, typed

NAN = float("nan")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" 1.5 ", "+2", "1e3", ".5", "−4"], [1.5, 2, 1000, 0.5, -4]),
        (["1,5", "1.234,5", "2.000", "3"], [1.5, 1234.5, 2000, 3]),
        (["1,234.5", "2,000", "1,00,000"], [1234.5, 2000, 100_000]),
        (["1\xa0234,5", "12 000", "1'500"], [1234.5, 12_000, 1500]),
        (["$1,200", "($30)", "-$5"], [1200, -30, -5]),
        (["1,5 €", "2,25 €", "3,10-"], [1.5, 2.25, -3.1]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["1.5 kg", "20 kg", "3kg"], [1.5, 20, 3]),
        (["950", "1.2K", "3M"], [950, 1200, 3e6]),
        (["300 K", "null K", "310 K"], [300, NAN, 310]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["\uff11\uff12\uff0e\uff15", "2"], [12.5, 2]),
        (["1", "", " ", "NA", "n/a", "?", "-", "null", "#DIV/0!", "None", "2"], [1, *[NAN] * 9, 2]),
        (["1000000000.001", "1000000000.002"], [1e9 + 0.001, 1e9 + 0.002]),
        (["05", "2.5", "10"], [5, 2.5, 10]),
        ([decimal.Decimal("1.5"), None, 2], [1.5, NAN, 2]),
        (pd.array([1, None, 2], dtype="Int64"), [1, NAN, 2]),
        (np.ma.array([1, 5, 2], mask=[0, 1, 0]), [1, NAN, 2]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, values):
    column, parsed = typed(cells)
    assert column.kind == "number"
    np.testing.assert_array_equal(parsed, values)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024-02-01", "2024-02-13"], "2024-02-01"),
        (["2024/2/1", "2024/2/13"], "2024-02-01"),
        (["01/02/2024", "13/02/2024"], "2024-02-01"),
        (["2/1/24", "2/13/24"], "2024-02-01"),
        (["01.02.2024", "03.02.2024"], "2024-02-01"),
        (["1 February 2024", "Feb 13th, 2024"], "2024-02-01"),
        (["01-Feb-24", "Tue, 13 Sept 2022"], "2024-02-01"),
        (["2024-02", "2024-03"], "2024-02-01"),
        (["2024-02-01T07:30:00+01:00", "2024-02-13"], "2024-02-01T06:30"),
        (["2/1/2024 6:30 PM", "2/13/2024"], "2024-02-01T18:30"),
        (["20240201T063000", "20240213T000000"], "2024-02-01T06:30"),
        (["06:30", "18:00:15"], "1970-01-01T06:30"),
        ([20240201, 20240213], "2024-02-01"),
        ([45323, 45335], "2024-02-01"),
        ([datetime.date(2024, 2, 1), None, datetime.date(2024, 2, 13)], "2024-02-01"),
        (
            pd.Series(pd.to_datetime(["2024-02-01 07:30+01:00", None, "2024-03-01 00:00+01:00"])),
            "2024-02-01T06:30",
        ),
        (pl.Series([datetime.datetime(2024, 2, 1, 6, 30), None]), "2024-02-01T06:30"),
    ],
)
def test_dates_are_read_as_people_write_them(cells, first):
    column, parsed = typed(cells, "date")
    assert column.kind == "date"
    assert parsed[0] == day(first)
    assert not column.strays


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "--date-format %d/%m/%Y"),
        (["13/02/2024", "02/13/2024"], "one way"),
        (["1,234", "2,345"], "--decimal"),
        (["1.5", "2.5", "3,5"], "'3,5'"),
    ],
)
def test_what_is_ambiguous_is_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        typed(cells)


def test_other_columns_settle_a_doubtful_mark():
    data = {"litres": ["25.461", "28.970"], "degrees": ["27,3", "24,82"]}
    with pytest.warns(UserWarning, match="read as 25461"):
        assert infer_schema(data).parse(data).columns[0].tolist() == [25_461, 28_970]


def test_hundreds_without_a_mark_settle_a_doubtful_comma():
    with pytest.warns(UserWarning, match="read as 1250"):
        assert typed(["950", "1,250", "2,500", "12,000"])[1].tolist() == [950, 1250, 2500, 12_000]


@pytest.mark.parametrize("word", ["broken", "inf"])
def test_a_stray_word_does_not_make_numbers_into_categories(word):
    with pytest.warns(UserWarning, match=word):
        column, parsed = typed([*map(str, range(40)), word])
    assert (column.kind, column.strays, column.gaps) == ("number", (word,), 1)
    assert parsed[:40].tolist() == list(range(40))


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["Red", " red ", "RED", "Red", "blue", "NA"], ("Red", "blue")),
        (["007", "012", "007"], ("007", "012")),
        (["+", "-", "None"], ("+", "-", "None")),
        (["1.2.3", "1.2.10"], ("1.2.10", "1.2.3")),
        (["2WD", "4WD"], ("2WD", "4WD")),
        (["1-5", "6-10"], ("1-5", "6-10")),
        ([True, False, True], ("True", "False")),
        (pd.Series([3, 1, 3], dtype="category"), ("3", "1")),
        (pd.cut(pd.Series([1, 9]), [0, 5, 10]), ("(0, 5]", "(5, 10]")),
        (pl.Series(["1", "2"], dtype=pl.Categorical), ("1", "2")),
    ],
)
def test_categories(cells, levels):
    assert typed(cells)[0].levels == levels


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("PassengerId", range(1, 31), "ignored"),
        ("Unnamed: 0", range(30, 0, -1), "ignored"),
        ("customer no", range(1000, 1300, 10), "ignored"),
        ("who", [f"A-{i}" for i in range(30)], "ignored"),
        ("same", [5] * 30, "ignored"),
        ("empty", [""] * 30, "ignored"),
        ("x", range(30), "number"),
        ("dose", range(1, 31), "number"),
        ("paid", range(100, 130), "number"),
        ("Reynolds number", range(1000, 1300, 10), "number"),
        ("index", np.linspace(0, 1, 30), "number"),
        ("store_id", [1, 7, 9] * 10, "category"),
        ("ticked", ["x", ""] * 15, "category"),
    ],
)
def test_identifiers_are_told_from_measurements(name, cells, kind):
    data = {name: list(cells), "a": np.arange(30) % 7, "b": np.arange(30) % 4}
    assert infer_schema(data).columns[0].kind == kind


def test_a_word_that_is_one_of_a_few_levels_makes_categories_and_says_so():
    with pytest.warns(UserWarning, match="not read as numbers"):
        assert typed(["1", "2", "3+"] * 4)[0].levels == ("1", "2", "3+")


def test_a_category_with_very_many_levels_keeps_the_common_ones():
    cells = ["common"] * 500 + [f"level {i % 50_000}" for i in range(100_000)]
    column, parsed = typed(cells)
    assert column.levels[0] == "common"
    assert len(column.levels) <= 100
    assert column.rare == np.count_nonzero(parsed == UNSEEN) > 99_000


def test_every_kind_of_table_gives_the_same_columns():
    pandas = pd.read_csv(PENGUINS)
    schema = infer_schema(pandas)
    expected = schema.parse(pandas).columns
    as_text = pl.read_csv(PENGUINS, infer_schema=False)
    for table in (as_text, pl.read_csv(PENGUINS, null_values="NA"), pandas.to_dict("list")):
        assert infer_schema(table) == schema
        np.testing.assert_array_equal(schema.parse(table).columns, expected)
    np.testing.assert_array_equal(schema.parse(pandas.to_numpy()).columns, expected)
    assert msgspec.json.decode(msgspec.json.encode(schema), type=Schema) == schema


def test_a_numeric_array_is_taken_plainly_and_not_copied():
    X = np.column_stack([np.arange(30), np.ones(30), np.full(30, NAN)]).astype(np.float32)
    schema = infer_schema(X)
    assert schema.plain
    assert [column.kind for column in schema.columns] == ["number"] * 3
    assert all(np.shares_memory(column, X) for column in schema.parse(X).columns)
    assert infer_schema(X, categorical=[0]).columns[0].kind == "category"


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((2, 3)), "3 features"),
        (np.ones(2), "Reshape"),
        ([[1, np.inf]], "infinity"),
        ([[1j, 2]], "Complex"),
        ([[{}, 2]], "not a dict"),
        ({"x0": [1, 2], "x1": [1]}, "one length"),
    ],
)
def test_a_bad_array_is_refused(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        infer_schema(np.eye(2)).parse(X)


@pytest.fixture
def schema():
    days = ["31/01/2024", "01/03/2024"]
    return infer_schema({"code": ["007", "012"], "when": days, "size": ["1,5", "2.000,5"]})


def test_one_later_row_is_read_as_in_training(schema):
    for code in ("007", 7):
        parsed = schema.parse({"Size": "1.500", "extra": [[]], "when": "01/02/2024", "code": code})
        assert [column[0] for column in parsed.columns] == [0, day("2024-02-01"), 1500]
        assert not parsed.notes


def test_what_is_new_is_counted(schema):
    later = {"code": ["9", "", "012"], "when": ["2030-01-01", "", ""], "size": ["2", "oops", "3"]}
    parsed = schema.parse(later)
    assert parsed.columns[0].tolist() == [UNSEEN, GAP, 1]
    assert sorted(describe_notes(parsed.notes)) == [
        "1 cell outside the training range, in 'when'",
        "1 cell with a category unseen in training, in 'code'",
        "1 cell with no readable number, taken as a gap, in 'size'",
        "3 cells with a gap, where training had none, in 'when', 'code'",
    ]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ({"code": "007", "size": 1}, "needs: 'when'"),
        ({"code": "007", "size": 1, "when": "02/13/2024"}, "day first"),
        ({"code": "007", "size": "large", "when": ""}, "now holds 'large'"),
    ],
)
def test_a_later_table_that_does_not_fit_is_refused(schema, later, message):
    with pytest.raises(ValueError, match=message):
        schema.parse(later)
