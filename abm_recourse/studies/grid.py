"""The cells of a study: one scenario for each combination of the varied values."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import PurePath
from typing import Any

import pandas as pd

from abm_recourse.fingerprint import Fingerprints
from abm_recourse.settings import InputError, Settings, is_object, name_of, plain
from abm_recourse.simulation.config.scenario import Scenario

MAX_RUNS = 20_000  # cells times seeds

Label = str | int | float | bool
Vary = dict[str, list[Any]] | list[dict[str, Any]]  # the axes of a grid, or points


@dataclass(frozen=True, eq=False)
class Cell:
    labels: dict[str, Label]  # what stands for each varied value in the tables
    scenario: Scenario


def _python(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Settings)


def listed(values: Any, key: str) -> list[Any]:
    if isinstance(values, set | frozenset) or not _is_list(values):
        raise InputError(f"should be a list, not {values!r:.80}", key)
    found = [_python(value) for value in itertools.islice(values, MAX_RUNS + 1)]
    if not found:
        raise InputError("is an empty list", key)
    if len(found) > MAX_RUNS:
        count = f"{len(values):,}" if hasattr(values, "__len__") else "too many"
        raise InputError(f"has {count} values, and the limit is {MAX_RUNS:,} runs", key)
    return found


def read_vary(vary: Any) -> Vary:
    if isinstance(vary, Mapping):
        axes = by_dotted_key(vary, "vary", lambda table: False)
        return {key: listed(values, f"vary.{key}") for key, values in axes.items()}
    if isinstance(vary, pd.DataFrame):
        vary = vary.to_dict("records")
    points: list[Any] = listed(vary, "vary") if _is_list(vary) else [None]
    if not all(isinstance(point, Mapping) for point in points):
        problem = "should be a table of keys, each with a list of values; or a list of points"
        raise InputError(f"{problem}, each a table with one value for each key", "vary")
    for number, point in enumerate(points, 1):
        for key in sorted(point.keys() ^ points[0].keys(), key=str):
            problem = f"only one of points 1 and {number} has it, and every point needs every key"
            raise InputError(problem, f"vary.{key}")
    return [{str(key): _python(point[key]) for key in points[0]} for point in points]


def by_dotted_key(
    table: Mapping[Any, Any], where: str, is_value: Callable[[Any], bool], prefix: str = ""
) -> dict[Any, Any]:
    """TOML reads an unquoted `behaviour.uptake` as a nested table. Some tables are values."""
    flat: dict[Any, Any] = {}
    for name, value in table.items():
        key = name if callable(name) else f"{prefix}{name}"
        nested = isinstance(value, Mapping) and not is_value(value)
        found = by_dotted_key(value, where, is_value, f"{key}.") if nested else {key: value}
        for twice in found.keys() & flat.keys():
            raise InputError("is given twice", f"{where}.{twice}")
        flat |= found
    return flat


def read_seeds(seeds: Any, vary: Vary) -> tuple[int, ...]:
    """The seeds that a count or a list stands for, if the study stays within the limit."""
    chosen = listed(seeds, "seeds") if _is_list(seeds) else None
    for number in chosen or [seeds]:
        whole = isinstance(number, Integral) and not isinstance(number, bool)
        if not whole or not (0 if chosen else 1) <= number < 2**63:
            problem = f"should be a count from 1, or a list of whole numbers from 0, not {number!r}"
            raise InputError(problem, "seeds")
    if chosen and len(set(chosen)) < len(chosen):
        raise InputError("lists a seed twice, which would make the intervals too narrow", "seeds")
    cells = len(vary) if isinstance(vary, list) else math.prod(map(len, vary.values()))
    count = len(chosen) if chosen else int(seeds)
    if cells * count > MAX_RUNS:
        raise InputError(
            f"the study has {cells * count:,} runs ({cells:,} cells by {count:,} seeds), "
            f"and the limit is {MAX_RUNS:,}"
        )
    return tuple(chosen or range(count))


def describe(value: Any) -> str:
    """A short name for a value, such as `probe(noise=0.5)`."""
    return _in_words(plain(value, given=True, convert=_short))


def _short(value: Any) -> Any:
    if isinstance(value, PurePath):
        return value.name
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return name_of(value).strip("<>") if is_object(value) else value


def _in_words(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_in_words, value))}]"
    if not isinstance(value, dict):
        return str(value)
    head = next((key for key in ("kind", "name", "path") if key in value), None)
    rest = ", ".join(f"{key}={_in_words(item)}" for key, item in value.items() if key != head)
    if head is None:
        return rest or "default"
    return _in_words(value[head]) + (f"({rest})" if rest else "")


def labels_for(key: str, values: list[Any], longest: int = 60) -> list[Label]:
    """One label for each value, all of one type, so that they make a column."""
    simple = Counter(value for value in values if isinstance(value, str | int | float))
    for value in (value for value, count in simple.items() if count > 1):
        raise InputError(f"lists {value!r} twice", key)
    types = set(map(type, values))
    if types in ({int}, {bool}):
        return values
    if types <= {int, float}:
        return [float(value) for value in values]
    names = [x if len(x) <= longest else f"{x[: longest - 3]}..." for x in map(describe, values)]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{i + 1}" for i, name in enumerate(names)]


def _column(key: str, values: list[Any]) -> list[tuple[Label, Any]]:
    """One key's value at each point, with a label that equal values share."""
    fingerprints = Fingerprints()
    names = [x if isinstance(x, str | int | float) else (fingerprints(x),) for x in values]
    distinct = dict(zip(names, values, strict=True))
    labels = dict(zip(distinct, labels_for(f"vary.{key}", [*distinct.values()]), strict=True))
    return [(labels[name], value) for name, value in zip(names, values, strict=True)]


def _combinations(vary: Vary) -> Iterable[tuple[tuple[Label, Any], ...]]:
    """Each cell's label and value for each key."""
    if isinstance(vary, dict):
        axes = [zip(labels_for(f"vary.{key}", x), x, strict=True) for key, x in vary.items()]
        return itertools.product(*axes)
    columns = [_column(key, [point[key] for point in vary]) for key in vary[0]]
    points = [tuple(column[at] for column in columns) for at in range(len(vary))]
    counts = Counter(tuple(label for label, _ in point) for point in points)
    for twice in (labels for labels, count in counts.items() if count > 1):
        where = name(dict(zip(vary[0], twice, strict=True)))
        raise InputError(f"lists a point twice: {where}", "vary")
    return points


def cells(scenario: Scenario, vary: Vary) -> list[Cell]:
    """The points; or every combination, with the last key changing fastest."""
    keys = list(vary[0] if isinstance(vary, list) else vary)
    grid = []
    for combination in _combinations(vary):
        labels = {key: label for key, (label, _) in zip(keys, combination, strict=True)}
        changes = {key: value for key, (_, value) in zip(keys, combination, strict=True)}
        try:
            grid.append(Cell(labels, scenario.updated(changes)))
            grid[-1].scenario.check_entrants()
        except InputError as error:
            raise in_cell(error, labels) from None
    return grid


def as_text(label: object) -> str:
    return f"{label:.10g}" if isinstance(label, float) else str(label)


def name(labels: Mapping[str, Label]) -> str:
    return ", ".join(f"{key} = {label}" for key, label in labels.items())


def in_cell(error: InputError, labels: Mapping[str, Label]) -> InputError:
    where = f" (in the cell {name(labels)})" if labels else ""
    return InputError(error.problem + where, error.key)
