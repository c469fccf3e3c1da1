"""The manifest of part of a study, or of one with other names. Every table and plot goes by it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from abm_recourse.settings import InputError, unknown
from abm_recourse.studies import grid, tables


def positions(manifest: dict[str, Any], wanted: Mapping[str, Sequence[Any]]) -> list[int]:
    """The cells with one of the wanted values of each key. A part may be given by its label."""
    cells = tables.labels(manifest)
    fitting = list(range(len(cells)))
    for key, values in wanted.items():
        chosen = [_label(manifest, key, value) for value in values]
        fitting = [at for at in fitting if cells[at][key] in chosen]
    if not fitting:
        raise InputError(f"no cell has {grid.describe(wanted)}")
    return fitting


def _label(manifest: dict[str, Any], key: str, value: Any) -> Any:
    if key not in manifest["varied"]:
        raise unknown("varied key", key, manifest["varied"])
    known = {cell[key]: None for cell in tables.labels(manifest)}
    for own in known:
        if own in (value, grid.describe(value)):
            return own
    raise unknown("value", value, known, key)


def selected(manifest: dict[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Each key has one value, or a list of them."""
    listed = {key: x if isinstance(x, list | tuple) else [x] for key, x in wanted.items()}
    cells = [manifest["cells"][at] for at in positions(manifest, listed)]
    kept = [cell["values"] for cell in cells]
    failures = [failure for failure in manifest["failures"] if failure["values"] in kept]
    return manifest | {"cells": cells, "failures": failures}


def renamed(manifest: dict[str, Any], key: str, names: Mapping[Any, str]) -> dict[str, Any]:
    """All of the key's values become text, so that they still make one column."""
    new = {_label(manifest, key, old): str(name) for old, name in names.items()}
    by_stored = {
        cell["values"][key]: new.get(values[key], grid.as_text(values[key]))
        for cell, values in zip(manifest["cells"], tables.labels(manifest), strict=True)
    }
    for name, count in Counter(by_stored.values()).items():
        if count > 1:
            raise InputError(f"two values would be called {name!r}", key)

    def with_name(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {"values": entry["values"] | {key: by_stored[entry["values"][key]]}}

    return manifest | {part: list(map(with_name, manifest[part])) for part in ("cells", "failures")}
