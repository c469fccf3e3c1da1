"""The compiler for the search, whose small functions hand dozens of arrays to each other.

None of them makes an array, so their calls need count no references.
"""

from typing import cast

import numba

from abm_recourse.arrays import Function, compiled

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled_entry(function: Function) -> Function:
    """For a function that Python calls. Its cache holds all that it calls in turn."""
    return compiled(function, **_OPTIONS)


def compiled_inner(function: Function) -> Function:
    """Python must never call it: to unpack its arguments would take most of the compiler's time."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
