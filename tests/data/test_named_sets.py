import hashlib
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from abm_recourse.data import Data, load
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.sets import public, synthetic
from abm_recourse.streams import Streams


def table(dataset):
    return dataset.schema.frame(dataset.people.rows)


@pytest.mark.parametrize("name", ["lending", *synthetic.SETS])
def test_a_person_is_the_same_at_any_size(name):
    small, large = (Data(name=name, size=size).build(3) for size in (40, 900))
    fresh = pickle.loads(pickle.dumps(small)).draw(Streams(3), np.array([7, 800]))
    for few, many, drawn in zip(small.people, large.people, fresh, strict=True):
        np.testing.assert_array_equal(few, many[:40])
        np.testing.assert_array_equal(drawn, many[[7, 800]])
    assert (Data(name=name, size=40).build(4).people.rows != small.people.rows).any()


@pytest.mark.parametrize("size", [None, 40, 8000])
def test_size_keeps_the_proportions(size):
    people = Data(name="unbalanced_clusters", size=size).build(0).people
    upper = people.rows[people.labels == 1, 1] > 0
    assert len(people.labels) == (size or 400) == 2 * people.labels.sum()
    assert upper.mean() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("name", ["linearly_separable", "overlapping", "plus_shaped"])
def test_samplers_agree_with_the_thesis_samples(name, public_data):
    theirs = pd.read_csv(public_data / "synthetic" / f"{name}.csv").to_numpy()
    ours = Data(name=name, size=4000).build(0).people
    assert len(theirs) == len(Data(name=name).build(0).people.rows)
    for label in (0, 1):
        for way in ([1, 0], [0, 1], [1, 1], [1, -1]):
            samples = theirs[theirs[:, 2] == label, :2] @ way, ours.rows[ours.labels == label] @ way
            assert stats.ks_2samp(*samples, method="asymp").pvalue > 0.001


def test_the_categorical_set_agrees_with_the_thesis_sample(public_data):
    theirs = pd.read_csv(public_data / "synthetic" / "categorical.csv")
    dataset = Data(name="categorical", size=20_000).build(0)
    assert dataset.schema.rules.levels.tolist() == [5, 4]
    ours = table(dataset).astype(int).assign(target=dataset.people.labels)
    expected, observed = (x.value_counts().sort_index() for x in (ours, theirs))
    assert list(expected.index) == list(observed.index)
    assert stats.chisquare(observed, expected / 100).pvalue > 0.001


@pytest.fixture(scope="module")
def lending():
    return Data(name="lending", size=20_000).build(0)


def test_lending_follows_its_documented_equation(lending):
    x, people = table(lending), lending.people
    odds = (
        0.2
        + 2.2 * np.log(x.income / 40_000)
        - 0.08 * x.debt / 1_000
        + np.log(1 + x.savings / 2_000)
        + 0.07 * x.years_employed
        - 0.8 * x.late_payments
        + x.housing.map({"rent": 0, "mortgage": 0.25, "own": 0.5}).astype(float)
    )
    chance = expit(odds.to_numpy(dtype=float) + people.hidden)
    np.testing.assert_allclose(lending.truth(people.rows, people.hidden), chance)
    np.testing.assert_array_equal(people.labels, people.luck < chance)
    assert people.hidden.std() == pytest.approx(1.3, abs=0.03)
    assert stats.pearsonr(x.app_logins.astype(float), people.hidden).statistic > 0.75


def test_the_groups_of_lending_differ_in_nothing(lending):
    people = lending.people
    assert lending.group_names == ("A", "B")
    assert stats.binomtest(int(people.groups.sum()), len(people.groups)).pvalue > 0.001
    for values in (*people.rows.T[:-1], people.hidden, people.luck, people.labels):
        assert stats.ttest_ind(values[people.groups == 0], values[people.groups == 1])[1] > 0.001


def test_a_classifier_rejects_two_in_five_and_rewards_the_proxy(lending):
    rows, labels = lending.people.rows, lending.people.labels
    encoding = Encoding.fit(lending.schema, rows)
    encoded = encoding.encode(rows)
    model = LogisticRegression().fit(encoded[:10_000], labels[:10_000])
    scores = model.decision_function(encoded[10_000:])
    assert roc_auc_score(labels[10_000:], scores) == pytest.approx(0.85, abs=0.015)
    assert (scores < 0).mean() == pytest.approx(0.4, abs=0.03)
    # The cheapest advice clears late payments first, and turns to the proxy if that is not enough.
    slopes = dict(zip(lending.schema.names[:6], model.coef_[0], strict=False))
    assert sorted(slopes, key=lambda x: -abs(slopes[x]))[:2] == ["late_payments", "app_logins"]
    late = lending.schema.index("late_payments")
    cleared = scores - slopes["late_payments"] * rows[10_000:, late] / encoding.scale[late]
    assert 0.3 < (cleared[scores < 0] < 0).mean() < 0.8


def test_ignoring_or_reordering_features_changes_nobodys_chance(lending):
    order = {"housing": ["own", "rent", "mortgage"]}
    other = Data(name="lending", size=500, ignore=["debt", "group"], ordered=order).build(0)
    chances = [d.truth(d.people.rows[:500], d.people.hidden[:500]) for d in (lending, other)]
    np.testing.assert_allclose(*chances)
    assert table(other).housing.tolist() == table(lending).housing.tolist()[:500]
    np.testing.assert_array_equal(other.people.groups, lending.people.groups[:500])


@pytest.mark.parametrize(
    ("name", "shape", "favourable", "frozen"),
    [
        ("german", (1000, 20), 700, "personal_status"),
        ("german_binarised", (1000, 20), 700, "is_male"),
        ("gmsc_balanced", (3000, 10), 1500, "NumberOfDependents"),
        ("gmsc", (150_000, 10), 139_974, "NumberOfDependents"),
        ("adult", (32_561, 12), 7841, "race"),
    ],
)
def test_public_sets_are_as_published(name, shape, favourable, frozen, public_data):
    dataset = load(name).build(0)
    assert dataset.people.rows.shape == shape
    assert dataset.favourable[dataset.people.labels].sum() == favourable
    assert not dataset.schema.mutable[[dataset.schema.index(x) for x in ("age", frozen)]].any()
    assert dataset.notes == ()
    spec = public.SETS[name]
    assert spec.sha256 in (None, hashlib.sha256(spec.locate().read_bytes()).hexdigest())


def test_german_keeps_its_values_and_adult_its_order_of_education(public_data):
    german = load("german").build(0)
    assert (~german.schema.numeric).sum() == 13
    raw = pd.read_csv(public_data / "german_credit.csv").drop(columns="risk")
    assert table(german).to_csv() == raw.to_csv()
    adult = load("adult").build(0)
    years = pd.read_csv(public_data / "adult.data", header=None, usecols=[4])[4]
    np.testing.assert_array_equal(adult.people.rows[:, adult.schema.index("education")] + 1, years)
    assert adult.group_names == ("Female", "Male")


@pytest.mark.usefixtures("public_data")
def test_a_public_set_can_be_resized_and_relabelled():
    def people(size, seed):
        return set(map(tuple, Data(name="german", size=size).build(seed).people.rows))

    assert len(people(100, 0)) == 100
    assert people(100, 1) != people(100, 0) < people(300, 0) < people(2500, 0) == people(None, 0)
    assert len(Data(name="german", size=2500).build(0).people.labels) == 2500
    assert load("gmsc_balanced", favourable=1).build(0).favourable.tolist() == [False, True]
