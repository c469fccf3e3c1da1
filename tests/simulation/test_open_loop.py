"""Responses, bars of one's own, exploring and fresh luck."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from paper import X, lending, metrics, run, scenario, world
from scipy import stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import abm_recourse as ar
from abm_recourse.simulation.start import first_training

NOBODY_ASKS = {"request": 0}


def test_a_response_knows_the_model_the_first_row_the_decision_and_the_outcome():
    calls = []

    def respond(people, predict, first, accepted, repaid, seed):
        calls.append((predict(people), first.x.tolist(), seed))
        return people.assign(x=people.x + np.where(accepted, np.where(repaid, 1.5, -45), 0))[5:]

    config = scenario(NOBODY_ASKS, population={"respond": respond}, steps=2)
    for model in (run(config), run(config.control(), control=True)):
        assert model.frame().x.tolist() == [*X[:5], 63, 73, 83.5, 45, 103]  # the defaulter, once
    np.testing.assert_allclose(calls[0][0], expit((np.array(X) - 50) / 10))
    assert calls[1][1] == X and calls[0][2] == calls[2][2] != calls[1][2]


def test_applicants_respond_before_they_are_judged_and_only_the_real_share_counts():
    def respond(people, predict, first):
        return first.assign(income=first.income * 1.5)

    loans = {"amount": 1, "term": 36, "rate": 0.2}
    config = lending(200, 1, ["accept_rate"], loans=loans, truth={"real": 0})
    plain = run(config.updated({"population.entrants": 300}).control(), control=True)
    gamed = config.updated({"population.entrants": 300, "population.respond": respond})
    gamed = run(gamed.control(), control=True)
    assert metrics(gamed).accept_rate[1] > metrics(plain).accept_rate[1] + 0.05
    np.testing.assert_allclose(gamed.people.chances, plain.people.chances)


@pytest.mark.parametrize(
    "respond",
    [
        lambda people: people,
        lambda people, predict, other: people,
        lambda people, predict: people.to_numpy(),
        lambda people, predict: people.set_axis(people.index + 5),
        lambda people, predict: people.assign(z=1),
        lambda people, predict: people.assign(x=np.inf),
    ],
)
def test_a_faulty_response_is_refused(respond):
    with pytest.raises(ar.InputError) as refusal:
        world(population={"respond": respond})
    assert refusal.value.key.startswith("population.respond")


class Leaves(ar.Individual):
    def step(self):
        if self.rejections == 2:
            self.remove()


def test_an_individuals_own_step_is_called():
    model = world(NOBODY_ASKS, individual=Leaves, metrics=["people"])
    assert metrics(model).people.tolist() == [10, 10, 5, 5]


class ByGroup(ar.Institution):
    def accept(self, scores, places, people):
        bars = logit(np.where(people.group == "A", 0.5, 0.75))
        return scores > bars, bars


def test_each_group_has_its_bar_and_advice_aims_at_it():
    names = ["disagreement", "accuracy", "redundancy"]
    config = lending(
        300, 3, names, behaviour={"request": 1, "uptake": 1}, population={"entrants": 20}
    )
    given, own = (
        run(config.updated({"institution": {"retrain_every": 0, **policy}}))
        for policy in ({"threshold": {"A": 0.5, "B": 0.75}}, {"agent": ByGroup})
    )
    ledger = given.ledger.frame()
    pd.testing.assert_frame_equal(ledger, own.ledger.frame())
    pd.testing.assert_frame_equal(metrics(given), metrics(own))
    bars = np.where(ledger.group == "A", 0.5, 0.75)
    np.testing.assert_allclose(ledger.threshold, bars)
    assert (ledger.probability > bars).all() and (ledger.probability - bars).median() < 0.01
    assert set(ledger.outcome) == {"kept", "open"}
    people = given.outcomes()
    assert (
        people.accepted == (people.probability > np.where(given.frame().group == "A", 0.5, 0.75))
    ).all()
    with pytest.raises(ar.InputError) as refusal:
        run(config.updated({"institution.threshold": {"A": 0.5}}))
    assert refusal.value.key == "institution.threshold"


def test_under_assumed_labels_whoever_copies_a_peer_must_reach_their_own_bar():
    config = lending(
        600,
        4,
        ["accept_rate"],
        labels="assumed",
        behaviour={"request": 0.1, "uptake": 1, "copy_peers": 1},
        institution={"threshold": {"A": 0.3, "B": 0.8}, "retrain_every": 0},
    )
    model = ar.RecourseModel(config, 0)
    were_bad = ~model.outcomes().favourable
    model.run_model()
    people = model.outcomes()
    bars = logit(np.where(model.frame().group == "A", 0.3, 0.8))
    past = model.institution.classifier.score(model.people.rows) > bars
    copiers = were_bad & people.acted & ~people.index.isin(model.ledger.frame().person)
    assert 5 < past[copiers].sum() < copiers.sum()
    np.testing.assert_array_equal(people.favourable[copiers], past[copiers])


def test_with_fresh_luck_a_mover_repays_as_often_as_their_new_chance_says():
    def repaying(luck):
        config = lending(3000, 1, ["people"], behaviour={"request": 1, "uptake": 1})
        model = run(config.updated({"truth": {"real": 1, "luck": luck}}))
        people, first = model.outcomes(), model.dataset.people.labels == 1
        assert (people.favourable == first)[~people.acted].all()
        return people[people.acted & first]

    assert repaying("kept").favourable.mean() > 0.98  # advice seldom lowers a true chance
    fresh = repaying("fresh")
    test = stats.binomtest(fresh.favourable.sum(), len(fresh), fresh.true_chance.mean())
    assert test.pvalue > 0.01 and fresh.favourable.mean() < 0.8


@pytest.mark.parametrize(
    "kind", ["logistic", "mlp", "boosting", LogisticRegression(solver="newton-cholesky")]
)
def test_a_weight_counts_as_that_many_copies(kind):
    config = lending(600, classifier=kind).updated({"data.ignore": ["housing", "group"]})
    model = ar.RecourseModel(config.updated({"metrics": ["people"]}), 0)
    start = model.start
    first = first_training(config, start.dataset, start.encoding, start.held_out, model.streams)
    times = np.where(first.labels == 0, 4, 1)
    weighted = replace(first, weights=times / times.mean())
    copies = replace(
        first, rows=first.rows.repeat(times, 0), labels=first.labels.repeat(times), origins=None
    )
    plain, ours, theirs = (
        expit(config.classifier.fit(x).score(first.rows)) for x in (first, weighted, copies)
    )
    assert abs(ours - theirs).mean() < abs(plain - theirs).mean() / 2


def hidden_gems(people):
    """Those far below the first model's bar are better than a straight line says."""
    return expit(np.where(people.x > 0, 3 * people.x - 1, 0.8))


def test_a_lender_that_explores_and_weighs_learns_what_full_labels_would_teach():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.uniform(-1, 2, 600)})
    frame["y"] = np.where(frame.x > 0.4, random.random(600) < hidden_gems(frame), np.nan)
    config = ar.Scenario(
        data=ar.data.from_frame(frame, target="y", favourable=1, unknown_outcomes=True, holdout=0),
        classifier="logistic",
        truth={"chance": hidden_gems, "unknown_odds": 1},
        loans={"amount": 1, "term": 36, "rate": 0.2},
        behaviour={"reapply": 0},
        institution={"threshold": 0.8, "label_delay": 0, "retrain_every": 2},
        population={"entrants": 5_000, "leave_rejected": 1},
        metrics=["people"],
        steps=12,
    )

    def error(**policy):
        changes = {f"institution.{key}": value for key, value in policy.items()}
        model = run(config.updated(changes).control(), control=True)
        return abs(expit(model.institution.scores_of_first_rows()) - best).mean()

    chances = hidden_gems(frame)  # scikit-learn's fit to endless full labels
    twice, labels = pd.concat([frame[["x"]]] * 2), np.repeat([1, 0], 600)
    full = LogisticRegression(C=1e6).fit(twice, labels, np.append(chances, 1 - chances))
    best = full.predict_proba(frame[["x"]])[:, 1]
    assert max(error(labels_for="all"), error(explore=0.1)) < 0.015
    assert min(error(), error(explore=0.1, weighted=False)) > 0.04


class RemovesTheNext(ar.Individual):
    def request(self):
        self.model.individuals[self.person + 1].remove()
        return True


def test_one_person_may_remove_another_who_was_yet_to_be_asked():
    assert world(individual=RemovesTheNext, steps=1).ledger.frame().person.tolist() == [0, 2, 4]
