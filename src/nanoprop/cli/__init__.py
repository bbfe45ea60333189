"""The command line. Commands import what they need when they run, so that --help is quick."""

import io
import sys

import typer

from nanoprop.cli.demo import demo
from nanoprop.cli.fit import fit
from nanoprop.cli.terminal import without_tracebacks
from nanoprop.cli.use import evaluate, export, predict, report, show

app = typer.Typer(
    help="Fit a small net to a table, and use it. To try it: nanoprop fit --example",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (fit, predict, evaluate, show, report, export, demo):
    app.command()(without_tracebacks(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"nanoprop {version('nanoprop')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a narrow locale must not fail a finished fit
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="nanoprop")
