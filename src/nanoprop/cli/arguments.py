"""The arguments that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nanoprop.tables.files.options import ReadOptions

DATA_HELP = "A table: CSV, TSV, aligned text, gzip, xlsx or Parquet; - for standard input."

Data = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that fit saved.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def option(panel: str, metavar: str | None, help: str, *names: str, **checks: Any) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False, **checks
    )


_FILE = "To settle an ambiguous file"
_READ_OPTIONS = {
    "separator": Annotated[
        str | None, option(_FILE, "C", "Between cells: a character, tab or space.")
    ],
    "header": Annotated[
        bool | None,
        option(_FILE, None, "Whether the first row holds names.", "--header/--no-header"),
    ],
    "skip": Annotated[int | None, option(_FILE, "N", "Lines above the table.", min=0)],
    "encoding": Annotated[str | None, option(_FILE, "NAME", "Such as cp1251 or shift_jis.")],
    "decimal": Annotated[Literal[".", ","] | None, option(_FILE, "C", "The decimal mark: . or ,")],
    "date_format": Annotated[str | None, option(_FILE, "F", "Such as %d/%m/%Y.")],
    "sheet": Annotated[str | None, option(_FILE, "NAME", "A workbook's sheet, by name or number.")],
}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's `reading` argument to Typer as one option for each of its fields."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        fields = {name: arguments.pop(name) for name in _READ_OPTIONS}
        fields["separator"] = _SEPARATOR_NAMES.get(fields["separator"], fields["separator"])
        command(**arguments, reading=ReadOptions(**fields))

    parameters = dict(inspect.signature(command).parameters)
    reading = parameters.pop("reading")
    for name, annotation in _READ_OPTIONS.items():
        parameters[name] = reading.replace(name=name, annotation=annotation, default=None)
    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return run
