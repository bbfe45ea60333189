import io

import numpy as np
import xlsxwriter

from nanoprop.tables.files.options import ReadOptions
from nanoprop.tables.files.reader import TableFile
from nanoprop.tables.inference import infer_schema
from nanoprop.tables.training import Roles, prepare


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def cells_of(path, expected=(), **options):
    """A file as a dict of lists of stripped text, and its notes."""
    file = TableFile(path, ReadOptions(**options))
    frame = file.read(expected)
    cells = {name: frame.native(i).to_list() for i, name in enumerate(frame.names)}
    return {name: [cell.strip() for cell in column] for name, column in cells.items()}, file.notes


def trained_on(path, options=None, **roles):
    return prepare(TableFile(path, options).read(roles.get("targets", ())), Roles(**roles))


def typed(values, name="x"):
    """One column, typed beside another, and its parsed values."""
    data = {name: values, "other": np.arange(len(values)) % 7 / 2}
    schema = infer_schema(data)
    return schema.columns[0], schema.parse(data).columns[0]


def day(text):
    return (np.datetime64(text, "us") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def workbook(sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i + 1, 1, row)
    return content.getvalue()
