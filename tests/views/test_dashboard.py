"""The dashboard without a browser: its controls, its numbers, its map and its memory."""

import gc
import io
import re
import runpy
import shlex
import socket
import threading
import weakref
from importlib import metadata
from pathlib import Path

import ipyvuetify
import numpy as np
import pandas as pd
import pytest
import solara
from ipywidgets.widgets.widget import _instances as open_widgets

import abm_recourse as ar
from abm_recourse.simulation.promises.outcomes import Outcome
from abm_recourse.views import demo
from abm_recourse.views.dashboard import charts, choices, drawing, page, story
from abm_recourse.views.dashboard.projection import (
    CURRENT_SCORE,
    SCORE,
    Projection,
    axis_names,
    default_axes,
)
from abm_recourse.views.dashboard.run import METRICS, SHOWN, Run, metrics_of
from abm_recourse.views.dashboard.server import serve
from abm_recourse.views.dashboard.session import Playback, Session
from abm_recourse.views.style import shortened

SMALL = ar.Scenario(
    data={"name": "lending", "size": 150},
    classifier="logistic",
    generator="wachter",
    behaviour={"request": 0.6},
    steps=4,
)
TWO_FEATURES = SMALL.updated({"data": {"name": "overlapping", "size": 150}})
LENDER = demo.scenario().updated({"data.size": 400, "population.entrants": 150, "steps": 4})
LENDER = LENDER.updated({"data.max_change_per_step": {}, "institution.horizon": 1})


def started(scenario=SMALL, seed=3, steps=0):
    session = Session(scenario, seed)
    session.restart()
    for _ in range(steps):
        session.step()
    assert not session.refusal + session.failure
    return session


def saved(session, tmp_path):
    (tmp_path / "saved.toml").write_text(session.scenario_file(), encoding="utf-8")
    return ar.Study.from_file(tmp_path / "saved.toml")


def projection(run, axes=None):
    world = run.world
    return Projection(world.start, world.streams, axes or default_axes(world.dataset), run.decider)


def test_a_users_generator_that_needs_a_setting_is_offered_only_where_it_has_one():
    class Needy(ar.generators.GradientGenerator):
        weight: float

        def recipe(self, ground):
            return ar.generators.Recipe(distance=self.weight)

    own = started(SMALL.updated({"generator": Needy(weight=0.2)}), steps=1)
    assert "needy" in own.menus["generator"].options
    assert "needy" not in started().menus["generator"].options


def test_settings_that_no_control_can_express_survive(tmp_path):
    unusual = SMALL.updated(
        {
            "classifier": {"kind": "mlp", "hidden": [3], "iterations": 10},
            "generator": {"kind": "probe", "noise": 0.3},
            "behaviour": {"requests_per_step": 5, "uptake": {"A": 0.2, "B": 0.9}, "effort": 0.333},
            "institution": {"capacity": 70, "retrain_on_accuracy_loss": 0.07, "guarantee": 2},
            "population": {"entrants": 3},
            "changes": [{"step": 2, "institution.guarantee": 1}],
        }
    )
    session = started(unusual)
    assert saved(session, tmp_path).scenario == unusual
    for key, menu in session.menus.items():  # away, and back again
        session.edit(key, next(name for name in menu.options if name != menu.shown(unusual)))
        session.edit(key, menu.shown(unusual))
    session.edit("seed", "7")
    session.edit("steps", "9")
    session.restart()
    study = saved(session, tmp_path)
    assert (study.scenario, study.seeds) == (unusual.updated({"steps": 9}), (7,))


def test_choosing_trees_chooses_their_generator_unless_another_was_chosen():
    session = Session(ar.Scenario(), 0)
    for key, value, generator in [
        ("classifier", "boosting", "trees"),
        ("classifier", "logistic", "wachter"),
        ("generator", "face", "face"),
        ("classifier", "forest", "face"),
    ]:
        session.edit(key, value)
        assert session.chosen[0].generator.kind == generator


@pytest.mark.parametrize("base", [ar.Scenario(), demo.scenario()])
def test_every_option_of_a_menu_sets_what_it_says(base):
    unusual = {"institution.capacity": 9, "institution.retrain_on_accuracy_loss": 0.1}
    session = Session(base.updated(unusual, displace=True), 0)
    for key, menu in session.menus.items():
        for name in menu.options:
            session.edit(key, name)
            assert (session.refusal, menu.shown(session.chosen[0])) == ("", name)


def test_the_lenders_page_has_a_studys_funnel_and_book_with_sliders_moved(tmp_path):
    session = started(LENDER, steps=1)
    assert "labels" not in session.menus and "behaviour.request" not in choices.live(LENDER)
    session.edit("institution.offer_within", 0.2)
    session.step()
    session.edit("institution.offer_share", 0.0)
    session.step()
    session.step()
    run, results = session.run, saved(session, tmp_path).run()
    table, names = run.table(), list(metrics_of(LENDER))
    again = results.metrics.astype({"world": str}).set_index(["world", "step"])
    shown = table.set_index(["world", "step"])
    np.testing.assert_allclose(shown[names], again.loc[shown.index, names].astype(float), 1e-12)
    for world in ("recourse", "control"):
        last = results.panel(seed=3, world=world).query("step == 4")
        means = shown.loc[(world, 4), ["mean.debt", "mean.housing.own"]].tolist()
        assert means == pytest.approx([last["x.debt"].mean(), (last["x.housing"] == "own").mean()])
    offered, declined = (
        np.diff(shown.loc["recourse", f"funnel_{x}"]) for x in ("offered", "declined")
    )
    assert offered[0] == declined[0] and 0 < offered[1] < declined[1] and not offered[2:].any()

    figures = re.findall(r"</h3><b>(.*?)</b>", drawing.headline(run, table))
    counts = [int(x.replace(",", "").replace("−", "-")) for x in figures]
    assert counts == results.funnel()["mean"].tolist() and counts[-2] > 0


def test_the_lenders_map_has_applicants_and_no_bystanders():
    run = Run(LENDER, 0)
    for _ in range(3):  # first the history, of which nobody is present
        html = drawing.people(run, projection(run), None)
        dots = re.findall(r'class="(\w+)"[^>]*data-person="(\d+)"', html)
        looks, people = np.array(dots)[:, 0], np.array(dots)[:, 1].astype(int)
        world = run.world
        assert set(people[looks != "moving"]) <= set(world.people.applying) <= set(people)
        assert set(looks) <= {"accepted", "rejected", "moving", "broken"}
        assert ((looks == "accepted") == world.institution.decisions.accepted[people]).all()
        run.step()


@pytest.mark.parametrize("scenario", [LENDER, SMALL.updated({"money": demo.credit_line().money})])
def test_each_legend_has_the_look_and_the_latest_value_of_its_line(scenario):
    run = started(scenario, steps=3).run

    def number(text):
        return float(text.replace(",", "").replace("−", "-").rstrip("%"))

    sections = charts.charts(run, run.table()).split("<section")[1:]
    assert len(sections) == 6
    for section in sections:
        legend, plot = section.split('<div class="plot')
        keys = re.findall(r'(?s)<path class="(\w+)".*?<b>(.*?)</b>', legend)
        ends = re.findall(r'<path class="(\w+)" d="[^"]*,([\d.]+)"', plot)
        ticks = re.findall(r"(?s)bottom: ([\d.]+)%.*?>(.*?)<", plot)
        assert [look for look, _ in keys] == [look for look, _ in ends] and len(keys) == 2
        line = np.polyfit(*np.array([[*map(number, tick)] for tick in ticks]).T, 1)
        for (_, text), (_, y) in zip(keys, ends, strict=True):
            rounding = 0.5 * 10.0 ** -len(text.rstrip("%").partition(".")[2])
            drawn = np.polyval(line, 100 * (1 - float(y)))
            assert drawn == pytest.approx(number(text), abs=rounding + 0.05 * line[0])


def test_a_message_names_the_control_and_not_its_key():
    session = started(demo.credit_line().updated({"data.size": 100}))
    session.edit("institution.guarantee", 2)
    (caution,) = session.run.in_force.cautions(session.run.world.dataset)
    assert "institution.guarantee" in caution and "institution." not in choices.reworded(caution)
    assert choices.MENUS["labels"] in choices.reworded(ar.InputError("is wrong", "labels"))


def test_the_closed_world_runs_in_months_with_advice_that_can_be_followed_in_a_year():
    session = started(demo.credit_line().updated({"data.size": 300}), steps=3)
    run = session.run
    assert "Month 3" in drawing.headline(run, run.table())
    for profit in run.table().query("step == 3").profit:
        assert f" {profit:,.0f}" in charts.charts(run, run.table())
    assert "Month 1" in drawing.life(run, story.protagonist(run))

    ledger = run.world.ledger.frame().query("status == 'found'")
    # The least and most in a year, and what a change is a multiple of.
    limits = {"income": (0, 3000, 500), "debt": (-1800, 0, 100), "savings": (0, 1200, 100)}
    limits |= {"years_employed": (0, 1, 1), "late_payments": (-2, 0, 1), "app_logins": (-6, 6, 1)}
    assert len(ledger) > 30 and (ledger["advised.housing"] == ledger["before.housing"]).all()
    for name, (least, most, unit) in limits.items():
        change = ledger[f"advised.{name}"] - ledger[f"before.{name}"]
        assert change.between(least, most).all() and not (change % unit).any()

    session.edit("data", "overlapping")  # which has no rates, so no calendar
    other = session.chosen[0]
    assert (other.period, other.institution.horizon, other.data.holdout_acts) == ("step", 1, True)


def test_the_saved_scenario_replays_sliders_moved_in_mid_run(tmp_path):
    changes = [{"step": 3, "behaviour.effort": 0.9}]
    session = started(SMALL.updated({"metrics": ["accuracy"], "changes": changes}))
    session.edit("behaviour.request", 0.9)
    session.step()
    session.edit("behaviour.uptake", 0.0)
    session.step()
    session.edit("behaviour.uptake", 1.0)
    session.edit("behaviour.effort", 0.2)
    session.step()
    session.step()
    shown = pd.read_csv(io.StringIO(session.metrics_file())).set_index(["world", "step"])
    world = shown.loc["recourse"]
    assert world.applied[2] == 0 < world.advised[2]
    assert world.applied[3] == world.advised[3] > 0

    results = saved(session, tmp_path).run()
    again = results.metrics.astype({"world": str}).set_index(["world", "step"]).loc[shown.index]
    np.testing.assert_allclose(shown[list(METRICS)], again[list(METRICS)].astype(float), 1e-12)
    assert "accuracy" in again
    tightening = results.effects.query("metric == 'twin_tightening'").effect
    np.testing.assert_allclose(world.twin_tightening, tightening, atol=1e-12)
    assert tightening.any()
    outcomes = results.ledger.outcome.value_counts()
    assert world.promises_kept[4] == outcomes["kept"] > 0
    assert world.promises_broken[4] == outcomes["model_changed"] + outcomes["bar_raised"]


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("generator", "trees", "trees"),
        ("seed", "-1", "seed"),
        ("seed", "", "seed"),
        ("steps", "many", "steps"),
        ("steps", "10001", "10,000"),
        ("institution.margin", 0.6, "margin"),
    ],
)
def test_an_impossible_setting_keeps_the_run(key, value, named, tmp_path):
    session = started(TWO_FEATURES, steps=1)
    session.edit(key, value)
    assert named in session.refusal
    Playback(session).step()
    assert named in session.refusal
    assert session.run.world.now == 2
    assert saved(session, tmp_path).scenario == TWO_FEATURES
    session.restore()
    assert not session.refusal and not session.waiting


def test_margin_guarantee_and_real_share_give_the_run_that_a_file_would(tmp_path):
    session = started(steps=1)
    session.edit("institution.margin", 0.2)
    session.edit("institution.guarantee", 2)
    session.step()
    assert not session.waiting
    ledger = session.run.world.ledger.frame().query("status == 'found'")
    assert ledger.query("step == 1").probability.min() < 0.7
    assert ledger.query("step == 2").probability.min() > 0.7
    assert saved(session, tmp_path).scenario.changes == (
        {"step": 2, "institution.margin": 0.2, "institution.guarantee": 2},
    )

    session.edit("truth.real", 0.0)
    assert session.waiting
    session.restart()
    session.step()
    world = session.run.world
    assert world.moves.acted.any()
    np.testing.assert_array_equal(world.people.chances, session.run.control.people.chances)


def test_a_real_share_fits_a_truth_and_gives_way_to_a_later_label_rule():
    session = started(TWO_FEATURES.updated({"labels": "unchanged"}))
    for key, value, rule in [
        ("truth.real", 0.5, "truth"),
        ("labels", "Assumed good after following advice", "assumed"),
        ("truth.real", 0.25, "truth"),
    ]:
        session.edit(key, value)
        session.restart()
        assert (session.refusal, session.run.world.people.label_rule) == ("", rule)
        assert session.run.world.dataset.truth_is_fitted == (rule == "truth")


def test_restoring_puts_back_what_no_slider_can_express(tmp_path):
    behaviour = {"requests_per_step": 5, "uptake": {"A": 0.2, "B": 0.9}}
    changes = [{"step": 2, "behaviour.effort": 0.7}]
    session = started(SMALL.updated({"behaviour": behaviour, "changes": changes}), steps=1)
    for key in ("request", "uptake", "effort"):
        session.edit(f"behaviour.{key}", 1.0)
    session.step()
    session.edit("behaviour.request", 0.9)
    session.restore()
    assert not session.waiting and not session.is_edited
    session.step()
    assert session.run.world.config_now.behaviour == ar.Behaviour(**behaviour, effort=0.7)
    again = saved(session, tmp_path).run().metrics.query("world == 'recourse' and step <= 3")
    assert again.applied.tolist() == session.run.table().applied[:4].tolist()


def test_on_the_current_score_the_boundary_is_the_bar():
    run = started(SMALL.updated({"institution.threshold": 0.7}), steps=3).run
    view, world = projection(run), run.world
    assert view.axes[0] == CURRENT_SCORE
    bar = world.institution.decisions.threshold
    (line,) = view.boundary(run.decider, bar, world.people.rows).lines
    np.testing.assert_allclose(view.scales[0].value(line[:, 0]), 0.7)


def test_a_failed_step_stops_the_run_until_reset():
    session = started(SMALL.updated({"behaviour.uptake": lambda person, advice: 1 / 0}))
    model = Playback(session)
    model.step()
    assert "ZeroDivisionError" in session.failure and not model.running
    assert drawing.life(session.run, story.protagonist(session.run))
    assert len(session.run.table()) == 2
    session.edit("behaviour.uptake", 0.5)
    Playback(session).step()
    assert (session.failure, session.run.world.now) == ("", 1)


def test_a_reset_during_play_stays_at_step_zero():
    session = started()
    models, played, reset = [Playback(session)], threading.Event(), threading.Event()

    def play():
        models[0].step()
        played.set()
        reset.wait()
        for model in models:
            model.step()

    player = threading.Thread(target=play)
    player.start()
    played.wait()
    models.append(Playback(session))
    reset.set()
    player.join()
    assert (models[0].run.world.now, session.run.world.now) == (1, 0)


@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
def test_with_two_features_the_boundary_is_where_the_score_meets_the_bar(axes):
    run = started(TWO_FEATURES.updated({"institution.threshold": 0.7}), steps=3).run
    view = projection(run, axes)
    (line,) = view.boundary(
        run.decider, run.world.institution.decisions.threshold, run.world.people.rows
    ).lines
    rows = np.empty_like(line)
    for axis, scale, places in zip(axes, view.scales, line.T, strict=True):
        rows[:, axis] = scale.low + places * (scale.high - scale.low)
    np.testing.assert_allclose(run.decider.score(rows), np.log(0.7 / 0.3), atol=0.01)


def test_an_estimated_boundary_moves_only_with_the_model():
    def lines(every):
        run = started(SMALL.updated({"institution.retrain_every": every}), steps=3).run
        view, world = projection(run, (SCORE, 0)), run.world
        assert world.moves.acted.any()
        models = world.start.classifier, run.decider
        return [np.concatenate(view.boundary(m, 0, world.people.rows).lines) for m in models]

    first, frozen = lines(every=0)
    np.testing.assert_allclose(first[:, 0], 0.5, atol=1e-4)  # a score of 50% is mid-axis
    np.testing.assert_array_equal(frozen, first)
    assert np.abs(lines(every=1)[1][:, 0] - 0.5).max() > 0.01


def test_a_large_population_shows_the_same_sample_throughout():
    run = Run(SMALL.updated({"data.size": 1_000, "population.entrants": 100}), 0)
    before = run.shown()
    run.step()
    after = run.shown()
    assert len(before) == SHOWN < len(after)
    np.testing.assert_array_equal(after[after < 1_000], before)


def test_a_story_agrees_with_the_ledger():
    run = started(SMALL.updated({"behaviour.effort": 0.5}), steps=2).run
    person = story.protagonist(run)
    request = run.world.ledger.frame().query("person == @person").iloc[0]
    episode = story.episodes(run.world, person)[-1]
    assert episode.changes and episode.outcome == Outcome.fell_short
    assert (episode.step, episode.settled) == (request.step, request.settled)
    assert episode.verdict == ("accepted" if request.accepted else "rejected")
    for name, values, _ in episode.changes:
        expected = [request[f"{stage}.{name}"] for stage in ("before", "advised", "after")]
        assert [x.replace(",", "") for x in values] == list(map(str, expected))


@pytest.mark.parametrize(("guarantee", "cause"), [(0, "lender"), (1, "guarantee")])
def test_a_story_says_why_a_decision_turned_after_the_last_request(guarantee, cause):
    changes = [{"step": 2, "behaviour.request": 0}, {"step": 3, "institution.threshold": 0.9}]
    scenario = SMALL.updated({"institution.guarantee": guarantee, "changes": changes})
    run = started(scenario, steps=3).run
    kept = run.world.ledger.frame().query("outcome == 'kept'").person
    assert {story.turn(run.world, person) for person in kept} == {story.Turn(3, cause)}
    assert 'class="ending since"' in drawing.life(run, kept.iloc[0])


def test_a_story_has_an_acceptance_between_a_broken_promise_and_a_rejection():
    bars = [
        {"step": step, "institution.threshold": x} for step, x in [(2, 0.9), (3, 0.1), (4, 0.9)]
    ]
    changes = [{"step": 2, "behaviour.request": 0}, *bars]
    world = started(SMALL.updated({"changes": changes}), steps=4).run.world
    broken = world.ledger.frame().query("outcome in ['bar_raised', 'model_changed']").person
    assert {story.turn(world, person) for person in broken} == {story.Turn(4, "lender")}


def test_awkward_columns_are_drawn_as_text_on_any_axes():
    random = np.random.default_rng(0)
    size = random.normal(size=120)
    table = pd.DataFrame(
        {
            "<img src=x>": size * 1e-7,
            "gaps": np.where(random.random(120) < 0.3, np.nan, random.normal(size=120)),
            "kind": random.choice(["<script>", "{{ 1 }}", "b"], 120),
            "good": (size + random.normal(size=120) > 0).astype(int),
        }
    )
    data = ar.data.from_frame(table, target="good", favourable=1)
    run = started(SMALL.updated({"data": data, "generator": "growing_spheres"}), steps=2).run
    person = story.protagonist(run)
    html = drawing.life(run, person)
    for axis in axis_names(run.world.dataset).keys() - {0}:
        html += drawing.people(run, projection(run, (0, axis)), person)
    assert "&lt;img src=x&gt;" in html and "&lt;script&gt;" in html
    assert not re.search("<img|<script|nan", html)


def test_the_map_and_the_story_use_the_users_titles():
    titles = {"debt": "What is owed", "housing.rent": "A tenant"}
    run = started(
        SMALL.updated({"data.titles": titles, "institution.disclose": ["debt"]}), steps=1
    ).run
    axes = tuple(map(run.world.dataset.schema.names.index, ("debt", "housing")))
    html = drawing.people(run, projection(run, axes), None)
    assert all(title in html for title in titles.values())
    assert story.episodes(run.world, story.protagonist(run))[0].changes[0].feature == titles["debt"]


def test_a_world_that_empties_is_still_drawn():
    leaving = {"population": {"leave_accepted": 1, "leave_rejected": 1}}
    run = started(SMALL.updated(leaving), steps=2).run
    assert "data-person" not in drawing.people(run, projection(run), 0)
    assert "nan" not in drawing.headline(run, run.table()) + charts.charts(run, run.table())


def rendered(component):
    return solara.render(solara.AppLayout(children=[component()]), handle_error=False)[1]


@pytest.mark.slow
def test_a_hundred_resets_leave_nothing_behind(monkeypatch):
    alive, build = weakref.WeakSet(), ar.RecourseModel.__init__

    def tracked(self, *arguments, **keywords):
        build(self, *arguments, **keywords)
        alive.add(self)

    monkeypatch.setattr(ar.RecourseModel, "__init__", tracked)
    context = rendered(page(SMALL.updated({"data.size": 30})))

    def after(resets):
        for count in range(resets):
            for label in ("Step", "Reset")[count % 10 > 0 :]:
                context.find(ipyvuetify.Btn, children=[label]).widget.click()
        gc.collect()
        return len(alive), len(open_widgets), len(gc.get_objects())

    before, later = after(3), after(100)
    context.close()
    assert 2 <= later[0] <= before[0] <= 6
    assert later[1] <= before[1]
    assert later[2] - before[2] < 1_000  # ten objects a reset; a run has hundreds


def test_the_script_makes_a_page():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scenarios" / "dashboard.py"))
    context = rendered(script["Page"])
    assert context.find(ipyvuetify.Select, label="Acceptance rule").widget.v_model == "The best 50%"
    assert not solara.server.settings.telemetry.mixpanel_enable
    context.close()


def refusal(*arguments):
    with pytest.raises(ar.InputError) as caught:
        serve(*arguments)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_page_refuses_a_bad_seed_at_once():
    with pytest.raises(ar.InputError, match="first") as caught:
        page(SMALL, seed="first")
    assert caught.value.key == "seed"


def test_a_busy_or_impossible_port_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert str(port) in refusal(None, "127.0.0.1", port)
    assert "--port" in refusal(None, "127.0.0.1", 70_000)


def test_a_missing_extra_gets_one_line(monkeypatch):
    def missing(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", missing)
    assert "abm-recourse[dashboard]" in refusal(None, "127.0.0.1", 0)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("stepz = 3", "stepz"),
        ('[data]\npath = "gone.csv"\ntarget = "y"\nfavourable = 1', "gone.csv"),
        ('classifier = "forest"\ngenerator = "wachter"', "forest"),
    ],
)
def test_a_bad_file_is_refused_before_serving(tmp_path, text, named):
    (tmp_path / "bad.toml").write_text(text)
    assert named in refusal(tmp_path / "bad.toml", "127.0.0.1", 0)


@pytest.mark.parametrize("name", ["my loans.csv", "loans.XLSX", "loans.csv.gz"])
def test_a_data_file_is_pointed_to_init(tmp_path, name):
    (tmp_path / name).write_text("income,repaid\n1,0\n")
    message = refusal(tmp_path / name, "127.0.0.1", 0)
    assert f"abm-recourse init {shlex.quote(str(tmp_path / name))}" in message


def test_shortened_labels_fit_and_can_be_told_apart():
    random = np.random.default_rng(0)
    for _ in range(200):
        parts = random.choice(["Permanent employment ", "in the ", "a", "b"], (12, 5))
        names = list(dict.fromkeys(map("".join, parts)))
        labels = shortened(names, 16)
        assert len(set(labels)) == len(names) and max(map(len, labels)) <= 16
    assert shortened(["rent", "own"], 16) == ["rent", "own"]
