import numpy as np
import pandas as pd
import pytest
from scipy import stats

import abm_recourse as ar
from abm_recourse.views.report import groups
from abm_recourse.views.report.scope import Scope


def test_a_gap_is_one_mean_less_the_other_even_if_a_group_is_seen_in_one_seed():
    first = np.array([1, 2 / 3, 1])
    lone = groups.gap(np.array([0.5, np.nan, np.nan]), first)
    assert lone["effect"] == pytest.approx(0.5 - 8 / 9)
    assert lone["seeds"] == 1 and np.isnan(lone["low"])

    other = np.array([0.5, 0.4, 0.7])
    paired = groups.gap(other, first)
    expected = stats.ttest_rel(other, first).confidence_interval()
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
    return Scope.of(ar.Study(scenario, seeds=seeds).run())


def test_on_a_file_a_gap_allows_for_the_groups_sizes_and_a_real_one_is_found():
    scope = study_of_a_file(0, "pq", seeds=3, handicap=2)
    accepted = groups.table(scope)["rows"][1]["gaps"][0]
    assert accepted.clear and accepted.value > 0.2

    # Two proportions, of about 150 people each.
    low, high = (float(end) / 100 for end in accepted.interval.split(" to "))
    rate = scope.focus.groups.query("world == 'control'")["accept_rate"].mean()
    assert (high - low) / 2 > 0.95 * 1.96 * np.sqrt(rate * (1 - rate) * 2 / 150)

    # Against a bootstrap of people, each with all their requests.
    ledger = scope.focus.ledger.query("group == 'q'")
    people = ledger.groupby("person")["cost"].agg(["sum", "count"]).to_numpy()
    drawn = np.random.default_rng(0).choice(people, (2_000, len(people))).sum(axis=1)
    alone = groups._by_person(ledger, ledger["cost"])["q"]
    assert alone == pytest.approx(np.var(drawn[:, 0] / drawn[:, 1]), rel=0.15)


@pytest.mark.slow
def test_at_most_about_one_gap_in_twenty_between_random_groups_is_clear():
    tables = [groups.table(study_of_a_file(seed, "pqrs", seeds=4)) for seed in range(8)]
    clear = [gap.clear for table in tables for row in table["rows"][1:] for gap in row["gaps"]]
    assert len(clear) == 144 and sum(clear) <= stats.binom(144, 0.05).ppf(0.975)
