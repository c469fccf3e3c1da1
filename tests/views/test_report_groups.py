import numpy as np
import pandas as pd
import pytest
from scipy import stats

import abm_recourse as ar
from abm_recourse.views.report import groups
from abm_recourse.views.report.outline import Outline

SEEDS = 60


def test_a_gap_is_one_mean_less_the_other_even_if_a_group_is_seen_in_one_seed():
    cell = study_of_a_file(0, "pq", seeds=1).focus  # it has no resamples

    def seeds(*values):
        return lambda cell: pd.Series(values)

    first = seeds(1, 2 / 3, 1)
    lone = cell.gap(seeds(0.5, np.nan, np.nan), first)
    assert lone["effect"] == pytest.approx(0.5 - 8 / 9)
    assert lone["seeds"] == 1 and np.isnan(lone["low"])

    other = seeds(0.5, 0.4, 0.7)
    paired = cell.gap(other, first)
    expected = stats.ttest_rel(other(cell), first(cell)).confidence_interval()
    assert (paired["low"], paired["high"]) == pytest.approx(expected)


def study_of_a_file(seed, levels, seeds, handicap=0):
    """The group is drawn at random, and only a `handicap` sets the first one apart."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(300, 3)), columns=list("abc"))
    group = random.choice(list(levels), 300)
    table["a"] -= handicap * (group == levels[0])
    table = table.assign(y=table.sum(axis=1) + random.normal(size=300) > 0, g=group)
    scenario = ar.Scenario(
        data=ar.data.from_frame(table, target="y", favourable=True, group="g", ignore=["g"]),
        classifier="logistic",
        generator="exact",
        behaviour=ar.Behaviour(request=0.5, noise=0.1),
        metrics=["people"],
        steps=4,
    )
    return Outline.of(ar.Study(scenario, seeds=seeds).run())


@pytest.mark.slow
def test_a_real_gap_is_found():
    outline = study_of_a_file(0, "pq", seeds=4, handicap=2)
    accepted = groups.GroupEnds(outline.focus).gap("accept_rate", "q")
    assert accepted.clear and accepted.value > 0.2


@pytest.mark.slow
def test_the_effects_on_the_gap_and_the_ratio_agree_with_a_bootstrap_of_people():
    outline = study_of_a_file(1, "qp", seeds=1, handicap=2)
    row = groups.GroupEnds(outline.focus).acceptance("q")
    rates = outline.focus.groups.query("step == 4").set_index(["world", "group"])["accept_rate"]
    ratios = rates[:, "q"] / rates[:, "p"]
    gaps = rates[:, "q"] - rates[:, "p"]
    assert row["ratio_without"]["effect"] == pytest.approx(ratios["control"])
    assert row["ratio_effect"]["effect"] == pytest.approx(ratios["recourse"] - ratios["control"])
    assert row["gap_effect"]["effect"] == pytest.approx(gaps["recourse"] - gaps["control"])
    gains = rates["recourse"] - rates["control"]
    assert groups.worst_and_best([outline.focus])[:2] == (gains.idxmin(), gains.idxmax())

    # With a frozen model and no luck, the seeds agree: all of an interval is the file's sampling.
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=600), "g": ["p", "q"] * 300})
    table["y"] = table["x"] + random.normal(size=600) > 0
    rules = {"group": "g", "ignore": ["g"], "holdout": 0, "max_change": {"x": 0.5}}
    scenario = ar.Scenario(
        data=ar.data.from_frame(table, target="y", favourable=True, **rules),
        classifier=lambda people: stats.logistic.cdf(people["x"]),
        generator=lambda people, predict: people.assign(x=people["x"] + 0.49),
        behaviour=ar.Behaviour(request=1, uptake=1),
        labels="unchanged",
        metrics=["people"],
        steps=2,
    )
    outline = Outline.of(ar.Study(scenario, seeds=SEEDS).run())
    row = groups.GroupEnds(outline.focus).acceptance("q")
    drawn = [random.choice(table["x"][at::2], (4_000, 300)) for at in (0, 1)]
    (p1, p0), (q1, q0) = ([(x > cut).mean(axis=1) for cut in (-0.49, 0)] for x in drawn)
    error = (2 * SEEDS) ** -0.5  # of a standard deviation from so many resamples
    for found, draws in (
        (row["gap_effect"], q1 - p1 - q0 + p0),
        (row["ratio_effect"], q1 / p1 - q0 / p0),
    ):
        half = (found["high"] - found["low"]) / 2
        assert half == pytest.approx(1.96 * draws.std(), rel=3 * error)


@pytest.mark.slow
def test_at_most_about_one_gap_in_twenty_between_random_groups_is_clear():
    cells = [groups.GroupEnds(study_of_a_file(seed, "pqrs", seeds=4).focus) for seed in range(8)]
    metrics = ("accept_rate", "cost", "reliability", "success", "time_to_acceptance")
    clear = [x.gap(metric, name).clear for x in cells for name in x.names[1:] for metric in metrics]
    assert len(clear) == 120 and sum(clear) <= stats.binom(120, 0.05).ppf(0.975)
