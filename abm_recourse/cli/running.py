"""The commands that fill a results folder, and report on it."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import abm_recourse as ar
from abm_recourse.cli.errors import plain_errors

if TYPE_CHECKING:
    from abm_recourse.decisions.choice import Choice
    from abm_recourse.decisions.decision import Decision
    from abm_recourse.pilots.pilot import Pilot
    from abm_recourse.studies.results import Results
    from abm_recourse.studies.study import Study

_DEMO_WORKERS = 8  # more would spend longer starting than working
_RESUMABLE = " Finished runs are kept; the same command carries on from there."

Seeds = Annotated[int | None, Option(help="Run seeds 0 to N-1.", metavar="N", min=1)]
Workers = Annotated[int | None, Option(help="Local processes to run in.", metavar="N", min=1)]
Scheduler = Annotated[str | None, Option(help="A Dask scheduler to run on.", metavar="ADDRESS")]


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


def demo(
    out: Annotated[Path, Option(help="The results folder.")] = Path("results/demo"),
    seeds: Seeds = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Ask what advice is worth to a built-in lender, as uptake and its real share vary."""
    with plain_errors(_RESUMABLE):
        from joblib import cpu_count

        from abm_recourse.views.demo import scenario
        from abm_recourse.views.report.summary_picture import summary_picture

        vary = {"behaviour.uptake": [0.05, 0.15, 0.3], "truth.real": [0.0, 1.0]}
        lighter = {"metrics.permutations": 0, "metrics.panel": 500}
        study = ar.Study(scenario().updated(lighter), vary, seeds or 6)
        available = 1 if scheduler else min(cpu_count(), _DEMO_WORKERS)
        results = _run(study, out, workers or available, scheduler)
        summary_picture(results).savefig(results.path / "uptake.png", dpi=130)
        typer.echo(f"Plot: {out / 'uptake.png'}")
        _finish(results, out)


def run(
    file: Annotated[Path, Argument(help="A study in TOML.", metavar="FILE")],
    out: Annotated[Path | None, Option(help="The results folder. [default: results/NAME]")] = None,
    seeds: Seeds = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a study, or whatever its folder still lacks."""
    with plain_errors(_RESUMABLE):
        study = ar.Study.from_file(file)
        if seeds:
            study = ar.Study(study.scenario, study.vary, seeds, study.matched)
        out = out or Path("results", file.stem)
        _finish(_run(study, out, workers or 1, scheduler), out)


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
    with plain_errors(_RESUMABLE):
        decision = ar.Decision.from_file(file, runs)
        out = out or Path("results", f"{file.stem}-decision")
        _finish(_run(decision, out, workers or 1, scheduler), out)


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
    with plain_errors(_RESUMABLE):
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


def report(
    folder: Annotated[Path, Argument(help="A results folder.", metavar="DIR")],
    out: Annotated[Path | None, Option(help="The file. [default: DIR/report.html]")] = None,
) -> None:
    """Draw a study's or a decision's report again, without running anything."""
    with plain_errors():
        typer.echo(f"Report: {ar.load(folder).report(out or folder / 'report.html')}")
