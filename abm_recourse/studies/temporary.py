"""A results folder that goes with its last user, or with the process."""

import os
import shutil
import signal
import tempfile
import threading
import weakref
from pathlib import Path

from abm_recourse.studies.folder import Folder, FolderKind

_makers: dict[Path, int] = {}  # the process of each folder, which a forked child must leave alone


def temporary_folder(kind: FolderKind) -> Folder:
    folder = Folder(tempfile.mkdtemp(prefix="abm-recourse-"), kind)
    _makers[folder.path] = os.getpid()
    weakref.finalize(folder, _remove, folder.path)
    # SIGTERM runs no finalizer. A program that handles it itself is left to do so.
    unhandled = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    if unhandled and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _remove_all_and_end)
    return folder


def _remove(path: Path) -> None:
    if _makers.get(path) == os.getpid():
        shutil.rmtree(path, ignore_errors=True)
    _makers.pop(path, None)


def _remove_all_and_end(number: int, frame: object) -> None:
    for path in list(_makers):
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container outlives its own signal
