"""What goes to standard error: notes, progress, and refusals."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from nanoprop.search import Progress

BAD_INPUT = 2
INTERRUPTED = 130


def printable(text: str) -> str:
    """The text with its control codes spelt out, so that a file cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"note: {note}")


def without_tracebacks(command: Callable[..., None]) -> Callable[..., None]:
    """Make bad input exit with its message, and a closed pipe with none."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # Python would flush once more as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (ValueError, TypeError, OSError, ModuleNotFoundError, MemoryError) as error:
            if isinstance(error, OSError) and error.filename:
                say(f"error: {error.filename}: {error.strerror}")
            else:
                say(f"error: {str(error) or 'out of memory'}")
            raise typer.Exit(BAD_INPUT) from None

    return run


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """A callback for the search. It draws only on a terminal, but always says when it compiles."""
    from rich import progress
    from rich.console import Console

    @cache
    def say_compiling() -> None:
        say("Compiling for this processor. It takes some seconds, the first time only.")

    bar = progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task("Starting", total=1)

    def update(now: Progress) -> None:
        if now.stage == "compiling":
            say_compiling()
        tried = f", {now.trials} tried" if now.trials else ""
        bar.update(task, completed=now.fraction, description=now.stage.capitalize() + tried)

    with bar:
        yield update
