"""The `abm-recourse` command. Each subcommand imports what it needs, so that `--help` is quick."""

import io
import os
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import abm_recourse as ar

if TYPE_CHECKING:
    from abm_recourse.decisions.choice import Choice
    from abm_recourse.decisions.decision import Decision
    from abm_recourse.pilots.pilot import Pilot
    from abm_recourse.studies.results import Results
    from abm_recourse.studies.study import Study

_DEMO_WORKERS = 8  # more would spend longer starting than working

app = typer.Typer(
    help="Simulate algorithmic recourse, and measure the shifts that it causes.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Seeds = Annotated[int | None, Option(help="Run seeds 0 to N-1.", metavar="N", min=1)]
Workers = Annotated[int | None, Option(help="Local processes to run in.", metavar="N", min=1)]
Scheduler = Annotated[str | None, Option(help="A Dask scheduler to run on.", metavar="ADDRESS")]


def _show_warning(message: Warning | str, *place: object, **more: object) -> None:
    """Without the line of code that gave it, which the user of a command has not written."""
    typer.echo(f"Warning: {message}", err=True)


@contextmanager
def _plain_errors(afterwards: str = "") -> Iterator[None]:
    """One message and no traceback: 2 for a mistake, 1 for the system, 130 for Ctrl-C."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    except KeyboardInterrupt:
        message, status = f"Stopped.{afterwards}", 130
    except BrokenPipeError:  # typer ends quietly when the reader has gone
        raise
    except OSError as error:
        message, status = f"Error: {error}.{afterwards}", 1
    except ar.InputError as error:  # after OSError, as a failed write is both
        message, status = f"Error: {error}", 2
    else:
        return
    typer.echo(message, err=True)
    raise typer.Exit(status)


_RESUMABLE = " Finished runs are kept; the same command carries on from there."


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


def _run(study: "Study | Decision | Pilot", out: Path, workers: int, scheduler: str | None) -> Any:
    from rich import progress
    from rich.console import Console

    from abm_recourse.studies.runner import FailedRunsWarning

    bar = progress.Progress(
        progress.TextColumn("Running"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
    )

    def advance(done: int, total: int) -> None:
        if not bar.task_ids:  # not before every check has passed
            if done:
                typer.echo(f"Reusing {done:,} of {total:,} jobs from {out}.", err=True)
            bar.add_task("", total=total, completed=done)
            bar.start()
        bar.update(bar.task_ids[0], completed=done)

    try:
        with warnings.catch_warnings(action="ignore", category=FailedRunsWarning):
            results = study.run(out, workers, scheduler, advance)
    finally:
        if bar.task_ids:
            bar.stop()
    if opaque := results.manifest["not_fingerprinted"]:
        typer.echo(f"These runs cannot be reused, as they depend on {', '.join(opaque)}.", err=True)
    typer.echo(f"{results.findings()}\n\nTables: {out}")
    return results


def _finish(results: "Results | Choice", out: Path) -> None:
    if isinstance(results, ar.Choice) or len(results.effects):
        typer.echo(f"Report: {results.report(out / 'report.html')}")
    if results.manifest["failures"]:
        raise typer.Exit(1)


@app.command()
def demo(
    out: Annotated[Path, Option(help="The results folder.")] = Path("results/demo"),
    seeds: Seeds = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Ask what advice is worth to a built-in lender, as uptake and its real share vary."""
    with _plain_errors(_RESUMABLE):
        from joblib import cpu_count
        from matplotlib.figure import Figure

        from abm_recourse.views.demo import scenario

        vary = {"behaviour.uptake": [0.05, 0.15, 0.3], "truth.real": [0.0, 1.0]}
        lighter = {"metrics.permutations": 0, "metrics.panel": 500}
        study = ar.Study(scenario().updated(lighter), vary, seeds or 6)
        available = 1 if scheduler else min(cpu_count(), _DEMO_WORKERS)
        results = _run(study, out, workers or available, scheduler)
        figure = Figure(figsize=(10, 7), layout="constrained")
        leads = ("booked", "profit", "domain_excess", "twin_tightening")
        for ax, metric in zip(figure.subplots(2, 2).flat, leads, strict=True):
            ar.plots.effect_curve(results, metric, ax=ax)
        figure.savefig(results.path / "uptake.png", dpi=130)
        typer.echo(f"Plot: {out / 'uptake.png'}")
        _finish(results, out)


@app.command()
def run(
    file: Annotated[Path, Argument(help="A study in TOML.", metavar="FILE")],
    out: Annotated[Path | None, Option(help="The results folder. [default: results/NAME]")] = None,
    seeds: Seeds = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a study, or whatever its folder still lacks."""
    with _plain_errors(_RESUMABLE):
        study = ar.Study.from_file(file)
        if seeds:
            study = ar.Study(study.scenario, study.vary, seeds, study.matched)
        out = out or Path("results", file.stem)
        _finish(_run(study, out, workers or 1, scheduler), out)


@app.command()
def decide(
    file: Annotated[Path, Argument(help="A scenario in TOML, with [decide].", metavar="FILE")],
    out: Annotated[
        Path | None, Option(help="The decision's folder. [default: results/NAME-decision]")
    ] = None,
    runs: Annotated[int | None, Option(help="The most runs in all.", metavar="N")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Choose the policy that does best across what is unknown."""
    with _plain_errors(_RESUMABLE):
        decision = ar.Decision.from_file(file, runs)
        out = out or Path("results", f"{file.stem}-decision")
        _finish(_run(decision, out, workers or 1, scheduler), out)


@app.command()
def pilot(
    file: Annotated[Path, Argument(help="A scenario in TOML, with [pilot].", metavar="FILE")],
    log: Annotated[Path | None, Option(help="A pilot's log, to read.")] = None,
    assign: Annotated[Path | None, Option(help="Declined applicants, to draw arms for.")] = None,
    to: Annotated[
        Path | None, Option(help="For their letters and log. [default: beside --assign]")
    ] = None,
    seed: Annotated[int | None, Option(help="Of that draw.", min=0)] = None,
    out: Annotated[
        Path | None, Option(help="The plan's folder. [default: results/NAME-pilot]")
    ] = None,
    runs: Annotated[int | None, Option(help="Values of the unknowns to try.", metavar="N")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Design a pilot, assign people to it, or read its log."""
    with _plain_errors(_RESUMABLE):
        from abm_recourse.pilots.log import read

        if (assign and log) or (not assign and (to or seed is not None)):
            raise ar.InputError("--to and --seed go with --assign, and --log does not")
        pilot = ar.Pilot.from_file(file, runs)
        if assign:
            to = to or assign.with_name(f"{assign.name.partition('.')[0]}-assigned")
            offered = pilot.assign(assign, to, seed)["offered"]
            typer.echo(f"{offered.sum():,} of {len(offered):,} are offered advice.")
            typer.echo(f"Their letters: {to / 'letters.txt'}\nThe log to keep: {to / 'log.csv'}")
            return
        out = out or Path("results", f"{file.stem}-pilot")
        plan = None
        if log:
            with suppress(ar.InputError):  # a log is read by the plan that was made before it
                stored = ar.load(out)
                plan = stored if stored.manifest["toml"] == pilot.to_toml() else None
            if not plan:
                read(log, pilot.scenario.period)  # so that a fault in it stops the runs
        if not plan:
            plan = _run(pilot, out, workers or 1, scheduler)
            typer.echo(f"Report: {plan.report(out / 'report.html')}" + "\n" * bool(log))
        if log:
            learned = plan.fit(log, out := out / "learned")
            typer.echo(f"{learned.findings()}\n\nTables: {out}")
            typer.echo(f"Report: {learned.report(out / 'report.html')}")


@app.command()
def report(
    folder: Annotated[Path, Argument(help="A results folder.", metavar="DIR")],
    out: Annotated[Path | None, Option(help="The file. [default: DIR/report.html]")] = None,
) -> None:
    """Draw a study's or a decision's report again, without running anything."""
    with _plain_errors():
        typer.echo(f"Report: {ar.load(folder).report(out or folder / 'report.html')}")


def _create(path: Path, text: str) -> None:
    """Write a new file whole, or leave none that would block the next try."""
    file = path.open("x", encoding="utf-8")
    try:
        with file:
            file.write(text)
    except BaseException:
        path.unlink()
        raise


@app.command()
def init(
    data: Annotated[
        Path, Argument(help="CSV, Excel, Parquet, Stata, SAS or ARFF.", metavar="DATA")
    ],
    target: Annotated[str, Option(help="The column with the outcome.")],
    favourable: Annotated[list[str], Option(help="Its favourable label. May be repeated.")],
    out: Annotated[Path | None, Option(help="The file to write. [default: NAME.toml]")] = None,
    model: Annotated[Path | None, Option(help="The lender's own model, as a file.")] = None,
    mutable: Annotated[
        list[str] | None,
        Option(help="A column that people can change: NAME, NAME:up or NAME:down. Then no other."),
    ] = None,
    closed: Annotated[
        bool, Option("--closed", help="The researcher's world, with no loans.")
    ] = False,
    group: Annotated[str | None, Option(help="A column to give results by.")] = None,
    ignore: Annotated[list[str] | None, Option(help="A column to leave out.")] = None,
    categorical: Annotated[list[str] | None, Option(help="A column of coded levels.")] = None,
    immutable: Annotated[list[str] | None, Option(help="A column that cannot change.")] = None,
    separator: Annotated[str | None, Option(help=r"Between cells; \t for a tab.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None,
    encoding: Annotated[str | None, Option(help="Of the text, such as cp1252.")] = None,
    header_row: Annotated[int | None, Option(help="The row of column names; 0 for none.")] = None,
    sheet: Annotated[str | None, Option(help="Of an Excel file.")] = None,
    missing: Annotated[list[str] | None, Option(help="What stands for no value.")] = None,
    columns: Annotated[str | None, Option(help="Names for a file without: a,b,c")] = None,
    classifier: Annotated[str | None, Option(help="A built-in model, such as logistic.")] = None,
) -> None:
    """Write a first study for your own data."""
    with _plain_errors():
        out = out or Path(f"{data.name.partition('.')[0]}.toml")
        if os.path.lexists(out):
            raise ar.InputError(f"{out} already exists. Choose another name with --out.")
        if not out.parent.is_dir():
            raise ar.InputError(f"there is no folder {out.parent}", "out")
        from rich.console import Console
        from rich.table import Column, Table

        from abm_recourse.views.starter import starter
        from abm_recourse.views.terminal import printable

        if classifier:
            ar.Scenario().updated({"classifier": classifier})  # refuses an unknown one
        summary, text = starter(
            data,
            target,
            favourable,
            out,
            classifier,
            model,
            mutable,
            closed,
            group=group,
            ignore=ignore,
            categorical=categorical,
            immutable=immutable,
            separator=separator and separator.replace(r"\t", "\t"),
            decimal=decimal,
            encoding=encoding,
            header_row=header_row,
            sheet=sheet,
            missing=missing,
            columns=[name.strip() for name in columns.split(",")] if columns else None,
        )
        _create(out, text)
        table = Table(*(Column(str(name), overflow="fold") for name in summary), box=None)
        for row in summary.itertuples(index=False):
            table.add_row(*(printable(str(cell)) for cell in row))
        width = None if sys.stdout.isatty() else 200
        Console(markup=False, emoji=False, highlight=False, width=width).print(table)
        for warning in summary.attrs["warnings"]:
            typer.echo(f"\nNote: {printable(warning)}")
        saved = shlex.quote(str(out))
        typer.echo(
            f"\nWrote {out}. To see the advice that its rules allow: abm-recourse check {saved}"
        )
        typer.echo(f"Then: abm-recourse run {saved}")


def _as_written(file: Path) -> "ar.Scenario":
    study = ar.Study.from_file(file)
    if study.vary:
        typer.echo("This is the scenario as written, without what [vary] changes.\n")
    return study.scenario


@app.command()
def check(
    file: Annotated[Path, Argument(help="A study in TOML.", metavar="FILE")],
    people: Annotated[int, Option(help="How many of the rejected to advise.", min=1)] = 500,
    seed: Annotated[int, Option(help="As in a study.", min=0)] = 0,
) -> None:
    """Read a sample of the advice before running a study."""
    with _plain_errors():
        typer.echo(ar.check(_as_written(file), people, seed))


@app.command()
def backtest(
    file: Annotated[Path, Argument(help="A study in TOML.", metavar="FILE")],
    steps: Annotated[int | None, Option(help="Periods to follow people for.", min=1)] = None,
    seed: Annotated[int, Option(help="Decides who is followed.", min=0)] = 0,
) -> None:
    """Set natural change beside what really happened."""
    with _plain_errors():
        typer.echo(ar.backtest(_as_written(file), steps, seed))


@app.command()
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
    with _plain_errors():
        if bool(person) == bool(applicants):
            raise ar.InputError("give either --person N or --applicants FILE")
        scenario = ar.Study.from_file(file).scenario
        study = ar.load(results) if results else None
        if not results and (usual := Path("results", file.stem)).is_dir():
            try:
                study = ar.load(usual)
            except ar.InputError as error:  # nobody asked for it, so it stops no letter
                _show_warning(error.problem)
        typer.echo(ar.advise(scenario, applicants or person, study, seed))


@app.command()
def dashboard(
    file: Annotated[Path | None, Argument(help="A scenario in TOML.", metavar="[FILE]")] = None,
    port: Annotated[int, Option(min=0, max=65_535, help="To listen on.")] = 8765,
    host: Annotated[str, Option(help="To listen on.")] = "127.0.0.1",
) -> None:
    """Watch one world in the browser."""
    with _plain_errors():
        from abm_recourse.views.dashboard.server import serve

        serve(file, host, port)


def main() -> None:
    app(prog_name="abm-recourse")


if __name__ == "__main__":
    main()
