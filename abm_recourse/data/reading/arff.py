"""Weka's ARFF. scipy's reader takes the kind of quote from the first row, so it is of no use."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from abm_recourse.data.reading import text

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(
    rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)\s*({_QUOTED}|\S*)", re.I
)
_VALUE = re.compile(rf"%.*|({_QUOTED}|[^\s,](?:[^,\t%]|(?<! )%)*)")  # a comment matches as ""
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H"}
_DATE_PARTS |= {"mm": "%M", "ss": "%S", "'": ""}
_LONGEST_HEADER = 100_000  # lines

Lines = Iterator[tuple[int, str]]


def read_arff(path: Path, encoding: str | None) -> pd.DataFrame:
    with text.opened(path, encoding) as stream:
        lines = enumerate(iter(lambda: stream.readline(text.LONGEST_LINE), ""), start=1)
        attributes, above = _header(lines)
        text.check_length(path, encoding, len(attributes), above)
        cells = text.by_line(_rows(lines, len(attributes)))
    columns = (_typed(x, *attributes[at][1:]) for at, (_, x) in enumerate(cells.items()))
    table = pd.DataFrame(dict(enumerate(columns)))
    return table.rename(columns=lambda at: _unquoted(attributes[at][0]))


def _header(lines: Lines) -> tuple[list[tuple[str, ...]], int]:
    """Each attribute's name, type and date format; and the line after which the rows begin."""
    attributes = []
    for number, line in lines:
        if attribute := _ATTRIBUTE.match(line):
            attributes.append(attribute.groups(""))
        elif line.strip().lower().startswith("@data") and attributes:
            return attributes, number
        elif len(line) == text.LONGEST_LINE or number == _LONGEST_HEADER:
            break
    raise ValueError("it has no @attribute lines with @data below them")


def _rows(lines: Lines, width: int) -> Iterator[tuple[int, list[str | None]]]:
    for number, line in lines:
        if values := [value.strip() for value in _VALUE.findall(line) if value]:
            if len(values) != width or values[0].startswith("{"):
                problem = f"line {number} does not have one value for each of {width} attributes"
                raise ValueError(f"{problem}. Save a sparse or relational file as CSV")
            yield number, [None if value == "?" else _unquoted(value) for value in values]


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if is_quoted else value


def _typed(column: pd.Series, kind: str, date_format: str) -> pd.Series:
    if kind.lower() in ("numeric", "real", "integer"):
        return column.astype("Float64").astype(float)
    if kind.lower() == "date":
        form = re.sub("|".join(_DATE_PARTS), lambda x: _DATE_PARTS[x[0]], _unquoted(date_format))
        return pd.to_datetime(column, format=form or "ISO8601")
    if kind != "{":
        return column
    is_whole = column.dropna().str.fullmatch("0|-?[1-9][0-9]{0,17}").all()
    return (column.astype("Int64") if is_whole else column).astype("category")
