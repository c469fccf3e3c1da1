"""The page of a pilot's log: what it shows, what is now believed, and what to do."""

import math
import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from abm_recourse.views import words
from abm_recourse.views.names import axis_name, setting_name
from abm_recourse.views.page import Entry, KeyFigure, Page, PageTable, Section, drawing, render
from abm_recourse.views.period import Period, capital
from abm_recourse.views.pilot.wording import PilotWording, between, chance
from abm_recourse.views.style import BLUE, GREY, literal

if TYPE_CHECKING:
    from abm_recourse.pilots.learned import Learned

_OUTCOMES = {
    "enrolled": "took advice up",
    "reapplied": "applied again",
    "booked": "got a loan",
    "defaulted": "defaulted so far",
    "bad_rate": "bad rate of their loans",
    "extra_bad_rate": "bad rate of the extra loans",
}
_ARMS = {"offered": "offered advice", "control": "not offered"}
_HEADLINES = {
    "launch": "Launch",
    "stop": "Stop, and do not launch",
    "misfit": "The scenario cannot produce this log, so there is no estimate",
}


def text(learned: "Learned") -> str:
    return render.as_text(_page(learned))


def write(learned: "Learned", path: str | os.PathLike[str]) -> Path:
    render.write(_page(learned), path)
    return Path(path)


def carry_on(until: int | str, period: Period) -> str:
    return f"Carry on until {until if isinstance(until, str) else f'{period.one} {until}'}"


def _page(learned: "Learned") -> Page:
    say, manifest = PilotWording(learned.manifest), learned.manifest
    size = {"people": sum(manifest["people"].values()), "steps": manifest["steps"]}
    effects = learned.effects.to_dict("index")
    figures = [
        _figure("enrolled", effects["enrolled"], "in the share who took advice up"),
        _figure("booked", effects["booked"], "in the share who got a loan"),
    ]
    if math.isfinite(effects["extra_bad_rate"]["effect"]):
        beside = f"a loan breaks even at {words.share(manifest['break_even'])}"
        bad = _figure("extra_bad_rate", effects["extra_bad_rate"], "of the extra loans will go bad")
        figures.append(bad._replace(beside=beside))
    believed = [
        [capital(setting_name(key)), words.number(x["mean"], 2), between(x)]
        for key, x in manifest["unknowns"].items()
    ]
    aside = Section("believed", "What is now believed", [PageTable(["", "mean", "95%"], believed)])
    uneven = (
        f"{manifest['people']['offered']:,} of {size['people']:,} were offered advice, and the "
        f"plan was {words.percent(say.question['share'])}. If rows were lost or the draw was not "
        "followed, the arms cannot be compared."
    )
    return Page(
        subject=f"The log of a pilot of {say.size(size)}",
        headline=_HEADLINES.get(learned.verdict) or carry_on(learned.until or 0, say.period),
        answer={"The log alone": _alone(learned, say), "With the simulation": _why(learned, say)},
        cautions=[*[uneven] * (not learned.arms_as_planned), *say.scenario["notes"]],
        figures=[*figures, say.gain()] if believed else figures,
        aside=aside if believed else None,
        assumed=say.assumed(),
        evidence=partial(_evidence, learned, say),
    )


def _effect(outcome: object, row: Mapping[Any, float]) -> Entry:
    ends = [row[x] for x in ("effect", "low", "high")]
    if not math.isfinite(ends[0]):
        return Entry(words.NONE)
    if outcome == "extra_bad_rate":
        effect, low, high = map(words.share, ends)
        return Entry(effect, f"{low} to {high}")
    places = 1 if ends[2] - ends[1] > 0.01 else 2
    effect, low, high = (f"{100 * x:+.{places}f}".replace("-", "−") for x in ends)
    return Entry(f"{effect} points", f"{low} to {high}")


def _figure(outcome: str, row: Mapping[Any, float], subject: str) -> KeyFigure:
    entry = _effect(outcome, row)
    return KeyFigure(entry.text, subject, f"95% interval {entry.small}")


def _alone(learned: "Learned", say: PilotWording) -> str:
    planned = learned.manifest["planned"]
    if learned.shows_effect:
        more = learned.effects["effect"]["booked"] > 0
        found = f"The offer clearly led to {'more' if more else 'fewer'} loans."
    elif learned.manifest["steps"] < planned["steps"]:
        found = "It is too early to say that the offer changed the number of loans."
    else:
        found = "It does not show that the offer changed the number of loans."
    return (
        f"{found} The plan was for {say.size(planned)}. A look at any other time must be 99.9% "
        "sure, so that looking often finds nothing by luck."
    )


def _why(learned: "Learned", say: PilotWording) -> str:
    manifest = learned.manifest
    if learned.verdict == "misfit":
        worst = max(
            manifest["fit"],
            key=lambda x: abs(x["log"] - x["mean"]) / (x["high"] - x["low"] + 2),
        )
        return (
            f"Within {say.period.span(worst['within'])} of their decline, {worst['log']:,} of "
            f"those {_ARMS[worst['arm']]} {_OUTCOMES[worst['outcome']]}. At its closest the "
            f"simulation gives {_range(worst)}. Widen the unknowns' ranges, add one, or mend the "
            "scenario."
        )
    more = "is worth" if learned.verdict == "carry_on" else "is not worth"
    pays = f"The chance that a launch pays is {chance(manifest['gain']['chance'])}."
    if manifest["steps"] >= say.scenario["steps"]:
        return f"{pays} The simulation follows nobody for longer than this."
    return f"{pays} What a longer pilot would add {more} its cost."


def _range(count: Mapping[str, float]) -> str:
    return " to ".join(dict.fromkeys(f"{count[end]:,.0f}" for end in ("low", "high")))


def _evidence(learned: "Learned", say: PilotWording) -> Iterator[Section]:
    people = learned.manifest["people"]
    heads = ["", *(f"{name} ({people[arm]:,})" for arm, name in _ARMS.items()), "effect"]
    rows: list[list[str | Entry]] = [
        [capital(_OUTCOMES[str(name)]), *(words.share(row[x]) for x in _ARMS), _effect(name, row)]
        for name, row in learned.effects.to_dict("index").items()
    ]
    about = (
        "Everyone counts in the arm that they were drawn for, whatever they did: those who act "
        "are the better risks. A bad rate is for a loan's whole life. A young loan counts only as "
        "far as its default would have shown by now, by the scenario's timing. Each 95% interval "
        "is for one outcome at one reading."
    )
    yield Section("log", "What the log alone shows", [about, PageTable(heads, rows)])

    if len(learned.draws):
        with drawing.style():
            panels = []
            for key, ends in say.question["unknowns"].items():
                panels.append(ax := drawing.panel())
                span = ends["low"], ends["high"]
                ax.hist(learned.draws[key], 30, range=span, density=True, color=BLUE, label="now")
                ax.axhline(1 / (span[1] - span[0]), color=GREY, label="before the pilot")
                ax.set(xlabel=literal(axis_name(key)), xlim=span, yticks=[])
            figure = drawing.of([panels[at : at + 3] for at in range(0, len(panels), 3)])
        yield Section("unknowns", "Each unknown", [figure])

    heads = [""]
    counts: dict[str, list[str]] = {}
    for x in learned.manifest["fit"]:
        name = f"{capital(_ARMS[x['arm']])}: {_OUTCOMES[x['outcome']]}"
        counts.setdefault(name, [name]).extend([f"{x['log']:,}", _range(x)])
    for steps in learned.fit["within"].unique().tolist():
        heads += [f"within {say.period.span(steps)}", "simulated"]
    about = (
        "People, by the time since their decline, beside what 95% of simulated logs have. The "
        "chance of so large a gap from the closest simulation is "
        f"{chance(learned.manifest['fit_p_value'])}, and under 1% is a misfit."
    )
    table = PageTable(heads, list(counts.values()))
    yield Section("fit", "The log beside the simulation", [about, table])
    yield say.repeat()
