"""Real runs: sharing, failing, resuming, workers, and the folder."""

import json
import math
import shutil
from pathlib import Path

import pandas as pd
import pytest
from decisions import planted
from decisions.planted import GUARANTEE, MARGIN, THRESHOLD, UNIT, UPTAKE, row, scenario
from distributed import LocalCluster
from studies import kills, tiny
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse import cli
from abm_recourse.simulation.start import Start
from abm_recourse.studies.runner import FailedRunsWarning

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "decision_format_1"


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    return planted.lending().run(tmp_path_factory.mktemp("decision"))


def stored_runs(folder):
    return {path.name: path.stat().st_mtime_ns for path in Path(folder).glob("lean/*.zip")}


def test_shared_lean_runs_give_the_figures_of_models_run_alone(chosen):
    world = planted.lending().scenario.updated({"metrics": ["profit", "accept_rate"]})
    rival = chosen.manifest["policies"][chosen.manifest["chosen"]["no_advice"]]["levers"]

    def end(changes, run, control):
        model = ar.RecourseModel(
            world.updated(changes | {UPTAKE: run[UPTAKE]}), run["seed"], control
        )
        model.run_model()
        return model.datacollector.get_model_vars_dataframe().iloc[-1]

    best, off = chosen.best_with_advice, {"institution.offer_share": 0}
    settings = {"chosen": best, "control": best, "no_advice": rival | off, "as_given": {}}
    for run in chosen.fresh.groupby("policy").head(2).to_dict("records"):
        changes = settings[run["policy"]]
        ours = end(changes, run, run["policy"] == "control")
        assert run["profit"] == ours.profit
        assert run["effect.accept_rate"] == ours.accept_rate - end(changes, run, True).accept_rate
    assert chosen.manifest["runs"] <= 80


def test_a_metric_of_twins_is_that_of_a_study():
    world = planted.lending().scenario.updated({UPTAKE: 1})
    chosen = ar.Decision(world, levers={MARGIN: [0.1]}, maximise="swap_in", runs=32, draws=1).run()
    runs = chosen.fresh.query("policy == 'chosen'").head(2)
    study = ar.Study(
        world.updated(chosen.best_with_advice | {"metrics": ["auc"]}), seeds=runs.seed
    ).run()
    assert runs.swap_in.tolist() == study.differences.query("step == 2").swap_in.tolist()
    assert runs.swap_in.any()


def test_each_seed_has_one_first_classifier_and_fresh_seeds_are_new(monkeypatch):
    built, build = [], Start.build
    monkeypatch.setattr(Start, "build", lambda *given: built.append(given[1]) or build(*given))
    levers = {GUARANTEE: {"low": 0, "high": 99}}
    chosen = ar.Decision(scenario(), levers=levers, maximise="auc", runs=60, draws=2).run()
    assert len(chosen.policies) > 10 and len(built) == len(set(built))
    fresh = set(chosen.fresh.seed)
    assert set(built[-len(fresh) :]) == fresh and len(built) > len(fresh)


def fragile(model):
    """It would be best with the largest guarantee."""
    guarantee = model.config.institution.guarantee
    if guarantee == 2 and model.seed == 1:
        raise RuntimeError("out of <b>luck</b>")
    return guarantee


def patchy(model):
    return math.nan if model.config.institution.guarantee == 1 and model.seed == 0 else 1


def test_a_failed_run_is_listed_and_a_missing_value_fails_a_limit(tmp_path):
    arguments = {"levers": {GUARANTEE: [0, 1, 2]}, "maximise": fragile, "runs": 40, "draws": 2}
    with pytest.warns(FailedRunsWarning, match="out of"):
        chosen = ar.Decision(scenario(), **arguments, limits={patchy: {"low": 0}}).run()
    assert chosen.best_with_advice == {GUARANTEE: 0}
    failure = chosen.failures.iloc[0]
    assert [failure.stage, failure[GUARANTEE], failure.seed] == ["search", 2, 1]
    page = chosen.report(tmp_path / "report.html").read_text("utf-8")
    assert "out of &lt;b&gt;luck" in page and "<b>luck" not in page


def test_a_winner_that_fails_on_fresh_runs_has_no_figures(tmp_path):
    def brittle(model):
        if model.seed == 500_003 and model.config.institution.guarantee:
            raise RuntimeError
        return model.config.institution.guarantee

    arguments = {"levers": {GUARANTEE: [0, 1]}, "unknowns": {UPTAKE: UNIT}, "runs": 46, "draws": 2}
    with pytest.warns(FailedRunsWarning):
        chosen = ar.Decision(scenario(), **arguments, maximise=brittle).run()
    assert not chosen.meets_limits and math.isnan(row(chosen, "as_given").difference)
    assert 'id="failures"' in chosen.report(tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "changes", [{"limits": {"accept_rate": {"low": 2}}}, {"maximise": "reliability"}]
)
def test_no_answer_is_said_to_be_none(changes, tmp_path):
    arguments = {"levers": {GUARANTEE: [0, 1]}, "maximise": "auc", "runs": 32, "draws": 1}
    chosen = ar.Decision(scenario(), **arguments | changes).run()
    assert chosen.best is None and not chosen.meets_limits
    assert chosen.verdict.kind == "no_policy" and chosen.findings()
    assert "Adopt:" not in chosen.report(tmp_path / "report.html").read_text("utf-8")


def test_deciding_again_runs_nothing_and_a_larger_budget_carries_on(chosen, tmp_path):
    folder = shutil.copytree(chosen.path, tmp_path / "copy")
    before = stored_runs(folder)
    planted.assert_same(planted.lending().run(folder), chosen)
    assert stored_runs(folder) == before

    steps = []
    longer = planted.lending(runs=110).run(folder, progress=lambda *x: steps.append(x))
    first, second = (x.policies.query("advice")[[THRESHOLD, MARGIN]] for x in (chosen, longer))
    assert (
        len(second) > len(first) and second.values[: len(first)].tolist() == first.values.tolist()
    )
    assert before.items() < stored_runs(folder).items()
    assert steps == sorted(steps) and steps[-1] == (110, 110)


def test_a_study_and_a_decision_leave_each_others_folders_alone(chosen, tmp_path):
    study = ar.Study(scenario(metrics=["auc"]), seeds=1)
    with tiny.folder_is("foreign"):
        study.run(chosen.path)
    assert isinstance(ar.load(study.run(tmp_path).path), ar.Results)
    with tiny.folder_is("foreign"):
        planted.lending().run(tmp_path)
    planted.assert_same(ar.load(chosen.path), chosen)


def test_a_folder_of_format_1_whose_settings_name_a_preset_opens(tmp_path):
    stored = STORED.with_name("decision_format_1_preset")
    chosen = ar.load(stored)
    written = pd.read_csv(stored / "comparison.csv")
    assert len(written) > 0
    pd.testing.assert_frame_equal(chosen.comparison, written, check_dtype=False)
    assert chosen.best_with_advice.keys() == {"generator.preset"} and "%" in chosen.findings()
    assert 'id="comparison"' in chosen.report(tmp_path / "report.html").read_text("utf-8")


def test_a_folder_of_format_1_opens(tmp_path):
    """In every later version. Never rewrite `decision_format_1/`."""
    chosen = ar.load(shutil.copytree(STORED, tmp_path / "stored"))
    for name in planted.TABLES:
        written = pd.read_csv(STORED / f"{name}.csv")
        assert len(written) or name == "failures"
        read = getattr(chosen, name)[list(written)]
        read.to_csv(tmp_path / "read.csv", index=False)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "read.csv"), written)
    assert chosen.best_with_advice.keys() == {THRESHOLD, MARGIN, "generator"}
    assert chosen.verdict.gain.value == row(chosen, "no_advice").difference < 0
    assert chosen.best.keys() == {THRESHOLD, "institution.offer_share"}
    assert CliRunner().invoke(cli.app, ["report", str(chosen.path)]).exit_code == 0
    assert "<svg" in (chosen.path / "report.html").read_text("utf-8")
    (tmp_path / "decision.toml").write_text(chosen.manifest["toml"], "utf-8")
    assert ar.Decision.from_file(tmp_path / "decision.toml").scenario.steps == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda manifest: json.dumps(manifest | {"format": 2}), "newer"),
        (lambda manifest: json.dumps(manifest)[:99], "damaged"),
        (lambda manifest: json.dumps(manifest).replace('"comparison"', '"comparisox"'), "damaged"),
        (lambda manifest: json.dumps(dict([*manifest.items()][:3])), "unfinished"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(chosen, text, cause, tmp_path):
    folder = shutil.copytree(chosen.path, tmp_path / "copy")
    (folder / "decision.json").write_text(text(chosen.manifest))
    with tiny.folder_is(cause):
        ar.load(folder)


def test_two_processes_or_a_cluster_give_the_same_answer(chosen):
    planted.assert_same(planted.lending().run(workers=2), chosen)
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        planted.assert_same(planted.lending().run(scheduler=cluster.scheduler_address), chosen)


def test_a_kill_at_any_moment_loses_no_finished_run(chosen, tmp_path):
    (file := tmp_path / "loans.toml").write_text(planted.lending().to_toml())
    for folder, finished in kills.killed("decisions.planted:lending", tmp_path).items():
        before = stored_runs(folder)
        planted.assert_same(planted.lending().run(folder), chosen)
        assert len(before) == finished and before.items() <= stored_runs(folder).items()
    before = stored_runs(folder)
    result = CliRunner().invoke(cli.app, ["decide", str(file), "--out", str(folder)])
    assert result.exit_code == 0 and chosen.findings() in result.stdout
    assert stored_runs(folder) == before and (folder / "report.html").exists()


def test_the_shipped_file_decides():
    path = Path(__file__).parents[2] / "scenarios" / "choose_policy.toml"
    chosen = ar.Decision.from_file(path, runs=160).run()
    assert chosen.failures.empty and row(chosen, "chosen").value > 0


@pytest.mark.parametrize("width", [390, 1280])
def test_the_report_fits_the_screen_and_asks_for_nothing(width, tmp_path):
    from browser import open_page

    with open_page(width) as page:
        page.goto(ar.load(STORED).report(tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.errors == page.outside == []
