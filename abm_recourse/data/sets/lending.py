"""The built-in population of borrowers, whose chance of repaying is a known equation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset, Sample
from abm_recourse.data.features.applying import constrained
from abm_recourse.data.features.groups import Grouping
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.schema import Feature
from abm_recourse.settings import InputError
from abm_recourse.streams import Streams

SIZE = 2_000
DIRECTIONS = {
    "immutable": ("age", "group"),
    "protected": ("age", "group"),
    "increase_only": ("years_employed",),
}

_BOUNDS = {
    "income": (10_000.0, 250_000.0),
    "debt": (0.0, 150_000.0),
    "savings": (0.0, 150_000.0),
    "years_employed": (0.0, 45.0),
    "late_payments": (0.0, 12.0),
    "app_logins": (0.0, 30.0),
    "age": (21.0, 70.0),
}
_LEVELS = {"housing": ("rent", "mortgage", "own"), "group": ("A", "B")}
_COLUMNS = (*list(_BOUNDS)[:-1], "housing", "age", "group")


def _traits(streams: Streams, people: Ints) -> tuple[dict[str, Floats], Floats]:
    """Everyone's features, and their prudence, which the lender never sees."""
    prudence, earning, owing, saving, slipping, checking, settling = streams.normal(
        "lending.normal", people, shape=(7,)
    ).T
    young, old, tenure, group = streams.uniform("lending.uniform", people, shape=(4,)).T
    age = np.floor(21 + 50 * young * (0.5 + 0.5 * old))
    years = np.floor((age - 18) * 0.7 * tenure)
    income = 40_000 * np.exp(0.4 * earning + 0.015 * (years - 7))
    means = 0.04 * (age - 40) + 0.5 * earning + 0.8 * settling
    columns = {
        "income": income,
        "debt": income * np.exp(-1.2 + 0.55 * owing),
        "savings": income * np.exp(-1.8 + 0.7 * saving - 0.2 * owing + 0.01 * (age - 40)),
        "years_employed": years,
        "late_payments": np.floor(np.exp(0.1 + 0.7 * slipping + 0.25 * owing - 0.15 * earning)),
        "app_logins": 14 + 5 * (0.8 * prudence + 0.6 * checking),
        "age": age,
    }
    columns = {name: np.rint(values).clip(*_BOUNDS[name]) for name, values in columns.items()}
    columns["housing"] = (means > -0.1) * 1.0 + (means > 0.9)
    columns["group"] = np.floor(2 * group)
    return columns, prudence


def _log_odds(columns: dict[str, Floats]) -> Floats | float:
    """What the given features add to the log-odds of repaying. The others cause nothing."""
    effects: dict[str, Callable[[Floats], Floats]] = {
        "income": lambda x: 2.2 * np.log(x.clip(min=1) / 40_000),
        "debt": lambda x: -0.08 * x / 1_000,
        "savings": lambda x: 1.0 * np.log1p(x.clip(min=0) / 2_000),
        "years_employed": lambda x: 0.07 * x,
        "late_payments": lambda x: -0.8 * x,
        "housing": lambda x: 0.25 * x,
    }
    return sum((effect(columns[name]) for name, effect in effects.items() if name in columns), 0.0)


@dataclass(frozen=True)
class _Borrowers:
    features: tuple[Feature, ...]
    grouping: Grouping

    def truth(self, rows: Floats, hidden: Floats) -> Floats:
        columns = {}
        for feature, values in zip(self.features, rows.T, strict=True):
            columns[feature.name] = (
                _order(feature)[values.astype(int)] if feature.levels else values
            )
        return np.asarray(expit(0.2 + _log_odds(columns) + hidden))

    def draw(self, streams: Streams, people: Ints) -> Sample:
        columns, prudence = _traits(streams, people)
        groups = self.grouping.assign(columns, len(people))
        rows = np.empty((len(people), len(self.features)))
        for at, feature in enumerate(self.features):
            values = columns.pop(feature.name)
            rows[:, at] = (
                _order(feature).argsort()[values.astype(int)] if feature.levels else values
            )
        hidden = 1.3 * prudence + _log_odds(columns)  # an ignored cause still has its effect
        luck = streams.uniform("lending.luck", people)
        labels = luck < self.truth(rows, hidden)
        return Sample(rows, labels.astype(np.int64), groups, hidden, luck)


def _order(feature: Feature) -> Floats:
    """The usual position of each of the feature's levels, which a user may have reordered."""
    return np.array([_LEVELS[feature.name].index(str(x)) for x in feature.levels], dtype=float)


def _feature(name: str, layout: Layout) -> Feature:
    if name in _BOUNDS:
        return Feature(name, "integer", _BOUNDS[name], bounds=_BOUNDS[name])
    levels = tuple(_LEVELS[name][at] for at in layout.level_order(name, _LEVELS[name]))
    feature = Feature(name, "categorical", (0.0, len(levels) - 1.0), levels)
    return replace(feature, kind="binary") if len(levels) == 2 else feature


def lending(size: int | None, layout: Layout, streams: Streams) -> Dataset:
    layout.check_names([*_COLUMNS, "repaid"])
    favourable = layout.favoured((0, 1))
    if not favourable[1]:
        raise InputError("is always 1 in lending, whose equation is for repaying", "favourable")
    for name in layout.group_columns:
        if name not in (_BOUNDS if name in (layout.bands or {}) else _LEVELS):
            raise InputError(f"should be {' or '.join(_LEVELS)}, or a number with bands", "group")
    features = tuple(_feature(name, layout) for name in _COLUMNS if name not in layout.ignore)
    if not features:
        raise InputError("leaves no feature", "ignore")
    schema = constrained(layout, features, ranked=["housing"])
    borrowers = _Borrowers(features, Grouping.of(layout, _LEVELS))
    people = borrowers.draw(streams, np.arange(size or SIZE))
    groups = borrowers.grouping.names
    return Dataset(schema, people, (0, 1), favourable, groups, borrowers.truth, borrowers.draw)
