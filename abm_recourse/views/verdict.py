"""A `Verdict` in words, for any page."""

from functools import partial

from abm_recourse.simulation.measures.measure import Metric
from abm_recourse.studies.verdict import Gain, Verdict
from abm_recourse.views import names, words
from abm_recourse.views.names import listing
from abm_recourse.views.page import PageTable
from abm_recourse.views.period import Period, capital

_LIMITS = {
    "no_policy": "No policy that was tried meets the limits",
    "only_no_advice": "Only giving no advice meets the limits",
    "only_advice": "Only a policy with advice meets the limits",
}
_ABSENT = {
    "population.natural": "nobody recovers unaided",
    "institution.retrain_every": "the model is never retrained, so it cannot shift",
}


class VerdictWords:
    """`metric` is what is gained, and its title should fit inside a sentence."""

    def __init__(self, verdict: Verdict, metric: Metric, period: Period) -> None:
        self._verdict, self._metric, self._period = verdict, metric, period
        self._told = partial(names.told, period=period)
        money = metric.unit == "money"
        self._pays, self._loses = ("pays", "loses") if money else ("helps", "harms")
        self._gains = [gain for gain in verdict.gains if self.amount(gain).seeds]
        self._tried = words.count(len(verdict.gains), "setting")

    def amount(self, gain: Gain) -> words.Estimate:
        row = {"effect": gain.value, "low": gain.low, "high": gain.high, "seeds": 1}
        found = words.estimate(row, self._metric._replace(signed=True), rough=True)
        return found._replace(clear=bool(gain.sign))

    def _count(self, sign: int) -> int:
        return sum(gain.sign == sign for gain in self._gains)

    def _value(self, value: float) -> str:
        """Of the unknown that it depends on."""
        rounded = float(f"{value:.2g}" if abs(value) < 1 else f"{value:.3g}")
        return names.worded(str(self._verdict.unknown), rounded, self._period)

    def headline(self, advice: str = "advice") -> str:
        """One sentence, without its capital and its full stop."""
        verdict, pays, loses = self._verdict, self._pays, self._loses
        if verdict.kind in _LIMITS:
            return _LIMITS[verdict.kind]
        if verdict.kind == "does_nothing":
            return f"{advice} does nothing here"
        if verdict.kind in ("pays", "loses"):
            gains = [x for x in self._gains if x.value] if verdict.gains[1:] else [verdict.gain]
            size = words.spread([self.amount(gain) for gain in gains if gain])
            verb = pays if verdict.kind == "pays" else loses
            return f"{advice} {verb}: it changes {self._metric.title} by {size}"
        if verdict.kind == "depends":
            unknown, crossing = names.title(str(verdict.unknown)), verdict.break_even
            if not crossing:
                return f"whether {advice} {pays} depends on {unknown}"
            edge, others = self._value(crossing.value), self._told(crossing.where)
            condition = f"{unknown} is {'above' if crossing.pays_above else 'below'} about {edge}"
            if verdict.unknown == "truth.real" and crossing.pays_above:
                condition = (
                    f"over {edge} of what people change is real, and not just a better score"
                )
            return f"{advice} {pays} only if {condition}" + f", with {others}" * bool(others)
        good, bad = self._count(1), self._count(-1)
        if bool(good) == bool(bad) or good + bad == len(verdict.gains):
            return f"too few runs to say whether {advice} {pays}"
        verb = pays if good else loses
        return f"{advice} {verb} in {good or bad} of {self._tried}, with too few runs to say more"

    def why(self, rival: str) -> str:
        """The gain on average, and at its ends."""
        if not self._verdict.gain or not (mean := self.amount(self._verdict.gain)).seeds:
            return ""
        interval = f" (95% interval {mean.interval})" * bool(mean.interval)
        text = f"Against {rival}, advice changes {self._metric.title} by {mean.text}"
        if len({self.amount(gain).text for gain in self._gains}) < 2:
            return f"{text}{interval}."
        ends = (pick(self._gains, key=lambda gain: gain.value) for pick in (min, max))
        low, high = (f"{self.amount(x).text} with {self._told(x.where)}" for x in ends)
        return f"{text} on average{interval}: from {low}, to {high}."

    def what_would_change_it(self) -> str:
        verdict, said = self._verdict, []
        keys = list(verdict.gains[0].where) if verdict.gains[1:] else []
        if crossing := verdict.break_even:
            unknown = capital(names.title(str(verdict.unknown)))
            others = [names.title(key) for key in keys if key != verdict.unknown]
            over = f", averaged over {listing(others)}" * bool(others)
            if crossing.where:
                over = f", with {self._told(crossing.where)}"
            ends = " to ".join(map(self._value, (crossing.low, crossing.high)))
            edge = f"{self._value(crossing.value)} (95% interval {ends})"
            said.append(f"{unknown}: the break-even is {edge}{over}.")
        elif verdict.kind in ("pays", "loses") and keys:
            said.append(f"It holds at every value tried of {listing([*map(names.title, keys)])}.")
        if verdict.kind == "depends" and (hopeless := self._never_pays(keys)):
            said.append(f"With {listing(hopeless, 'or')}, it never clearly {self._pays}.")
        if fixed := [self._fixed(key, value) for key, value in verdict.assumed.items()]:
            said.append(f"Assumed, and not varied: {'; '.join(fixed)}.")
        return " ".join(said)

    def _never_pays(self, keys: list[str]) -> list[str]:
        """Values of the unknowns that no break-even covers."""
        keys = [
            key for key in keys if not (self._verdict.break_even and key == self._verdict.unknown)
        ]
        tried = dict.fromkeys((key, gain.where[key]) for key in keys for gain in self._gains)
        paying = {item for gain in self._gains if gain.sign > 0 for item in gain.where.items()}
        return [self._told(dict([x])) for x in tried if x not in paying][:3]

    def _fixed(self, key: str, x: object) -> str:
        return _ABSENT.get(key) or self._told({key: x})

    def table(self) -> PageTable:
        """The gain in each setting of the unknowns. It is bold where it is sure."""
        gains = self._verdict.gains if self._verdict.gains[1:] else ()
        rows = [(capital(self._told(x.where)), self.amount(x)) for x in gains]
        return PageTable(("Where", f"Change in {self._metric.title}"), rows, rest="verdict.gains")
