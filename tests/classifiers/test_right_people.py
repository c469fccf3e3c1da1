"""Each score belongs to the person and the label that it is given for, or the model is refused."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import abm_recourse as ar

RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"pay": RANDOM.normal(size=200), "town": RANDOM.integers(2, 5, 200)})
REPAID = RANDOM.random(200) < expit(PEOPLE.pay)
DATA = ar.data.from_frame(
    PEOPLE.assign(repaid=np.where(REPAID, "yes", "no")), target="repaid", favourable="yes"
)


def chance(people):
    return expit(people.pay)


def both(people, good, bad):
    return pd.DataFrame({good: chance(people), bad: 1 - chance(people)})


class Sorting:
    classes_ = np.array(["no", "yes"])

    def predict_proba(self, people):
        return both(people.sort_values("pay"), "yes", "no")


class Unlabelled:
    def predict_proba(self, people):
        return both(people, "yes", "no")


def scenario(classifier, **settings):
    return ar.Scenario(data=DATA, classifier=classifier, metrics=["people"], steps=0, **settings)


@pytest.mark.parametrize(
    "model",
    [
        lambda people: chance(people.sort_values("pay")),
        lambda people: chance(people[::-1]).to_frame(),
        lambda people: people.groupby("town").pay.apply(expit),
        lambda people: chance(people).set_axis(people.town),  # its own index, in our order
        lambda people: both(people, "yes", "no"),
        lambda people: both(people[::-1], "prob_yes", "prob_no"),
        lambda people: pd.DataFrame(np.c_[1 - chance(people), chance(people)]),
        Sorting(),
        Unlabelled(),
    ],
)
def test_an_index_and_column_labels_are_followed(model):
    found = ar.RecourseModel(scenario(model, labels="unchanged"), 0).outcomes().probability
    assert found.to_numpy() == pytest.approx(chance(PEOPLE).to_numpy())


@pytest.mark.parametrize(
    "model",
    [
        lambda people: chance(people.sort_values("pay")).to_numpy(),
        lambda people: chance(people.sort_values("pay", ignore_index=True)),
        lambda people: people.pay.rank(pct=True),
        lambda people: expit(people.pay - people.pay.mean()),
        lambda people: expit(pd.get_dummies(people.town).to_numpy() @ [0.1, 0.2, 0.3]),
        lambda people: np.random.default_rng().random(len(people)),
        lambda people: both(people, "good", "bad"),
        lambda people: both(people, "yes", "no")[["no"]],
    ],
)
def test_scores_that_cannot_be_given_to_the_right_people_are_refused(model):
    with pytest.raises(ar.InputError) as refusal:
        ar.Study(scenario(model, labels="unchanged"), seeds=1).run()
    assert refusal.value.key == "classifier"
    with pytest.raises(ar.InputError) as refusal:
        ar.RecourseModel(scenario("logistic", truth={"chance": model}), 0)
    assert refusal.value.key == "truth.chance"


def test_a_model_that_was_fitted_with_an_offset_is_refused():
    offset = PEOPLE.town - 3.0
    inputs = PEOPLE[["pay"]]
    for model in (
        sm.GLM(REPAID, inputs, sm.families.Binomial(), offset=offset).fit(),
        sm.Logit(REPAID, inputs, offset=offset).fit(disp=0),
        lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(inputs, REPAID, init_score=offset),
        lightgbm.LGBMClassifier(n_estimators=3, subsample=0.8, subsample_freq=1, verbose=-1).fit(
            inputs, REPAID, init_score=offset
        ),
        lightgbm.train(
            {"objective": "binary", "verbose": -1},
            lightgbm.Dataset(inputs, REPAID, init_score=offset),
            3,
        ),
    ):
        with pytest.raises(ar.InputError, match="offset"):
            scenario(model)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scale_pos_weight": 3},
        {"is_unbalance": True},
        {"class_weight": "balanced"},
        {"subsample": 0.5, "subsample_freq": 1},
        {"boost_from_average": False},
        {"data_sample_strategy": "goss"},
    ],
    ids=str,
)
@pytest.mark.parametrize("labels", [REPAID, PEOPLE.pay > PEOPLE.pay.median()], ids=["any", "even"])
def test_a_booster_without_one_is_not(settings, labels):
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, **settings).fit(PEOPLE, labels)
    assert scenario(model).classifier.kind == "estimator"
