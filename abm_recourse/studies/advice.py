"""Advice as a table with a row for each change, and its summary by feature."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.settings import InputError
from abm_recourse.studies.tables import labels, within

# Of the ledger's columns, those that each change repeats.
_OF_REQUEST = ("person", "group", "step", "cost", "outcome")
_OF_CHANGE: dict[str, Any] = {
    "feature": "str",
    "before": float,
    "advised": float,
    "change": float,
    "before_level": "str",
    "advised_level": "str",
    "follows": bool,
}
_OF_FEATURE = ("feature", "share", "up", "down", "rise", "fall", "largest", "level", "level_share")


def changes(ledger: pd.DataFrame, features: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """A row for each request and each feature that its advice changes.

    Args:
        ledger: has `before.NAME` and `advised.NAME` for each feature. Its index becomes `request`.
        features: as the manifest describes them.
    """
    parts = [pd.DataFrame(columns=list(_OF_CHANGE), index=ledger.index[:0]).astype(_OF_CHANGE)]
    for feature in (x for x in features if f"advised.{x['name']}" in ledger):
        pair = ledger[[f"{when}.{feature['name']}" for when in ("before", "advised")]].dropna()
        before, advised = (_typed(pair[column], feature["levels"]) for column in pair)
        if feature["levels"]:
            part = pd.DataFrame({"before_level": before, "advised_level": advised})
        else:
            part = pd.DataFrame({"before": before, "advised": advised, "change": advised - before})
        part = part.assign(feature=feature["name"], follows=not feature["mutable"])
        parts.append(part[before != advised])
    table = pd.concat(parts).sort_index(kind="stable")
    requests = ledger.loc[table.index, [name for name in _OF_REQUEST if name in ledger]]
    table = pd.concat([requests.reset_index(names="request"), table.reset_index(drop=True)], axis=1)
    return pd.DataFrame(table)


def of_study(ledger: pd.DataFrame, manifest: dict[str, Any]) -> pd.DataFrame:
    """`changes` for a whole study, whose cells may differ in their features."""
    if (ledger["status"] == "found").any() and not ledger.columns.str.startswith("advised.").any():
        raise InputError("was false, so the advice itself was not kept", "metrics.ledger_features")
    fronts = [*manifest["varied"], "seed"]
    features = [cell["data"]["features"] for cell in manifest["cells"]]
    if all(_roles(own) == _roles(features[0]) for own in features):
        table = changes(ledger, features[0])
    else:
        cells = zip(labels(manifest), features, strict=True)
        table = pd.concat(
            [changes(within(ledger, cell), own) for cell, own in cells], ignore_index=True
        )
    return pd.concat([ledger.loc[table["request"], fronts].reset_index(drop=True), table], axis=1)


def _roles(features: Sequence[Mapping[str, Any]]) -> list[tuple[Any, ...]]:
    return [(feature["name"], feature["levels"], feature["mutable"]) for feature in features]


def _typed(values: pd.Series, levels: Sequence[Any]) -> pd.Series:
    """Numbers as floats and levels as text. Beside gaps, the level 1 may be held as 1.0."""
    if not levels:
        return values.astype(float)
    names = {value: str(value) for value in values.unique()} | {x: str(x) for x in levels}
    return values.astype(object).map(names).astype("str")


def by_feature(advice: pd.DataFrame) -> pd.DataFrame:
    """For each feature that people are told to act on: how often, which way and how far.

    `share` is of all pieces of advice. `up`, `down` and `level_share` are of those that name the
    feature. `rise` and `fall` are medians, and `level` is the one that is advised most.
    """
    pieces = advice["request"].nunique()
    rows = []
    for name, named in advice[~advice["follows"]].groupby("feature", sort=False):
        row: dict[str, Any] = {"feature": name, "share": len(named) / pieces}
        change = named["change"]
        if change.isna().all():
            levels = named["advised_level"].value_counts(normalize=True)
            row |= {"level": levels.index[0], "level_share": levels.iloc[0]}
        else:
            for way, size, sizes in (("up", "rise", change), ("down", "fall", -change)):
                row[way] = np.mean(sizes > 0)
                row[size] = sizes[sizes > 0].median()
            row["largest"] = change.iloc[change.abs().argmax()]
        rows.append(row)
    table = pd.DataFrame(rows, columns=list(_OF_FEATURE))
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)
