"""A decision's settings and figures, as a reader would say them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from abm_recourse.simulation.measures.measure import Metric
from abm_recourse.studies import effects
from abm_recourse.studies.effects import EFFECT
from abm_recourse.views import words
from abm_recourse.views.names import listing, setting, setting_name
from abm_recourse.views.period import Period

Row = Mapping[str, Any]

POLICIES = {
    "chosen": "the chosen policy",
    "control": "the same policy without advice",
    "no_advice": "the best policy without advice",
    "as_given": "the scenario as given",
}


class Figure(NamedTuple):
    text: str
    interval: str  # empty without one
    verdict: str = ""  # of a difference: better, worse, the same, unclear or unknown

    def __str__(self) -> str:
        return f"{self.text} (95% interval {self.interval})" if self.interval else self.text


def real(value: float | None) -> float:
    """JSON holds a missing figure as null."""
    return math.nan if value is None else value


class DecisionWording:
    def __init__(self, manifest: Row) -> None:
        self.question = manifest["question"]
        self.period = Period(manifest["scenario"]["period"])
        self.sign = 1 if self.question["direction"] == "maximise" else -1

    def is_effect(self, name: str) -> bool:
        own = self.question["own_metrics"]
        return name not in own and (name.startswith(EFFECT) or name in effects.TWIN_METRICS)

    def metric(self, name: str) -> Metric:
        own = self.question["own_metrics"]
        metric = words.about(name if name in own else name.removeprefix(EFFECT), own)
        if self.is_effect(name) and metric.name not in effects.TWIN_METRICS:
            return metric._replace(title=f"Effect of advice on {self.lower(metric)}")
        return metric

    @staticmethod
    def lower(metric: Metric) -> str:
        """Its title inside a sentence. A user's own name, and one such as AUC, stay as they are."""
        title = metric.title
        return title[0].lower() + title[1:] if metric.meaning and title[1].islower() else title

    def _figure(self, kind: str, metric: Metric, *numbers: float | None) -> Figure:
        row = dict(zip((kind, "low", "high"), map(real, numbers), strict=True)) | {"seeds": 0}
        return Figure(*words.estimate(row, metric)[:2])

    def value(self, name: str, value: float | None, *ends: float | None) -> Figure:
        kind = "effect" if self.is_effect(name) else "mean"
        return self._figure(kind, self.metric(name), value, *(ends or (None, None)))

    def own(self, row: Row) -> Figure:
        return self.value(row["metric"], row["value"], row["low"], row["high"])

    def difference(self, row: Row) -> Figure:
        """The chosen policy less another. The verdict takes the metric for the objective."""
        metric = self.metric(row.get("metric", self.question["objective"]))._replace(signed=True)
        numbers = [real(row[f"difference{end}"]) for end in ("", "_low", "_high")]
        low, high = sorted(self.sign * end for end in numbers[1:])
        if math.isnan(numbers[0]):
            verdict = "unknown"
        elif low == high == 0:
            verdict = "the same"
        else:
            verdict = "better" if low > 0 else "worse" if high < 0 else "unclear"
        return self._figure("effect", metric, *numbers)._replace(verdict=verdict)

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

    def span(self, described: Row) -> str:
        """The values of a lever or an unknown, or those of a region."""
        if "choices" in described:
            return listing([setting(x) for x in described["choices"]], "or")
        low, high = setting(described["low"]), setting(described["high"])
        return low if low == high else f"{low} to {high}"

    def where(self, region: Row) -> str:
        conditions = []
        for key, part in region["where"].items():
            whole = self.question["unknowns"][key]
            if "choices" in whole:
                whole = {"low": whole["choices"][0], "high": whole["choices"][-1]}
            else:  # a region's edges are rough, so a hundredth of the range is fine enough
                digits = 2 - math.floor(math.log10(whole["high"] - whole["low"]))
                part = {side: round(edge, digits) for side, edge in part.items()}
            conditions.append(f"{name(key)} is {self.span(whole | part)}")
        return listing(conditions) or "everywhere"

    def instruction(self, key: str, value: Any) -> str:
        """One lever's value, as what the lender is to do."""
        own = key.removeprefix("institution.")
        if key == "generator" or key == "generator.kind":
            return f"Find advice with the generator {value}"
        if own == "disclose" and value != "none":
            return f"Let advice name only {str(value).strip('[]')}"
        if own == "disclose":
            return "Let advice name any feature that people can change"
        if own == key or isinstance(value, str | bool):
            return f"Set {name(key)} to {setting(value)}"
        periods = self.period.span(value)
        every = f"Retrain every {self.period.one if value == 1 else periods}"
        margin = f"Advise people to beat the threshold by {words.number(100 * value, 6)} points"
        return {
            "threshold": f"Accept above a predicted chance of {words.number(100 * value, 6)}%",
            "accept_rate": f"Accept the best {words.number(100 * value, 6)}%",
            "margin": margin if value else "Advise people only to reach the threshold",
            "guarantee": f"Honour advice for {periods}" if value else "Give no guarantee",
            "horizon": f"Give advice that takes up to {periods}",
            "retrain_every": every if value else "Never retrain",
        }.get(own, f"Set {name(key)} to {setting(value)}")


def name(key: str) -> str:
    """A dotted key, by its last words where those say enough."""
    known = {"truth.real": "the real share of a change", "seed": "chance (the seed)"}
    if key.startswith(("behaviour.", "institution.", "changes.")):
        return setting_name(key)
    return known.get(key, key)
