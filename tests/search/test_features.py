import numpy as np
import pytest

from nanoprop.search import features
from nanoprop.search.features import Number, make_encodings, measure_numbers
from tests.search.tables import curve_table, rmse, run, table_of


def encodings_of(table):
    return make_encodings(table, measure_numbers(table))


def test_a_column_that_is_mostly_zero_still_gets_ramps():
    values = np.concatenate([np.zeros(9000), np.arange(1.0, 1001)])
    assert len(Number.measure(0, values).knots(8)) >= 8


def test_a_count_gets_a_ramp_from_each_value_to_the_next():
    assert Number.measure(0, np.arange(600) % 6).knots(8).tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "values",
    [
        np.full(100, np.nan),
        np.full(100, 3.0),
        np.arange(100) * 1e-320,
        np.arange(100) * 1e300,
        np.arange(100, dtype=np.uint8),
        np.arange(100) % 2 == 0,
        np.arange(100, dtype=np.float32) * 1e36,
    ],
    ids=["empty", "constant", "tiny", "huge", "bytes", "booleans", "float32"],
)
def test_any_column_is_encoded_to_modest_numbers(values):
    table = table_of(values[:, None], np.arange(100.0), "regression")
    for encoding in encodings_of(table).values():
        assert np.abs(encoding.apply(table.columns)).max() <= 3


def test_a_big_table_gets_no_wider_encoding(monkeypatch):
    monkeypatch.setattr(features, "_MATRIX_CELLS", 2000)
    assert {encoding.width for encoding in encodings_of(curve_table()).values()} == {4}


def test_levels_that_find_no_room_for_one_hot_codes_are_still_learnt(monkeypatch):
    monkeypatch.setattr(features, "_MATRIX_CELLS", 1)
    random = np.random.default_rng(0)
    codes = random.integers(0, 100, 3000)
    X, y = {"shop": [f"shop {code}" for code in codes]}, random.normal(size=100)[codes]
    table = table_of(X, y, "regression")
    assert encodings_of(table)["plain"].width < 100
    assert rmse(y, run(table, trials=1).model.predict(X)) < 0.2


def test_a_date_brings_its_weekday():
    days = np.datetime64("2020-01-01") + np.random.default_rng(0).permutation(700)
    y = (~np.is_busday(days)).astype(float)
    model = run(table_of({"day": days[:500]}, y[:500], "regression"), trials=1).model
    assert rmse(y[500:], model.predict({"day": days[500:]})) < 0.1


def test_a_gap_is_told_from_the_value_that_fills_it():
    x = np.random.default_rng(0).normal(size=400)
    x[::3] = np.nan
    model = run(table_of(x[:, None], np.isnan(x), "classification"), trials=1).model
    assert model.predict(np.array([[np.nan], [np.nanmedian(x)]])).tolist() == [True, False]
