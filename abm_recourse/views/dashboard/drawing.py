"""The board's parts as HTML. Plots are SVG from a template, which takes milliseconds to fill."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.simulation.people.individual import STATES
from abm_recourse.studies.period import Period
from abm_recourse.views import style
from abm_recourse.views.dashboard import story
from abm_recourse.views.dashboard.projection import CROWD, Projection
from abm_recourse.views.dashboard.run import Run
from abm_recourse.views.dashboard.scales import Scale

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["count"] = "{:,.0f}".format
_TEMPLATES.filters["zip"] = zip
_TEMPLATES.filters["percent"] = lambda share: f"{100 * share:.2f}%"


def _fill(macro: str, **values: Any) -> str:
    return str(getattr(_TEMPLATES.get_template("board.jinja").module, macro)(**values))


def _path(lines: Iterable[Floats]) -> str:
    """SVG path data for lines through places from 0 to 1."""
    return "".join(
        "M" + " ".join(f"{x:.4f},{1 - y:.4f}" for x, y in line.tolist()) for line in lines
    )


def cycle(run: Run, table: pd.DataFrame) -> str:
    world, history = run.world, table[table["world"] == "recourse"]
    return _fill(
        "cycle",
        now=history.iloc[-1],
        control=table.iloc[-1],
        retrained=history["retrained"].sum(),
        steps=world.config.steps,
        period=Period(world.config.period),
    )


def people(run: Run, projection: Projection, person: int | None) -> str:
    world, shown = run.world, run.shown()
    if person is not None and world.people.present[person]:
        shown = np.union1d(shown, [person])
    places = projection.place(world.people.rows[shown], shown).clip(0, 1)
    states = world.states(shown)
    order = [at for at in states.argsort(kind="stable") if not np.isnan(places[at]).any()]
    dots = [(int(shown[at]), STATES[states[at]], *places[at].tolist()) for at in order]

    paths = {"past": "", "recent": "", "followed": ""}
    if run.paths:
        who, before, after = (np.concatenate(column) for column in zip(*run.paths, strict=True))
        ends = np.stack([projection.place(rows, who) for rows in (before, after)], 1).clip(0, 1)
        known = ~np.isnan(ends).any(axis=(1, 2)) & world.people.present[who]
        recent = np.arange(len(who)) >= len(who) - len(run.paths[-1].people)
        kinds = {"past": ~recent, "recent": recent, "followed": who == person}
        paths = {kind: _path(ends[these & known]) for kind, these in kinds.items()}

    present = np.flatnonzero(world.people.present)
    crowd = world.people.rows[present[world.streams.sample("shown", present, CROWD)]]
    first = projection.boundary(world.start.classifier, run.first_bar, crowd)
    current = projection.boundary(run.decider, world.institution.decisions.threshold, crowd)
    return _fill(
        "people",
        scales=projection.scales,
        dots=dots,
        person=person,
        present=len(present),
        paths=paths,
        first=_path(first.lines),
        current=_path(current.lines),
        accepted=_path(current.accepted),
        exact=projection.exact,
    )


def life(run: Run, person: int | None) -> str:
    if person is None:
        return _fill("no_story", started=run.world.now > 0)
    world = run.world
    return _fill(
        "story",
        person=person,
        state=STATES[world.states(np.array([person]))[0]],
        held_out=not world.people.may_act[person],
        hearsay=story.moved_on_hearsay(world, person),
        episodes=story.episodes(world, person),
        period=Period(world.config.period),
    )


class _Series(NamedTuple):
    label: str
    look: str
    values: Floats


def charts(run: Run, table: pd.DataFrame) -> str:
    world, control = (table[table["world"] == name] for name in ("recourse", "control"))
    # The axis grows in jumps, so that a line is seen to advance along it.
    span = max(min(run.world.config.steps, 20 * (run.world.now // 20 + 1)), 1)
    steps = Scale.numbers(Period(run.world.config.period).heading, 0, span, whole=True, most=5)

    def pair(metric: str) -> list[_Series]:
        return [
            _Series("With advice", "recourse", world[metric].to_numpy(float)),
            _Series("Control", "control", control[metric].to_numpy(float)),
        ]

    promises = [
        _Series("Kept", "recourse", world["promises_kept"].to_numpy(float)),
        _Series("Broken", "broken", world["promises_broken"].to_numpy(float)),
        _Series("Control", "control", control["promises_kept"].to_numpy(float)),
    ]
    domain, model = style.describe("domain_mmd"), style.describe("disagreement")
    promised = "People who did all that was asked, then were accepted (kept) or not (broken). "
    promised += "The control promises nothing."
    return "".join(
        [
            _chart("Domain shift", domain.meaning, "MMD", steps, pair("domain_mmd"), 0.01),
            _chart("Model shift", model.meaning, "Changed", steps, pair("disagreement"), 0.02, "%"),
            _chart("Promises", promised, "So far", steps, promises, 10, "count"),
        ]
    )


def _chart(
    title: str,
    meaning: str,
    label: str,
    x: Scale,
    series: list[_Series],
    least: float,
    unit: str = "",
) -> str:
    top = 1.1 * np.nanmax([least, *np.concatenate([one.values for one in series])])
    y = Scale.numbers(label, -0.04 * top, top, percent=unit == "%", whole=unit == "count", most=4)
    written = {"%": "{:.1%}", "count": "{:,.0f}", "": "{:.4f}"}[unit].format
    lines = []
    for name, look, values in series:
        points = np.column_stack([x.place(range(len(values))), y.place(values)])
        points = points[~np.isnan(values)]
        latest = "none" if np.isnan(values[-1]) else written(values[-1])
        if len(points):
            lines.append((name, look, latest, _path([points]), points[-1].tolist()))
    return _fill("chart", title=title, meaning=meaning, x=x, y=y, lines=lines)
