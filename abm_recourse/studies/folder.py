"""A results folder on disk: whose it is, its lock, atomic writes and the stored runs."""

import io
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import pandas as pd
import pyarrow as pa

from abm_recourse.settings import InputError, WriteError

FORMAT = 1
STAMP = {"format": FORMAT, "software": "abm-recourse"}

_LOCK, _PARTIAL = ".abm-recourse.lock", ".abm-recourse.partial-"
_IGNORED = (_LOCK, _PARTIAL, ".DS_Store")
_KEY = "[0-9a-f]" * 32

Tables = Mapping[str, pd.DataFrame | pa.Table]


def pack(worlds: Sequence[Tables]) -> bytes:
    """One run as it is stored: a zip file of Arrow tables, `0/metrics.arrow` and so on."""
    content, options = io.BytesIO(), pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with zipfile.ZipFile(content, "w") as archive:
        for position, tables in enumerate(worlds):
            for name, table in tables.items():
                if isinstance(table, pd.DataFrame):
                    table = pa.Table.from_pandas(table, None, False, 1)
                sink = pa.BufferOutputStream()
                with pa.ipc.new_file(sink, table.schema, options=options) as writer:
                    writer.write_table(table)
                archive.writestr(f"{position}/{name}.arrow", memoryview(sink.getvalue()))
    return content.getvalue()


class Folder:
    """A study's. A decision's has other names, so that neither is ever taken for the other."""

    what = "study"
    stamp: Mapping[str, Any] = STAMP
    manifest_name = "manifest.json"
    runs_name = "runs"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    def manifest(self) -> dict[str, Any] | None:
        """None unless this package wrote it, and it is whole."""
        try:
            found = json.loads((self.path / self.manifest_name).read_bytes())
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
            return None
        if not isinstance(found, dict) or found.get("software") != self.stamp["software"]:
            return None
        ours = self.stamp["format"]
        if isinstance(found.get("format"), int) and found["format"] > ours:
            raise InputError(
                f"{self.path} is in format {found['format']}, which is newer than format "
                f"{ours} that this version reads. Upgrade abm-recourse."
            )
        return found if found.get("format") == ours else None

    def holds_runs(self) -> bool:
        """Whether this package has stored runs here, whatever became of the manifest."""
        return any(self.has(path.stem) for path in self.path.glob(f"{self.runs_name}/{_KEY}.zip"))

    def check(self) -> None:
        """Refuse a place where writing could destroy someone's files."""
        if not self.path.exists() or self.manifest() or self.holds_runs():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a folder", "out")
        others = sorted(x.name for x in self.path.iterdir() if not x.name.startswith(_IGNORED))
        if others and not self.manifest():  # another command may have just claimed it
            problem = f"{self.path} holds other files, such as {others[0]}. Choose an empty folder."
            raise InputError(problem, "out")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock of a process that dies."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            self.check()
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            problem = f"{self.path} is in use by a {self.what} that is running"
            raise InputError(problem, "out") from None
        except OSError as error:
            raise WriteError(f"cannot write to {self.path}: {error.strerror}", "out") from None
        try:
            for leftover in self.path.glob(f"{_PARTIAL}*"):
                _remove(leftover)
            if not self.manifest():
                self.write_manifest(self.stamp)
            (self.path / self.runs_name).mkdir(exist_ok=True)
            yield
        finally:
            lock.release()

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """A path to write to, which takes the place of `name` only once it is whole."""
        partial, final = self.path / f"{_PARTIAL}{uuid.uuid4().hex}", self.path / name
        try:
            yield partial
            if partial.is_dir():
                _remove(final)
            else:
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            partial.replace(final)
        finally:
            _remove(partial)

    def write_manifest(self, manifest: Mapping[str, Any]) -> None:
        with self.replacing(self.manifest_name) as path:
            path.write_text(json.dumps(manifest, indent=1, allow_nan=False) + "\n")

    def run_path(self, key: str) -> Path:
        if not key.isalnum():
            raise InputError(f"{self.path / self.manifest_name} is damaged: {key!r} names no run")
        return self.path / self.runs_name / f"{key}.zip"

    def has(self, key: str) -> bool:
        """Whether a run is stored, and its checksums hold."""
        path = self.run_path(key)
        try:
            with path.open("rb") as file, zipfile.ZipFile(file) as archive:
                names = archive.namelist()
                # A fault in the list of members can hide some. The end record has their number.
                file.seek(-12, os.SEEK_END)
                listed = int.from_bytes(file.read(2), "little") == min(len(names), 0xFFFF)
                return listed and names[0].endswith(".arrow") and archive.testzip() is None
        except Exception:  # zipfile has a different error for almost every field that is wrong
            return False

    def store(self, key: str, content: bytes) -> None:
        with self.replacing(f"{self.runs_name}/{key}.zip") as path:
            path.write_bytes(content)

    def read(self, key: str, position: int, name: str) -> pa.Table:
        try:
            with zipfile.ZipFile(self.run_path(key)) as archive:
                return pa.ipc.open_file(archive.read(f"{position}/{name}.arrow")).read_all()
        except Exception as error:
            if isinstance(error, PermissionError) or self.has(key):
                raise
            problem = f"{self.run_path(key)} is missing or damaged."
            raise InputError(f"{problem} Run the {self.what} again to mend it.") from None


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
