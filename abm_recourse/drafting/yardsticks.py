"""What is usual in a data set: the yardsticks that advice is held against."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, mannwhitneyu

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.applying import trait_of
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.drafting.meanings import kind_of
from abm_recourse.streams import Streams

RARE = 0.01  # the share of people at each end of a number's range who are unusual
_PEOPLE = 50_000  # that are looked at, at most
_FEW = 5_000  # that are enough to tell what a column is
_ENOUGH = 1_000  # to tell that it has no bearing on the outcome
_CLEAR = 0.05  # the least AUC beyond 0.5, or gap between two levels' outcomes, that is a trend
_CHANCE = 0.001  # the p-value that a trend must be below
_SIGMAS = 3.3  # the same, in standard errors
_KIN = 0.3  # the least rank correlation between one period and the next
_MONTHS = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
_MONTHS += "|oct(ober)?|nov(ember)?|dec(ember)?"
_PERIOD = re.compile(rf"\d+|(?<![a-z])({_MONTHS})(?![a-z])", re.IGNORECASE)


class Yardsticks:
    """Features are given by position. Missing values and special codes are left out."""

    def __init__(self, dataset: Dataset, groups: Collection[str] = ()) -> None:
        self._groups = groups  # the columns by which results are given
        known = np.flatnonzero(dataset.has_outcome)
        chosen = known[Streams(0).sample("usual", known, _PEOPLE)]
        self._schema = dataset.schema
        self._rows = dataset.schema.without_codes(dataset.people.rows[chosen])
        self._favourable: Mask = dataset.favourable[dataset.people.labels[chosen]]

    def _known(self, feature: int) -> tuple[Floats, Mask]:
        known = ~np.isnan(self._rows[:, feature])
        return self._rows[known, feature], self._favourable[known]

    @cached_property
    def spread(self) -> Floats:
        """How far each number typically is from its median."""
        return Encoding.fit(self._schema, self._rows).scale

    def range(self, feature: int) -> tuple[float, float]:
        """A number's lowest and highest value, but for the rare ones at each end."""
        values, _ = self._known(feature)
        low = np.quantile(values, RARE, method="lower")
        return float(low), float(np.quantile(values, 1 - RARE, method="higher"))

    def lift(self, feature: int) -> float:
        """A number's own AUC less 0.5, or 0 if that could be chance."""
        values, good = self._known(feature)
        if good.all() or not good.any():
            return 0.0
        test = mannwhitneyu(values[good], values[~good], method="asymptotic")
        auc = test.statistic / (good.sum() * (~good).sum())
        return float(auc - 0.5) if test.pvalue < _CHANCE else 0.0

    def trend(self, feature: int) -> int:
        """1 if people with more of a number clearly do better, -1 if worse, and otherwise 0."""
        lift = self.lift(feature)
        return int(np.sign(lift)) if abs(lift) >= _CLEAR else 0

    def says_nothing(self, feature: int) -> bool:
        """Whether outcomes are alike in all its levels or tenths, among enough people to tell."""
        values = self._rows[:, feature]
        if self._schema.numeric[feature]:
            values = np.ceil(10 * pd.Series(values).rank(pct=True).to_numpy())
        counts = pd.crosstab(np.nan_to_num(values, nan=-1), self._favourable)
        return len(values) >= _ENOUGH and bool(chi2_contingency(counts).pvalue > 10 * _CHANCE)

    def trait(self, feature: int) -> str | None:
        """What a feature seems to be, if that is sex, age or the like; or else "group"."""
        name = self._schema.names[feature]
        is_group = name in self._groups and not self._schema.numeric[feature]
        return trait_of(self._schema.features[feature]) or ("group" if is_group else None)

    def values(self, feature: int) -> Floats:
        return self._known(feature)[0]

    def kind(self, feature: int) -> str | None:
        """What a number or a flag seems to mean, as a key of `KINDS`."""
        own = self._schema.features[feature]
        return kind_of(own.name, self.values(feature)) if own.levels in ((), (0, 1)) else None

    def _by_level(self, feature: int) -> tuple[Ints, Ints]:
        """How many people have each level, and how many of them are favourable."""
        values, good = self._known(feature)
        levels = values.astype(int)
        count = len(self._schema.features[feature].levels)
        return np.bincount(levels, minlength=count), np.bincount(levels[good], minlength=count)

    def rare_levels(self, feature: int) -> Mask:
        """Where there are so many levels that all are small, a rare one is far smaller."""
        people, _ = self._by_level(feature)
        return np.asarray(people < people.sum() * min(RARE, 0.1 / len(people)))

    def worse_levels(self, feature: int) -> Mask:
        """By (own level, new level): whether the new is clearly worse, and worse than average."""
        people, good = self._by_level(feature)
        overall = good.sum() / people.sum()
        people = people.clip(min=1)
        gap = (good / people)[:, None] - good / people
        error = np.sqrt(overall * (1 - overall) * (1 / people[:, None] + 1 / people))
        return np.asarray((gap >= _CLEAR) & (gap > _SIGMAS * error) & (good / people < overall))

    @cached_property
    def newest(self) -> dict[int, int]:
        """For each number that seems to be an earlier period of a series, the newest period.

        A series is three or more related numbers whose names differ only in a number or a month.
        Its newest period is taken to be the end that says more about the outcome.
        """
        alike = defaultdict(list)
        for feature in np.flatnonzero(self._schema.numeric).tolist():
            alike[_PERIOD.sub("#", self._schema.names[feature])].append(feature)
        periods: dict[int, int] = {}
        for series in (features for features in alike.values() if len(features) >= 3):
            related = pd.DataFrame(self._rows[:_FEW, series]).corr("spearman").to_numpy()
            if (related.diagonal(1) >= _KIN).all() and self._count_on(series):
                newest = max(series[0], series[-1], key=lambda end: abs(self.lift(end)))
                periods |= {feature: newest for feature in series if feature != newest}
        return periods

    def _count_on(self, series: list[int]) -> bool:
        """Periods mostly count 1, 2, 3, unlike the windows of late_30, late_60 and late_90."""
        digits = ["".join(re.findall(r"\d", self._schema.names[feature])) for feature in series]
        return bool(np.median(np.abs(np.diff([float(x or 0) for x in digits]))) <= 1)
