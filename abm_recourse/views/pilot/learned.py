"""The page of a pilot's log: what it shows, what is now believed, and what to do."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from abm_recourse.pilots.designs import SURE
from abm_recourse.views import names, words
from abm_recourse.views.page import Entry, KeyFigure, PageTable, Section, drawing
from abm_recourse.views.page.render import Page
from abm_recourse.views.period import Period, capital
from abm_recourse.views.pilot.wording import PilotWording, chance
from abm_recourse.views.plots.canvas import along
from abm_recourse.views.style import BLUE, GREY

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
    "launch": "launch",
    "stop": "stop, and do not launch",
    "misfit": "the scenario cannot produce this log, so there is no estimate",
}
_UNSEEN = (
    "A mistake in the scenario that leaves the log's counts as they are. It would be put down to "
    "the unknowns, and no interval covers it."
)


def carry_on(until: int | str, period: Period) -> str:
    return f"Carry on until {until if isinstance(until, str) else f'{period.one} {until}'}"


def page(learned: "Learned") -> Page:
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
    believed = []
    for key, belief in manifest["unknowns"].items():
        rounded = (float(f"{belief[x]:.3g}") for x in ("mean", "low", "high"))
        mean, low, high = (names.worded(key, x, say.period) for x in rounded)
        believed.append((capital(names.title(key)), mean, f"{low} to {high}"))
    table = PageTable(["Unknown", "Mean", "95% interval"], believed)
    uneven = (
        f"{manifest['people']['offered']:,} of {size['people']:,} were offered advice, and the "
        f"plan was {words.percent(say.question['share'])}. If rows were lost or the draw was not "
        "followed, the arms cannot be compared."
    )
    return Page(
        subject=f"The log of a pilot of {say.size(size)}",
        headline=_headline(learned, say),
        answer={
            "The log alone": _alone(learned),
            "With the simulation": _why(learned, say),
            "What would change it": _UNSEEN * bool(believed),
        },
        cautions=[*[uneven] * (not learned.arms_as_planned), *say.scenario["notes"]],
        figures=[*figures, say.gain()] if believed else figures,
        aside=Section("believed", "What is now believed", [table]) if believed else None,
        assumed=say.assumed(),
        evidence=partial(_evidence, learned, say),
    )


def _headline(learned: "Learned", say: PilotWording) -> str:
    if learned.until is not None:
        return carry_on(learned.until, say.period)
    gain = learned.manifest["gain"]
    unsure = bool(gain) and 1 - SURE < gain["chance"] < SURE
    return capital("on balance, " * unsure + _HEADLINES[learned.verdict])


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


def _alone(learned: "Learned") -> str:
    manifest, effects = learned.manifest, learned.effects
    if not learned.shows_effect:
        early = manifest["steps"] < manifest["planned"]["steps"]
        doubt = "It is too early to say" if early else "It does not show"
        return f"{doubt} that the offer changed the number of loans."
    if effects["effect"]["booked"] < 0:
        return "The offer clearly led to fewer loans."
    risk = "It does not show whether they go bad too often to pay."
    if effects["low"]["extra_bad_rate"] > manifest["break_even"]:
        risk = "They go bad too often to pay."
    elif effects["high"]["extra_bad_rate"] < manifest["break_even"]:
        risk = "They go bad seldom enough to pay, before the programme's costs."
    return f"The offer clearly led to more loans. {risk}"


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
        return f"{pays} The scenario ends here, so it cannot value a longer pilot."
    return f"{pays} What a longer pilot would add {more} its cost."


def _range(count: Mapping[str, float]) -> str:
    return " to ".join(dict.fromkeys(f"{count[end]:,.0f}" for end in ("low", "high")))


def _evidence(learned: "Learned", say: PilotWording) -> Iterator[Section]:
    people, planned = learned.manifest["people"], learned.manifest["planned"]
    heads = ["", *(f"{capital(x)} ({people[arm]:,})" for arm, x in _ARMS.items()), "Effect"]
    rows: list[list[str | Entry]] = [
        [capital(_OUTCOMES[str(name)]), *(words.share(row[x]) for x in _ARMS), _effect(name, row)]
        for name, row in learned.effects.to_dict("index").items()
    ]
    about = (
        "Everyone counts in the arm that they were drawn for, whatever they did: those who act "
        "are the better risks. A bad rate is for a loan's whole life. A young loan counts only as "
        "far as its default would have shown by now, by the scenario's timing. Each 95% interval "
        f"is for one outcome at one reading. The plan was for {say.size(planned)}. At any other "
        "time, an effect on loans must be 99.9% sure, so that looking often finds none by luck."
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
                ax.set(xlim=span, yticks=[])
                along(ax, key, say.period)
            figure = drawing.of([panels])
        yield Section("unknowns", "Each unknown", [figure])

    heads = [""]
    counts: dict[str, list[str]] = {}
    for x in learned.manifest["fit"]:
        name = f"{capital(_ARMS[x['arm']])}: {_OUTCOMES[x['outcome']]}"
        counts.setdefault(name, [name]).extend([f"{x['log']:,}", _range(x)])
    for steps in learned.fit["within"].unique().tolist():
        heads += [f"In the log, within {say.period.span(steps)}", "Simulated"]
    about = (
        "People, by the time since their decline, beside what 95% of simulated logs have: at the "
        "end, and at the earlier time that fits worst. The chance of so large a gap is "
        f"{chance(learned.manifest['fit_p_value'])}, and under 1% is a misfit."
    )
    table = PageTable(heads, list(counts.values()))
    yield Section("fit", "The log beside the simulation", [about, table])
    yield from say.ending()
