"""What happens when a model's trees, bins or weights cannot be read."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np

from abm_recourse.settings import InputError


class Unreadable(InputError):
    """The model still scores, so a generator that needs no reading can take over."""

    @classmethod
    def because(cls, why: str) -> Self:
        return cls(
            f"cannot read the classifier, as {why}. growing_spheres would work.", "generator"
        )


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


@contextmanager
def trying_to_read() -> Iterator[None]:
    """A model may fail on a made-up row, and its library may have moved a private part."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except Unreadable:
        raise
    except Exception as error:  # each library has its own
        raised = f"{type(error).__name__} ({first_line(error)})"
        raise Unreadable.because(
            f"trying it on values that advice may take raised {raised}"
        ) from error
