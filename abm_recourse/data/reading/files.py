"""Reading the cells of a user's file, below the row that names the columns."""

import unicodedata
import zlib
from collections.abc import Sequence
from lzma import LZMAError
from pathlib import Path
from tarfile import TarError
from typing import Annotated, Any, Literal, NamedTuple
from zipfile import BadZipFile, ZipFile, is_zipfile

import pandas as pd
from pydantic import AfterValidator, Field

from abm_recourse.data import limits
from abm_recourse.data.features.constraints import Labels, Names
from abm_recourse.data.reading import formats, text
from abm_recourse.settings import InputError, Settings, Whole, unknown

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FORMATS = "CSV, Excel, OpenDocument, Parquet, Stata, SAS or ARFF"
# The endings that show a file to hold a table.
SUFFIXES = (".csv", ".tsv", ".data", *text.UNPACKERS, *_WORKBOOKS, *formats.READERS)
_DAMAGE = (OSError, EOFError, ValueError, BadZipFile, TarError, LZMAError, zlib.error)


def _known_encoding(name: str) -> str:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise unknown("encoding", name, ["utf-8", "utf-16", "cp1252"]) from None
    return name


class FileOptions(Settings):
    """Settings for a file that can be read in more than one way.

    Args:
        separator: Between a CSV's cells. By default, whichever of comma, semicolon, tab and bar
            fits the first rows.
        decimal: The decimal mark, `"."` or `","`. By default, the one that the file's numbers fit.
            If `1.234` is all there is to go by, a comma-separated file has a point.
        encoding: Of a file that is not UTF-8. Excel may save `"cp1252"` or `"utf-16"`.
        header_row: The row of column names, from 1. By default, the first well-filled row of the
            top 100 that names the target. With `0`, the columns are `column_1` and so on.
        columns: Names for a file that has none. With `header_row`, they replace that row's.
        sheet: Of a workbook. By default, the only one that has the target.
        missing: What stands for no value besides a blank, in any case. It replaces `?`, `NA`,
            `N/A`, `#N/A`, `NaN`, `null` and `<NA>`.
    """

    separator: Annotated[str, Field(pattern=r'^[^"\r\n]$')] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    header_row: Whole | None = None
    columns: Names | None = None
    sheet: str | None = None
    missing: Labels | None = None

    def _refuse_without_file(self) -> None:
        for key, spec in FileOptions.model_fields.items():
            if getattr(self, key) != spec.default:
                raise InputError("is for reading a file, so it needs path", key)


class FileVersion(NamedTuple):
    """A file as it is now, so that what was read of it is kept only until it changes."""

    path: Path
    modified: int
    size: int

    @classmethod
    def of(cls, path: Path) -> "FileVersion":
        path = path.expanduser().absolute()
        if not path.is_file():
            raise InputError(f"there is no file {path}", "path")
        return cls(path, path.stat().st_mtime_ns, path.stat().st_size)


def tidy(cell: str) -> str:
    """Text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", cell).strip("\ufeff\u200b").split())


def read_cells(path: Path, options: FileOptions, names: Sequence[str]) -> pd.DataFrame:
    """The file's cells as they stand, indexed by line or row. `attrs` has a CSV's separator.

    The header is found by the first of `names`. The file may have any of them in another case.
    """
    cells = _read(path, options, names[0])
    for name in names:
        alike = {x for x in cells.columns if x.casefold() == name.casefold() and x not in names}
        if len(alike) == 1 and name not in cells:
            cells = cells.rename(columns={alike.pop(): name})
    return cells


def _read(path: Path, options: FileOptions, target: str) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if options.sheet is not None and suffix not in _WORKBOOKS:
        raise InputError(f"is for Excel files, and {path.name} is none", "sheet")
    if options.columns is not None and suffix in formats.READERS:
        raise InputError(f"cannot be set, as {path.name} names its own", "columns")
    try:
        if suffix in formats.READERS:
            table = formats.READERS[suffix](path, options.encoding)
            table.index = pd.RangeIndex(1, len(table) + 1, name="row")
            return table.rename(columns=lambda name: tidy(str(name)))
        if suffix in _WORKBOOKS:
            return _below_header(_sheet(path, options, target), options, target)
        grid, separator = text.read_grid(path, options.encoding, options.separator, target)
    except InputError:
        raise
    except UnicodeError:
        raise _not_text(path, options) from None
    except (*_DAMAGE, ImportError) as error:
        raise InputError(f"cannot read {path}: {error}", "path") from error
    cells = _below_header(grid, options, target)
    cells.attrs["separator"] = separator
    return cells


def _not_text(path: Path, options: FileOptions) -> InputError:
    problem = (
        f"{path.name} is not {options.encoding or 'UTF-8'} text. Set encoding: Excel on Windows "
        f'saves "cp1252" or "utf-16". If it is no text at all, save it as {_FORMATS}'
    )
    return InputError(problem, "encoding")


def _sheet(path: Path, options: FileOptions, target: str) -> pd.DataFrame:
    """The sheet that was asked for, or else the only one that has the target."""
    from python_calamine import CalamineError, CalamineWorkbook

    if is_zipfile(path):  # calamine unpacks a whole sheet before it tells its size
        with ZipFile(path) as parts:
            limits.check_text(max((part.file_size for part in parts.infolist()), default=0))
    try:
        with CalamineWorkbook.from_path(path) as book:
            if options.sheet not in (None, *book.sheet_names):
                raise unknown("sheet", options.sheet, book.sheet_names, "sheet")
            names = [options.sheet] if options.sheet else book.sheet_names
            sheets = [book.get_sheet_by_name(name) for name in names]
    except CalamineError as error:
        raise InputError(f"cannot read {path} as a workbook: {error}", "path") from error
    fitting = [
        sheet
        for sheet in sheets
        if any(_has(_names(row), target) for row in sheet.to_python(nrows=text.TOP))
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


def _has(names: list[str], name: str) -> bool:
    return name.casefold() in map(str.casefold, names)


def _header(grid: pd.DataFrame, options: FileOptions, target: str) -> int:
    """The line of the column names: the first well-filled one that names the target."""
    if options.header_row is not None:
        if options.header_row not in grid.index:
            raise InputError(f"{grid.index.name} {options.header_row} is empty", "header_row")
        return options.header_row
    top = {line: list(filter(None, _names(row))) for line, *row in grid.head(text.TOP).itertuples()}
    widest = max(map(len, top.values()))
    filled = [line for line, names in top.items() if len(names) > widest / 2]
    if not filled:
        raise InputError("the file is empty", "path")
    if naming := [line for line in filled if _has(top[line], target)]:
        return int(next((line for line in naming if target in top[line]), naming[0]))
    fault = unknown("column", target, top[filled[0]]).problem
    hint = (
        "If those are not the column names, set header_row, separator or encoding. "
        "If the file has no header, set columns, or header_row = 0."
    )
    where = f"The names were taken from {grid.index.name} {filled[0]}."
    raise InputError(f"{fault} {where} {hint}", "target")


def _below_header(grid: pd.DataFrame, options: FileOptions, target: str) -> pd.DataFrame:
    if grid.empty:
        raise InputError("the file is empty", "path")
    headless = options.header_row == 0 or (bool(options.columns) and options.header_row is None)
    header = 0 if headless else _header(grid, options, target)
    body = grid[grid.index > header]
    filled = body.apply(lambda column: column.astype("string").fillna("").str.strip() != "")
    filled = filled.astype(bool)
    anything = filled.any(axis=1)
    body = body[anything]
    filled = filled[anything]

    first = grid.iloc[0] if headless else grid.loc[header]
    names = _names(first)
    if headless or options.columns:
        names = _given_names(options.columns, filled.any() & first.notna())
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
