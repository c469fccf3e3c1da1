"""A study or a decision as a TOML file."""

import os
import shlex
import tomllib
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

import tomlkit

from abm_recourse.data.reading.files import SUFFIXES
from abm_recourse.settings import InputError, Settings, is_object, plain, unknown
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.studies.grid import Vary

_OWN_KEYS = ("seeds", "matched", "vary", "decide", "pilot")
_LISTS = (".vary.", ".decide.")
_PATH_KEYS = [
    f"{table}.{key}.path"
    for table in ("", ".vary", ".decide.levers", ".decide.unknowns")
    for key in ("data", "classifier", "truth.chance", "population.natural")
]


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of `Study`, and any tables `decide` and `pilot`."""
    path = Path(path).expanduser()
    if path.suffix.lower() in SUFFIXES:
        command = f"abm-recourse init {shlex.quote(str(path))} --target COLUMN --favourable LABEL"
        raise InputError(f"{path} holds data, and this needs a scenario. To write one: {command}")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"there is no file {path}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}") from None
    for key in values.keys() - {*Scenario.model_fields, *_OWN_KEYS}:
        raise unknown("key", key, [*Scenario.model_fields, *_OWN_KEYS])
    folder = path.absolute().parent
    values = _with_paths(values, lambda text: folder / Path(text).expanduser())
    values = {key: _with_none(value) for key, value in values.items()}
    own = {key: values.pop(key) for key in _OWN_KEYS if key in values}
    if isinstance(own.get("vary"), list):
        own["vary"] = [_dotted(x) if isinstance(x, dict) else x for x in own["vary"]]
    return {"scenario": Scenario(**values), **own}


def _dotted(point: dict[str, Any]) -> dict[str, Any]:
    """TOML reads an unquoted `behaviour.uptake` as a table, which would replace all behaviour."""
    flat: dict[str, Any] = {}
    for key, value in point.items():
        nested = isinstance(value, dict) and "." not in key and value
        if nested and not value.keys() & {"kind", "name", "path"}:
            flat |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            flat[key] = value
    return flat


def _with_paths(value: Any, change: Callable[[str], Any], key: str = "") -> Any:
    """A copy with the path of each table changed, wherever and however it is spelt."""
    if isinstance(value, dict):
        return {name: _with_paths(item, change, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, change, key) for item in value]
    return change(value) if isinstance(value, str) and key in _PATH_KEYS else value


def _with_none(value: Any) -> Any:
    """TOML has no None, and any text may be a column's name, so it is spelt `{ none = true }`."""
    if isinstance(value, list):
        return [_with_none(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and value.get("none") is True:
        return None
    return {name: _with_none(item) for name, item in value.items()}


def _for_toml(value: Any) -> Any:
    if value is None:
        return {"none": True}
    if isinstance(value, PurePath):
        return str(Path(value).expanduser().absolute())
    built_in = type(value).__module__.startswith("abm_recourse.")
    wrapped = isinstance(value, Settings) and not (built_in and getattr(value, "in_files", True))
    if wrapped or is_object(value):
        raise InputError("holds a Python object, which a TOML file cannot express")
    return value


def write(scenario: Scenario, vary: Vary, seeds: tuple[int, ...], matched: bool) -> str:
    counted = seeds == tuple(range(len(seeds)))
    values: dict[str, Any] = {"seeds": len(seeds) if counted else list(seeds)}
    values |= plain(scenario, given=True, convert=_for_toml)
    if matched:
        values["matched"] = True
    if vary:
        values |= plain({"vary": vary}, given=True, convert=_for_toml)
    if isinstance(vary, list) and any(_dotted(x).keys() != x.keys() for x in values["vary"]):
        raise InputError("holds a whole table in a point, which a file reads as its keys", "vary")
    return _dumps(values)


def write_decision(
    scenario: Scenario, table: dict[str, Any] | None = None, name: str = "decide"
) -> str:
    values = plain(scenario, given=True, convert=_for_toml)
    if table:
        values |= plain({name: table}, given=True, convert=_for_toml)
    return _dumps(values)


def _dumps(values: dict[str, Any]) -> str:
    return tomlkit.dumps(_laid_out(values, ""))


def _laid_out(value: Any, key: str) -> Any:
    """None stays on its key's line. So does a varied list, or it would move and reorder cells."""
    if _with_none(value) is None:
        return tomlkit.value("{ none = true }")
    asks = key.startswith((".decide.", ".pilot."))
    if asks and isinstance(value, dict) and value.keys() & {"low", "high"}:
        table = tomlkit.inline_table()
        table.update(value)
        return table
    if isinstance(value, dict):
        return {name: _laid_out(item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, list) and key.startswith(_LISTS):
        array = tomlkit.array()
        array.extend(value)
        return array
    return [_laid_out(item, key) for item in value] if isinstance(value, list) else value


def beside_data(manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest for other people: its study expects the data files next to its own file."""
    study = tomllib.loads(manifest["toml"] or "")
    found: set[str] = set()
    _with_paths([study, *(cell["settings"] for cell in manifest["cells"])], found.add)
    paths = {PurePath(text) for text in found if PurePath(text).is_absolute()}
    namesakes = len({path.name for path in paths}) < len(paths)

    def shortened(text: str) -> str:
        path = PurePath(text)
        if path not in paths:
            return text
        return path.relative_to(os.path.commonpath(paths)).as_posix() if namesakes else path.name

    cells = [
        cell | {"settings": _with_paths(cell["settings"], shortened)} for cell in manifest["cells"]
    ]
    toml = _dumps(_with_paths(study, shortened)) if study else None
    return manifest | {"toml": toml, "cells": cells}
