"""`nanoprop demo`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from nanoprop.demos.classic import Result

_WIDEST_PATTERN_SHOWN = 32


class Program(StrEnum):
    parity = "parity"
    encoder = "encoder"


def demo(
    program: Annotated[Program, Argument(help="The classic program to run.")],
    sizes: Annotated[
        str | None, Option(help="Layer widths.", show_default="3,3,3,1 or 8,3,8")
    ] = None,
    learning_rate: Annotated[float | None, Option(show_default="0.2 or 0.5")] = None,
    momentum: Annotated[float | None, Option(show_default="0.1 or 0")] = None,
    epochs: Annotated[
        int | None, Option(min=1, help="The most epochs.", show_default="500,000 or 20,000")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Picks the starting weights.")] = 1,
    plot: Annotated[
        Path | None, Option(help="Draw the run in this .png, .jpg, .svg or .pdf.")
    ] = None,
    units: Annotated[bool, Option("--units", help="Run the encoder as unit layers.")] = False,
) -> None:
    """Watch a net learn parity, or codes for one-of-n patterns."""
    from nanoprop.demos import classic

    if program == Program.parity:
        if units:
            raise ValueError("--units goes with the encoder.")
        run, lesson = classic.parity, classic.Lesson((3, 3, 3, 1), 0.2, 0.1, 500_000, seed)
    else:
        run = classic.unit_encoder if units else classic.encoder
        lesson = classic.Lesson((8, 3, 8), 0.5, 0.0, 20_000, seed)
    lesson = lesson._replace(
        sizes=lesson.sizes if sizes is None else _parse_sizes(sizes),
        learning_rate=lesson.learning_rate if learning_rate is None else learning_rate,
        momentum=lesson.momentum if momentum is None else momentum,
        epochs=epochs or lesson.epochs,
    )
    if plot:
        from nanoprop.report.demo_plots import plot_demo, plot_format
        from nanoprop.tables.writing import check_outputs

        plot_format(plot)
        check_outputs([plot], inputs=[])

    result = run(lesson)
    typer.echo("\n\n".join([_errors(result), _answers(result), _verdict(result)]))
    if plot:
        plot_demo(plot, result.errors, result.codes)


def _parse_sizes(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(size) for size in text.split(","))
    except ValueError:
        raise ValueError(f"--sizes takes whole numbers such as 8,3,8, not {text!r}.") from None


def _errors(result: "Result") -> str:
    last = len(result.errors)
    epochs = sorted({min(10**power, last) for power in range(len(str(last)) + 1)})
    lines = [f"{epoch:>9,}  {result.errors[epoch - 1]:.6f}" for epoch in epochs]
    return "\n".join([f"{'epoch':>9}  {result.measure}", *lines])


def _answers(result: "Result") -> str:
    is_shown = result.inputs.shape[1] <= _WIDEST_PATTERN_SHOWN
    inputs = [
        " ".join(f"{bit:.0f}" for bit in row) if is_shown else str(number)
        for number, row in enumerate(result.inputs, start=1)
    ]
    if result.codes is None:
        heading = "inputs", "target  output"
        rows = zip(result.targets[:, 0], result.outputs[:, 0], strict=True)
        answers = [f"{target:>6}  {output:.4f}" for target, output in rows]
    else:
        heading = "pattern", "code"
        answers = [" ".join(f"{value:.2f}" for value in code) for code in result.codes]
    lines = [heading, *zip(inputs, answers, strict=True)]
    width = max(len(left) for left, _ in lines)
    return "\n".join(f"{left:<{width}}  {right}" for left, right in lines)


def _verdict(result: "Result") -> str:
    epochs, tolerance = f"{len(result.errors):,} epochs", f"{result.tolerance:g}"
    if result.worst_error < result.tolerance:
        return f"Converged: after {epochs}, every row's error is under {tolerance}."
    return (
        f"Did not converge in {epochs}: the worst row's error is {result.worst_error:.3g}, "
        f"not under {tolerance}. Try another --seed, more --epochs or wider --sizes."
    )
