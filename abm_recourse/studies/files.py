"""A study as a TOML file."""

import os
import tomllib
from pathlib import Path, PurePath
from typing import Any

import tomlkit

from abm_recourse.settings import InputError, Settings, is_object, plain, unknown
from abm_recourse.simulation.scenario import Scenario

_OWN_KEYS = ("seeds", "matched", "vary")


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of `Study`."""
    path = Path(path).expanduser()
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
    values = _anchored(values, "", path.absolute().parent)
    own = {key: values.pop(key) for key in _OWN_KEYS if key in values}
    return {"scenario": Scenario(**values), **own}


def _anchored(value: Any, key: str, folder: Path) -> Any:
    """Take `data.path` as relative to the file, wherever and however it is spelt."""
    if isinstance(value, dict):
        return {name: _anchored(item, f"{key}.{name}", folder) for name, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item, key, folder) for item in value]
    if isinstance(value, str) and key in (".data.path", ".vary.data.path"):
        return folder / Path(value).expanduser()
    return value


def _for_toml(value: Any) -> Any:
    if isinstance(value, PurePath):
        return str(Path(value).expanduser().absolute())
    built_in = type(value).__module__.startswith("abm_recourse.")
    wrapped = isinstance(value, Settings) and not (built_in and getattr(value, "in_files", True))
    if value is None or wrapped or is_object(value):
        what = "None" if value is None else "a Python object"
        raise InputError(f"holds {what}, which a TOML file cannot express")
    return value


def _inline(values: list[Any]) -> Any:
    """As an array of tables, a key would move to the end, and so reorder the cells."""
    array = tomlkit.array()
    array.extend(values)
    return array


def write(scenario: Scenario, vary: dict[str, Any], seeds: tuple[int, ...], matched: bool) -> str:
    counted = seeds == tuple(range(len(seeds)))
    values: dict[str, Any] = {"seeds": len(seeds) if counted else list(seeds)}
    values |= plain(scenario, given=True, convert=_for_toml)
    if matched:
        values["matched"] = True
    if vary:
        values |= plain({"vary": vary}, given=True, convert=_for_toml)
        values["vary"] = {key: _inline(item) for key, item in values["vary"].items()}
    return tomlkit.dumps(values)
