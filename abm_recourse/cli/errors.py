"""How a command tells of a warning or an error."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

import abm_recourse as ar


def show_warning(message: Warning | str, *place: object, **more: object) -> None:
    """Without the line of code that gave it, which the user of a command has not written."""
    typer.echo(f"Warning: {message}", err=True)


@contextmanager
def plain_errors(afterwards: str = "") -> Iterator[None]:
    """One message and no traceback: 2 for a mistake, 1 for the system, 130 for Ctrl-C."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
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
