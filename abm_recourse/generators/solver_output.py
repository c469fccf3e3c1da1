"""Keeping a compiled library's own lines off standard output."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ONE_AT_A_TIME = threading.Lock()  # two threads could otherwise leave the output shut for good


@contextmanager
def silenced() -> Iterator[None]:
    """Send file descriptor 1 nowhere, as C code writes past `sys.stdout`."""
    with _ONE_AT_A_TIME, open(os.devnull, "w") as nowhere:  # noqa: PTH123
        _flush()
        kept = os.dup(1)  # if 1 was closed, `nowhere` has just taken its place
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            _flush()
            os.dup2(kept, 1)
            os.close(kept)


def _flush() -> None:
    """Empty C's buffers, so that each line goes where the output led when it was written."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)
