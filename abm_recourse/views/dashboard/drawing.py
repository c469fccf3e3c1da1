"""The board's parts as HTML. Plots are SVG from a template, which takes milliseconds to fill."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from abm_recourse.arrays import Floats
from abm_recourse.simulation.measures.loans import FUNNEL
from abm_recourse.simulation.people.individual import STATES
from abm_recourse.simulation.promises.outcomes import OUTCOMES
from abm_recourse.views.dashboard import story
from abm_recourse.views.dashboard.projection import CROWD, CURRENT_SCORE, Projection
from abm_recourse.views.dashboard.run import Run
from abm_recourse.views.page.render import templates
from abm_recourse.views.period import Period
from abm_recourse.views.words import number

_TEMPLATES = templates("dashboard")
_TEMPLATES.filters["count"] = "{:,.0f}".format
_TEMPLATES.filters["number"] = number
_TEMPLATES.filters["zip"] = zip
_TEMPLATES.filters["percent"] = lambda share: f"{100 * share:.2f}%"


def fill(macro: str, **values: Any) -> str:
    return str(getattr(_TEMPLATES.get_template("board.jinja").module, macro)(**values))


def path(lines: Iterable[Floats]) -> str:
    """SVG path data for lines through places from 0 to 1."""
    return "".join(
        "M" + " ".join(f"{x:.4f},{1 - y:.4f}" for x, y in line.tolist()) for line in lines
    )


def headline(run: Run, table: pd.DataFrame) -> str:
    """The lender's funnel, or the closed world's cycle."""
    config, history = run.world.config, table[table["world"] == "recourse"]
    now, control = history.iloc[-1], table.iloc[-1]
    shared = {"now": now, "control": control, "steps": config.steps}
    shared["period"] = Period(config.period)
    if config.loans:
        return fill("funnel", stages=FUNNEL.values(), **shared)
    return fill("cycle", retrained=history["retrained"].sum(), **shared)


def people(run: Run, projection: Projection, person: int | None) -> str:
    world, shown, in_view = run.world, run.shown(), run.in_view()
    if person is not None and _state(run, person) != "left":
        shown = np.union1d(shown, [person])
    places = projection.place(world.people.rows_of(shown), shown).clip(0, 1)
    states = world.states(shown)
    states[states == STATES.index("left")] = STATES.index("rejected")  # in the lender's history
    decisions = world.institution.decisions
    if CURRENT_SCORE in projection.axes:
        # Time has passed since the decision, so only those on their way are scored anew.
        at, judged = projection.axes.index(CURRENT_SCORE), states != STATES.index("moving")
        places[judged, at] = projection.scales[at].place(expit(decisions.scores[shown[judged]]))
    order = [at for at in states.argsort(kind="stable") if not np.isnan(places[at]).any()]
    dots = [(int(shown[at]), STATES[states[at]], *places[at].tolist()) for at in order]

    paths = {"past": "", "recent": "", "followed": ""}
    if run.paths:
        who, before, after = (np.concatenate(column) for column in zip(*run.paths, strict=True))
        ends = np.stack([projection.place(rows, who) for rows in (before, after)], 1).clip(0, 1)
        known = ~np.isnan(ends).any(axis=(1, 2)) & np.isin(who, shown)
        recent = np.arange(len(who)) >= len(who) - len(run.paths[-1].people)
        kinds = {"past": ~recent, "recent": recent, "followed": who == person}
        paths = {kind: path(ends[these & known]) for kind, these in kinds.items()}

    crowd = world.people.rows_of(in_view[world.streams.sample("shown", in_view, CROWD)])
    first = projection.boundary(world.start.classifier, run.first_bar, crowd)
    current = projection.boundary(run.decider, decisions.threshold, crowd)
    return fill(
        "people",
        scales=projection.scales,
        dots=dots,
        person=person,
        in_view=len(in_view),
        seen="everyone" if not world.config.loans else "applicants" if world.now else "history",
        own_bars=decisions.offsets is not None,
        paths=paths,
        first=path(first.lines),
        current=path(current.lines),
        accepted=path(current.accepted),
        exact=projection.exact or projection.axis_of(run.decider) is not None,
        honoured=decisions.honoured,
    )


def _state(run: Run, person: int) -> str:
    return str(STATES[run.world.states(np.array([person]))[0]])


def life(run: Run, person: int | None) -> str:
    if person is None:
        return fill("no_story", started=run.world.now > 0)
    world = run.world
    return fill(
        "story",
        person=person,
        state=_state(run, person),
        held_out=not world.people.may_act[person],
        hearsay=story.moved_on_hearsay(world, person),
        turn=story.turn(world, person),
        episodes=story.episodes(world, person),
        outcomes=OUTCOMES,
        period=Period(world.config.period),
    )
