"""What the pages of a plan and of its log both say."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from abm_recourse.views import assumptions, names, record, words
from abm_recourse.views.page import KeyFigure, Section
from abm_recourse.views.period import Period

money = partial(words.number, rough=True)


def chance(value: float) -> str:
    return "over 99%" if value > 0.99 else "under 1%" if value < 0.01 else f"{value:.0%}"


class PilotWording:
    def __init__(self, manifest: Mapping[str, Any]) -> None:
        self._manifest = manifest
        self.question, self.scenario = manifest["question"], manifest["scenario"]
        self.period = Period(self.scenario["period"])
        self.horizon = self.period.span(self.scenario["steps"])
        self.source: str = self.scenario["data"]["source"]

    def size(self, design: Mapping[str, Any]) -> str:
        return f"{design['people']:,} people for {self.period.span(design['steps'])}"

    def gain(self) -> KeyFigure:
        gain = self._manifest["gain"]
        mean, low, high = (money(gain[x], signed=True) for x in ("mean", "low", "high"))
        subject = f"in profit from a launch, over {self.horizon}"
        return KeyFigure(mean, subject, f"95% interval {low} to {high}")

    def assumed(self) -> list[tuple[str, str]]:
        ranges = self.question["unknowns"].items()
        spans = [f"{names.title(key)} {names.choices(key, x, self.period)}" for key, x in ranges]
        arms = (
            f"A random {words.percent(self.question['share'])} of its people are offered advice, "
            "and the lender keeps its model. A launch offers it to all the eligible."
        )
        return [
            ("Before the pilot", f"Any value was as likely as another: {names.listing(spans)}."),
            ("The pilot", arms),
            *(self.scenario.get("assumptions") or ()),
        ]

    def ending(self) -> Iterator[Section]:
        yield from assumptions.sections(self.assumed(), [], self.period)
        yield record.again(self._manifest, "pilot", [self.scenario["data"]])
