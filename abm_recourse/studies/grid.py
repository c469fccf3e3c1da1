"""The cells of a study: one scenario for each combination of the varied values."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import PurePath
from typing import Any

from abm_recourse.settings import InputError, Settings, is_object, name_of, plain
from abm_recourse.simulation.config.population import MAX_ENTRANTS
from abm_recourse.simulation.config.scenario import Scenario

MAX_RUNS = 20_000  # cells times seeds

Label = str | int | float | bool


@dataclass(frozen=True, eq=False)
class Cell:
    labels: dict[str, Label]  # what stands for each varied value in the tables
    scenario: Scenario


def _python(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Settings)


def _listed(values: Any, key: str) -> list[Any]:
    if isinstance(values, set | frozenset) or not _is_list(values):
        raise InputError(f"should be a list, not {values!r:.80}", key)
    listed = [_python(value) for value in itertools.islice(values, MAX_RUNS + 1)]
    if not listed:
        raise InputError("is an empty list", key)
    if len(listed) > MAX_RUNS:
        count = f"{len(values):,}" if hasattr(values, "__len__") else "too many"
        raise InputError(f"has {count} values, and the limit is {MAX_RUNS:,} runs", key)
    return listed


def read_vary(vary: Any, prefix: str = "") -> dict[str, list[Any]]:
    """Lists by dotted key. TOML reads an unquoted `behaviour.uptake` as a nested table."""
    if not isinstance(vary, Mapping):
        raise InputError("should be a table of keys, each with a list of values", "vary")
    flat: dict[str, list[Any]] = {}
    for name, values in vary.items():
        key = f"{prefix}{name}"
        if isinstance(values, Mapping):
            found = read_vary(values, f"{key}.")
        else:
            found = {key: _listed(values, f"vary.{key}")}
        for twice in found.keys() & flat.keys():
            raise InputError("is given twice", f"vary.{twice}")
        flat |= found
    return flat


def read_seeds(seeds: Any, vary: Mapping[str, list[Any]]) -> tuple[int, ...]:
    """The seeds that a count or a list stands for, if the study stays within the limit."""
    chosen = _listed(seeds, "seeds") if _is_list(seeds) else None
    for number in chosen or [seeds]:
        whole = isinstance(number, Integral) and not isinstance(number, bool)
        if not whole or not (0 if chosen else 1) <= number < 2**63:
            problem = f"should be a count from 1, or a list of whole numbers from 0, not {number!r}"
            raise InputError(problem, "seeds")
    if chosen and len(set(chosen)) < len(chosen):
        raise InputError("lists a seed twice, which would make the intervals too narrow", "seeds")
    cells, count = math.prod(map(len, vary.values())), len(chosen) if chosen else int(seeds)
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


def _labels(key: str, values: list[Any]) -> list[Label]:
    """One label for each value, all of one type, so that they make a column."""
    simple = Counter(value for value in values if isinstance(value, str | int | float))
    for value in (value for value, count in simple.items() if count > 1):
        raise InputError(f"lists {value!r} twice", f"vary.{key}")
    types = set(map(type, values))
    if types in ({int}, {bool}):
        return values
    if types <= {int, float}:
        return [float(value) for value in values]
    names = [name if len(name) <= 60 else f"{name[:57]}..." for name in map(describe, values)]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{i + 1}" for i, name in enumerate(names)]


def cells(scenario: Scenario, vary: Mapping[str, list[Any]]) -> list[Cell]:
    """Every combination, with the last key changing fastest."""
    axes = [zip(_labels(key, values), values, strict=True) for key, values in vary.items()]
    grid = []
    for combination in itertools.product(*axes):
        labels = {key: label for key, (label, _) in zip(vary, combination, strict=True)}
        changes = {key: value for key, (_, value) in zip(vary, combination, strict=True)}
        try:
            grid.append(Cell(labels, scenario.updated(changes)))
            _check_entrants(grid[-1].scenario)
        except InputError as error:
            raise in_cell(error, labels) from None
    return grid


def _check_entrants(scenario: Scenario) -> None:
    """A study runs to its last step, and keeps a row for everyone who ever came."""
    end = scenario.steps + 1
    starts = [1, *sorted({change["step"] for change in scenario.changes}), end]
    lengths = [min(stop, end) - min(start, end) for start, stop in itertools.pairwise(starts)]
    stages = zip(scenario.stages(), lengths, strict=True)
    total = sum(stage.population.entrants * length for stage, length in stages)
    if total > MAX_ENTRANTS:
        problem = f"add up to {total:,} in a run, and the limit is {MAX_ENTRANTS:,}"
        raise InputError(problem, "population.entrants")


def name(labels: Mapping[str, Label]) -> str:
    return ", ".join(f"{key} = {label}" for key, label in labels.items())


def in_cell(error: InputError, labels: Mapping[str, Label]) -> InputError:
    where = f" (in the cell {name(labels)})" if labels else ""
    return InputError(error.problem + where, error.key)
