"""What time does to a row: histories roll back, some features age, and none changes at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.links import Array, Link, dependency_order
from abm_recourse.data.features.schema import Schema


def changes_with_time(schema: Schema) -> bool:
    return bool(schema.histories) or any(feature.ages for feature in schema.features)


def rolled(schema: Schema, rows: Floats, steps: int = 1) -> Floats:
    """Rows after so many steps in which each history's newest value stayed as it is."""
    if not schema.histories:
        return rows
    later = rows.copy()
    for history in schema.histories:
        for age, feature in enumerate(history):
            later[:, feature] = rows[:, history[max(age - steps, 0)]]
    return schema.follow(rows, later)


def aged(schema: Schema, rows: Floats, start: Floats | float, end: Floats | float) -> Floats:
    """Rows with what time alone adds between two steps. A whole number waits for a whole unit."""
    ages = np.array([feature.ages for feature in schema.features])
    whole = np.array([feature.kind != "numeric" for feature in schema.features])
    gained = np.where(whole, np.trunc(ages * end) - np.trunc(ages * start), ages * (end - start))
    low, high = np.array([feature.bounds or (-np.inf, np.inf) for feature in schema.features]).T
    older = (rows + gained).clip(np.fmin(low, rows), np.fmax(high, rows))
    return schema.follow(rows, schema.spare_codes(rows, older))


def most_change(schema: Schema, steps: Ints) -> Floats:
    """How far each feature can go in each number of `steps`, in whole units where it has them."""
    most = np.multiply.outer(np.maximum(steps, 1e-300), schema.rates)  # so that 0 × ∞ is ∞
    whole = schema.rules.step > 0
    unit = schema.rules.step[whole]
    most[..., whole] = np.floor(most[..., whole] / unit + 1e-9) * unit
    return np.asarray(np.where(np.asarray(steps)[..., None] > 0, most, 0.0))


def steps_needed(schema: Schema, before: Floats, after: Floats) -> Ints:
    """For the slowest feature of each move."""
    steps = np.nan_to_num(np.abs(after - before)) / schema.rates * schema.mutable
    return np.asarray(np.ceil(steps.max(axis=1) - 1e-9), dtype=np.int64)


@dataclass(frozen=True)
class PassedThrough(Link):
    """An older value of a history, at the horizon: where the newest had got to by its time."""

    most: float = np.inf

    linear = False

    def value(self, own: Array, old: Sequence[Array], new: Sequence[Array]) -> Array:
        return new[0].clip(old[0] - self.most, old[0] + self.most)


def for_advice(schema: Schema, horizon: int, disclosed: Collection[int] | None) -> Schema:
    """The rules of advice that is due in `horizon` steps, on rows that are `rolled` that far.

    Only the `disclosed` features may be named, or all of them if that is None.
    """
    features = list(schema.features)
    for at, feature in enumerate(features):
        features[at] = replace(feature, max_change=min(feature.max_change, horizon * feature.rate))
        if disclosed is not None and at not in disclosed:
            features[at] = replace(features[at], direction="none")
    links = {str(link.feature): link for link in schema.links}
    for newest, *older in schema.histories:
        for age, at in enumerate(older[: horizon - 1], start=1):
            most = most_change(schema, np.array(horizon - age))[newest]
            links[str(at)] = PassedThrough(at, (newest,), most=float(most))
    order = dependency_order({name: map(str, link.sources) for name, link in links.items()})
    in_order = tuple(links[name] for name in order) if schema.histories else schema.links
    return replace(schema, features=tuple(features), links=in_order)
