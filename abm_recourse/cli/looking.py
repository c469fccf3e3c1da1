"""The commands that look at one scenario, and store nothing."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import abm_recourse as ar
from abm_recourse.cli.errors import plain_errors, show_warning


def _as_written(file: Path) -> "ar.Scenario":
    study = ar.Study.from_file(file)
    if study.vary:
        typer.echo("This is the scenario as written, without what [vary] changes.\n")
    return study.scenario


def check(
    file: Annotated[Path, Argument(help="A study in TOML.", metavar="FILE")],
    people: Annotated[int, Option(help="How many of the rejected to advise.", min=1)] = 500,
    seed: Annotated[int, Option(help="As in a study.", min=0)] = 0,
) -> None:
    """Read a sample of the advice before running a study."""
    with plain_errors():
        typer.echo(ar.check(_as_written(file), people, seed))


def backtest(
    file: Annotated[Path, Argument(help="A study in TOML.", metavar="FILE")],
    steps: Annotated[int | None, Option(help="Periods to follow people for.", min=1)] = None,
    seed: Annotated[int, Option(help="Decides who is followed.", min=0)] = 0,
) -> None:
    """Set natural change beside what really happened."""
    with plain_errors():
        typer.echo(ar.backtest(_as_written(file), steps, seed))


def advise(
    file: Annotated[Path, Argument(help="A study in TOML.", metavar="FILE")],
    person: Annotated[
        list[str] | None,
        Option(
            help="A value of data.identifier, or else a number from 0. May be repeated.",
            metavar="N",
        ),
    ] = None,
    applicants: Annotated[Path | None, Option(help="A file of new people instead.")] = None,
    results: Annotated[
        Path | None, Option(help="A finished study. [default: results/NAME, if it is there]")
    ] = None,
    seed: Annotated[int, Option(help="As in a study.", min=0)] = 0,
) -> None:
    """Write to an applicant: the decision, its reasons, and what to change."""
    with plain_errors():
        if bool(person) == bool(applicants):
            raise ar.InputError("give either --person N or --applicants FILE")
        scenario = ar.Study.from_file(file).scenario
        study = ar.load(results) if results else None
        if not results and (usual := Path("results", file.stem)).is_dir():
            try:
                study = ar.load(usual)
            except ar.InputError as error:  # nobody asked for it, so it stops no letter
                show_warning(error.problem)
        typer.echo(ar.advise(scenario, applicants or person, study, seed))


def dashboard(
    file: Annotated[Path | None, Argument(help="A scenario in TOML.", metavar="[FILE]")] = None,
    port: Annotated[int, Option(min=0, max=65_535, help="To listen on.")] = 8765,
    host: Annotated[str, Option(help="To listen on.")] = "127.0.0.1",
) -> None:
    """Watch one world in the browser."""
    with plain_errors():
        from abm_recourse.views.dashboard.server import serve

        serve(file, host, port)
