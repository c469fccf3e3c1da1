"""Reading the cells of a user's file, below the row that names the columns."""

import unicodedata
import zlib
from lzma import LZMAError
from pathlib import Path
from tarfile import TarError
from typing import Annotated, Any, Literal
from zipfile import BadZipFile, ZipFile, is_zipfile

import pandas as pd
from pydantic import AfterValidator, Field

from abm_recourse.data import limits
from abm_recourse.data.features.constraints import Labels, Names
from abm_recourse.data.reading import formats, text
from abm_recourse.settings import InputError, Settings, Whole, unknown

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FORMATS = "CSV, Excel, OpenDocument, Parquet, Stata, SAS or ARFF"
_PLAIN = (".csv", ".tsv", ".data", ".gz", ".bz2", ".xz", ".zst", ".zip", ".tar")
SUFFIXES = (*_PLAIN, *_WORKBOOKS, *formats.READERS)  # that show a file to hold a table
_TOP = 100  # rows in which the header is looked for
_DAMAGE = (OSError, EOFError, ValueError, BadZipFile, TarError, LZMAError, zlib.error)


def _known_encoding(name: str) -> str:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise unknown("encoding", name, ["utf-8", "utf-16", "cp1252"]) from None
    return name


class Reading(Settings):
    """Settings for a file that can be read in more than one way."""

    separator: Annotated[str, Field(pattern=r'^[^"\r\n]$')] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    header_row: Whole | None = None  # 0 if there is no header
    columns: Names | None = None  # in place of the header, if there is one
    sheet: str | None = None
    missing: Labels | None = None

    def _refuse_without_file(self) -> None:
        for key, spec in Reading.model_fields.items():
            if getattr(self, key) != spec.default:
                raise InputError("is for reading a file, so it needs path", key)


def tidy(cell: str) -> str:
    """Text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", cell).strip("\ufeff\u200b").split())


def read_cells(path: Path, reading: Reading, target: str) -> pd.DataFrame:
    """The file's cells as they stand, indexed by line or row. `attrs` has a CSV's separator."""
    suffix = path.suffix.lower()
    if reading.sheet is not None and suffix not in _WORKBOOKS:
        raise InputError(f"is for Excel files, and {path.name} is none", "sheet")
    if reading.columns is not None and suffix in formats.READERS:
        raise InputError(f"cannot be set, as {path.name} names its own", "columns")
    try:
        if suffix in formats.READERS:
            table = formats.READERS[suffix](path, reading.encoding)
            table.index = pd.RangeIndex(1, len(table) + 1, name="row")
            return table.rename(columns=lambda name: tidy(str(name)))
        if suffix in _WORKBOOKS:
            return _below_header(_sheet(path, reading, target), reading, target)
        separator = text.survey(path, reading.encoding, reading.separator)
        grid = text.grid(path, reading.encoding, separator)
    except InputError:
        raise
    except UnicodeError:
        raise _not_text(path, reading) from None
    except StopIteration:  # from a reader that found nothing
        raise InputError("the data has no rows", "path") from None
    except (*_DAMAGE, ImportError) as error:
        raise InputError(f"cannot read {path}: {error}", "path") from error
    cells = _below_header(grid, reading, target)
    cells.attrs["separator"] = separator
    return cells


def _not_text(path: Path, reading: Reading) -> InputError:
    problem = (
        f"{path.name} is not {reading.encoding or 'UTF-8'} text. Set encoding: Excel on Windows "
        f'saves "cp1252". If it is no text at all, save it as {_FORMATS}'
    )
    return InputError(problem, "encoding")


def _sheet(path: Path, reading: Reading, target: str) -> pd.DataFrame:
    """The sheet that was asked for, or else the only one that has the target."""
    from python_calamine import CalamineError, CalamineWorkbook

    if is_zipfile(path):  # calamine unpacks a whole sheet before it tells its size
        with ZipFile(path) as parts:
            limits.check_text(max((part.file_size for part in parts.infolist()), default=0))
    try:
        with CalamineWorkbook.from_path(path) as book:
            if reading.sheet not in (None, *book.sheet_names):
                raise unknown("sheet", reading.sheet, book.sheet_names, "sheet")
            names = [reading.sheet] if reading.sheet else book.sheet_names
            sheets = [book.get_sheet_by_name(name) for name in names]
    except CalamineError as error:
        raise InputError(f"cannot read {path} as a workbook: {error}", "path") from error
    fitting = [
        sheet
        for sheet in sheets
        if any(target in _names(row) for row in sheet.to_python(nrows=_TOP))
    ]
    if len(fitting) > 1:
        choices = ", ".join(repr(sheet.name) for sheet in fitting)
        raise InputError(f"several sheets have {target!r}; choose one of {choices}", "sheet")
    sheet = max(fitting or sheets, key=lambda sheet: sheet.height)
    limits.check_size(sheet.height, sheet.width)
    grid = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
    return grid.set_axis(pd.RangeIndex(1, len(grid) + 1, name="row"))


def _names(row: Any) -> list[str]:
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in row)
    return ["" if pd.isna(cell) else tidy(str(cell)) for cell in whole]


def _header(grid: pd.DataFrame, reading: Reading, target: str) -> int:
    """The line of the column names: the first well-filled one that names the target."""
    if reading.header_row is not None:
        if reading.header_row not in grid.index:
            raise InputError(f"{grid.index.name} {reading.header_row} is empty", "header_row")
        return reading.header_row
    top = {line: list(filter(None, _names(row))) for line, *row in grid.head(_TOP).itertuples()}
    widest = max(map(len, top.values()))
    filled = [line for line, names in top.items() if len(names) > widest / 2]
    if not filled:
        raise InputError("the file is empty", "path")
    for line in filled:
        if target in top[line]:
            return int(line)
    fault = unknown("column", target, top[filled[0]]).problem
    hint = (
        "If those are not the column names, set header_row, separator or encoding. "
        "If the file has no header, set columns, or header_row = 0."
    )
    where = f"The names were taken from {grid.index.name} {filled[0]}."
    raise InputError(f"{fault} {where} {hint}", "target")


def _below_header(grid: pd.DataFrame, reading: Reading, target: str) -> pd.DataFrame:
    if grid.empty:
        raise InputError("the file is empty", "path")
    headless = reading.header_row == 0 or (bool(reading.columns) and reading.header_row is None)
    header = 0 if headless else _header(grid, reading, target)
    body = grid[grid.index > header]
    filled = body.apply(lambda column: column.astype("string").fillna("").str.strip() != "")
    filled = filled.astype(bool)
    anything = filled.any(axis=1)
    body = body[anything]
    filled = filled[anything]

    first = grid.iloc[0] if headless else grid.loc[header]
    names = _names(first)
    if headless or reading.columns:
        names = _given_names(reading.columns, filled.any() & first.notna())
    last = max((at for at, name in enumerate(names) if name), default=0)
    beyond = filled.loc[:, first.isna().to_numpy()].any(axis=1)
    for uneven, word in ((beyond, "more"), (body.iloc[:, last].isna(), "fewer")):
        if uneven.any():
            standard = f"line {first.name}" if headless else f"the header in line {header}"
            problem = f"line {uneven.idxmax()} has {word} values than {standard}"
            raise InputError(f"{problem}; mend it, or set separator or header_row", "path")
    used = [at for at, name in enumerate(names) if name or filled.iloc[:, at].any()]
    return pd.DataFrame(body.take(used, axis=1)).set_axis(
        [names[at] or f"Unnamed: {at}" for at in used], axis=1
    )


def _given_names(columns: Names | None, filled: pd.Series) -> list[str]:
    """The user's names, or else numbered ones. `filled` says which columns hold anything."""
    width = max((at + 1 for at, used in enumerate(filled) if used), default=0)
    if not columns:
        return [f"column_{at + 1}" for at in range(width)]
    if not width <= len(columns) <= len(filled):
        problem = f"has {len(columns)} names, and the file has {width} columns"
        raise InputError(f"{problem}; check them, and separator", "columns")
    return list(columns)
