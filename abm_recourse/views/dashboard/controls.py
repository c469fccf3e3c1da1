"""The column of controls."""

# Solara's components are untyped, and reach its namespace through star imports.
# mypy: disable-error-code="attr-defined, name-defined, no-untyped-call"
from collections.abc import Callable
from functools import partial
from typing import Any

import solara

from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.views import words
from abm_recourse.views.dashboard import choices
from abm_recourse.views.dashboard.session import Session
from abm_recourse.views.dashboard.widgets import BOX, text, then_redraw, watch
from abm_recourse.views.names import meaning, unit, worded
from abm_recourse.views.period import Period, capital

_BUTTON: dict[str, Any] = {"outlined": True, "small": True, "color": "primary"}


@solara.component
def Controls(session: Session, model: Any, worlds: dict[str, Scenario]) -> None:
    watch(model)
    with session.lock, solara.Div(classes=["controls"]):
        if len(worlds) > 1:
            solara.v.Select(
                label="World",
                items=list(worlds),
                v_model=next(name for name, base in worlds.items() if base is session.base),
                on_v_model=lambda name: then_redraw(model.value.switch, worlds[name]),
                **BOX,
            )
        scenario, _ = session.chosen
        run_period = Period((session.run.scenario if session.run else scenario).period)
        text("h2", "These apply from the next " + run_period.one)
        for key in choices.live(scenario):
            value = session.position(key)
            reading = "as in the scenario" if value is None else worded(key, value, run_period)
            Slider(session, key, value, reading)

        text("h2", "These apply at Reset")
        real = session.position(choices.REAL)
        unset = "by feature" if scenario.truth and scenario.truth.real else "not set"
        Slider(session, choices.REAL, real, unset if real is None else words.percent(real))
        periods = Period(scenario.period).plural
        for key, menu in session.menus.items():
            label = choices.MENUS[key] + f", in {periods}" * (key == "institution.retrain_every")
            Menu(session, key, label, session.edits.get(key, menu.shown(scenario)))
        Typed(session, "seed", "Seed", session.restores)
        Typed(session, "steps", capital(periods), session.restores)

        with solara.Div(classes=["buttons"]):
            restore = partial(then_redraw, session.restore)
            solara.Button("Restore settings", restore, disabled=not session.is_edited, **_BUTTON)
            _download("Metrics", "metrics.csv", session.metrics_file)
            try:
                _download("Scenario", "scenario.toml", session.scenario_file())
            except InputError as error:
                text("p", f"These settings cannot be saved as a file. {error}")


@solara.component
def Slider(session: Session, key: str, value: float | None, reading: str) -> None:
    label, most, _ = choices.SLIDERS[key]
    is_share = unit(key) != "steps"  # and is set in whole percent
    # The browser rounds a slider to its step and reports that, which is no move by the user.
    # One without a value stands off its scale, so that every value is a move.
    notch = -1 if value is None else round(value * (100 if is_share else 1))

    def move(to: int) -> None:
        if to not in (notch, -1):
            then_redraw(session.edit, key, to / 100 if is_share else to)

    with solara.Div(classes=["share", "unset" if value is None else "set"]):
        solara.v.Html(tag="label", children=[label], attributes={"title": meaning(key)})
        text("b", reading)
        solara.v.Slider(
            v_model=notch,
            on_v_model=move,
            min=min(0, notch),
            max=max(most, notch),
            dense=True,
            hide_details=True,
            attributes={"aria-label": label},
        )


@solara.component
def Menu(session: Session, key: str, label: str, value: str) -> None:
    items = list(dict.fromkeys([*session.menus[key].options, value]))
    choose = partial(then_redraw, session.edit, key)
    solara.v.Select(label=label, items=items, v_model=value, on_v_model=choose, **BOX)


@solara.component
def Typed(session: Session, key: str, label: str, restores: int) -> None:
    """The browser owns the text. It is written from here only at first, and after a restore."""

    def held() -> str:
        return str(session.edits.get(key, session.base.steps))

    def change(typed: str) -> None:
        if typed != held():
            then_redraw(session.edit, key, typed)

    # Any argument may be written to the widget again at a redraw, so the text cannot be one.
    field = solara.v.TextField(label=label, on_v_model=change, class_=key, **BOX)
    solara.use_effect(lambda: setattr(solara.get_widget(field), "v_model", held()), [restores])


def _download(label: str, filename: str, data: str | Callable[[], str]) -> None:
    with solara.FileDownload(data, filename):
        solara.Button(label, icon_name="mdi-download", **_BUTTON)
