"""The figures of a study's first screen, each beside what it should be read against."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from abm_recourse.generators.base import REASONS
from abm_recourse.simulation.measures.loans import FUNNEL
from abm_recourse.studies.results import Results
from abm_recourse.views import names
from abm_recourse.views.page import Bar, Bars, KeyFigure, Section, SmallPrint
from abm_recourse.views.report import groups, people
from abm_recourse.views.report.outline import Outline, reading
from abm_recourse.views.style import BLUE, SKY
from abm_recourse.views.words import (
    Estimate,
    about,
    count,
    estimate,
    has_verdict,
    number,
    share,
    spread,
)

_MOST_OWN = 2  # of a user's own metrics
# The closed world's funnel, by the field of `Requests` that counts each stage.
_ASKED = {"made": "Asked for advice", "answered": "Given advice"}
_PROMISED = {"promises": "Did all of it", "kept": "Promise kept"}
_ON_REASONS = {"on_reasons": "Followed reasons", "accepted_on_reasons": "Then accepted"}


def sureness(found: Sequence[Estimate], signed: bool = True) -> str:
    """One setting's interval, or in how many an effect is clear."""
    if max(x.seeds for x in found) == 1:
        return "one run only"
    if len(found) == 1:
        (only,) = found
        doubt = ", which may be chance" * (signed and not only.clear)
        return f"95% interval {only.interval}{doubt}" if only.interval else "no spread between runs"
    clear = [x.value > 0 for x in found if x.clear]
    counts = {"up": sum(clear), "down": clear.count(False)}
    ways = [f"{way} in {many}" for way, many in counts.items() if many]
    told = f"clearly {' and '.join(ways)}" if ways else "clear in none"
    return f"{told} of {len(found)} settings" if signed else ""


class Leads:
    """Over the cells that the verdict is about. A line is left out if nothing measured it."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._cells = outline, outline.judged

    def read(self, metric: str, world: str = "effect", own: bool = False) -> list[Estimate]:
        cells = [cell for cell in self._cells if (metric in cell.own_metrics) == own]
        found = [reading(cell, metric, world, rough=True) for cell in cells]
        return [x for x in found if x.seeds]

    def span(self, metric: str, world: str = "effect") -> str:
        found = self.read(metric, world)
        return spread(found) if found else ""

    def _line(
        self, metric: str, subject: str, beside: str = "", world: str = "effect", own: bool = False
    ) -> KeyFigure | None:
        if not (found := self.read(metric, world, own)):
            return None
        signed = world == "effect" and (own or has_verdict(about(metric)))
        return KeyFigure(spread(found), subject, sureness(found, signed), beside)

    def _effect(self, metric: str, subject: str, beside: str = "") -> KeyFigure | None:
        without = self.span(metric, "control")
        return self._line(metric, f"{subject}, from {without} without advice", beside)

    def figures(self) -> list[KeyFigure]:
        own = list(dict.fromkeys(name for cell in self._cells for name in cell.own_metrics))
        lines = [
            self._effect("profit", "in profit"),
            self._approvals(),
            self._bad_rate(),
            self._helped(),
            self._promises(),
            self._worst_group(),
            self._shift_in_people(),
            self._shift_in_model(),
            *(
                self._line(name, f'in your own metric "{name}"', own=True)
                or self._line(name, f'is your own metric "{name}"', world="recourse", own=True)
                for name in own[:_MOST_OWN]
            ),
        ]
        return [line for line in lines if line]

    def _approvals(self) -> KeyFigure | None:
        policy = self._outline.focus.settings["institution"]
        quotas = [key for key in ("accept_rate", "capacity") if key in policy]
        beside = [f"institution.{key} limits the places" for key in quotas]
        if self._outline.lends:
            return self._effect("booked", "loans", "; ".join(beside))
        if any(x.value for x in self.read("swap_out")):
            beside.append(f"{self.span('swap_out')} are accepted only without advice")
        return self._effect("accept_rate", "in approvals", "; ".join(beside))

    def _bad_rate(self) -> KeyFigure | None:
        book, earned = self.span("book_bad_rate", "control"), self.span("extra_profit")
        against = f", against {book} of all loans without advice" if book else ""
        beside = f"they earn {earned} before the programme's costs"
        return (
            self._line("extra_bad_rate", f"of the extra loans default{against}", beside)
            or self._effect("bad_rate", "in the bad rate")
            or self._effect("default_rate", "in the default rate")  # in older folders
        )

    def _helped(self) -> KeyFigure | None:
        reasons = self._outline.focus.requests.refusals.most_common(1)
        beside = ""
        if reasons:
            proven = REASONS.get(reasons[0][0]) == "infeasible"
            why = "no permitted change is" if proven else "we found no change that is"
            beside = f"for most of the others, {why} enough"
        if not self._outline.lends:
            subject = "of requests can be helped at all"
            return self._line("success_rate", subject, beside, "recourse")

        def helped(cell: Results) -> object:
            return cell.by_seed("funnel_advised") / cell.by_seed("funnel_offered")

        found = [
            estimate(cell.interval(helped, "mean"), about("success_rate")) for cell in self._cells
        ]
        if not (found := [x for x in found if x.seeds]):
            return None
        subject = "of the declined who are offered advice can be helped at all"
        return KeyFigure(spread(found), subject, sureness(found, signed=False), beside)

    def _promises(self) -> KeyFigure | None:
        def total(name: str) -> int:
            return sum(getattr(cell.requests, name) for cell in self._cells)

        if not (found := self.read("reliability", "recourse")) or not total("promises"):
            return None
        sure = [sureness(found, signed=False)] if found[0].interval else []
        sure.append(f"{count(total('promises'), 'promise')} over all the runs")
        if lacking := sum(len(cell.runs) for cell in self._cells) - sum(x.seeds for x in found):
            sure.append(f"none in {count(lacking, 'run')}")
        beside = (
            f"{share(total('with_one_kept') / total('promised'))} of people had at least one kept"
        )
        if undone := total("undone"):
            beside += f"; it leaves out {count(undone, 'move')} undone by circumstances"
        subject = "of those who do all that was asked are then accepted: a promise kept"
        return KeyFigure(spread(found), subject, "; ".join(filter(None, sure)), beside)

    def _worst_group(self) -> KeyFigure | None:
        if not (ends := groups.worst_and_best(self._cells)):
            return None
        whose = "loans per person declined" if self._outline.lends else "approvals"
        clear = sum(gap.clear for gap in ends.gaps)
        apart = f"clear in {clear} of {len(ends.gaps)} settings" if ends.gaps[1:] else "clear"
        sure = f"the gap is {apart}" if clear else "the gap may be chance"
        subject = f'in {whose} for group "{ends.worst}", which fares worst'
        return KeyFigure(
            spread(ends.least), subject, sure, f'"{ends.best}" has {spread(ends.most)}'
        )

    @cached_property
    def moved(self) -> list[people.MovedFeature]:
        return people.moved(self._outline.focus)

    def _shift_in_people(self) -> KeyFigure | None:
        if not self.moved:
            return None
        most = self.moved[0]
        whose = "applicants'" if self._outline.lends else "people's"
        subject = f"shift in {whose} {most.name}, from {most.without}; no feature moves more"
        sure = sureness([most.effect])
        if self._cells[1:]:
            sure = f"with {names.of_cell(self._outline.focus)}"
        tests = [x.clear for x in self.read("domain_excess")]
        where = f" in {sum(tests)} of {len(tests)} settings" * (any(tests) and len(tests) > 1)
        shift = f"a clear shift{where}" if any(tests) else "no clear shift"
        beside = f"those with a good outcome show {shift}" * bool(tests)
        return KeyFigure(most.effect.text, subject, sure, beside)

    def _shift_in_model(self) -> KeyFigure | None:
        beside = [f"on balance {x} in rejections" for x in [self.span("twin_tightening")] if x]
        if refit := self.span("refit_disagreement", "control"):
            beside.append(f"refitting on a resample changes {refit}")
        subject = "of decisions change because advice has shifted the model"
        return self._line("twin_disagreement", subject, "; ".join(beside))

    def shifts(self) -> dict[str, int]:
        """In how many settings each thing that was measured has clearly moved."""
        metrics = {
            "approvals": "accept_rate",
            "those with a good outcome": "domain_excess",
            "the model": "twin_tightening",
        }
        found = {what: self.read(metric) for what, metric in metrics.items()}
        return {what: sum(x.clear for x in each) for what, each in found.items() if each}

    def funnel(self) -> Section | None:
        """The mean of a run, from the lowest setting to the highest."""
        if self._outline.lends:
            heading = "From a decline to a loan"
            stages = {x.title: self.read(x.name, "recourse") for x in FUNNEL.values()}
            stages["Extra loans"] = self.read("booked")
            means = {name: [x.value for x in found] for name, found in stages.items()}
            note = "People in a run. The extra loans are all those with advice less those without."
        else:
            heading, note = "From a rejection to a promise kept", "Requests in a run."
            means = {title: [] for title in (_ASKED | _PROMISED | _ON_REASONS).values()}
            for cell in self._cells:
                later = _ON_REASONS if cell.requests.on_reasons else _PROMISED
                for name, title in (_ASKED | later).items():
                    means[title].append(getattr(cell.requests, name) / len(cell.runs))
        if not (most := max(max(values, default=0) for values in means.values())):
            return None
        bars = []
        for name, values in ((name, values) for name, values in means.items() if values):
            low, high = np.clip([min(values), max(values)], 0, None) / most
            text = " to ".join(
                dict.fromkeys(number(x, 2, rough=True) for x in (min(values), max(values)))
            )
            bars.append(Bar(name, text, [(low, BLUE), (high - low, SKY)]))
        pale = " A pale end is the range over the settings." * bool(self._cells[1:])
        return Section("funnel", heading, [Bars(bars), SmallPrint(note + pale)])
