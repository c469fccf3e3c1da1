"""The text of a file that may be compressed."""

import bz2
import codecs
import gzip
import lzma
import tarfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar
from zipfile import ZipFile

import pyarrow as pa
from webencodings import Encoding, iter_decode

_BLOCK = 1 << 20  # bytes
_STREAMS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}
_Member = TypeVar("_Member")


def _only(members: Sequence[_Member]) -> _Member:
    if len(members) != 1:
        raise ValueError(f"it should hold one file, and holds {len(members)}")
    return members[0]


def _unpacked(file: IO[bytes], name: str) -> Any:
    """The content of `file`, as a stream. Closing `file` is all the closing that it needs."""
    if name.endswith((".tar", ".tar.gz", ".tar.bz2", ".tar.xz")):
        archive = tarfile.open(fileobj=file)  # noqa: SIM115
        return archive.extractfile(_only([member for member in archive if member.isfile()]))
    if name.endswith(".zip"):
        folder = ZipFile(file)
        # The Finder adds a folder of its own to whatever it zips.
        names = [x for x in folder.namelist() if not x.startswith("__MACOSX/") and x[-1:] != "/"]
        return folder.open(_only(names))
    unpack = _STREAMS.get(Path(name).suffix)
    return unpack(file) if unpack else file


def blocks(path: Path, encoding: str | None) -> Iterator[str]:
    """The file's text, a block at a time. A byte-order mark overrides `encoding`."""
    codec = codecs.lookup(encoding or "utf-8")
    with path.open("rb") as file:
        content = iter(partial(_unpacked(file, path.name.lower()).read, _BLOCK), b"")
        text, _ = iter_decode(content, Encoding(codec.name, codec), errors="strict")
        yield from text
