"""A decision's figures, as a reader would say them."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from abm_recourse.decisions import verdict
from abm_recourse.decisions.question import excess
from abm_recourse.decisions.sensitivity import SEED
from abm_recourse.decisions.verdict import real
from abm_recourse.simulation.measures.measure import Metric
from abm_recourse.studies.effects import EFFECT, TWIN_METRICS
from abm_recourse.views import names, words
from abm_recourse.views.names import listing
from abm_recourse.views.period import Period
from abm_recourse.views.words import Estimate

Row = Mapping[str, Any]

POLICIES = {
    "chosen": "the best policy with advice",
    "no_advice": "the best policy without advice",
    "control": "the best policy with advice, with that advice switched off",
    "as_given": "the policy that you started from",
}
_NEGLIGIBLE = 0.05  # of the variance


class DecisionWording:
    def __init__(self, manifest: Row) -> None:
        self.manifest, self.question, self.fresh = manifest, manifest["question"], manifest["fresh"]
        self.row = partial(verdict.row, manifest)
        self.period = Period(manifest["scenario"]["period"])
        self.sign = 1 if self.question["direction"] == "maximise" else -1
        self.objective: str = self.question["objective"]
        self.title = self.lower(self.metric(self.objective))
        # What the Sobol indices are of. In older folders, it is always the objective itself.
        self.varying = "the gain" if (manifest["chosen"] or {}).get("without") else self.title

    def is_effect(self, name: str) -> bool:
        own = self.question["own_metrics"]
        return name not in own and (name.startswith(EFFECT) or name in TWIN_METRICS)

    def metric(self, name: str) -> Metric:
        own = self.question["own_metrics"]
        metric = words.about(name if name in own else name.removeprefix(EFFECT), own)
        if self.is_effect(name) and metric.name not in TWIN_METRICS:
            return metric._replace(title=f"Effect of advice on {self.lower(metric)}")
        return metric

    @staticmethod
    def lower(metric: Metric) -> str:
        """Its title inside a sentence. A user's own name, and one such as AUC, stay as they are."""
        title = metric.title
        return title[0].lower() + title[1:] if metric.meaning and title[1].islower() else title

    def _estimate(self, kind: str, metric: Metric, *numbers: float | None) -> Estimate:
        row = dict(zip((kind, "low", "high"), map(real, numbers), strict=True)) | {"seeds": 0}
        return words.estimate(row, metric, rough=True)

    def value(self, name: str, value: float | None, *ends: float | None) -> Estimate:
        kind = "effect" if self.is_effect(name) else "mean"
        return self._estimate(kind, self.metric(name), value, *(ends or (None, None)))

    def own(self, row: Row) -> Estimate:
        return self.value(row["metric"], row["value"], row["low"], row["high"])

    def difference(self, row: Row) -> Estimate:
        """The best policy with advice less another."""
        metric = self.metric(row.get("metric", self.objective))._replace(signed=True)
        return self._estimate(
            "effect", metric, *(row[f"difference{x}"] for x in ("", "_low", "_high"))
        )

    def limit(self, name: str) -> str:
        """Such as `at least 90%`."""
        metric = self.metric(name)
        ends = {}
        for side, bound in self.question["limits"][name].items():
            ends[side] = words.number(bound, 6)
            if metric.unit == "share":
                unit = " points" if self.is_effect(name) and metric.signed else "%"
                ends[side] = words.number(100 * bound, 6) + unit
        if len(ends) == 2:
            return f"from {ends['low']} to {ends['high']}"
        return f"at least {ends['low']}" if "low" in ends else f"at most {ends['high']}"

    def standing(self, row: Row) -> str:
        """Of a figure that has a limit."""
        if not verdict.applies(self.manifest, row):
            return "does not apply"
        missing = row["missing"]
        lacking = f", with no value in {missing} of {row['draws']} runs" if missing else ""
        if verdict.breaks(self.manifest, row):
            return f"fails{lacking}"
        limit = self.question["limits"][row["metric"]]
        sure = all(excess(real(row[end]), limit) == 0 for end in ("low", "high"))
        return f"holds{', but not clearly' * (not sure)}{lacking}"

    def broken(self, policy: str) -> list[str]:
        rows = (self.row(policy, metric) for metric in self.question["limits"])
        failing = (row for row in rows if row and verdict.breaks(self.manifest, row))
        return [self.lower(self.metric(row["metric"])) for row in failing]

    def gains(self) -> list[float]:
        """Over no advice, in each fresh draw."""
        ours, theirs = (self.fresh["values"][x][self.objective] for x in ("chosen", "no_advice"))
        return [real(a) - real(b) for a, b in zip(ours, theirs, strict=True)]

    def losses(self) -> str:
        lost = [self.sign * gain < 0 for gain in self.gains()]
        return f"advice did worse in {sum(lost) or 'none'} of {len(lost):,} draws"

    def weightiest(self) -> Row | None:
        """The Sobol indices of the unknown that matters most, if any is shown to matter."""
        rows = [x for x in (self.fresh or {}).get("sensitivity", ()) if x["unknown"] != SEED]
        matters = rows and real(rows[0]["total"]) >= _NEGLIGIBLE and rows[0]["total_low"]
        return rows[0] if matters else None

    def where(self, region: Row) -> str:
        conditions = []
        for key, part in region["where"].items():
            whole = self.question["unknowns"][key]
            if "choices" in whole:
                whole = {"low": whole["choices"][0], "high": whole["choices"][-1]}
            else:  # a region's edges are rough, so a hundredth of the range is fine enough
                digits = 2 - math.floor(math.log10(whole["high"] - whole["low"]))
                part = {side: round(edge, digits) for side, edge in part.items()}
            span = names.choices("", whole | part, self.period)  # as in a file, with no unit
            conditions.append(f"{names.title(key)} is {span}")
        return listing(conditions) or "everywhere"
