"""The command that drafts a study from a user's table."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import abm_recourse as ar
from abm_recourse.cli.errors import plain_errors


def _create(path: Path, text: str) -> None:
    """Write a new file whole, or leave none that would block the next try."""
    file = path.open("x", encoding="utf-8")
    try:
        with file:
            file.write(text)
    except BaseException:
        path.unlink()
        raise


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
    with plain_errors():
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
