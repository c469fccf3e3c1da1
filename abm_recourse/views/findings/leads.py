"""The figures that lead the findings, each beside what it should be read against."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from abm_recourse.studies.results import Results
from abm_recourse.views.findings import break_even
from abm_recourse.views.names import listing, setting_name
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


class Topic(NamedTuple):
    metric: str
    subject: str  # follows the figure
    beside: Callable[[Results], str] = lambda cell: ""  # its control, floor or yardstick
    warning: str = ""
    is_effect: bool = True  # or else its own value, which the control lacks


def _mean(cell: Results, metric: str, world: str = "recourse") -> str:
    return estimate(cell.level(metric, world), about(metric, cell.own_metrics)).text


def _against_control(metric: str, cell: Results) -> str:
    return f"{_mean(cell, metric)}, against {_mean(cell, metric, 'control')} without advice"


def _quota(cell: Results) -> str:
    """Why a lender with limited places shows no effect on the share that it accepts."""
    keys = [key for key in ("accept_rate", "capacity") if key in cell.settings["institution"]]
    return f"institution.{keys[0]} limits the places" if keys else ""


def _acceptance(cell: Results) -> str:
    text = "; ".join(filter(None, (_against_control("accept_rate", cell), _quota(cell))))
    if cell.measured("swap_out") and (worse_off := cell.effect("swap_out")["effect"]):
        text += f"; {share(worse_off)} are accepted only without it"
    return text


def _people_with_a_promise_kept(cell: Results) -> str:
    kept = share(cell.requests.with_one_kept / cell.requests.promised)
    text = f"{kept} of those people had at least one kept"
    if undone := cell.requests.undone:
        text += f"; it leaves out {count(undone, 'move')} undone by people's own circumstances"
    return text


def _money(metric: str) -> Topic:
    subject = f"in {about(metric).title.lower()}, summed over the run"
    return Topic(metric, subject, partial(_against_control, metric))


def _sampling_floor(cell: Results) -> str:
    if not cell.measured("domain_mmd"):
        return ""
    squared = cell.by_seed("domain_mmd").to_numpy() ** 2
    floor = math.sqrt(np.nanmean(squared - cell.by_seed("domain_excess")).clip(min=0))
    distance = math.sqrt(np.nanmean(squared))
    return f"domain_mmd is {number(distance, 2)}, where sampling alone gives {number(floor, 2)}"


def _refit(cell: Results) -> str:
    if not cell.measured("refit_disagreement", "control"):
        return ""
    refit = _mean(cell, "refit_disagreement", "control")
    return f"a refit on resampled records, with no recourse, changes {refit}"


def _changed_either_way(cell: Results) -> str:
    changed = f"{share(cell.effect('twin_disagreement')['effect'])} of decisions change either way"
    return "; ".join(filter(None, (_quota(cell), changed, _refit(cell))))


def _against_the_book(cell: Results) -> str:
    if not cell.measured("book_bad_rate", "control"):
        return ""
    return f"against {_mean(cell, 'book_bad_rate', 'control')} of the loans made without advice"


def _why_not_helped(cell: Results) -> str:
    reasons = cell.requests.refusals.most_common(1)
    return f"for most of the others, {reasons[0][0]}" if reasons else ""


# In order. Of each group the first that was recorded leads; the rest are for older or leaner runs.
_TOPICS = (
    [Topic("booked", "in the number of loans", partial(_against_control, "booked"))],
    [
        Topic(
            "extra_bad_rate",
            "of the extra loans are expected to default",
            _against_the_book,
        )
    ],
    [Topic("extra_profit", "of profit on the extra loans, before the programme's costs")],
    [Topic("accept_rate", "in the share of people accepted", _acceptance)],
    [
        Topic(
            "bad_rate",
            "in the share of those accepted whose outcome is bad",
            partial(_against_control, "bad_rate"),
        ),
        Topic(
            "default_rate",
            "in the share of those accepted who are expected to default",
            partial(_against_control, "default_rate"),
        ),
    ],
    [
        Topic(
            "reliability",
            "of promises were kept, where people did all that was asked",
            _people_with_a_promise_kept,
            is_effect=False,
        )
    ],
    [Topic("success_rate", "of requests could be helped at all", _why_not_helped, is_effect=False)],
    [_money("profit")],
    [_money("expected_loss")],
    [
        Topic(
            "domain_excess",
            "of shift in those with a good outcome, beyond chance (squared MMD)",
            _sampling_floor,
        ),
        Topic(
            "domain_mmd",
            "of distance between the people with a good outcome and their start (MMD)",
            warning="Any move makes this positive: only domain_excess can show a shift.",
        ),
    ],
    [
        Topic(
            "twin_tightening",
            "in the share of the original applicants that the retrained model rejects",
            _changed_either_way,
        ),
        Topic(
            "twin_disagreement",
            "of the original applicants are decided differently by the retrained model",
            _refit,
            warning="Any refit makes this positive, even with no recourse.",
        ),
    ],
)


@dataclass(frozen=True, eq=False)
class CellReading:
    """A topic's answer in one cell."""

    topic: Topic
    cell: Results
    estimate: Estimate

    @property
    def _none(self) -> bool:
        return self.topic.is_effect and not self.estimate.value and not self.estimate.interval

    @property
    def beside(self) -> str:
        nothing_to_add = self._none and not self.cell.requests.anyone_acted
        return "" if nothing_to_add else self.topic.beside(self.cell)

    @property
    def verdict(self) -> str:
        if self.estimate.seeds == 1:
            return "one run only"
        if self._none:
            return "none in any run"
        if not self.estimate.interval:
            return "the same in every run"
        metric = about(self.topic.metric, self.cell.own_metrics)
        if not self.topic.is_effect or not has_verdict(metric):
            return ""
        if self.estimate.clear:
            return "clear"
        return "no shift found" if metric == about("domain_excess") else "may be chance"


@dataclass(frozen=True, eq=False)
class Lead:
    topic: Topic
    readings: list[CellReading]  # of the cells that measured it

    @property
    def ends(self) -> list[CellReading]:
        """The lowest and the highest, or the only one."""
        ordered = sorted(self.readings, key=lambda reading: reading.estimate.value)
        return [ordered[0], ordered[-1]][: len(ordered)]

    @property
    def figure(self) -> str:
        """One value, or the range."""
        return spread([reading.estimate for reading in self.readings])

    @property
    def break_even(self) -> list[str]:
        """Sentences, if the real share of a change was swept."""
        cells = [reading.cell for reading in self.readings]
        return break_even.sentences(self.topic.metric, cells)

    @property
    def remark(self) -> str:
        if self.topic.warning:
            return self.topic.warning
        cells = [reading.cell for reading in self.readings]
        if about(self.topic.metric, cells[0].own_metrics) != about("domain_excess"):
            return _sign_flip(self.readings) if self.topic.is_effect else ""
        if any(omits_sampling_error(cell) for cell in cells):
            return "The verdict is about this file only: every seed has the same people."
        return ""


def omits_sampling_error(cell: Results) -> bool:
    """As in a folder that was stored without resamples, or where all of them failed."""
    return cell.entry.get("seeds_share_rows", cell.data["fixed"]) and not cell.resamples


def _flips(readings: list[CellReading]) -> bool:
    values = [reading.estimate.value for reading in readings]
    return min(values, default=0) < 0 < max(values, default=0)


def _sign_flip(readings: list[CellReading]) -> str:
    """Names the keys that flip it while the others are held, or all if none does so alone."""
    clear = [reading for reading in readings if reading.estimate.clear]
    among = clear if _flips(clear) else readings
    if not _flips(among):
        return ""
    varied = list(among[0].cell.values)
    keys = []
    for key in varied:
        held = defaultdict(list)
        for reading in among:
            held[tuple(reading.cell.values[x] for x in varied if x != key)].append(reading)
        if any(map(_flips, held.values())):
            keys.append(key)
    doubt = "" if among is clear else ", though that may be chance"
    return f"The sign flips with {listing([setting_name(key) for key in keys or varied])}{doubt}."


def _lead(topic: Topic, cells: list[Results]) -> Lead | None:
    readings = []
    for cell in cells:
        row = (cell.effect if topic.is_effect else cell.level)(topic.metric)
        found = estimate(row, about(topic.metric, cell.own_metrics), digits=2)
        if found.seeds:
            readings.append(CellReading(topic, cell, found))
    return Lead(topic, readings) if readings else None


def _own_topics(metric: str) -> list[Topic]:
    subject = f'your own metric "{metric}"'
    return [
        Topic(metric, f"in {subject}", partial(_against_control, metric)),
        Topic(metric, f"is {subject}", is_effect=False),
    ]


def _first_answered(topics: list[Topic], cells: list[Results]) -> Iterator[Lead]:
    for topic in topics:
        if lead := _lead(topic, cells):
            yield lead
            return


def leads(cells: list[Results]) -> list[Lead]:
    own = list(dict.fromkeys(name for cell in cells for name in cell.own_metrics))
    groups = [[x for x in group if x.metric not in own] for group in _TOPICS]
    groups += map(_own_topics, own[:_MOST_OWN])
    return [lead for group in groups for lead in _first_answered(group, cells)]
