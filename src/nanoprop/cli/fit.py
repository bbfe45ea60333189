"""The fit command."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nanoprop.cli.arguments import DATA_HELP, Json, option, reads_data
from nanoprop.cli.terminal import INTERRUPTED, progress_bar, say, say_notes
from nanoprop.tables.example import PENGUINS, PENGUINS_CREDIT, PENGUINS_TARGET
from nanoprop.tables.files.options import STANDARD_INPUT, ReadOptions

_COLUMNS = "Columns, by name or by number from 1"
_SPLITS = "Splits"
_NET = "The net: a setting that you fix is not searched"
_EFFORT = "Effort"

Names = list[str] | None


@reads_data
def fit(
    *,
    data: Annotated[str | None, typer.Argument(metavar="DATA", help=DATA_HELP)] = None,
    target: Annotated[
        Names,
        option(
            _COLUMNS,
            "COLUMN",
            "What to predict; by default the last column. Repeat it for several.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="MODEL",
            help="By default DATA's name with .nanoprop, in this folder.",
        ),
    ] = None,
    predictions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write each row's prediction from nets not trained on it."
        ),
    ] = None,
    as_json: Json = False,
    example: Annotated[
        bool, typer.Option("--example", help="Fit the built-in table of penguins.")
    ] = False,
    task: Annotated[
        Literal["classification", "regression"] | None,
        option(_COLUMNS, "TASK", "classification or regression; by default inferred."),
    ] = None,
    identifiers: Annotated[
        Names, option(_COLUMNS, "COLUMN", "Not an input, but copied to predictions.", "--id")
    ] = None,
    drop: Annotated[Names, option(_COLUMNS, "COLUMN", "Not an input.")] = None,
    categorical: Annotated[Names, option(_COLUMNS, "COLUMN", "An input of categories.")] = None,
    numeric: Annotated[Names, option(_COLUMNS, "COLUMN", "An input of numbers or dates.")] = None,
    group: Annotated[
        str | None, option(_SPLITS, "COLUMN", "Keep rows with the same value in one fold.")
    ] = None,
    order_by: Annotated[
        str | None, option(_SPLITS, "COLUMN", "Validate on later rows only.")
    ] = None,
    balanced: Annotated[
        bool,
        option(_SPLITS, None, "Choose labels as if classes were equally common.", "--balanced"),
    ] = False,
    hidden: Annotated[str | None, option(_NET, "64,64", "The hidden layers' widths.")] = None,
    activation: Annotated[
        str | None, option(_NET, "NAME", "Such as relu, tanh or sigmoid.")
    ] = None,
    learning_rate: Annotated[float | None, option(_NET, "R", "The size of a step.")] = None,
    momentum: Annotated[float | None, option(_NET, "M", "From 0 to below 1.")] = None,
    max_parameters: Annotated[int | None, option(_NET, "N", "For the whole model.", min=1)] = None,
    single: Annotated[bool, option(_NET, None, "One net, not an ensemble.", "--single")] = False,
    trials: Annotated[int | None, option(_EFFORT, "N", "How many settings to try.", min=1)] = None,
    time_limit: Annotated[
        float | None, option(_EFFORT, "SECONDS", "How long to search.", "--time")
    ] = None,
    checkpoint: Annotated[
        Path | None, option(_EFFORT, "FOLDER", "Keep trials here, and resume from them.")
    ] = None,
    seed: Annotated[int, option(_EFFORT, "N", "By default 0.", min=0)] = 0,
    jobs: Annotated[int, option(_EFFORT, "N", "Threads; by default one per core.")] = -1,
    scheduler: Annotated[
        str | None, option(_EFFORT, "ADDRESS", "Run trials on this Dask cluster.")
    ] = None,
    reading: ReadOptions,
) -> None:
    """Find a good small net for a table, and save it."""
    started = time.monotonic()
    from nanoprop.cli import results, summary
    from nanoprop.search import Options, SearchInterrupted, TrainingTable, search
    from nanoprop.tables.files.reader import TableFile
    from nanoprop.tables.training import Roles, prepare
    from nanoprop.tables.writing import check_csv_name, check_outputs

    if example == (data is not None):
        raise ValueError("give a DATA file to fit, or else --example to try the penguins")
    if data is None:
        data, target = str(PENGUINS), target or [PENGUINS_TARGET]
        say(f"Fitting {PENGUINS_CREDIT}.")
    output = output or _model_path(data)
    check_csv_name(predictions)
    check_outputs([output, predictions], inputs=[data])
    options = Options(
        trials=trials,
        time_limit=time_limit,
        space=_space(hidden, activation=activation, learning_rate=learning_rate, momentum=momentum),
        max_parameters=max_parameters,
        ensemble=not single,
        class_weight="balanced" if balanced else None,
        checkpoint=checkpoint,
        n_jobs=jobs,
        scheduler=scheduler,
        seed=seed,
    )
    roles = Roles(
        targets=target or (),
        task=task,
        identifiers=identifiers or (),
        dropped=drop or (),
        categorical=categorical or (),
        numeric=numeric or (),
        group=group,
        order_by=order_by,
    )
    file = TableFile(data, reading)
    frame = file.read(roles.targets)
    say_notes(file.notes)
    training = prepare(frame, roles)
    del frame  # a long file's text is not needed while training
    say_notes(training.notes)
    if balanced and training.target.task != "classification":
        raise ValueError("--balanced is for classification; leave it out, or give --task")
    table = TrainingTable(
        schema=training.schema,
        columns=training.columns,
        target=training.target,
        y=training.y,
        groups=training.groups,
        order=training.order,
    )
    if time_limit is not None:
        time_left = time_limit - (time.monotonic() - started)
        options = replace(options, time_limit=max(time_left, time_limit / 10))

    interrupted = False
    try:
        with progress_bar() as progress:
            result = search(table, options, progress)
    except SearchInterrupted as interruption:
        result, interrupted = interruption.result, True
    except KeyboardInterrupt:
        say("Interrupted before any net was trained; nothing was saved.")
        raise
    result.model.save(output)
    if predictions:
        results.write_out_of_fold(predictions, result, training)
    say_notes(result.notes)
    if interrupted:
        say(f"Interrupted. The best model so far is saved in {output}.")
    print(summary.as_json(result, output) if as_json else summary.as_text(result, output, data))
    if interrupted:
        raise typer.Exit(INTERRUPTED)


def _model_path(data: str) -> Path:
    stem = "model" if data == STANDARD_INPUT else Path(data.removesuffix(".gz")).stem
    return Path(f"{stem}.nanoprop")


def _space(hidden: str | None, **settings: Any) -> dict[str, list[Any]] | None:
    if hidden is not None:
        widths = [width.strip() for width in hidden.split(",")]
        if not all(width.isdecimal() and int(width) for width in widths):
            raise ValueError(f"--hidden takes widths of 1 or more, as in 64,64, not {hidden!r}")
        settings["hidden_layer_sizes"] = tuple(map(int, widths))
    return {name: [value] for name, value in settings.items() if value is not None} or None
