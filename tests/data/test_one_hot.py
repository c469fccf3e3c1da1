import numpy as np
import pandas as pd
import pytest
import torch
from generators.asking import pose
from refusing import refused
from sklearn.linear_model import LogisticRegression

import abm_recourse as ar
from abm_recourse.classifiers.frames import frame_rows, raw_frame
from abm_recourse.data.reading.one_hot_sets import likely_one_hot
from abm_recourse.generators.base import advise

HOMES = ["home_family", "home_own", "home_rent"]


def plain():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"pay": random.normal(50, 9, 200)})
    frame["home"] = random.choice(["family", "own", "rent"], 200)
    return frame.assign(
        good=frame.pay / 9 + 3 * (frame.home == "own") + random.logistic(size=200) > 7
    )


def table(homes=HOMES, dtype=int):
    """The one-hot columns are neither together nor in the order in which they are listed."""
    dummies = pd.get_dummies(plain(), dtype=dtype).assign(home_boat=dtype(0))
    return dummies[[homes[-1], "pay", *homes[:-1], "good"]]


def source(frame, **settings):
    settings = {"one_hot": {"home": sorted(frame.filter(like="home_"))}} | settings
    return ar.data.Data(frame=frame, target="good", favourable=True, **settings)


FORMS = [(HOMES, bool), (HOMES[1:], int), (["home_boat", *HOMES], int), (["home_own"], int)]


@pytest.mark.parametrize("homes", [HOMES, HOMES[:2]])
def test_a_group_gives_the_advice_that_its_category_would(homes):
    frame = table(homes)[["pay", *homes, "good"]]
    joined, never_split = pose(source(frame)), pose(source(plain(), one_hot={}))
    ours, theirs = (advise(ar.generators.Wachter(), x).rows for x in (joined, never_split))
    np.testing.assert_array_equal(ours, theirs)
    assert (ours[:, 0, 1] != joined.rows[:, 1]).any()


@pytest.mark.parametrize(("homes", "dtype"), FORMS)
def test_a_users_code_sees_the_original_columns(homes, dtype):
    frame = table(homes, dtype)
    inputs, dataset = frame.drop(columns="good"), source(frame).build()
    rows = dataset.people.rows
    pd.testing.assert_frame_equal(raw_frame(dataset.schema, rows), inputs)
    np.testing.assert_array_equal(frame_rows(dataset.schema, inputs), rows)

    model = LogisticRegression().fit(inputs, frame.good)
    nameless = LogisticRegression().fit(inputs.to_numpy(), frame.good)
    module = torch.nn.Linear(inputs.shape[1], 1)
    module.load_state_dict(
        {"weight": torch.tensor(model.coef_), "bias": torch.tensor(model.intercept_)}
    )
    expected = pytest.approx(model.decision_function(inputs), abs=1e-3)
    for own in (model, nameless, lambda people: model.predict_proba(people), module):
        fitted = pose(source(frame), own).classifier
        assert fitted.score(rows) == expected
    assert fitted.forward(fitted.tensor(fitted.encoding.encode(rows))).detach().numpy() == expected


@pytest.mark.parametrize("homes", [HOMES, HOMES[1:]])
def test_an_advice_function_may_set_just_the_new_level(homes):
    def buy(people, predict, mutable):
        assert list(people) == mutable == list(table(homes))[:-1]
        return people[["home_own"]].assign(home_own=1)

    problem = pose(source(table(homes)))
    advice = advise(ar.generators.parse(buy), problem)
    assert advice.found.any()
    assert set(problem.schema.frame(advice.rows[advice.found, 0]).home) == {"home_own"}


@pytest.mark.parametrize(("homes", "dtype"), FORMS[:2])
def test_a_users_model_accepts_the_advice_as_the_ledger_prints_it(homes, dtype):
    frame = table(homes, dtype)
    inputs = frame.drop(columns="good")
    own = LogisticRegression().fit(inputs, frame.good)
    model = ar.RecourseModel(
        ar.Scenario(data=source(frame), classifier=own, metrics=["accept_rate"]), seed=0
    )
    model.step()
    ledger = model.ledger.frame().query("status == 'found'")
    advised = ledger[[f"advised.{name}" for name in inputs]].set_axis(inputs.columns, axis=1)
    assert (ledger["advised.home"] != ledger["before.home"]).any() and own.predict(advised).all()
    assert (advised.home_own == (ledger["advised.home"] == "home_own")).all()
    assert model.institution.classifier is not model.start.classifier  # it was retrained


def test_rules_and_groups_name_the_category():
    dataset = source(table(HOMES[1:]), permitted={"home": "(other)"}, group="home").build()
    assert dataset.group_names == ("home_own", "home_rent", "(other)")
    assert dataset.schema.features[0].permitted == ("(other)",)
    assert list(source(table(), ignore="home").build().schema.columns) == ["pay"]


@pytest.mark.parametrize(
    ("frame", "settings", "cause"),
    [
        (table().assign(home_own=1), {}, ["one_hot.home", "home_own", "row 1"]),
        (table().assign(home_own=2), {}, ["one_hot.home", "home_own"]),
        (table().assign(home_own=np.nan), {}, ["one_hot.home", "row 0"]),
        (table(), {"immutable": "home_own"}, ["immutable", "'home'"]),
        (table(), {"one_hot": {"pay": HOMES}}, ["one_hot.pay"]),
        (table(), {"one_hot": {"home": ["home_onw"]}}, ["one_hot.home", "home_own"]),
        (table(), {"one_hot": {"a": HOMES, "b": HOMES}}, ["one_hot", "home_family"]),
    ],
)
def test_slips_are_named(frame, settings, cause):
    with refused(*cause):
        source(frame, **settings).build()


@pytest.mark.parametrize("dtype", [int, bool])
def test_a_frame_that_is_one_hot_is_read_so_unless_the_key_is_set(dtype):
    frame = table(HOMES, dtype)
    assert set(source(frame, one_hot=None).build().schema.features[0].dummies) == set(HOMES)
    assert set(HOMES) < set(source(frame, one_hot={}).build().schema.names)


def test_groups_are_found_by_their_names_or_by_filling_every_row():
    random = np.random.default_rng(0)

    def dummies(levels, **options):
        return pd.get_dummies(random.choice(levels, 300), **options)

    flags = pd.DataFrame(random.random((300, 2)) < 0.3, columns=["has_car", "has_phone"])
    rare = pd.DataFrame(np.eye(300, 2), columns=["is_bankrupt", "is_staff"])  # apart by chance
    parts = [
        dummies(["a", "b", "c"], prefix="loan_grade", drop_first=True),
        dummies(["car", "new_home"], prefix="loan_purpose", prefix_sep="="),
        flags,
        dummies(["east", "north", "south"], dtype=float),
        rare,
    ]
    assert likely_one_hot(pd.concat(parts, axis=1)) == {
        "loan_grade": ["loan_grade_b", "loan_grade_c"],
        "loan_purpose": ["loan_purpose=car", "loan_purpose=new_home"],
        "east_or_other": ["east", "north", "south"],
    }
