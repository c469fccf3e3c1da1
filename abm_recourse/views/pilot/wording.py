"""What the pages of a plan and of its log both say."""

from collections.abc import Mapping
from typing import Any

from abm_recourse.views import record, words
from abm_recourse.views.names import listing, setting_name
from abm_recourse.views.page import KeyFigure, Section
from abm_recourse.views.period import Period


def money(value: float, signed: bool = False) -> str:
    return words.number(float(f"{value:.3g}"), signed=signed)


def chance(value: float) -> str:
    return "over 99%" if value > 0.99 else "under 1%" if value < 0.01 else f"{value:.0%}"


def between(ends: Mapping[str, float]) -> str:
    return f"{words.number(ends['low'], 2)} to {words.number(ends['high'], 2)}"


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
        return KeyFigure(
            mean, f"from a launch, over {self.horizon}", f"95% between {low} and {high}"
        )

    def assumed(self) -> list[tuple[str, str]]:
        ranges = self.question["unknowns"].items()
        unknowns = listing([f"{setting_name(key)} from {between(x)}" for key, x in ranges])
        share = words.percent(self.question["share"])
        return [
            ("Before the pilot", f"Any value was as likely as another: {unknowns}."),
            ("All else", "It is as in the scenario, and no interval covers a mistake there."),
            (
                "The pilot",
                f"A random {share} of its people are offered advice. The lender keeps its model "
                "and its rules while it runs.",
            ),
            ("A launch", f"All the eligible are offered advice, and profit counts {self.horizon}."),
        ]

    def repeat(self) -> Section:
        return record.again(self._manifest, "pilot", [self.scenario["data"]])
