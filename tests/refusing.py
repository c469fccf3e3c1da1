"""Checking a refusal by its cause, and not by its wording."""

from contextlib import contextmanager

import pytest

from abm_recourse.settings import InputError


@contextmanager
def refused(key, *names):
    """The error is of the setting `key`, and gives each of `names`: a column, a value, a line."""
    with pytest.raises(InputError) as refusal:
        yield
    error = refusal.value
    assert (error.key, [name for name in names if name not in error.problem]) == (key, []), error


def causes(notes):
    return [(note.cause, note.column) for note in notes]
