"""The `abm-recourse` command. Each subcommand imports what it needs, so that `--help` is quick."""

import io
import sys
from typing import Annotated

import typer
from typer import Option

import abm_recourse as ar
from abm_recourse.cli.looking import advise, backtest, check, dashboard
from abm_recourse.cli.running import decide, demo, pilot, report, run
from abm_recourse.cli.starting import init

app = typer.Typer(
    help="Simulate algorithmic recourse, and measure the shifts that it causes.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (demo, init, check, backtest, advise, run, decide, pilot, report, dashboard):
    app.command()(command)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"abm-recourse {ar.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_version, is_eager=True)
    ] = False,
) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack letters that the data has
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    app(prog_name="abm-recourse")
