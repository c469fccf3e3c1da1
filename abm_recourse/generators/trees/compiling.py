"""The compiler for the search, whose small functions hand dozens of arrays to each other.

None of them makes an array, so their calls need count no references.
"""

from typing import cast

import numba

from abm_recourse.arrays import Function, compiled

_TARGET = getattr(numba.njit(lambda: None), "targetdescr", None)


def _known(**options: bool) -> dict[str, bool]:
    """numba does not promise these options. They only save time, so drop any that it has lost."""
    return {key: x for key, x in options.items() if hasattr(getattr(_TARGET, "options", None), key)}


def compiled_entry(function: Function) -> Function:
    """For a function that Python calls. Its cache holds all that it calls in turn."""
    return compiled(function, **_known(_nrt=False, no_cfunc_wrapper=True))


def compiled_inner(function: Function) -> Function:
    """Python must never call it: to unpack its arguments would take most of the compiler's time."""
    options = _known(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)
    return cast(Function, numba.njit(nogil=True, error_model="numpy", **options)(function))
