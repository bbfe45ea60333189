import datetime
import gzip

import numpy as np
import polars as pl
import pytest

from nanoprop.tables.files import reader
from nanoprop.tables.files.options import ReadOptions
from nanoprop.tables.files.reader import TableFile
from tests.tables.helpers import cells_of, day, saved, trained_on, workbook

HEADER = "size,town,price\n"
BODY = "1.5,Genève,10\n2.5,Bern,35\n4,Genève,30\n7.25,Bern,42\n"
CLEAN = HEADER + BODY
TABLE = {
    "size": ["1.5", "2.5", "4", "7.25"],
    "town": ["Genève", "Bern", "Genève", "Bern"],
    "price": ["10", "35", "30", "42"],
}

TWINS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": " " + CLEAN.replace(",", "   "),
    "single spaces": CLEAN.replace(",", " "),
    "uneven tabs": CLEAN.replace(",", "\t").replace("\t30", "\t\t30"),
    "spaces after commas": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace("Bern", ' "Bern" '),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "dos end of file": CLEAN + "\x1a",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Prices of flats\n\n" + CLEAN,
    "title with commas": "Flats, houses, plots\n\n" + CLEAN,
    "title right above": "Flats, 2024\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "title with a quote": '"Prices" of flats\n' + CLEAN,
    "metadata": "Exported,2024-01-31\nBy,sales\n" + CLEAN,
    "metadata with a number": "3,flats\n" + CLEAN,
    "comments": "# size, town, price in turn\n# 1, 2, 3\n" + CLEAN,
    "comment below": CLEAN + "# the end\n",
    "header as a comment": "# " + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "group header": "Flat,,Sale\n" + CLEAN,
    "units": HEADER + "m2,,CHF\n" + BODY,
    "blank rows": "\n" + CLEAN.replace("35\n", "35\n\n,,\n") + ",,\n  \n",
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "leading column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "trailing comma in the header": CLEAN.replace("price", "price,"),
    "trailing comma in the rows": HEADER + BODY.replace("\n", ",\n"),
    "header again": CLEAN.replace("35\n", "35\n" + HEADER),
    "totals": CLEAN + "Total,,117\n",
}


@pytest.mark.parametrize("expected", [(), ["price"]])
@pytest.mark.parametrize("content", TWINS.values(), ids=TWINS)
def test_a_file_as_saved_reads_like_its_clean_twin(tmp_path, content, expected):
    assert cells_of(saved(tmp_path, content), expected)[0] == TABLE


@pytest.mark.parametrize(
    "twin", ["title", "units", "header again", "totals", "cp1252", "blank rows"]
)
def test_what_is_passed_over_is_noted(tmp_path, twin):
    assert len(cells_of(saved(tmp_path, TWINS[twin]))[1]) == 1


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 4),
        (",,2\n" + BODY, ["column_1", "column_2", "column_3"], 5),
        ("?,?,?\nNA,Bern,?\n" + BODY, ["column_1", "column_2", "column_3"], 6),
        (HEADER + "\nNA,Bern,?\n" + BODY, ["size", "town", "price"], 5),
        ("Flats, 2024\nBern, Basel\n\na;b\n1;2,5\n2;3,5\n3;1,5\n", ["a", "b"], 3),
        ("kind,y\nType 1,3\nType 2,4\nType 1,5\n", ["kind", "y"], 3),
        ("A title\n" + BODY, ["column_1", "column_2", "column_3"], 4),
        ("NA,Bern,?\n" + BODY, ["column_1", "column_2", "column_3"], 5),
        ("1,2,3\n2,4,7\n3,1,1\n", ["column_1", "column_2", "column_3"], 3),
        ("1,5;2,5\n3,5;4\n7,1;8,2\n", ["column_1", "column_2"], 3),
        ("1,5 2,5\n3,5 4,1\n7,1 8,2\n", ["column_1", "column_2"], 3),
        ("x,s\nb,s\nx,y\nb,y\nx,y\nx,s\n", ["column_1", "column_2"], 6),
        (
            '18.0  8\t"ford torino"\n15.0  6\t"amc rebel sst"\n',
            ["column_1", "column_2", "column_3"],
            2,
        ),
        ("Type 1\t3.5\nType 2\t4.5\n", ["column_1", "column_2"], 2),
        ("cap,skin\nx,s\nb,s\nx,y\nb,y\n", ["cap", "skin"], 4),
        ("0,1,2\n5.1,3.5,1.4\n4.9,3.0,1.1\n", ["0", "1", "2"], 2),
        ("0,1,y\n5.1,3.5,1\n4.9,3.0,0\n", ["0", "1", "y"], 2),
        (
            "land,2019,2020,2021\nA,1,5,2\nB,4,4,9\nA,7,1,2\nB,3,1,2\n",
            ["land", "2019", "2020", "2021"],
            4,
        ),
        (
            "land,2000,2010,2015\nA,1,5,2\nB,4,4,9\nC,7,1,2\nD,3,1,2\n",
            ["land", "2000", "2010", "2015"],
            4,
        ),
        ("#,name,hp\n1,a,45\n2,b,60\n", ["#", "name", "hp"], 2),
        ("# of rooms,price\n1,45\n2,60\n", ["# of rooms", "price"], 2),
        (",a\n0,1.5\n1,2.5\n", ["Unnamed: 0", "a"], 2),
        ('"a" "b"\n"1" 2.5 3\n"2" 4.5 7\n"3" 1 1\n', ["Unnamed: 0", "a", "b"], 3),
        ("a,a,a\n1,2,4\n", ["a", "a.1", "a.2"], 1),
        ("a,b\n#N/A,1\n2,3\n", ["a", "b"], 2),
        ("a,b\nnone,1\n2,3\n4,5\n6,7\n", ["a", "b"], 4),
        ("a,b\nx,oops\ny,3\nx,5\ny,7\n", ["a", "b"], 4),
        ('a,b\n"two\nlines, here",1\n5" disk,3\n', ["a", "b"], 2),
        ("leaf length  leaf width\n1.5  2\n3.5  4\n", ["leaf length", "leaf width"], 2),
        ("a,b\nTotal,1\nMen,2\nWomen,4\nMen,2\nTotal,3\n", ["a", "b"], 5),
    ],
)
def test_the_header_is_told_from_the_data(tmp_path, content, names, rows):
    cells, _ = cells_of(saved(tmp_path, content))
    assert list(cells) == names
    assert len(cells[names[0]]) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + BODY * 300 + "1,Bern,2,3\n", "line 1206 has 4 fields"),
        (CLEAN + "1,Ber", "line 6 has 2 fields"),
        (HEADER + "1,2\n" + BODY, "line 2 has 2 fields"),
        ("1,2\n" + BODY, "line 1 looks like data"),
        (CLEAN + '1,"Bern,2\n' + BODY, "quote on line 6"),
        (CLEAN + "Source: a survey\n", "line 6 has 1 field"),
        ("a,b,c,d\n" + BODY, "header on line 1 has 4 fields"),
        ("a,b\n1,1,1\n1,2,5\n1,3,3\n", "header on line 1 has 2 fields"),
        ("1,oops,3\n4,5,7\n7,1,9\n2,2,1\n", "--header or --no-header"),
        ("a,b,y\na,b,1\nb,a,2\na,a,3\n", "--header or --no-header"),
        ("a,b,y\n1,5,2,5,3\n2,5,1,5,4\n", "quote any decimal commas"),
        ('"Prices\n' + CLEAN + '1,"Bern",2\n' + BODY, "quote on line 1"),
        ('1,"Bern"x,2\n' + BODY, "quote on line 1"),
        ("id,price\n1,2,5\n2,3,5\n3,1,25\n", "quote any decimal commas"),
        ("", "empty"),
        (HEADER, "no rows"),
        ('{"a": 1, "b": 2}\n', "JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "--encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot read"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b"PAR1 cut short", "cannot read"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_accounted_for_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        cells_of(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.replace(",", ":"), {"separator": ":"}),
        ("1,2,3\n4,5,6\n" + CLEAN, {"skip": 2}),
        (CLEAN.encode("mac_roman"), {"encoding": "mac_roman"}),
    ],
)
def test_options_settle_a_file(tmp_path, content, options):
    assert cells_of(saved(tmp_path, content), **options)[0] == TABLE


def test_the_header_options_are_obeyed(tmp_path):
    assert list(cells_of(saved(tmp_path, BODY), header=True)[0]) == ["1.5", "Genève", "10"]
    assert cells_of(saved(tmp_path, CLEAN), header=False)[0]["column_1"][0] == "size"


def test_valid_utf8_is_never_taken_for_a_windows_encoding(tmp_path):
    assert list(cells_of(saved(tmp_path, "€,£\n€1,£2\n"))[0]) == ["€", "£"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_path_is_not_a_pattern(tmp_path, suffix):
    for name, value in (("a[1]*", "5"), ("a1", "6")):
        getattr(pl.DataFrame({"x": [value], "y": ["1"]}), f"write_{suffix}")(tmp_path / name)
    assert cells_of(tmp_path / "a[1]*")[0] == {"x": ["5"], "y": ["1"]}


def test_a_workbook_keeps_its_digits_dates_codes_and_late_words(tmp_path):
    rows = [
        [1.5e-12 * i, datetime.date(2024, 2, 1 + i % 3), f"00{i % 2}", i % 50, i / 7]
        for i in range(1200)
    ]
    rows[1100][3] = "broken"
    data = [["Readings"], [], ["tiny", "when", "code", "count", "y"], *rows]
    path = saved(tmp_path, workbook({"About": [["By us"], ["2024"]], "Data": data}))
    training = trained_on(path)
    tiny, when, code, count = training.schema.columns
    np.testing.assert_allclose(training.columns[0], 1.5e-12 * np.arange(1200), rtol=1e-15)
    assert (tiny.kind, when.low, code.levels) == ("number", day("2024-02-01"), ("000", "001"))
    assert count.strays == ("broken",)


def test_a_workbook_tells_numbers_from_text_that_looks_the_same(tmp_path):
    rows = [
        ["real", "text", "y"],
        [1.719, "1.719", "2,5"],
        [516, "516", "3,5"],
        [2.001, "2.001", "1"],
    ]
    path = saved(tmp_path, workbook({"A": rows}))
    with pytest.raises(ValueError, match=r"'text', '1.719' could be"):
        trained_on(path)
    columns = trained_on(path, ReadOptions(decimal=",")).columns
    assert [column[0] for column in columns] == [1.719, 1719]


def test_a_sheet_can_be_chosen(tmp_path):
    path = saved(tmp_path, workbook({"A": [["a", "b"], [1, 2]], "B": [["c", "d"], [3, 4]]}))
    assert "--sheet" in cells_of(path)[1][0]
    assert cells_of(path, sheet="b")[0] == {"c": ["3"], "d": ["4"]}
    with pytest.raises(ValueError, match="'A', 'B'"):
        cells_of(path, sheet="C")


def test_a_long_file_reads_the_same_in_parts(tmp_path, monkeypatch):
    lines = [f"{i},{i / 8},{i % 5},{i / 4},{i % 3}.0" for i in range(900)]
    lines[850] = "850,oops,007,,1.0"
    path = saved(tmp_path, "\n".join(["id,a,b,c,y", *lines]))
    whole = trained_on(path)
    monkeypatch.setattr(reader, "_PART_CELLS", 1000)
    in_parts = trained_on(path)
    assert (in_parts.schema, in_parts.target) == (whole.schema, whole.target)
    parts = [whole.schema.parse(part).columns for part in TableFile(path).parts_for(whole.schema)]
    assert len(parts) == 5
    np.testing.assert_array_equal(np.hstack(parts), whole.columns)
    np.testing.assert_array_equal(in_parts.columns, whole.columns)


def parsed_later(tmp_path, training, later, **options):
    schema = trained_on(saved(tmp_path, training)).schema
    (part,) = TableFile(saved(tmp_path, later, "later.csv"), ReadOptions(**options)).parts_for(
        schema
    )
    return [column.tolist() for column in schema.parse(part).columns]


@pytest.mark.parametrize(
    "later",
    [
        "size,town\n2.5,Bern\n",
        " TOWN ;extra;Size\nbern;1;2,5\n",
        "2.5,Bern\n",
        "2.5,Bern,35\n",
        "2.5,Bern,35,,\n",
    ],
)
def test_a_later_row_is_matched_by_name_or_else_by_position(tmp_path, later):
    assert parsed_later(tmp_path, CLEAN, later) == [[2.5], [0]]


def test_a_changed_decimal_mark_holds_for_the_whole_later_file(tmp_path):
    training = "a,b,y\n0.5,1.25,1\n1.5,2.5,2\n"
    assert parsed_later(tmp_path, training, "a;b\n0,5;1,250\n") == [[0.5], [1.25]]


def test_a_single_column_is_not_split(tmp_path):
    assert parsed_later(tmp_path, "x;y\n0,5;1\n1,5;2\n", "x\n2,5\n3,5\n") == [[2.5, 3.5]]


def test_a_later_date_format_can_be_given(tmp_path):
    training, later = "when,y\n31/01/2024,1\n01/02/2024,2\n", "when\n03/02/2024\n"
    assert parsed_later(tmp_path, training, later) == [[day("2024-02-03")]]
    assert parsed_later(tmp_path, training, later, date_format="%m/%d/%Y") == [[day("2024-03-02")]]


@pytest.mark.parametrize(
    ("content", "decimal", "first"),
    [
        ('x,y\n"30,100",a\n"42,500",b\n', None, 30_100),
        ("x;y\n30,100;a\n42,500;b\n", None, 30.1),
        ("x;y\n30,100;a\n42,500;b\n", ".", 30_100),
    ],
)
def test_a_doubtful_comma_goes_by_the_separator_and_is_noted(tmp_path, content, decimal, first):
    training = trained_on(saved(tmp_path, content), ReadOptions(decimal=decimal))
    assert training.columns[0][0] == first
    assert any("--decimal" in note for note in training.notes) == (decimal is None)
