"""A results folder on disk: whose it is, its lock, atomic writes and the stored runs."""

import io
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import filelock
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ValidationError

from abm_recourse.settings import InputError, WriteError

_LOCK, _PARTIAL = ".abm-recourse.lock", ".abm-recourse.partial-"
_IGNORED = (_LOCK, _PARTIAL, ".DS_Store")
_KEY = "[0-9a-f]" * 32
_CSV: dict[str, Any] = {"index": False, "lineterminator": "\r\n"}  # quotes either line break

Tables = Mapping[str, pa.Table]


class FolderError(InputError):
    """A folder cannot be read or written as it stands."""

    def __init__(
        self,
        problem: str,
        cause: Literal["foreign", "busy", "newer", "unfinished", "damaged"],
        key: str = "",
    ) -> None:
        super().__init__(problem, key)
        self.args = problem, cause, key  # for pickle
        self.cause = cause


@dataclass(frozen=True, eq=False)
class FolderKind:
    """A study's, or a decision's. Their files have other names, so neither passes for the other."""

    name: str
    manifest: str  # the file
    runs: str  # the subfolder
    stamp: dict[str, Any]  # how a manifest begins, and all that it holds until the work is done
    schema: type[BaseModel]  # of a finished manifest


def pack(worlds: Sequence[Tables]) -> bytes:
    """One run as it is stored: a zip file of Arrow tables, `0/metrics.arrow` and so on."""
    codec = pa.Codec("zstd", -5)  # twice as fast as its default, for a tenth more bytes
    content, options = io.BytesIO(), pa.ipc.IpcWriteOptions(compression=codec, use_threads=False)
    with zipfile.ZipFile(content, "w") as archive:
        for position, tables in enumerate(worlds):
            for name, table in tables.items():
                sink = pa.BufferOutputStream()
                with pa.ipc.new_file(sink, table.schema, options=options) as writer:
                    writer.write_table(table)
                archive.writestr(f"{position}/{name}.arrow", memoryview(sink.getvalue()))
    return content.getvalue()


def arrow_table(columns: Mapping[str, Any]) -> pa.Table:
    """NaN is stored as null, as pandas would."""
    return pa.table(
        {
            name: x if isinstance(x, pa.Array) else pa.array(x, from_pandas=True)
            for name, x in columns.items()
        }
    )


@contextmanager
def replacing(folder: Path, name: str) -> Iterator[Path]:
    """A path to write to, which takes the place of `name` only once it is whole."""
    partial, final = folder / f"{_PARTIAL}{uuid.uuid4().hex}", folder / name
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


class Folder:
    def __init__(self, path: str | os.PathLike[str], kind: FolderKind) -> None:
        self.path = Path(path).expanduser().absolute()
        self.kind = kind
        self.manifest_path = self.path / kind.manifest

    def _manifest(self) -> dict[str, Any] | None:
        """None unless it bears this package's stamp."""
        try:
            found = json.loads(self.manifest_path.read_bytes())
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
            return None
        if not isinstance(found, dict) or found.get("software") != self.kind.stamp["software"]:
            return None
        ours = self.kind.stamp["format"]
        if isinstance(found.get("format"), int) and found["format"] > ours:
            problem = f"{self.path} is in format {found['format']}, which is newer than format"
            raise FolderError(
                f"{problem} {ours} that this version reads. Upgrade abm-recourse.", "newer"
            )
        return found if found.get("format") == ours else None

    def finished_manifest(self) -> dict[str, Any]:
        found = self._manifest()
        if found == self.kind.stamp:
            problem = f"the {self.kind.name} in {self.path} has not finished."
            raise FolderError(f"{problem} Run it again to resume.", "unfinished")
        if found is None:
            raise self._damaged(self.manifest_path)
        try:
            self.kind.schema.model_validate(found)
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise self._damaged(self.manifest_path, place and f" at {place}") from None
        return found

    def _damaged(self, path: Path, place: str = "") -> FolderError:
        remedy = f"Run the {self.kind.name} again to mend it: its sound runs are kept."
        return FolderError(f"{path} is missing or damaged{place}. {remedy}", "damaged")

    def is_ours(self) -> bool:
        """Stored runs show it too, whatever became of the manifest."""
        runs = self.path.glob(f"{self.kind.runs}/{_KEY}.zip")
        return bool(self._manifest()) or any(self.has(path.stem) for path in runs)

    def _check(self) -> None:
        """Refuse a place where writing could destroy someone's files."""
        if not self.path.exists() or self.is_ours():
            return
        if not self.path.is_dir():
            raise FolderError(f"{self.path} is a file, not a folder", "foreign", "out")
        others = sorted(x.name for x in self.path.iterdir() if not x.name.startswith(_IGNORED))
        if others and not self._manifest():  # another command may have just claimed it
            problem = f"{self.path} holds other files, such as {others[0]}. Choose an empty folder."
            raise FolderError(problem, "foreign", "out")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock of a process that dies."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            self._check()
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            problem = f"{self.path} is in use by a {self.kind.name} that is running"
            raise FolderError(problem, "busy", "out") from None
        except OSError as error:
            raise WriteError(f"cannot write to {self.path}: {error.strerror}", "out") from None
        try:
            for leftover in self.path.glob(f"{_PARTIAL}*"):
                _remove(leftover)
            if not self._manifest():
                self._write_manifest(self.kind.stamp)
            (self.path / self.kind.runs).mkdir(exist_ok=True)
            yield
        finally:
            lock.release()

    @contextmanager
    def publishing(self, manifest: Mapping[str, Any]) -> Iterator[None]:
        """Around writing the files that people open. The manifest comes last: `load` goes by it."""
        if self._manifest() != manifest:
            (self.path / "report.html").unlink(missing_ok=True)  # it tells of other results
        yield
        self._write_manifest(manifest)

    def _write_manifest(self, manifest: Mapping[str, Any]) -> None:
        with replacing(self.path, self.kind.manifest) as path:
            path.write_text(json.dumps(manifest, indent=1, allow_nan=False) + "\n")

    def write_csv(self, name: str, header: list[str], chunks: Iterable[pd.DataFrame]) -> None:
        with (
            replacing(self.path, f"{name}.csv") as path,
            path.open("w", encoding="utf-8", newline="") as file,
        ):
            pd.DataFrame(columns=list(map(_as_text, header))).to_csv(file, **_CSV)
            for chunk in chunks:
                chunk = chunk.reindex(columns=header)
                for column in chunk.select_dtypes(exclude=["number", "bool"]):
                    if any(_as_text(value) is not value for value in chunk[column].unique()):
                        chunk[column] = chunk[column].map(_as_text)
                chunk.to_csv(file, header=False, **_CSV)

    def run_path(self, key: str) -> Path:
        return self.path / self.kind.runs / f"{key}.zip"

    def has(self, key: str) -> bool:
        """Whether a run is stored, and its checksums hold."""
        try:
            with zipfile.ZipFile(self.run_path(key)) as archive:
                # A wrong length in the list of members turns the later ones into a comment.
                listed = [x.filename.endswith(".arrow") and not x.comment for x in archive.filelist]
                return bool(listed) and all(listed) and archive.testzip() is None
        except Exception:  # zipfile has a different error for almost every field that is wrong
            return False

    def store(self, key: str, content: bytes) -> None:
        with replacing(self.path, f"{self.kind.runs}/{key}.zip") as path:
            path.write_bytes(content)

    def copy_run(self, key: str, source: "Folder") -> None:
        if not source.has(key):
            raise source._damaged(source.run_path(key))
        self.store(key, source.run_path(key).read_bytes())

    def read(self, key: str, position: int, name: str) -> pa.Table:
        try:
            with zipfile.ZipFile(self.run_path(key)) as archive:
                return pa.ipc.open_file(archive.read(f"{position}/{name}.arrow")).read_all()
        except (PermissionError, MemoryError):
            raise
        except Exception:  # a sound run lacks a table only if the manifest is wrong about it
            raise self._damaged(
                self.manifest_path if self.has(key) else self.run_path(key)
            ) from None


def _as_text(value: Any) -> Any:
    """A spreadsheet takes an apostrophe to mean that no formula follows."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{value}" if risky else value


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
