import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import abm_recourse as ar
from abm_recourse.replications.thesis import TABLES, Setup, scenario

SCENARIOS = Path(__file__).parents[2] / "scenarios"
EVIDENCE = Path(__file__).parents[2] / "docs" / "evidence"


@pytest.fixture
def tables(monkeypatch):
    monkeypatch.syspath_prepend(SCENARIOS)
    import _thesis_tables

    return _thesis_tables


@pytest.fixture(scope="module")
def exhausted():
    """A set-up with about 14 people to advise, 5 a round, and its results."""
    setup = Setup("linearly_separable", "C1").changed("small", {"data.size": 40})
    return setup, setup.study(seeds=2).run()


def test_matched_worlds_advise_the_same_people_and_stop_together(exhausted):
    _, results = exhausted
    for _, ledger in results.ledger.groupby("seed"):
        dice, wachter = (
            sorted(zip(part.step, part.person, strict=True))
            for _, part in ledger.groupby("generator.kind", observed=True)
        )
        assert dice == wachter
        assert [step for step, _ in dice[:10]] == [1] * 5 + [2] * 5
    for _, metrics in results.metrics.groupby("seed"):
        ends = metrics.groupby(["generator.kind", "world"], observed=True).step.max()
        assert len(ends) == 4
        assert ends.min() == ends.max() < 10


def test_a_run_that_has_ended_is_read_at_its_last_step(exhausted, tables):
    setup, results = exhausted
    read = tables.readings(setup, results.metrics).set_index(["generator", "seed"])
    metrics = results.metrics.query("`generator.kind` == 'thesis_wachter' and seed == 1")
    world, control = (metrics[metrics.world == name] for name in ("recourse", "control"))
    row = read.loc["wachter", 1]
    assert (row.mmd, row.control_mmd) == (world.thesis_mmd.iloc[-1], control.thesis_mmd.iloc[-1])
    assert row.disagreement == world.thesis_disagreement.iloc[-1]
    assert row.disagreement_unmoved == world.disagreement.iloc[-1]
    assert row.decisiveness_change == pytest.approx(world.thesis_decisiveness.diff().sum())


def test_means_leave_out_networks_that_reject_nobody_and_stars_follow_the_median(exhausted, tables):
    setup, results = exhausted
    seeds = tables.readings(setup, results.metrics).iloc[[0] * 4].assign(table="1")
    seeds = seeds.assign(
        first_accept_rate=[0.5, 0.5, 0.5, 1], mmd=[0.1, 0.2, 0.3, 9], mmd_p=[1e-4, 0.005, 0.9, 0.9]
    )
    assert tables.replication(seeds).loc[0, ["mmd", "mmd_stars"]].tolist() == [0.2, 2]
    cells = tables.figures(seeds).query("table == '1'").set_index("figure")
    cell = cells.loc["mmd"]
    assert (cell.seeds, cell.published, cell.outside) == (3, 0.1369, True)
    assert cell.half_width == pytest.approx(4.303 * 0.1 / 3**0.5, abs=1e-4)
    assert cells.measured["mmd_effect"] == pytest.approx(0.2 - seeds.control_mmd.iloc[0])
    assert cells.loc["mmd_stars", ["measured", "published"]].tolist() == [2, 2]


def test_every_published_figure_has_a_set_up(tables):
    ours = {(str(n), x.data, x.classifier) for n, listed in TABLES.items() for x in listed}
    places = tables.published()[tables.ROW].drop_duplicates()
    assert len(places) == 57
    assert {row[:3] for row in places.itertuples(index=False)} <= ours


def test_the_kept_figures_have_the_published_ones_and_153_within_tolerance(tables):
    kept = pd.read_csv(EVIDENCE / "replication-figures.csv", dtype=dict.fromkeys(tables.ROW, str))
    both = tables.published().merge(kept.fillna({"variant": ""}), "left", [*tables.ROW, "figure"])
    assert both.published_x.tolist() == both.published_y.tolist()
    assert kept.outside.value_counts().to_dict() == {False: 153, True: 20}


def test_conclusions_and_changes_are_paired_by_seed(exhausted, tables, tmp_path):
    import _thesis_page

    setup, results = exhausted
    two_seeds = tables.readings(setup, results.metrics).query("generator == 'wachter'")
    places = tables.published()[tables.ROW].drop_duplicates()
    places = places[(places.table != "1") | (places.dataset == "linearly_separable")]
    again = places.query("table == '2' and dataset == 'overlapping'")
    extras = [again.assign(table=name) for name in ("history", "gap", "one_hot", "our_wachter")]
    seeds = pd.concat([places, *extras]).merge(two_seeds.drop(columns=tables.ROW[1:]), "cross")
    seeds["mmd"] = seeds.seed + 0.2 * (seeds.generator == "wachter") - (seeds.table == "history")

    changes = tables.figures(seeds).query("figure == 'mmd_change'")
    np.testing.assert_allclose(changes[["measured", "half_width"]], [[-1, 0]] * 2, atol=1e-9)
    verdicts = _thesis_page.conclusions(seeds)
    holds = [holds for holds, _ in verdicts.values()]
    assert (holds[0], holds[4]) == (True, False)  # the claims that Wachter, and DiCE, shifts more

    page = tmp_path / "replication.md"
    page.write_text("before\n<!-- conclusions -->\nstale\n<!-- end -->\nafter", "utf-8")
    _thesis_page.redraw(page, seeds)
    first, *lines, last = page.read_text("utf-8").splitlines()
    assert (first, last) == ("before", "after") and "stale" not in lines
    assert sum(line.startswith("|") for line in lines) == 2 + len(verdicts)


def test_the_script_meets_the_first_published_figures(tables, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["thesis.py", "--quick", "--out", str(tmp_path)])
    runpy.run_path(str(SCENARIOS / "thesis.py"), run_name="__main__")
    table = pd.read_csv(tmp_path / "replication.csv")
    assert list(table) == tables.ROW + tables.FIGURES
    assert table.drop(columns="variant").notna().all(axis=None)
    assert table.mmd.tolist() == pytest.approx([0.1369, 0.3209], abs=0.04)
    assert table.disagreement.tolist() == pytest.approx([0.058, 0.266], abs=0.05)
    outside = pd.read_csv(tmp_path / "replication-figures.csv").outside
    assert outside.dropna().tolist() == [False] * 6


@pytest.mark.parametrize(
    ("classifier", "generator"),
    [("C1", "thesis_wachter"), ("C2", "dice_random"), ("logistic", "wachter")],
)
def test_three_classes_with_two_favourable(classifier, generator):
    centres = {"bad": (0, 0), "east": (8, 0), "north": (0, 8)}
    labels = np.repeat(list(centres), 60)
    rows = np.random.default_rng(0).normal([centres[label] for label in labels])
    frame = pd.DataFrame(rows, columns=["x", "y"]).assign(grade=labels)
    data = ar.data.from_frame(frame, target="grade", favourable=["east", "north"], scaling="minmax")
    names = tuple(f"domain_mmd.{label}" for label in centres)
    settings = scenario("overlapping", classifier, generator, steps=4)
    model = ar.RecourseModel(settings.updated({"data": data, "metrics.names": names}), seed=0)
    while model.running:
        adviser, earlier = model.institution.classifier, model.moves.acted.copy()
        model.step()
        new = model.moves.acted & ~earlier
        likeliest = 1 + adviser.logits(model.people.rows[new])[:, 1:].argmax(axis=1)
        np.testing.assert_array_equal(model.people.labels[new], likeliest)

    logits = model.institution.classifier.logits(np.array(list(centres.values()), dtype=float))
    assert logits.argmax(axis=1).tolist() == [0, 1, 2]
    assert set(model.people.labels[model.moves.acted]) == {1, 2}
    assert set(model.people.labels) == {0, 1, 2}
    shifts = model.datacollector.get_model_vars_dataframe()[list(names)]
    assert (shifts.iloc[0] == 0).all()
    assert (shifts.iloc[-1] > 0).all()


def test_an_unknown_data_set_names_the_nearest():
    with pytest.raises(ar.InputError, match="german_binarised") as caught:
        scenario("german")
    assert caught.value.key == "data"
