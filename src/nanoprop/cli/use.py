"""The commands that use a saved model."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nanoprop.cli.arguments import DATA_HELP, Data, Json, ModelPath, reads_data
from nanoprop.cli.terminal import printable, say, say_notes
from nanoprop.tables.files.options import ReadOptions

if TYPE_CHECKING:
    from nanoprop.model import Model
    from nanoprop.model.record import Evaluation
    from nanoprop.tables.frames import Frame


@reads_data
def predict(
    *,
    model_path: ModelPath,
    data: Data,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="By default standard output."),
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each class's probability.")
    ] = False,
    interval: Annotated[
        float | None,
        typer.Option(metavar="0.9", help="Add bounds that hold this share of true values."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy this column to the output.")
    ] = None,
    reading: ReadOptions,
) -> None:
    """Write CSV with a prediction for each row of a table."""
    from nanoprop.cli.results import copied_columns, predicted_columns, side_by_side
    from nanoprop.model import Model
    from nanoprop.storage import atomic_write
    from nanoprop.tables.columns import Notes, describe_notes
    from nanoprop.tables.files.reader import TableFile
    from nanoprop.tables.writing import check_csv_name, check_outputs, write_csv

    output = None if output == Path("-") else output
    check_csv_name(output)
    check_outputs([output], inputs=[model_path, data])
    model = Model.load(model_path)
    file, notes = TableFile(data, reading), Notes()
    with atomic_write(output) if output else nullcontext(sys.stdout.buffer) as destination:
        for part, frame in enumerate(file.parts_for(model.schema)):
            parsed = model.schema.parse(frame)
            notes += parsed.notes
            copied = copied_columns(model, frame, keep or ())
            outputs = model.outputs(parsed.columns)
            predicted = predicted_columns(
                model, outputs, probabilities=probabilities, interval=interval
            )
            write_csv(destination, side_by_side(copied, predicted), header=part == 0)
    sys.stdout.flush()
    say_notes(file.notes + describe_notes(notes))


@reads_data
def evaluate(
    *, model_path: ModelPath, data: Data, as_json: Json = False, reading: ReadOptions
) -> None:
    """Score a model on a table that has the target."""
    from nanoprop.cli.summary import score_lines
    from nanoprop.model import Model

    _, evaluation = _read_and_score(Model.load(model_path), data, reading)
    if as_json:
        facts = {"rows": evaluation.rows, **evaluation.figures()}
        print(json.dumps(facts | {"on_training_rows": evaluation.on_training_rows}))
    else:
        print(printable("\n".join(score_lines(evaluation))))


def show(model_path: ModelPath) -> None:
    """Say what a model is, and which columns it needs."""
    from nanoprop.model import Model
    from nanoprop.model.summary import describe

    print(describe(Model.load(model_path)))


@reads_data
def report(
    *,
    model_path: ModelPath,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help=f"{DATA_HELP} Its scores replace fit's.")
    ] = None,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="report.html", help="The page to write.")
    ],
    reading: ReadOptions,
) -> None:
    """Write one HTML page about a model."""
    from nanoprop.model import Model
    from nanoprop.tables.writing import check_outputs

    check_outputs([output], inputs=[model_path, data])
    model, frame = Model.load(model_path), None
    if data is not None:
        frame, _ = _read_and_score(model, data, reading)
    model.report(output, frame)
    say(f"Wrote {output}")


def export(
    model_path: ModelPath,
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="model.onnx|model.c", help="The suffix decides."),
    ],
    prefix: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Starts the C names; by default the file's stem."),
    ] = None,
) -> None:
    """Write a model as ONNX, or as C with its header."""
    from nanoprop.export import output_paths
    from nanoprop.model import Model
    from nanoprop.tables.writing import check_outputs

    paths = output_paths(output)
    check_outputs(paths, inputs=[model_path])
    Model.load(model_path).export(output, prefix=prefix)
    say(f"Wrote {' and '.join(map(str, paths))}")


def _read_and_score(model: "Model", data: str, reading: ReadOptions) -> "tuple[Frame, Evaluation]":
    from nanoprop.model.evaluation import evaluate_parsed
    from nanoprop.tables.files.reader import TableFile
    from nanoprop.tables.training import parse_labelled

    file = TableFile(data, reading)
    frame = file.read_for(model.schema)
    columns, y, notes = parse_labelled(frame, model.schema, model.target)
    say_notes(file.notes + notes)
    evaluation = evaluate_parsed(model, columns, y)
    if evaluation.on_training_rows:
        say_notes(["this is the training table, so scores on it flatter the model; see `show`"])
    return frame, evaluation
