"""Every scenario script's quick run comes to the conclusion of its full run, and draws it."""

import re
import runpy
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import abm_recourse as ar

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parents[1] / "scenarios"


@dataclass
class Output:
    folder: Path
    names: dict = field(default_factory=dict)  # the script's globals
    studies: list = field(default_factory=list)
    figures: list = field(default_factory=list)

    def means(self, metric):
        """In the script's only study, by what it varied."""
        (results,) = self.studies
        return results.summary(metric).set_index(results.varied)["mean"]

    def draws(self, *values):
        """Whether the last figure has a point or a bar at each of these heights."""
        axes = self.figures[-1].axes
        points = [y for ax in axes for line in ax.lines for y in line.get_ydata()]
        bars = [bar.get_height() for ax in axes for bar in ax.findobj(Rectangle) if bar != ax.patch]
        heights = np.array(points + bars, dtype=float)
        return all((abs(heights - value) < 1e-9).any() for value in values)


@pytest.fixture
def script(request, tmp_path, monkeypatch, capsys):
    """What came of the script that the test is named after."""
    output, run, save = Output(tmp_path), ar.Study.run, Figure.savefig

    def noting_run(study, *arguments, **options):
        output.studies.append(run(study, *arguments, **options))
        return output.studies[-1]

    def noting_save(figure, *arguments, **options):
        output.figures.append(figure)
        save(figure, *arguments, **options)

    name = request.node.name.removeprefix("test_")
    monkeypatch.setattr(ar.Study, "run", noting_run)
    monkeypatch.setattr(Figure, "savefig", noting_save)
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "argv", [name, "--quick", "--out", str(tmp_path)])
    output.names = runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
    assert not re.search(r"\bnan\b", capsys.readouterr().out)
    assert all(results.failures.empty for results in output.studies)
    assert all(path.stat().st_size for path in tmp_path.iterdir())
    return output


def test_every_script_has_a_test():
    # The dashboard's script is served, not run; the dashboard's tests open it.
    scripts = {path.stem for path in FOLDER.glob("[!_]*.py")} - {"dashboard"}
    assert {f"test_{name}" for name in scripts} <= set(globals())


def test_card_lender(public_data, script):
    changing, still = (x.curve("accept_rate").set_index(x.varied).effect for x in script.studies)
    profit = script.names["profit"].effect
    for kind in ("reasons", "wachter"):
        assert still[kind, 0.5] > changing[kind, 0.5] > 0
        assert profit[kind, 0] < 0 < profit[kind, 1]
    assert script.draws(*profit)


def test_exploring(script):
    profit = script.names["measures"].profit.groupby(["world", "institution.explore"]).mean()
    assert profit["control", 0.1] < profit["control", 0] > 0


def test_fokkema(script):
    table = script.names["table"]
    assert table.ours.to_numpy() == pytest.approx(table.published.to_numpy(), abs=0.1)
    assert (table.ours.xs("after", level=2) > 2 * table.ours.xs("before", level=2)).all()


def test_liu(public_data, script):
    table = script.names["table"]
    # A change is at most 150 points, and each of two seeds has about 5,000 people in a group.
    assert (
        (table.effect - table.exact).abs().max()
        < 3 * 150 / np.sqrt(10_000)
        < table.exact.abs().min()
    )


def test_perdomo(public_data, script):
    features, bad = script.names["features"], script.names["delinquent"].to_numpy(dtype=float)
    first = np.column_stack([features, np.ones(len(bad))])
    strategic = np.append(features.columns.isin(script.names["STRATEGIC"]), False)
    ridge = np.diag([1.0] * features.shape[1] + [0.0])

    def fit(rows):
        """Newton's method. With the rows centred it needs no line search."""
        centre = np.append(rows[:, :-1].mean(axis=0), 0)
        weights, rows = np.zeros(len(centre)), rows - centre
        for _ in range(30):
            chances = 1 / (1 + np.exp(-rows @ weights))
            hessian = (rows.T * chances * (1 - chances)) @ rows + ridge
            weights -= np.linalg.solve(hessian, rows.T @ (chances - bad) + ridge @ weights)
        weights[-1] -= centre @ weights
        return weights

    for epsilon in script.names["EPSILONS"]:
        weights, expected = fit(first), []
        for _ in range(3):
            rows = first - epsilon * weights * strategic
            expected.append(np.mean((rows @ weights > 0) == bad))
            weights = fit(rows)
        ours = script.names["by_round"][f"ε = {epsilon}"][1:]
        assert ours.tolist() == pytest.approx(expected, abs=2 / len(bad))


def test_whom_to_advise(public_data, script):
    funnel, bad = script.names["funnel"]["mean"], script.names["bad"].effect
    for real in (0, 1):
        assert 0 < funnel[real, "near misses", "extra"] < funnel[real, "everyone", "extra"]
    assert max(bad[1, "everyone"], bad[0, "near misses"]) < bad[0, "everyone"]
    assert script.draws(*script.names["profit"].effect)


def test_cost_sensitive_uptake(script):
    waiting = script.means("never_accepted")[1]
    assert waiting["wachter"] < waiting["dice_random"]
    assert script.draws(*waiting)


def test_dice_ml_generator(script):
    theirs, ours = script.studies[0].curve("domain_mmd")["effect"]
    cheap, dear = script.means("cost")
    assert 0 < theirs < ours and cheap < dear


def test_gaming(script):
    score, truth = script.means("score_gain"), script.means("true_gain")
    assert truth[0.1] < score[0.1] / 2 and truth[4] > 2 * truth[0.1]
    assert script.draws(*score, *truth)


def test_german_credit(public_data, script):
    (results,) = script.studies
    nobody, everyone = results.curve("accept_rate")["effect"]
    assert nobody == 0 < everyone
    assert script.draws(*results.curve("twin_disagreement")["effect"])


def test_guarantee(script):
    kept, defaults = script.means("reliability"), script.means("bad_rate")
    assert kept[12] > kept[0] and defaults[12] > defaults[0]
    assert script.draws(*kept)


def test_improvement(script):
    _, symptom = script.studies
    plain, _, improving = symptom.summary("improved", step=1)["mean"]
    _, cheapest, dearer = symptom.summary("cost", step=1)["mean"]
    broken, _, kept = symptom.summary("reliability", step=2)["mean"]
    assert plain < 0.3 and improving == pytest.approx(0.9, abs=0.05) and dearer > cheapest
    assert broken < 0.25 and kept > 0.9
    assert script.draws(plain, improving, broken, kept)


def test_own_individual(script):
    exact, overshooting = script.means("success")
    assert exact < overshooting
    assert script.draws(exact, overshooting)


def test_own_model(script):
    (results,) = script.studies
    few, everyone = results.curve("accept_rate")["effect"]
    assert (results.ledger.status == "found").mean() > 0.9 and everyone > abs(few)


def test_probe(script):
    table = pd.read_csv(script.folder / "probe.csv")
    asked = table["generator.invalidation_rate"]
    assert asked.is_monotonic_increasing and table["cost"].diff().max() < 0
    assert table["invalidation_rate"].tolist() == pytest.approx(asked.tolist(), abs=0.03)
    assert script.draws(*table["cost"])


def test_retraining(script):
    kept = script.means("reliability")
    assert kept[1] < kept[5]
    assert script.draws(*kept)


def test_scarce_places(script):
    kept = script.means("reliability")
    assert kept[0, 1] < 0.5 < kept[0.05, 1]
    assert script.draws(*kept)


def test_sloppy_execution(script):
    wachter, probe = script.means("success")[0.3]
    cheap, dear = script.means("cost")[0.3]
    assert wachter < 0.7 < probe and cheap < dear
    assert script.draws(wachter, probe)


def test_survey(public_data, script):
    table = pd.read_csv(script.folder / "survey.csv")
    means = table.pivot_table("mean", "generator", "metric")
    cheap, far = means.loc["wachter"], means.loc["dice_random"]
    assert cheap["cost"] < far["cost"] and cheap["reliability"] < far["reliability"]
    assert cheap["domain_mmd"] < far["domain_mmd"]
    # Nothing is cheaper than the exact optimum, so it or Wachter's near miss is never beaten.
    unbeaten = script.names["output"].unbeaten(means)
    assert {"exact", "wachter"} & set(unbeaten) and len(unbeaten) < len(means)


def test_thesis(public_data, script):
    assert pd.read_csv(script.folder / "replication-figures.csv").outside.mean() < 0.5
    last = pd.read_csv(script.folder / "replication.csv").groupby("generator")["mmd"].last()
    assert last["dice_random"] < last["wachter"]


def test_thesis_pictures(public_data, script):
    for metric in ("thesis_euclidean", "probability"):
        wachter, dice = script.studies[-1].summary(metric)["mean"]
        assert wachter < dice  # the one stops at the boundary, and the other lands far past it
        assert script.draws(wachter, dice)
    assert all(any(ax.has_data() for ax in figure.axes) for figure in script.figures)


def test_unequal_effort(script):
    gap = script.means("time_to_acceptance_gap.B")
    assert abs(gap[2]) < gap[0.25] / 2
    assert script.draws(*gap)


def test_uptake(script):
    (results,) = script.studies
    nobody, few, _, many = results.curve("accept_rate")["effect"]
    assert nobody == 0 and many > abs(few)
    assert script.draws(*results.curve("twin_disagreement")["effect"])


def test_word_of_mouth(script):
    acted = script.means("share_acted")
    before, *_, after = script.studies[0].curve("population_mmd")["effect"]
    assert acted[0.6] > 2 * acted[0] and after > 2 * before > 0
    assert script.draws(*acted)
