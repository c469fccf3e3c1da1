"""The compiler for the search, whose small functions hand dozens of arrays to each other."""

from typing import cast

import numba

from abm_recourse.arrays import Function


def compiled_inner(function: Function) -> Function:
    """As `compiled`, for a function that makes no array. Its calls then count no references."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": False}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # there is nowhere to write a cache
        return cast(Function, numba.njit(**options)(function))
