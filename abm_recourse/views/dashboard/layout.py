"""The page: Mesa's SolaraViz plays the run from the top bar, over our controls and board."""

# Solara's components are untyped, and reach its namespace through star imports.
# mypy: disable-error-code="attr-defined, name-defined, no-untyped-call"
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from typing import Any

import ipyvuetify
import solara
import traitlets
from mesa.visualization import SolaraViz
from mesa.visualization.utils import update_counter

from abm_recourse.settings import whole
from abm_recourse.simulation.config.scenario import Scenario, check_is_scenario
from abm_recourse.simulation.promises.outcomes import Outcome
from abm_recourse.views import demo, style
from abm_recourse.views.dashboard import charts, choices, drawing, story
from abm_recourse.views.dashboard.controls import Controls
from abm_recourse.views.dashboard.projection import (
    CURRENT_SCORE,
    Projection,
    axis_names,
    default_axes,
)
from abm_recourse.views.dashboard.run import BROKEN, Run
from abm_recourse.views.dashboard.session import Playback, Session
from abm_recourse.views.dashboard.widgets import BOX, text, then_redraw, watch

_COLOURS = "".join(f"--{name}: {x};" for name, x in (style.STATES | style.WORLDS).items())
_CSS = f":root {{{_COLOURS}}}" + files(__package__).joinpath("board.css").read_text("utf-8")


def make_page(scenario: Scenario | None, seed: int) -> Any:
    if scenario is None:
        worlds = {
            "The lender’s: loans": demo.scenario(),
            "Closed: a credit line": demo.credit_line(),
        }
    else:
        check_is_scenario(scenario)
        worlds = {"Yours": scenario}
    seed = whole(seed, "seed")

    @solara.component
    def Page() -> None:
        Dashboard(worlds, seed)

    return Page


@solara.component
def Dashboard(worlds: dict[str, Scenario], seed: int) -> None:
    session = solara.use_memo(lambda: Session(next(iter(worlds.values())), seed), [])
    model = solara.use_memo(lambda: solara.reactive(_playback(session)), [])
    solara.use_effect(lambda: session.close, [])  # what an effect returns runs when the tab goes
    with solara.Div(classes=["page"]):
        with solara.Div(style="display: none"):  # all of this shows in the top bar
            solara.Title("abm-recourse")
            solara.Style(_CSS)
            name = "When people follow a model’s advice"
            SolaraViz(model, name=name, play_interval=500)
        # Mesa's own parameter widgets act only at a reset, and cannot leave a setting alone.
        Controls(session, model, worlds)
        Board(session, model)


def _playback(session: Session) -> Playback:
    """Mesa resets by calling the model's class, and 3.5.4 will not pass it an object of ours."""

    class TabPlayback(Playback):
        def __init__(self) -> None:
            super().__init__(session)

    return TabPlayback()


@solara.component
def Board(session: Session, model: Any) -> None:
    watch(model)
    session.drawn.clear()
    solara.use_effect(session.drawn.set)
    # Mesa enables its buttons at any Reset, even a refused one, so the page's style hides them.
    with session.lock, solara.Div(classes=["dashboard", "running" if session.running else "over"]):
        with solara.Div(classes=["notices"]):
            Working(session)
            for kind, notice in _notices(session):
                solara.v.Alert(
                    type=kind, class_=f"is-{kind}", dense=True, text=True, children=[notice]
                )
        if session.run:
            Panels(session, session.run, update_counter.value)


@solara.component
def Working(session: Session) -> None:
    """Nothing is drawn until Mesa's Reset returns, so the session writes straight to the widget."""
    line = solara.v.Html(tag="p", class_="working", attributes={"role": "status"})

    def connect() -> None:
        widget = solara.get_widget(line)
        session.announce = lambda news: setattr(widget, "children", [news] if news else [])

    solara.use_effect(connect, [])


def _notices(session: Session) -> Iterator[tuple[str, str]]:
    run = session.run
    if session.failure:
        yield "error", f"The run stopped. {session.failure} Press Reset to start again."
    elif run and not session.running:
        yield "success", "The run has ended."
    if session.refusal:
        yield "error", f"These settings cannot run. {session.refusal}"
    elif session.waiting:
        yield "info", "Press Reset to start a run with the new settings."
    if run and session.running:
        in_force = run.in_force.model_copy(update={"changes": ()})
        for caution in in_force.cautions(run.world.dataset):
            yield "warning", choices.reworded(caution)


@solara.component
def Panels(session: Session, run: Run, moment: int) -> None:
    world, names = run.world, axis_names(run.world.dataset)
    picked, pick_axes = solara.use_state((names, default_axes(world.dataset)))
    axes = picked[1] if picked[0] == names else default_axes(world.dataset)
    decider = run.decider if CURRENT_SCORE in axes else world.start.classifier
    projection = solara.use_memo(
        lambda: Projection(world.start, world.streams, axes, decider), [world.start, axes, decider]
    )
    follow = partial(then_redraw, setattr, run, "followed")

    with session.lock, solara.Div(classes=["board", "lends" if world.config.loans else "closed"]):
        person = story.protagonist(run) if run.followed is None else run.followed
        table = run.table()
        solara.HTML("div", drawing.headline(run, table), classes=["cycle"])
        with solara.Div(classes=["panel", "people"]):
            with solara.Div(classes=["heading"]):
                text("h2", "The people")
                short = zip(names, style.shortened(list(names.values()), 26), strict=True)
                items = [{"text": name, "value": axis} for axis, name in short]
                for at, label in enumerate(("Across", "Up")):
                    solara.v.Select(
                        label=label,
                        items=items,
                        v_model=axes[at],
                        on_v_model=lambda x, at=at: pick_axes((names, _with_axis(axes, at, x))),
                        **BOX,
                    )
            _Map.element(html=drawing.people(run, projection, person), pick=follow)
        with solara.Div(classes=["panel", "story"]):
            with solara.Div(classes=["heading"]):
                text("h2", "One person’s story")
                for label, outcomes in {"Kept": (Outcome.kept,), "Broken": BROKEN}.items():
                    _next_button(label, story.with_outcome(run, outcomes).tolist(), person, follow)
            solara.HTML("div", drawing.life(run, person), classes=["life"])
        solara.HTML("div", charts.charts(run, table), classes=["charts"])


def _with_axis(axes: tuple[int, int], at: int, axis: int) -> tuple[int, int]:
    """Choosing the axis that the other one has swaps them."""
    other = axes[at] if axis == axes[1 - at] else axes[1 - at]
    return (other, axis) if at else (axis, other)


def _next_button(
    label: str, people: list[int], person: int | None, follow: Callable[[int], None]
) -> None:
    later = [other for other in people if person is None or other > person] or people
    solara.Button(
        label,
        on_click=lambda: follow(later[0]),
        disabled=not people,
        icon_name="mdi-account-search",
        text=True,
        small=True,
        color="primary",
        attributes={"title": f"Follow someone whose promise was {label.lower()}"},
    )


class _Map(ipyvuetify.VuetifyTemplate):
    """HTML that tells which person's dot was pressed. In play, a dot may be gone by the release."""

    html = traitlets.Unicode().tag(sync=True)
    pick = traitlets.Callable()
    template = traitlets.Unicode(
        '<template><div class="map" v-html="html" '
        '@mousedown="click($event.target.dataset.person || null)"></div></template>'
    ).tag(sync=True)

    def vue_click(self, person: str | None) -> None:
        if person is not None:
            self.pick(int(person))
