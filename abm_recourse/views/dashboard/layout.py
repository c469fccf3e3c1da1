"""The page: Mesa's SolaraViz, with our controls in its sidebar and the board beside it."""

# Solara's components are untyped, and reach its namespace through star imports.
# mypy: disable-error-code="attr-defined, name-defined, no-untyped-call"
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import ipyvuetify
import solara
import traitlets
from mesa.visualization import SolaraViz
from mesa.visualization.utils import force_update, update_counter

from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.promises.outcomes import Outcome
from abm_recourse.studies.period import Period, capital
from abm_recourse.views import demo, style
from abm_recourse.views.dashboard import choices, drawing, story
from abm_recourse.views.dashboard.projection import Projection, axis_names, default_axes
from abm_recourse.views.dashboard.run import BROKEN, Run
from abm_recourse.views.dashboard.session import Playback, Session

_COLOURS = "".join(f"--{name}: {x};" for name, x in (style.STATES | style.WORLDS).items())
_CSS = f":root {{{_COLOURS}}}" + files(__package__).joinpath("board.css").read_text("utf-8")
_BOX: dict[str, Any] = {"dense": True, "outlined": True, "hide_details": True}


def make_page(scenario: Scenario | None, seed: int) -> Any:
    if scenario is not None and not isinstance(scenario, Scenario):
        raise InputError("should be a Scenario", "scenario")

    @solara.component
    def Page() -> None:
        Dashboard(scenario or demo.scenario(), seed)

    return Page


@solara.component
def Dashboard(scenario: Scenario, seed: int) -> None:
    session = solara.use_memo(lambda: Session(scenario, seed), [])
    model = solara.use_memo(lambda: solara.reactive(Playback(session)), [])
    with solara.Div():
        with solara.Div(style="display: none"):  # all of this shows in the top bar or the sidebar
            solara.Title("abm-recourse")
            solara.Style(_CSS)
            name = "When people follow a model’s advice"
            SolaraViz(model, model_params={"session": session}, name=name, play_interval=500)
            # Mesa's own parameter widgets act only at a reset, and cannot leave a setting alone.
            with solara.Sidebar():
                Controls(session, model)
        Board(session, model)


def _watch(model: Any) -> None:
    """Draw the calling component again after each step, edit and reset."""
    update_counter.get()
    model.get()


def _then_redraw(action: Callable[..., None], *arguments: Any) -> None:
    action(*arguments)
    force_update()


@solara.component
def Controls(session: Session, model: Any) -> None:
    _watch(model)
    edit, (scenario, _) = partial(_then_redraw, session.edit), session.chosen

    def menu(key: str) -> None:
        label, shown, options = session.menus[key]
        value = session.edits.get(key, shown(scenario))
        items = list(dict.fromkeys([*options, value]))
        on_value = partial(edit, key)
        solara.v.Select(label=label, items=items, v_model=value, on_v_model=on_value, **_BOX)

    with solara.Div(classes=["controls"]):
        _text("h2", "The people: changes apply at once")
        for key, (label, meaning) in choices.SLIDERS.items():
            value = session.edits.get(key, choices.share(scenario, key))
            Share(label, meaning, value, partial(edit, key))
        _text("h2", "The world: changes apply at Reset")
        for key in session.menus:
            menu(key)
        labels = {"seed": "Seed", "steps": capital(Period(scenario.period).plural)}
        for key, default in {"seed": None, "steps": scenario.steps}.items():
            text = str(session.edits.get(key, default))
            solara.v.TextField(
                label=labels[key], v_model=text, on_v_model=partial(edit, key), class_=key, **_BOX
            )
        _download("Metrics", "metrics.csv", session.metrics_file)
        try:
            _download("Scenario", "scenario.toml", session.scenario_file())
        except InputError as error:
            _text("p", f"These settings cannot be saved as a file. {error}")


@solara.component
def Share(label: str, meaning: str, value: float | None, on_value: Callable[[float], None]) -> None:
    # The browser rounds a slider to its step and reports that, which is no move by the user.
    position = round(100 * (value or 0))

    def move(percent: int) -> None:
        if percent != position:
            on_value(percent / 100)

    with solara.Div(classes=["share"]):
        _text("label", label)
        _text("b", "as in the scenario" if value is None else f"{100 * value:g}%")
        _text("small", meaning)
        solara.v.Slider(
            v_model=position,
            on_v_model=move,
            dense=True,
            hide_details=True,
            attributes={"aria-label": label},
        )


def _text(tag: str, text: str) -> None:
    solara.v.Html(tag=tag, children=[text])


def _download(label: str, filename: str, data: str | Callable[[], str]) -> None:
    with solara.FileDownload(data, filename):
        solara.Button(label, icon_name="mdi-download", outlined=True, small=True, color="primary")


@solara.component
def Board(session: Session, model: Any) -> None:
    _watch(model)
    with session.lock, solara.Div(classes=["dashboard"]):
        with solara.Div(classes=["notices"]):
            if session.failure:
                _notice("error", f"The run stopped. {session.failure} Press Reset to start again.")
            if session.refusal:
                _notice("error", f"These settings cannot run. {session.refusal}", session)
            elif session.waiting:
                _notice("info", "Press Reset to start a run with the new settings.", session)
        if session.run:
            Panels(session, session.run, update_counter.value)


def _notice(kind: str, text: str, session: Session | None = None) -> None:
    with solara.v.Alert(type=kind, dense=True, text=True):
        _text("span", text)
        if session:
            undo = partial(_then_redraw, session.restore)
            solara.Button("Restore settings", on_click=undo, color="primary", small=True)


@solara.component
def Panels(session: Session, run: Run, moment: int) -> None:
    world, names = run.world, axis_names(run.world.dataset)
    picked, pick_axes = solara.use_state((names, default_axes(world.dataset)))
    axes = picked[1] if picked[0] == names else default_axes(world.dataset)
    projection = solara.use_memo(
        lambda: Projection(world.start, world.streams, axes), [world.start, axes]
    )
    follow = partial(_then_redraw, setattr, run, "followed")

    with session.lock, solara.Div(classes=["board"]):
        person = story.protagonist(run) if run.followed is None else run.followed
        table = run.table()
        solara.HTML("div", drawing.cycle(run, table), classes=["cycle"])
        with solara.Div(classes=["panel", "people"]):
            with solara.Div(classes=["heading"]):
                _text("h2", "The people")
                items = [{"text": name, "value": axis} for axis, name in names.items()]
                for at, label in enumerate(("Across", "Up")):
                    solara.v.Select(
                        label=label,
                        items=items,
                        v_model=axes[at],
                        on_v_model=lambda x, at=at: pick_axes((names, _with_axis(axes, at, x))),
                        **_BOX,
                    )
            _Map.element(html=drawing.people(run, projection, person), pick=follow)
        with solara.Div(classes=["panel", "story"]):
            with solara.Div(classes=["heading"]):
                _text("h2", "One person’s story")
                for label, outcomes in {"Kept": (Outcome.kept,), "Broken": BROKEN}.items():
                    _next_button(label, story.with_outcome(run, outcomes).tolist(), person, follow)
            solara.HTML("div", drawing.life(run, person), classes=["life"])
        solara.HTML("div", drawing.charts(run, table), classes=["charts"])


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
    """HTML that tells which person's dot was clicked."""

    html = traitlets.Unicode().tag(sync=True)
    pick = traitlets.Callable()
    template = traitlets.Unicode(
        '<template><div class="map" v-html="html" '
        '@click="click($event.target.dataset.person || null)"></div></template>'
    ).tag(sync=True)

    def vue_click(self, person: str | None) -> None:
        if person is not None:
            self.pick(int(person))
