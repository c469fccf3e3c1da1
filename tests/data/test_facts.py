"""What holds in every row holds in advice, and protected traits reach no model of ours."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from generators.asking import pose
from refusing import causes, refused

import abm_recourse as ar
from abm_recourse.data.features.traits import trait
from abm_recourse.generators.base import advise


def table(count=400):
    random = np.random.default_rng(0)
    income, card, car, limit = random.integers(20, 900, (4, count)) * [[100], [7], [11], [13]]
    accounts = random.poisson(3, count)
    frame = pd.DataFrame({"income": income, "card": card, "car": car, "limit": limit})
    frame = frame.assign(
        total=card + car,
        monthly=(income / 12).round(2),
        use=(100 * card / limit).round(1),
        accounts=accounts,
        behind=random.binomial(accounts, 0.6),
        home=random.choice(["own", "rent", "other"], count),
    )
    odds = 3 + frame.monthly / 2e3 - frame.total / 3e3 - frame.use / 200 - frame.accounts
    odds += 2 * (frame.home == "own")
    return pd.get_dummies(frame, dtype=int).assign(y=odds + random.logistic(size=count) > 0)


def source(frame=None, **rules):
    frame = table() if frame is None else frame
    return ar.data.from_frame(frame, target="y", favourable=True, **rules)


def advised(data, classifier, generator):
    problem = pose(data, classifier, people=40)
    advice = advise(ar.generators.parse(generator), problem)
    assert advice.found.mean() > 0.8
    return problem.schema.frame_with_dummies(advice.rows[advice.found, 0])


@pytest.mark.parametrize(
    ("classifier", "generator", "frozen"),
    [
        ("logistic", "wachter", []),
        ("logistic", "wachter", ["behind"]),
        ("logistic", "growing_spheres", []),
        ("logistic", "exact", ["card", "limit"]),
        ("boosting", "trees", []),
    ],
)
def test_advice_keeps_all_that_holds_in_every_row(classifier, generator, frozen):
    rows = advised(source(immutable=frozen), classifier, generator)
    assert (rows.total == rows.card + rows.car).all() and (rows.behind <= rows.accounts).all()
    np.testing.assert_allclose(rows.monthly, rows.income.astype(float) / 12, atol=0.005)
    np.testing.assert_allclose(rows.use, (100 * rows.card / rows.limit).astype(float), atol=0.05)
    assert (rows[["home_own", "home_rent", "home_other"]].sum(axis=1) == 1).all()


def test_exact_finds_the_optimum_under_a_sum_and_an_order():
    random = np.random.default_rng(0)
    more, other = random.integers(0, 7, (2, 300))
    frame = pd.DataFrame({"more": more, "less": random.binomial(more, 0.8), "other": other})
    frame["total"] = more + other
    frame["y"] = 6 - frame.total - more + frame.less / 2 + random.logistic(size=300) > 0
    problem = pose(source(frame), "logistic", people=25)
    grid = np.array([(*x, x[0] + x[2]) for x in itertools.product(range(7), repeat=3)], float)
    grid = grid[(grid[:, 1] <= grid[:, 0]) & (problem.margin(grid) > 2e-3)]
    best = problem.encoding.cost(problem.rows[:, None], grid[None]).min(axis=1)
    np.testing.assert_allclose(advise(ar.generators.Exact(), problem).costs[:, 0], best)


def test_a_file_has_the_same_facts_as_a_frame_and_each_key_lifts_its_own(tmp_path):
    table().to_csv(tmp_path / "a.csv", index=False)
    of_file = ar.data.read(tmp_path / "a.csv", target="y", favourable=True).build()
    found = {("sums", "monthly"), ("sums", "total"), ("ratio", "use")}
    found |= {("at_most", "behind"), ("one_hot", "home")}
    assert set(causes(of_file.notes)) == set(causes(source().build().notes)) == found
    for key in ("sums", "ratio", "at_most", "one_hot"):
        assert set(causes(source(**{key: {}}).build().notes)) == {x for x in found if x[0] != key}


@pytest.mark.parametrize(
    ("rules", "key"),
    [
        ({"decrease_only": ["use"]}, "ratio"),
        ({"increase_only": ["income", "monthly"]}, "sums"),
        ({"increase_only": ["home_own"]}, "one_hot"),
    ],
)
def test_a_rule_that_would_break_a_fact_is_refused(rules, key):
    with refused(key, f"{key} = {{}}"):
        source(**rules)
    source(**rules, **{key: {}})


def test_a_relation_is_solved_for_a_feature_with_no_rule_and_needs_every_row():
    follows = source(immutable=["monthly", "home_own"]).rules().set_index("feature").rule
    assert (follows["income"], follows["home"]) == ("follows monthly", "frozen")
    spoilt = table()
    for row, name in enumerate(["total", "monthly", "use", "behind"]):
        spoilt.loc[row, name] += 20
    assert causes(source(spoilt).build().notes) == [("one_hot", "home")]


@pytest.mark.parametrize(("rows", "columns"), [(12, 40), (35, 40), (60, 150), (1_500, 150)])
def test_chance_makes_no_facts(rows, columns):
    random = np.random.default_rng(0)
    counts = random.poisson(random.uniform(0.05, 9, columns), (rows, columns))
    amounts = random.lognormal(size=(rows, columns)).round(1)
    frame = pd.DataFrame(np.hstack([counts, amounts])).add_prefix("x")
    schema = source(frame.assign(y=np.arange(rows) % 2 > 0), codes={}).build().schema
    assert schema.links == schema.orders == () and len(schema.columns) == len(schema.features)


def test_mutable_is_the_other_way_to_say_immutable():
    listed = source(mutable=["card", "accounts"]).build().schema
    assert [x for x, free in zip(listed.names, listed.mutable, strict=True) if free] == [
        "card",
        "accounts",
    ]
    assert {listed.names[link.feature] for link in listed.links} == {"total", "use"}
    assert ar.data.load("lending", size=50, mutable=["debt"]).build().schema.mutable.sum() == 1
    with refused("decrease_only", "car"):
        source(mutable=["card"], decrease_only=["car"])
    with refused("", "mutable", "immutable"):
        source(mutable=["card"], immutable=["car"])


def with_traits():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"pay": random.normal(size=300), "age": random.integers(20, 70, 300)})
    frame["Race"] = random.choice(["a", "b", "c", None], 300)
    frame["age"] = frame.age.mask(frame.index % 9 == 0)
    odds = frame.pay + (frame.age.fillna(20) - 45) / 10 + 2 * (frame.Race == "a")
    return frame.assign(y=odds + random.logistic(size=300) > 0)


@pytest.mark.parametrize(
    "kind",
    [
        "logistic",
        "mlp",
        "forest",
        "boosting",
        "thesis_network",
        ar.classifiers.Boosting(monotone=1),
    ],
    ids=str,
)
def test_no_built_in_classifier_reads_a_trait_unless_that_is_lifted(kind):
    for rules, reads in [({}, False), ({"protected": []}, True)]:
        problem = pose(source(with_traits(), **rules), kind)
        swapped = problem.rows.copy()
        swapped[:, 1:] = swapped[::-1, 1:]
        assert (problem.margin(swapped) != problem.margin(problem.rows)).any() == reads
        assert problem.schema.mutable.tolist() == [True, reads, reads]


@pytest.mark.parametrize(("column", "doubts"), [("pay", []), ("age", ["reads_trait"])])
def test_a_study_says_if_a_users_model_reads_a_trait(column, doubts):
    def model(people):
        return np.where(people[column] > (45 if column == "age" else 0), 0.8, 0.2)

    scenario = ar.Scenario(data=source(with_traits()), classifier=model, steps=0, metrics=["cost"])
    with warnings.catch_warnings(action="ignore"):
        assert ar.Study(scenario, seeds=1).run().manifest["cells"][0]["doubts"] == doubts


def test_the_age_of_a_thing_is_no_trait():
    people = ["ApplicantAge", "card_holder_age", "DAYS_BIRTH", "relationship", "native-country"]
    things = ["OWN_CAR_AGE", "account_age", "CLAge", "relationship_months", "loan_origin", "wage"]
    assert all(map(trait, people)) and not any(map(trait, [*things, "purpose_marriage"]))
