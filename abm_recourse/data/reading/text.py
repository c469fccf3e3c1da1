"""The rows of a text file that may be compressed, read only once its size is known to be fine."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
from webencodings import Encoding, iter_decode

from abm_recourse.data import limits
from abm_recourse.settings import InputError

_BLOCK = 1 << 20  # bytes
_SAMPLE = 1 << 25  # characters that are enough to judge a file's length by
_STREAMS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}


def _members(file: IO[bytes], name: str) -> Iterator[Any]:
    """A stream for each file that `file` holds."""
    if name.endswith((".tar", ".tar.gz", ".tar.bz2", ".tar.xz")):
        with tarfile.open(fileobj=file) as archive:
            yield from (archive.extractfile(member) for member in archive if member.isfile())
    elif name.endswith(".zip"):
        with ZipFile(file) as folder:
            for member in folder.infolist():
                # The Finder adds a folder of its own to whatever it zips.
                if not member.is_dir() and not member.filename.startswith("__MACOSX/"):
                    yield folder.open(member)
    else:
        unpack = _STREAMS.get(Path(name).suffix)
        yield unpack(file) if unpack else file


def blocks(path: Path, encoding: str | None) -> Iterator[str]:
    """The file's text, a block at a time. A byte-order mark overrides `encoding`."""
    codec = codecs.lookup(encoding or "utf-8")
    characters = 0
    with path.open("rb") as file:
        for earlier, member in enumerate(_members(file, path.name.lower())):
            if earlier:
                raise ValueError("it holds more than one file")
            content = iter(partial(member.read, _BLOCK), b"")
            text, _ = iter_decode(content, Encoding(codec.name, codec), errors="strict")
            for block in text:
                characters += len(block)
                if characters > _SAMPLE:  # unpacking all of too long a text would take minutes
                    limits.check_text(characters * path.stat().st_size / file.tell())
                yield block


def measure(text: Iterator[str], width: int) -> None:
    """Refuse too large a file. Counting lines is far quicker than parsing them, and keeps none."""
    feeds = returns = unbroken = 0
    for block in text:
        feeds += block.count("\n")
        returns += block.count("\r")
        # Lines end in LF, CR LF, CR alone, or CR CR LF where Windows has converted them twice.
        limits.check_size(max(feeds, returns - feeds) - 1, width)
        unbroken = 0 if "\n" in block or "\r" in block else unbroken + len(block)
        if unbroken > width * csv.field_size_limit():
            raise InputError(f"a line has more than {unbroken:,} characters", "path")


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The file's lines, each with its own line end."""
    rest = ""
    for block in blocks(path, encoding):
        *whole, rest = io.StringIO(rest + block, newline="")
        yield from whole
    yield rest


def survey(path: Path, encoding: str | None, separator: str | None) -> str:
    """The separator, stated or found, of a file whose size is within the limits."""
    top = next(blocks(path, encoding), "")[:50_000].splitlines()[:100]
    separator = separator or _separator(top)
    width = max(map(len, csv.reader(top, delimiter=separator)), default=0)
    measure(blocks(path, encoding), max(width, 1))
    return separator


def _separator(top: list[str]) -> str:
    from clevercsv import Detector, Error

    # Its time grows with the square of a cell's length, so long cells are cut short.
    sample = re.sub(r"""([^,;\t|"'\n]{100})[^,;\t|"'\n]+""", r"\1", "\n".join(top))
    try:
        dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    except Error as error:  # it refuses control characters
        raise UnicodeError from error
    return (dialect and dialect.delimiter) or ","


def grid(path: Path, encoding: str | None, separator: str) -> pd.DataFrame:
    """Every cell as text, indexed by line."""
    rows = _rows(_lines(path, encoding), separator)
    parts = []
    height = width = 0
    while batch := dict(islice(rows, 5_000)):
        height += len(batch)
        width = max(width, *map(len, batch.values()))
        limits.check_size(height - 1, width)  # later lines may be wider than the first
        columns = (pd.array(x, dtype="string[pyarrow]") for x in zip_longest(*batch.values()))
        parts.append(pd.DataFrame(dict(enumerate(columns)), index=list(batch)))
    return (pd.concat(parts) if parts else pd.DataFrame()).rename_axis("line")


def _rows(stream: Iterator[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with the line on which it starts."""
    finished = False

    def watched() -> Iterator[str]:
        nonlocal finished
        yield from stream
        finished = True

    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if finished:  # only an open quote makes the reader look past the last line
                raise InputError(f"a quote in line {line} is never closed", "path")
            if len(row) > limits.MAX_COLUMNS:
                limits.check_size(0, len(row))
            if "".join(row).strip():
                yield line, row
            line = reader.line_num + 1
    except csv.Error:
        problem = f"a cell has more than {csv.field_size_limit():,} characters"
        raise InputError(f"a quote in line {line} is never closed, or {problem}", "path") from None
