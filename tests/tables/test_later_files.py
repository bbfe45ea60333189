import numpy as np
import pytest

from nanoprop.tables.files import reader, text
from nanoprop.tables.files.options import ReadOptions
from nanoprop.tables.files.reader import TableFile
from nanoprop.tables.writing import check_csv_name
from tests.tables.helpers import cells_of, saved, trained_on

POINTS = "a,b,y\n1.5,2,3\n2.5,7,4\n3.5,5,9\n"
COMMAS = POINTS.replace(",", ";").replace(".", ",")
ONE_INPUT = "a,y\n1.5,3\n2.5,4\n3.5,9\n"


def first_input(folder, training, later, **options):
    schema = trained_on(saved(folder, training)).schema
    parts = TableFile(saved(folder, later), ReadOptions(**options)).parts_for(schema)
    return np.concatenate([schema.parse(part).columns[0] for part in parts])


@pytest.mark.parametrize(
    ("training", "later", "values"),
    [
        (POINTS, "a,b\n,\n1,2\n,\n,\n3,4\n", [np.nan, 1, np.nan, np.nan, 3]),
        (POINTS, "a,b\n1,2\n\n3,4\n,\n,\n", [1, 3]),
        (ONE_INPUT, "a\n1\n\n3\n\n", [1, np.nan, 3]),
    ],
)
def test_empty_rows_keep_their_place_for_predicting(tmp_path, training, later, values):
    np.testing.assert_array_equal(first_input(tmp_path, training, later), values)


@pytest.mark.parametrize(
    ("training", "later", "mark"),
    [(POINTS, "a;b\n1,250;2\n", ","), (COMMAS, "a,b\n1.250,2\n", ".")],
)
def test_a_mark_that_the_separator_puts_in_doubt_is_asked_for(tmp_path, training, later, mark):
    with pytest.raises(ValueError, match="--decimal"):
        first_input(tmp_path, training, later)
    assert first_input(tmp_path, training, later, decimal=mark) == [1.25]


@pytest.mark.parametrize(
    ("training", "later"),
    [(POINTS, 'a,b\n"1,250",2\n'), (COMMAS, "a;b\n1.250;2\n"), (POINTS, "a;b\n1,250;2.5\n")],
)
def test_thousands_are_otherwise_read_as_in_training(tmp_path, training, later):
    assert first_input(tmp_path, training, later) == [1250]


def test_the_mark_is_watched_beyond_the_first_part(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_PART_CELLS", 1)
    whole_numbers, doubtful = "1;2\n" * 300, "1,250;2\n"
    with pytest.raises(ValueError, match="--decimal"):
        first_input(tmp_path, POINTS, "a;b\n" + whole_numbers + doubtful)
    assert first_input(tmp_path, POINTS, "a;b\n" + whole_numbers + "1,250;2,5\n")[-1] == 1.25
    assert first_input(tmp_path, POINTS, "a;b\n1;2.5\n" + whole_numbers + doubtful)[-1] == 1250


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_first_accent_may_come_late(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(text, "_ENCODING_BYTES", 256)
    content = "size,town\n" + "1,Bern\n" * 100 + "2,Zürich\n"
    assert cells_of(saved(tmp_path, content.encode(encoding)))[0]["town"][-1] == "Zürich"


@pytest.mark.parametrize(
    ("later", "values"),
    [
        ("firm,a\nEsso,1\nEsso,2\nEsso,3\nEsso,4\nTotal,5\n", [1, 2, 3, 4, 5]),
        ("firm,a\nEsso,unknown\nEsso,2\nEsso,3\nEsso,4\n", [np.nan, 2, 3, 4]),
    ],
)
def test_a_row_with_a_trained_category_is_neither_totals_nor_units(tmp_path, later, values):
    training = "a,firm,y\n1.5,Total,3\n2.5,Esso,4\n3.5,Total,9\n4.5,Esso,2\n"
    np.testing.assert_array_equal(first_input(tmp_path, training, later), values)


def test_a_needed_name_that_stands_twice_is_refused(tmp_path):
    with pytest.raises(ValueError, match="more than one column is named 'a'"):
        first_input(tmp_path, POINTS, "a,b,a\n1,2,3\n")


def test_predictions_are_not_saved_under_another_formats_name(tmp_path):
    with pytest.raises(ValueError, match=r"out\.csv"):
        check_csv_name(tmp_path / "out.xlsx")
