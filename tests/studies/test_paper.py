"""Parts of a study, other names, tables for papers, and views for notebooks."""

import shutil
import subprocess

import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from studies import tiny
from studies.tiny import UPTAKE

import abm_recourse as ar
from abm_recourse.studies.runner import FailedRunsWarning
from abm_recourse.views import words

MARGIN = "institution.margin"
METRICS = ["accept_rate", "reliability", "cost", "domain_mmd"]
AWKWARD = r"[50% & <b>$x_1$</b> | #{\bad}~^ café"


@pytest.fixture(scope="module")
def results():
    vary = {UPTAKE: [0.2, 0.6, 1], MARGIN: [0, 0.1]}
    return ar.Study(tiny.scenario(metrics=METRICS), vary, 3).run()


def test_a_part_is_the_study_of_those_cells_alone(results, tmp_path):
    part = results.select({UPTAKE: [0.2, 1], MARGIN: 0.1})
    alone = ar.Study(tiny.scenario(metrics=METRICS), {UPTAKE: [0.2, 1], MARGIN: [0.1]}, 3).run()
    tiny.assert_same(ar.load(part.save(tmp_path)), alone)
    assert part.findings() == alone.findings()
    pd.testing.assert_frame_equal(part.curve("accept_rate"), alone.curve("accept_rate"))


def test_a_part_lists_only_its_own_failures():
    def fragile(model):
        return 1 / (model.config.behaviour.uptake != 1)

    with pytest.warns(FailedRunsWarning):
        results = tiny.study([0.2, 1], metrics=[fragile]).run()
    assert results.select({UPTAKE: 0.2}).failures.empty
    assert set(results.rename(UPTAKE, {1: "all"}).failures[UPTAKE]) == {"all"}


@pytest.mark.parametrize(
    ("mistake", "key", "name"),
    [
        (lambda x: x.select({"uptake": 1}), "", "'uptake'"),
        (lambda x: x.select({UPTAKE: [0.2, 0.3]}), UPTAKE, "0.3"),
        (lambda x: x.select({UPTAKE: []}), "", UPTAKE),
        (lambda x: x.rename(UPTAKE, {0.2: "0.6"}), UPTAKE, "'0.6'"),
        (lambda x: x.table(["effect.acept_rate"]), "", "accept_rate"),
        (lambda x: x.table(["effect.bad_rate"]), "", "'bad_rate'"),
        (lambda x: x.table(["cost_common"]), "", "compare"),
        (lambda x: x.summary("effect.cost"), "", "curve"),
        (lambda x: x.summary("swap_in"), "", "curve"),
        (lambda x: x.select({MARGIN: 0}).save(x.path), "path", ""),
    ],
)
def test_mistakes_are_named_and_lose_nothing(results, mistake, key, name):
    with tiny.refused(key, name):
        mistake(results)
    assert len(ar.load(results.path).cells) == 6


def test_new_names_reach_plots_findings_and_the_report(results, tmp_path):
    named = results.select({MARGIN: 0}).rename(UPTAKE, {0.2: "a fifth", 1: "all"})
    ax = ar.plots.effect_curve(named, "accept_rate", ax=Figure().subplots())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["a fifth", "0.6", "all"]
    assert "a fifth" in named.report(tmp_path / "report.html").read_text("utf-8")


def test_a_table_has_scipys_intervals(results):
    part = results.select({UPTAKE: 1, MARGIN: 0})
    table = part.table(["accept_rate", "effect.accept_rate", "twin_tightening"])
    last = part.metrics.query("step == 2").pivot(index="seed", columns="world")["accept_rate"] * 100
    low, high = stats.ttest_1samp(last.recourse, 0).confidence_interval()
    assert table.iloc[0, :3].tolist() == [
        "1",
        "0",
        f"{last.recourse.mean():.1f}% ({low:.1f}% to {high:.1f}%)",
    ]
    gain = last.recourse - last.control
    low, high = stats.ttest_rel(last.recourse, last.control).confidence_interval()
    expected = f"{gain.mean():+.1f} points ({low:+.1f} to {high:+.1f})"
    assert table["Acceptance rate (effect)"][0] == expected.replace("-", "−")


def test_a_turned_table_keeps_its_row_names_and_mathematics_can_be_asked_for(results):
    table = results.select({MARGIN: 0}).rename(UPTAKE, {1: r"$\alpha_1$ & 5%"}).table(["cost"])
    assert r"$\alpha_1$ \& 5\%" in table.to_latex(escape=False)
    turned = table.drop(columns="Margin").set_index("Uptake").T
    (name,) = turned.index
    assert f"\n{name} & " in turned.to_latex() and f"\n| {name} | " in turned.to_markdown()


def test_an_end_of_an_interval_shows_which_side_of_0_it_is_on():
    row = {"effect": -644, "low": -1287.7, "high": -0.3, "seeds": 5}
    assert words.estimate(row, words.about("profit")).interval == "−1,288 to −0.3"


def test_markdown_keeps_names_as_text(results):
    from markdown_it import MarkdownIt

    table = results.rename(UPTAKE, {0.2: AWKWARD}).table(["cost"])
    tokens = MarkdownIt().enable("table").parse(table.to_markdown())
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert [cell[0].content for cell in cells] == [*table.columns, *table.to_numpy().ravel()]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_latex_compiles_with_every_metric_and_awkward_names(tmp_path):
    scenario = tiny.scenario(metrics={"permutations": 10}, money=ar.Money(gain=1, loss=2), steps=1)
    results = ar.Study(scenario, {UPTAKE: [0, 1]}, 2).run().rename(UPTAKE, {0: "*", 1: AWKWARD})
    effects = [f"effect.{name}" for name in results.effects.metric.unique()]
    table = results.table([*results.manifest["cells"][0]["metrics"], *effects])
    parts = [table.iloc[:, at : at + 4].to_latex() for at in range(0, table.shape[1], 4)]
    lines = [r"\documentclass{article}\usepackage{booktabs}", r"\begin{document}", *parts]
    (tmp_path / "paper.tex").write_text("\n\n".join([*lines, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0, ran.stdout[-1000:]

    usual = results.rename(UPTAKE, {AWKWARD: "Wachter"}).table(
        ["cost", "reliability", "effect.bad_rate", "twin_tightening"]
    )
    lines[2:] = [r"\noindent", usual.to_latex(), r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(lines), "utf-8")
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0 and "Overfull" not in ran.stdout


def test_a_data_set_shows_its_rows_and_rules():
    frame = pd.DataFrame(
        {"<i>": [3.5, 1, 2, 7] * 10, "age": [20, 31] * 20, "y": ["no", "yes"] * 20}
    )
    data = ar.data.from_frame(frame, target="y", favourable="yes", immutable=["age"])
    pd.testing.assert_frame_equal(data.rows(), frame, check_dtype=False)
    assert data.rules().set_index("feature").rule.to_dict() == {
        "<i>": "may change",
        "age": "frozen",
    }
    assert "&lt;i&gt;" in data._repr_html_() and "<i>" not in data._repr_html_()
    assert "may only rise" in set(ar.data.load("lending", size=50).rules().rule)


def test_objects_have_a_short_repr_and_a_notebook_view(results):
    given = []

    class Reader(ar.Individual):
        def apply(self, advice):
            given.append(advice)

    scenario = ar.Scenario(data=ar.data.load("lending", size=60), steps=1, classifier="logistic")
    ar.RecourseModel(scenario.updated({"individual": Reader}), 0).step()
    assert repr(scenario.data) == "Data(name='lending', size=60)"
    assert repr(ar.Policy(margin=0.1)) == "Policy(margin=0.1)"
    views = {
        "data.size": scenario,
        UPTAKE: tiny.study(),
        "Promises kept": results,
        next(iter(given[0].changes)): given[0],
    }
    for expected, shown in views.items():
        assert len(repr(shown)) < 200 and expected in shown._repr_html_()
