import konig
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

import abm_recourse as ar

# More income buys a better score, but brings debt with it.
SPENDING = {"debt": {"income": 1.0}, "late_payments": {"debt": 1e-4}}
ONLY_INCOME = ["debt", "savings", "years_employed", "late_payments", "app_logins", "housing"]


def run(data, generator="wachter", steps=2, behaviour=None, **settings):
    """One round of advice, which everyone takes up, under a classifier that stays."""
    scenario = ar.Scenario(
        data=data,
        classifier="logistic",
        generator=generator,
        behaviour={"request": 1, "uptake": 1} | (behaviour or {}),
        institution={"retrain_every": 0},
        changes=[{"step": 2, "behaviour.request": 0}],
        steps=steps,
        **{"metrics": ["cost"]} | settings,
    )
    model = ar.RecourseModel(scenario, 0)
    model.run_model()
    return model


def moved(ledger, name, when="after"):
    return (ledger[f"{when}.{name}"] - ledger[f"before.{name}"]).to_numpy(dtype=float)


def advised(model):
    ledger = model.ledger.frame()
    return ledger[ledger.status == "found"]


def spenders(causes=SPENDING):
    frozen = [*ONLY_INCOME, "age", "group"]
    return ar.data.load("lending", size=200, causes=causes, immutable=frozen)


def test_side_effects_spoil_plain_advice_and_the_ledger_tells_them_from_the_action():
    ledger = advised(run(spenders()))
    assert ledger["advised.income"].equals(advised(run(spenders(None)))["advised.income"])
    assert len(ledger) > 20 and set(ledger.outcome) == {"circumstances_changed"}
    assert (moved(ledger, "income", "done") == moved(ledger, "income", "advised")).all()
    assert not moved(ledger, "debt", "done").any() and not moved(ledger, "debt", "advised").any()
    room = 150_000 - ledger["before.debt"].to_numpy(dtype=float)
    assert (moved(ledger, "debt") == np.minimum(moved(ledger, "income"), room)).all()
    assert ledger.spent.tolist() == pytest.approx(ledger.cost.tolist())


def test_advice_that_knows_the_causes_is_kept_and_judged_on_its_result():
    model = run(spenders(), "causal", metrics=["invalidation_rate", "redundancy"])
    ledger = advised(model)
    assert len(ledger) > 5 and set(ledger.outcome) == {"kept"}
    scores = model.institution.classifier.score(model.ledger["after"][ledger.index])
    assert expit(scores) == pytest.approx(ledger.probability.to_numpy(), abs=1e-6)
    last = model.datacollector.get_model_vars_dataframe().iloc[-1]
    assert last.redundancy == 0 and 0.1 < last.invalidation_rate < 0.6


def test_short_strides_end_where_one_long_one_does():
    at_once = advised(run(spenders()))
    slowly = advised(run(spenders(), steps=12, behaviour={"pace": 0.2}))
    ended = slowly.index[(slowly.outcome != "open") & (slowly.settled > 4)]
    assert moved(slowly.loc[ended], "late_payments").any()
    columns = [name for name in slowly if name.startswith(("after.", "done."))]
    pd.testing.assert_frame_equal(slowly.loc[ended, columns], at_once.loc[ended, columns])


def test_a_slip_does_not_cut_a_child_off_from_its_parents():
    ledger = advised(run(konig.model("causal", 200), "causal", behaviour={"noise": 0.2}))
    assert (moved(ledger, "x1", "done") != moved(ledger, "x1", "advised")).all()
    assert moved(ledger, "x3") == pytest.approx(2 * moved(ledger, "x1"))


def test_drift_has_side_effects_even_on_whole_numbers():
    data = ar.data.load("lending", size=1000, causes={"late_payments": {"income": 1e-4}})
    model = run(data, steps=5, behaviour={"request": 0}, population={"drift": {"income": 1000}})
    change = model.people.rows - model.dataset.people.rows
    assert change[:, 4].mean() == pytest.approx(0.5, abs=0.07) and not (change % 1).any()


@pytest.mark.parametrize("labels", ["truth", "assumed"])
def test_the_targets_children_respond_to_the_label_unless_they_are_set(labels):
    model = run(konig.model("noncausal", 300, immutable=["x3"]), "causal", labels=labels)
    ledger = advised(model)
    flipped = (model.people.labels - model.dataset.people.labels)[ledger.person]
    assert flipped.any()
    assert moved(ledger, "x3") == pytest.approx(moved(ledger, "x1") + moved(ledger, "x2") + flipped)

    model = run(konig.model("noncausal", 300, max_change={"x3": 0.3}), labels=labels)
    ledger = advised(model).query("`advised.x3` != `before.x3`")
    assert (model.people.labels != model.dataset.people.labels)[ledger.person].any()
    assert ledger["after.x3"].equals(ledger["advised.x3"])


@pytest.fixture(scope="module")
def clinic():
    """`fit` is a cause, `badge` only goes with it, and `sign` gives the label away."""
    equations = {
        "fit": norm(),
        "badge": (lambda fit: fit, norm()),
        "y": lambda fit: expit(2 * fit),
        "sign": (lambda y: y, norm(0, 0.05)),
    }
    frame = konig.table(ar.data.from_equations(equations, "y", 800))
    causes = {"y": ["fit"], "sign": ["y"]}
    return ar.data.Data(frame=frame, target="y", favourable=1, causes=causes)


def test_the_graph_says_what_is_real_unless_a_share_is_given(clinic):
    dataset = clinic.build()
    assert ar.Scenario(data=clinic).truth_for(dataset) == ar.Truth()
    assert ar.Scenario(data=clinic).updated({"labels": "assumed"}).truth_for(dataset) is None
    for real, shares in [(None, [1, 0, 0]), ({"badge": 0.3}, [1, 0.3, 0]), (0.5, [0.5, 0.5, 0])]:
        assert ar.Truth(real=real).real_shares(dataset).tolist() == shares
    with pytest.raises(ar.InputError, match="'sign' follows from the target"):
        ar.Truth(real={"sign": 1}).check(dataset)


def test_the_outcome_model_is_blind_to_the_targets_descendants(clinic):
    model = run(clinic, truth=ar.Truth(chance="logistic"), metrics=["true_gain", "score_gain"])
    rows, _, _, folds, _ = model.dataset.people
    chances = model.dataset.truth(rows, folds)
    assert np.abs(chances - expit(2 * rows[:, 0])).mean() < 0.04
    assert (model.dataset.truth(rows + np.array([0, 0, 1]), folds) == chances).all()
    last = model.datacollector.get_model_vars_dataframe().iloc[-1]
    assert last.score_gain > 0.3 and abs(last.true_gain) < 0.01  # advice fakes the sign


@pytest.mark.parametrize("equation", [lambda fit: expit(2 * fit), {"fit": 2}])
@pytest.mark.parametrize("favourable", [0, 1])
def test_a_given_equation_of_the_target_is_the_truth(clinic, equation, favourable):
    data = clinic.updated({"causes": {"y": equation}, "favourable": favourable})
    model = run(data, steps=0)
    of_one = expit(2 * model.people.rows[:, 0])
    assert model.people.chances == pytest.approx(of_one if favourable else 1 - of_one, abs=0.04)
    assert model.config.label_rule(model.dataset) == "truth"


def test_a_side_effects_gain_counts_for_the_feature_that_was_acted_on():
    model = run(konig.model("causal", 200), "causal", metrics={"permutations": 20})
    last = model.datacollector.get_model_vars_dataframe().iloc[-1]
    assert last["true_gain.x1"] == pytest.approx(last.true_gain) and last["true_gain.x3"] == 0
