"""The cells of a text file that may be packed, read only once its size is known to be fine."""

import bz2
import csv
import gzip
import io
import lzma
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any, TypeVar
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa

from abm_recourse.data import limits
from abm_recourse.settings import InputError

TOP = 100  # rows in which the header is looked for
LONGEST_LINE = 1_000_000  # characters

_BLOCK = LONGEST_LINE
_SAMPLE = 32  # blocks that are enough to judge a file's length by
_SEPARATORS = "\t;|,"  # in a tie, a comma is the likeliest to be part of a value

Member = TypeVar("Member")


def _only(files: Iterator[Member], name: Callable[[Member], str]) -> Member:
    """macOS adds hidden files of its own to an archive."""
    found = list(islice((x for x in files if not Path(name(x)).name.startswith(".")), 2))
    if len(found) != 1:
        raise ValueError("an archive should hold exactly one file")
    return found[0]


def _unzipped(file: IO[bytes]) -> Any:
    archive = ZipFile(file)
    files = (member for member in archive.infolist() if not member.is_dir())
    return archive.open(_only(files, lambda member: member.filename))


def _untarred(file: IO[bytes]) -> Any:
    def files() -> Iterator[tarfile.TarInfo]:
        for member in filter(tarfile.TarInfo.isfile, archive):
            limits.check_text(member.size)  # the way to the next one leads through all of it
            yield member

    archive = tarfile.open(fileobj=file)  # noqa: SIM115  it holds nothing but `file`
    return archive.extractfile(_only(files(), lambda member: member.name))


# `pandas.read_csv` would hold all of a zip in memory, whatever its size.
UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    **dict.fromkeys((".tar", ".tar.gz", ".tar.bz2", ".tar.xz"), _untarred),
    ".zip": _unzipped,
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}


def _decoded(file: IO[bytes], path: Path, encoding: str | None) -> IO[str]:
    unpack = next((x for end, x in UNPACKERS.items() if path.name.lower().endswith(end)), None)
    is_utf8 = (encoding or "utf-8").lower() in ("utf-8", "utf8")
    return io.TextIOWrapper(unpack(file) if unpack else file, "utf-8-sig" if is_utf8 else encoding)


@contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    with path.open("rb") as file, _decoded(file, path, encoding) as text:
        yield text


def check_length(path: Path, encoding: str | None, width: int, above: int = 1) -> None:
    """Refuse too large a file, whose rows have so many lines `above` them.

    Counting lines is far quicker than parsing them, and keeps none.
    """
    lines = 0
    with path.open("rb") as file, _decoded(file, path, encoding) as text:
        for count, block in enumerate(iter(partial(text.read, _BLOCK), ""), start=1):
            if len(block) == _BLOCK and "\n" not in block:
                raise InputError(f"a line has more than {_BLOCK:,} characters", "path")
            lines += block.replace("\n\n", "\n").count("\n", 1)  # Windows may double line ends
            limits.check_size(lines - above, width)
            if count > _SAMPLE:  # unpacking all of too long a text would take minutes
                limits.check_text(count * _BLOCK * path.stat().st_size / file.tell())


def read_grid(
    path: Path, encoding: str | None, separator: str | None, column: str
) -> tuple[pd.DataFrame, str]:
    """Every cell as text, and the separator. `column` is a name that the header has, if any."""
    with opened(path, encoding) as text:
        top = text.read(100_000)
    if "\0" in top:
        raise UnicodeError
    separator = separator or max(_SEPARATORS, key=lambda x: _fit(_top_rows(top, x), column))
    check_length(path, encoding, max(map(len, _top_rows(top, separator)), default=1))
    with opened(path, encoding) as text:
        return by_line(_rows(text, separator)), separator


def _top_rows(top: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(top), delimiter=separator, skipinitialspace=True)
    return list(islice(rows, TOP))


def _fit(rows: list[list[str]], column: str) -> tuple[bool, int]:
    """Whether a separator sets the column's name apart, and how many rows it makes equally wide."""
    split = [row for row in rows if len(row) > 1]
    named = any(cell.strip().casefold() == column.casefold() for row in split for cell in row)
    return named, max(Counter(map(len, split)).values(), default=0)


def _rows(text: IO[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with the line on which it starts."""
    reader = csv.reader(chain(text, ["\n"]), delimiter=separator, skipinitialspace=True)
    line = following = 1
    try:
        for row in reader:
            line, following = following, reader.line_num + 1
            if "".join(row).strip():
                yield line, row
    except csv.Error:
        problem = f"is never closed, or a cell has more than {csv.field_size_limit():,} characters"
        raise InputError(f"a quote in line {following} {problem}", "path") from None
    if row:  # an open quote has swallowed the empty line that was added
        raise InputError(f"a quote in line {line} is never closed", "path")


def by_line(rows: Iterator[tuple[int, list[Any]]]) -> pd.DataFrame:
    """Numbered rows of text as a table. A short row ends in missing values."""
    parts = []
    height = width = 0
    while batch := dict(islice(map(_not_too_wide, rows), 5_000)):
        columns = (pd.array(x, dtype="string[pyarrow]") for x in zip_longest(*batch.values()))
        parts.append(pd.DataFrame(dict(enumerate(columns)), index=list(batch)))
        height, width = height + len(batch), max(width, parts[-1].shape[1])
        limits.check_size(height - 1, width)  # later lines may be wider than the first
    return (pd.concat(parts) if parts else pd.DataFrame()).rename_axis("line")


def _not_too_wide(numbered: tuple[int, list[Any]]) -> tuple[int, list[Any]]:
    if len(numbered[1]) > limits.MAX_COLUMNS:
        limits.check_size(0, len(numbered[1]))
    return numbered
