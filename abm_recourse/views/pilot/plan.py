"""The page of a plan: whether to run a pilot, and which."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from abm_recourse.views import names, words
from abm_recourse.views.page import Entry, KeyFigure, PageTable, Section, drawing
from abm_recourse.views.page.render import Page
from abm_recourse.views.period import capital
from abm_recourse.views.pilot.wording import PilotWording, chance, money
from abm_recourse.views.plots.canvas import title
from abm_recourse.views.style import GREY, colour

if TYPE_CHECKING:
    from abm_recourse.pilots.plan import Plan

_HEADLINES = {
    "launch": "Launch without a pilot",
    "stop": "Do not bother with a pilot or a launch",
    "unsettled": "No pilot that you can afford settles this",
}
_SETTLED = 0.85  # of choices that are right
_POWERS = {"power_booked": "finds the extra loans", "power_bad_rate": "shows whether they pay"}


def page(plan: "Plan") -> Page:
    say, manifest = PilotWording(plan.manifest), plan.manifest
    shown = plan.best or manifest["designs"][-1]
    which = "this pilot" if plan.best else f"the largest pilot, of {say.size(shown)}"
    why = (
        f"On what is known today, the chance that a launch pays is "
        f"{chance(manifest['gain']['chance'])}. With {which}, the choice would be right in "
        f"{chance(shown['right'])} of cases."
    )
    if plan.best and shown["right"] < _SETTLED:
        why += " So it is worth its cost, but is unlikely to settle the question."
    worth, cost = money(shown["worth"]), money(shown["cost"])
    figures = [
        say.gain(),
        KeyFigure(money(plan.worth_of_knowing), "is the worth of knowing every unknown exactly"),
        KeyFigure(worth, f"is the worth of {which}", f"it costs {cost}"),
        *(KeyFigure(chance(shown[x]), f"chance that its log {y}") for x, y in _POWERS.items()),
    ]
    rows = [
        [capital(names.title(key)), names.choices(key, ends, say.period), _within(shown, key)]
        for key, ends in say.question["unknowns"].items()
    ]
    narrowed = PageTable(["Unknown", "Now", "Then, to within"], rows)
    tangled = [
        f"A pilot cannot tell {names.title(a)} from {names.title(b)}. It learns them together."
        for a, b in plan.tangled
    ]
    return Page(
        subject=f"A pilot of advice on {say.source}",
        headline=_HEADLINES.get(plan.verdict) or f"Run a pilot of {say.size(shown)}",
        answer={"Why": why, "What to do": _to_do(plan, say)},
        cautions=[*tangled, *say.scenario["notes"]],
        figures=figures,
        aside=Section("narrow", "What it would learn", [narrowed]),
        assumed=say.assumed(),
        evidence=partial(_evidence, plan, say),
    )


def _within(design: Mapping[str, float], key: str) -> str:
    size, is_share = design[f"within.{key}"], names.unit(key) in ("share", "points")
    return f"±{words.number(100 * size, 2)} points" if is_share else f"±{words.number(size, 2)}"


def _to_do(plan: "Plan", say: PilotWording) -> str:
    if plan.best:
        intake, share = say.period.span(plan.best["intake"]), words.percent(say.question["share"])
        return (
            f"Enrol the eligible as they are declined, for about {intake}. Offer advice to a "
            f"random {share}, and follow both arms until {say.period.one} {plan.best['steps']}."
        )
    if beyond := [row for row in plan.manifest["designs"] if row["net"] > 0]:
        least = min(beyond, key=lambda row: row["spent"])
        return f"A pilot of {say.size(least)} would pay, but must spend {money(least['spent'])}."
    side = "launch" if plan.manifest["gain"]["mean"] > 0 else "leave things as they are"
    return f"No pilot is worth its cost. On average it is better to {side}."


def _evidence(plan: "Plan", say: PilotWording) -> Iterator[Section]:
    titles = {key: f"Its log {what}" for key, what in _POWERS.items()} | {"net": "Worth less cost"}
    sizes = sorted(set(plan.designs["people"]))
    with drawing.style():
        panels = [drawing.panel() for _ in titles]
        for ax, (key, heading) in zip(panels, titles.items(), strict=True):
            for at, (_, rows) in enumerate(plan.designs.groupby("steps")):
                label = say.period.span(int(rows["steps"].iloc[0]))
                ax.plot(rows["people"], rows[key], "o-", color=colour(at), label=label, ms=3)
            title(ax, heading)
            ax.set(xlabel="people", xscale="log", xticks=sizes[:: 1 + len(sizes) // 5])
            ax.xaxis.set_major_formatter("{x:,.0f}")
            ax.minorticks_off()
            ax.yaxis.set_major_formatter("{x:,.0f}" if key == "net" else "{x:.0%}")
            if key == "net":
                ax.axhline(0, color=GREY, lw=0.8)
            else:
                ax.set_ylim(0, 1.03)
        figure = drawing.of([panels], "Each is an average over the unknowns.")
    keys = list(say.question["unknowns"])
    heads = ["pilot", *_POWERS.values(), *map(names.title, keys), "worth", "cost", "net"]
    table: list[list[str | Entry]] = [
        [
            Entry(say.size(row), strong=row is plan.best),
            *(chance(row[key]) for key in _POWERS),
            *(_within(row, key) for key in keys),
            *(money(row[key], signed=key == "net") for key in ("worth", "cost", "net")),
        ]
        for row in plan.manifest["designs"]
    ]
    terms = plan.manifest["terms"]
    about = (
        f"About {terms['flow']:,.0f} eligible people are declined in a {say.period.one}, and a "
        "pilot must fill in half of its length. A loan breaks even at a bad rate of "
        f"{words.share(terms['break_even'])}. An unknown is found to within the figure shown in "
        "95% of pilots. Worth is what the better choice adds, on average. Cost includes putting "
        "off a launch."
    )
    yield Section("designs", "Each size and length", [about, figure, PageTable(heads, table)])
    yield from say.ending()
