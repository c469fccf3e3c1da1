"""Array types, the compiler for inner loops, and pieces that bound the memory of wide work."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])

_CELLS = 2**23  # 64 MB in double precision


def pieces(count: int, width: int, most: int | None = None) -> list[slice]:
    """Slices of `count` items of `width` cells, each small enough to copy and `most` at most."""
    size = max(_CELLS // max(width, 1), 1)
    size = min(size, most or size)
    return [slice(start, start + size) for start in range(0, count, size)]


def spaced(count: int, most: int) -> slice:
    """Evenly spaced items out of `count`: all of them, or `most` at most."""
    return slice(None, None, math.ceil(count / most))


def compiled(function: Function, **options: Any) -> Function:
    """Compile with numba, keeping the function's type for the checker."""
    options |= {"nogil": True, "error_model": "numpy"}
    # numba names a cache after the function, and fails on an old one whose types have since moved.
    function.__qualname__ += f"_{int(Path(function.__code__.co_filename).stat().st_mtime)}"
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # there is nowhere to write a cache, so each process compiles anew
        return cast(Function, numba.njit(**options)(function))
