"""What a user's estimator is given: its own columns, in its own order and types."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, pandas_dtype

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.frames import raw_frame, with_numbers
from abm_recourse.classifiers.libraries.adapters import Regression, lightgbm_categories
from abm_recourse.classifiers.libraries.inspection import (
    is_fitted,
    layers,
    library,
    own_columns,
    parts,
)
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.schema import Schema


@dataclass(frozen=True, eq=False)
class ModelInputs:
    schema: Schema
    columns: dict[str, str | None]  # the data's column behind each input, if there is one
    dtypes: dict[str, Any]  # by the data's column
    as_array: bool = False
    numbered: bool = False  # whether it takes integer names as integers

    @classmethod
    def of(cls, model: Any, dataset: Dataset, dtypes: dict[str, str]) -> Self:
        """`dtypes` go before those that the model shows, and those before the table's."""
        sample = raw_frame(dataset.schema, dataset.people.rows[:1000])
        names = list(sample.columns)
        everything: dict[str, str | None] = {name: name for name in names}
        columns = matched_columns(model, names) if is_fitted(model) else everything
        chosen: dict[Any, Any] = {} if dataset.table is None else dataset.table.dtypes.to_dict()
        levels = {f.name: pd.Index(f.levels) for f in dataset.schema.features if f.levels}
        text = [name for name in levels if name in names and infer_dtype(levels[name]) == "string"]
        typed = [name for name, dtype in chosen.items() if isinstance(dtype, pd.CategoricalDtype)]
        categories = _recorded_categories(model, columns, sample, {*text, *typed})
        categories += text * _wants_categories(model)
        for name, dtype in (dict.fromkeys(categories, "category") | dtypes).items():
            if dtype != "category":
                chosen[name] = pandas_dtype(dtype)
            elif not isinstance(chosen.get(name), pd.CategoricalDtype):
                chosen[name] = pd.CategoricalDtype(levels.get(name))
        feed = cls(dataset.schema, columns or everything, chosen, as_array=columns is None)
        if dataset.schema.numbered and is_fitted(model) and own_columns(model) is None:
            # scikit-learn records no integer names, so only a try shows if it had the table.
            numbered = replace(feed, as_array=False, numbered=True)
            score = getattr(model, "predict_proba", None) or model.decision_function
            with suppress(Exception):  # each library has its own
                score(numbered.inputs(sample))
                return numbered
        return feed

    def __call__(self, rows: Floats) -> Any:
        return self.inputs(raw_frame(self.schema, rows))

    def inputs(self, frame: pd.DataFrame) -> Any:
        """The model's inputs from a frame that has the data's columns."""
        # A column that the model drops unread still holds its place.
        inputs = pd.DataFrame(
            {
                own: None if name is None else as_type(frame[name], self.dtypes.get(name))
                for own, name in self.columns.items()
            },
            index=frame.index,
        )
        if self.numbered:
            return with_numbers(self.schema, inputs)
        return inputs.to_numpy() if self.as_array else inputs

    @property
    def absent(self) -> list[str]:
        """The model's columns that are no features."""
        return [own for own, name in self.columns.items() if name is None]


def as_type(column: pd.Series, dtype: Any) -> pd.Series:
    """The column in `dtype`, unless that would lose a value, as 130 would be lost in `int8`."""
    if dtype is None or (column.dtype == dtype and not isinstance(dtype, pd.CategoricalDtype)):
        return column
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories is None:
            return column.astype("category")
        found = pd.Index(column.dropna().unique().tolist())
        unseen = found[~found.isin(dtype.categories)]
        levels = dtype.categories.append(unseen) if len(unseen) else dtype.categories
        return pd.Series(pd.Categorical(column, levels, dtype.ordered), column.index)
    if dtype.kind in "iub":
        try:
            cast = column.astype(dtype)
        except (TypeError, ValueError, OverflowError):  # it has gaps or fractions
            return column
        after, before = (x.to_numpy(dtype=float, na_value=np.nan) for x in (cast, column))
        return cast if np.array_equal(after, before, equal_nan=True) else column
    return column.astype(dtype) if dtype.kind in "fOU" else column


def matched_columns(model: Any, names: list[str]) -> dict[str, str | None] | None:
    """The data's column behind each of a fitted model's. None if it was fitted on an array."""

    def key(name: str) -> str:
        return "_".join(name.split())  # LightGBM writes spaces as underscores

    own = own_columns(model)
    if own is None:
        return None if hasattr(model, "n_features_in_") else {name: name for name in names}
    numbers = [str(at) for at in range(len(own))]
    stand_ins = (numbers, [f"Column_{number}" for number in numbers])  # CatBoost's and LightGBM's
    if own in stand_ins and not set(own) <= set(names):
        return None
    by_key = {key(name): name for name in names}
    return {name: name if name in names else by_key.get(key(name)) for name in own}


def _recorded_categories(
    model: Any, columns: dict[str, str | None] | None, sample: pd.DataFrame, known: set[str]
) -> list[str]:
    """The columns that a fitted booster remembers as pandas categories. The `known` ones are."""
    first = layers(model, step=0)[-1]
    if columns is None or not is_fitted(first):
        return []
    booster = getattr(first, "model", first)
    positions = []
    if library(booster) == "xgboost":
        booster = booster.get_booster() if hasattr(booster, "get_booster") else booster
        positions = [at for at, x in enumerate(booster.feature_types or ()) if x == "c"]
    elif library(booster) == "lightgbm":
        booster = getattr(booster, "booster_", booster)
        positions = _lightgbm_pandas_categories(booster, list(columns.values()), sample, known)
    return [name for at, name in enumerate(columns.values()) if at in positions and name]


def _lightgbm_pandas_categories(
    booster: Any, names: list[str | None], sample: pd.DataFrame, known: set[str]
) -> list[int]:
    """LightGBM keeps each pandas category's levels in order, but not whose they are.

    Nor need those be the columns that it splits as categories, which may be plain whole numbers.
    """
    waiting, split_so = list(booster.pandas_categorical or ()), lightgbm_categories(booster)
    seen = booster.dump_model(num_iteration=1)["feature_infos"] if waiting else {}
    positions = []
    for at, (name, own) in enumerate(zip(names, booster.feature_name(), strict=False)):
        spare = len(waiting) > len(known.intersection(names[at:]))
        fits = name in known
        if spare and name and not fits and at in split_so:
            is_position = seen.get(own, {}).get("max_value", 0) < len(waiting[0])
            fits = is_position and sample[name].dropna().isin(waiting[0]).mean() > 0.5
        if fits and waiting:
            positions.append(at)
            waiting.pop(0)
    return positions


def _wants_categories(model: Any) -> bool:
    """Whether to give text as pandas categories, because the model could not take it as text."""
    nested = list(parts(model))
    selected = " ".join(str(getattr(part, "dtype_include", "")) for part in nested).lower()
    if "categor" in selected:
        return "object" not in selected and "str" not in selected
    if isinstance(model, Regression) or not hasattr(getattr(model, "model", model), "predict"):
        return False
    return not any(hasattr(part, "transform") or library(part) == "catboost" for part in nested)
