"""A random table, written in any supported form, reads back equal."""

import csv
import datetime
import gzip
import io

import numpy as np
import polars as pl
import pytest

from tests.tables.helpers import saved, trained_on, workbook

WORDS = ["red", "São Paulo", "a,b", "x;y", 'the "best"', "#1", "O'Neil", "two\nlines", "<=50K", "+"]
NAMES = ["size", "Größe (m²)", "in,out", "net price", "lo;hi", "2nd", "rate %", "kind"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]
EPOCH = datetime.date(1970, 1, 1)


def random_table(random):
    rows = int(random.integers(6, 40))
    table = {}
    for name in random.permutation(NAMES)[: random.integers(1, 6)].tolist():
        cells = [
            (random.normal(size=rows) * 10.0 ** random.integers(0, 7)).round(2).tolist(),
            random.integers(-500, 50_000, rows).tolist(),
            [*WORDS[:2], *random.choice(WORDS[: rows // 3], rows - 2).tolist()],
            [datetime.date(2021, 1, 31) + datetime.timedelta(9 * i) for i in range(rows)],
        ][random.integers(4)]
        table[name] = cells[:2] + [None if random.random() < 0.1 else cell for cell in cells[2:]]
    return table | {"y": (random.integers(0, 9000, rows) + 0.25).tolist()}


def as_text(table, random):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    separator, date_format = pick(",", ";", "\t", "|", " "), pick(*DATE_FORMATS)
    marks = pick(("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ","))
    gap = pick("NA", "?", "null") if separator == " " else pick("", "NA", " ", "#N/A")

    def spell(cell):
        if isinstance(cell, int | float):
            return f"{cell:,}".translate(dict(zip(b",.", marks, strict=True)))
        return gap if cell is None else cell if isinstance(cell, str) else f"{cell:{date_format}}"

    end = pick("\n", "\r\n")
    text = io.StringIO(newline="")
    text.write(pick("", f"A title, with a comma{end}{end}", f"# one{end}# two; three{end}"))
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    padding = [] if separator == " " else pick([], ["", ""])
    for row in [list(table), *zip(*table.values(), strict=True)]:
        writer.writerow([*map(spell, row), *padding])
        text.write(end * (random.random() < 0.05))
    content = text.getvalue().encode(pick("utf-8", "utf-8-sig", "cp1252", "utf-16"))
    return pick(content, content, gzip.compress(content))


def as_parquet(table, random):
    content = io.BytesIO()
    pl.DataFrame(table).write_parquet(content)
    return content.getvalue()


def as_workbook(table, random):
    return workbook({"Data": [list(table), *zip(*table.values(), strict=True)]})


@pytest.mark.parametrize(("write", "seeds"), [(as_text, 200), (as_parquet, 20), (as_workbook, 20)])
def test_a_table_reads_back_equal(tmp_path, write, seeds):
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        table = random_table(random)
        training = trained_on(saved(tmp_path, write(table, random)))
        read = {"y": training.y[:, 0].tolist()}
        for column, values in zip(training.schema.columns, training.columns, strict=True):
            read[column.name] = [as_cell(column, value) for value in values.tolist()]
        assert read == table, f"seed {seed}"


def as_cell(column, value):
    if column.kind == "category":
        return column.levels[value] if value >= 0 else None
    if np.isnan(value):
        return None
    return EPOCH + datetime.timedelta(value) if column.kind == "date" else value
