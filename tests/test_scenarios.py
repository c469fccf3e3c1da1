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
    text: str = ""
    studies: list = field(default_factory=list)
    figures: list = field(default_factory=list)

    def says(self, wording):
        """The numbers at each `#` of `wording`, less their intervals. `…` stands for any words."""
        text = re.sub(r" \(95% interval [^)]*\)", "", self.text)
        pattern = re.escape(wording).replace(r"\#", r"([-+]?\d+(?:\.\d+)?)").replace("…", ".*?")
        found = re.search(pattern, text, re.DOTALL)
        assert found, text
        return [float(number) for number in found.groups()]

    def draws(self, *values, within=0.0051):
        """Whether the last figure has a point or a bar at each of these heights."""
        axes = self.figures[-1].axes
        points = [y for ax in axes for line in ax.lines for y in line.get_ydata()]
        bars = [bar.get_height() for ax in axes for bar in ax.findobj(Rectangle) if bar != ax.patch]
        heights = np.array(points + bars, dtype=float)
        return all((abs(heights - value) < within).any() for value in values)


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
    runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
    output.text = capsys.readouterr().out
    assert not re.search(r"\bnan\b", output.text)
    assert all(results.failures.empty for results in output.studies)
    for path in re.findall(r"^Saved (.+)$", output.text, re.MULTILINE):
        assert Path(path).stat().st_size > 200
    return output


def test_every_script_has_a_test():
    # The dashboard's script is served, not run; the dashboard's tests open it.
    scripts = {path.stem for path in FOLDER.glob("[!_]*.py")} - {"dashboard"}
    assert {f"test_{name}" for name in scripts} <= set(globals())


def test_card_lender(public_data, script):
    for advice in ("reasons", "counterfactual advice"):
        naive, ours, gone, gamed, real = script.says(
            f"With {advice}, approvals rise by # points…and by # once…#% of the effect goes away. "
            "Profit changes by #% if none…by #% if all"
        )
        assert naive > ours > 0 and gone > 0
        assert gamed < 0 < real
        assert script.draws(gamed, real, within=0.051)


def test_cost_sensitive_uptake(script):
    cheap, confident = script.says("#% of the rejected are never…Wachter's cheap advice, and #%")
    assert cheap < confident
    assert script.draws(cheap / 100, confident / 100)


def test_dice_ml_generator(script):
    theirs, ours, cost = script.says("by # under dice-ml, and by # under dice_random…costs # ")
    assert 0 < theirs < ours and cost > 1


def test_gaming(script):
    score, truth = script.says("nearly free, movers' scores rise by # points…true chance by #")
    (earned,) = script.says("When it is costly,…true chance by #")
    assert truth < score / 2 and earned > 2 * truth
    assert script.draws(score / 100, truth / 100, earned / 100)


def test_german_credit(public_data, script):
    (results,) = script.studies
    nobody, everyone = results.curve("accept_rate")["effect"]
    assert nobody == 0 < everyone
    assert script.draws(*results.curve("twin_disagreement")["effect"], within=1e-9)
    assert len(re.findall(r"Person \d+: \w+ from \S+ to \S+", script.text)) == 3


def test_guarantee(script):
    kept, defaults = script.says("promises kept by #%, and the default rate…accepted by #%")
    assert kept > 0 and defaults > 0
    assert script.draws(*script.studies[0].summary("reliability")["mean"])


def test_improvement(script):
    plain, improving, cost = script.says("symptom, #% of those who…against #% under…costs # times")
    broken, kept = script.says("it keeps #% of its plain promises and #% of the others")
    assert plain < 30 and improving == pytest.approx(90, abs=5) and cost > 1
    assert broken < 25 and kept > 90
    assert script.draws(plain / 100, improving / 100, broken / 100, kept / 100)


def test_own_individual(script):
    exact, overshooting = script.says("exactly, #% end in acceptance. Of those that overshoot, #%")
    assert exact < overshooting
    assert script.draws(exact / 100, overshooting / 100)


def test_own_model(script):
    advised, few, everyone = script.says("#% of requests get advice…by #% if a quarter…by #% ")
    assert advised > 90 and everyone > abs(few)


def test_probe(script):
    table = pd.read_csv(script.folder / "probe.csv")
    asked = table["generator.invalidation_rate"]
    assert asked.is_monotonic_increasing and table["cost"].diff().max() < 0
    assert table["invalidation_rate"].tolist() == pytest.approx(asked.tolist(), abs=0.03)
    assert script.draws(*table["cost"])


def test_retraining(script):
    often, seldom = script.says("every step keeps #% of promises…steps keeps #%")
    assert often < seldom
    assert script.draws(often / 100, seldom / 100)


def test_scarce_places(script):
    bare, with_margin = script.says("keeps #% of its promises…makes that #%")
    assert bare < 50 < with_margin
    assert script.draws(bare / 100, with_margin / 100)


def test_sloppy_execution(script):
    probe, wachter, cost = script.says("#% of its movers…against #% of Wachter's, at # times")
    assert wachter < 70 < probe and cost > 1
    assert script.draws(probe / 100, wachter / 100)


def test_survey(public_data, script):
    table = pd.read_csv(script.folder / "survey.csv")
    means = table.pivot_table("mean", "generator", "metric")
    cheap, far = means.loc["wachter"], means.loc["dice_random"]
    assert cheap["cost"] < far["cost"] and cheap["reliability"] < far["reliability"]
    assert cheap["domain_mmd"] < far["domain_mmd"]
    # Nothing is cheaper than the exact optimum, so it or Wachter's near miss is never beaten.
    (verdict,) = re.findall(r"beaten by no other generator are (.+)\.", script.text)
    assert {"exact", "wachter"} & set(verdict.split(", "))
    assert len(verdict.split(", ")) < len(means)


def test_thesis(public_data, script):
    met, figures = script.says("# of # published figures are met")
    assert met > figures / 2
    last = pd.read_csv(script.folder / "replication.csv").groupby("generator")["mmd"].last()
    assert last["dice_random"] < last["wachter"]


def test_thesis_pictures(public_data, script):
    for metric in ("thesis_euclidean", "probability"):
        wachter, dice = script.studies[-1].summary(metric)["mean"]
        assert wachter < dice  # the one stops at the boundary, and the other lands far past it
        assert script.draws(wachter, dice)
    assert all(any(ax.has_data() for ax in figure.axes) for figure in script.figures)


def test_unequal_effort(script):
    slow, alike = script.says("B waits # steps longer than A. At the same pace the gap is #")
    assert abs(alike) < slow / 2
    assert script.draws(slow, alike)


def test_uptake(script):
    (results,) = script.studies
    nobody, few, _, many = results.curve("accept_rate")["effect"]
    assert nobody == 0 and many > abs(few)
    printed = re.search(r"less uptake 0.1.*?accept_rate +(\S+)", script.text, re.DOTALL)
    assert float(printed[1]) == pytest.approx(many - few, abs=0.001)
    assert script.draws(*results.curve("twin_disagreement")["effect"], within=1e-9)


def test_word_of_mouth(script):
    alone, together, before, after = script.says("act from #% to #%,…shift from # to #")
    assert together > 2 * alone and after > 2 * before > 0
    assert script.draws(alone / 100, together / 100)
