import numpy as np
import pytest
from paper import GoTo, Line, X, Y, lending, metrics, outcomes, run, scenario, world, xs
from scipy.special import expit

import abm_recourse as ar

FIRST = list(zip(X, Y, strict=True))
MOVED = [(60.0, 1)] * 5 + FIRST[5:]
STRICTER = Line(later_cut=65)


def trained_on(model):
    return model.institution.classifier.trained_on


@pytest.mark.parametrize(
    ("policy", "accepted"),
    [({"threshold": expit(2.5)}, 3), ({"accept_rate": 0.7}, 7), ({"capacity": 2}, 2)],
)
def test_acceptance_rules(policy, accepted):
    model = world({"request": 0}, policy, steps=1)
    assert (
        model.institution.decisions.accepted.tolist()
        == [False] * (10 - accepted) + [True] * accepted
    )


def test_a_lottery_breaks_ties_for_the_last_places():
    config = scenario(institution={"capacity": 5}, generator=GoTo(options=((65,),)), steps=2)
    winners = [run(config, seed).institution.decisions.accepted[:5] for seed in range(25)]
    assert (np.sum(winners, axis=1) == 1).all() and np.any(winners, axis=0).all()


def test_retraining_breaks_a_promise():
    assert outcomes(world(classifier=STRICTER)) == ["model_changed"] * 5


@pytest.mark.parametrize("classifier", [Line(), Line(later_cut=90, later_slope=0.01)])
def test_rivals_break_a_promise_however_scores_are_rescaled(classifier):
    model = world({}, {"capacity": 5}, classifier=classifier, generator=GoTo(options=((65,),)))
    assert sorted(outcomes(model)) == ["bar_raised"] * 4 + ["kept"]


def test_under_limited_places_a_model_that_reorders_people_is_to_blame():
    reversed_ = Line(later_slope=-0.1)  # the fifth best of the old crowd is now x = 40
    model = world({}, {"capacity": 5}, classifier=reversed_, generator=GoTo(options=((85,),)))
    assert sorted(outcomes(model)) == ["kept"] * 2 + ["model_changed"] * 3


def test_a_higher_threshold_is_a_raised_bar():
    changes = [{"step": 2, "institution.threshold": 0.9}]
    assert outcomes(world(changes=changes)) == ["bar_raised"] * 5


def test_a_guarantee_is_honoured_for_its_steps():
    model = world({}, {"guarantee": 2}, classifier=STRICTER, steps=4)
    assert outcomes(model) == ["kept"] * 5
    assert metrics(model).honoured.tolist() == [0, 0, 5, 5, 0]
    assert outcomes(world({"delay": 2}, {"guarantee": 2}, classifier=STRICTER, steps=4)) == (
        ["model_changed"] * 5
    )
    short = world({"effort": 0.1}, {"guarantee": 2})
    assert (
        outcomes(short) == ["fell_short"] * 5 and not short.institution.decisions.accepted[:5].any()
    )


def test_guarantees_take_places_first():
    policy = {"capacity": 6, "guarantee": 1}
    model = world({}, policy, generator=GoTo(options=((55,),)), steps=2)
    assert np.flatnonzero(model.institution.decisions.accepted).tolist() == [0, 1, 2, 3, 8, 9]


def test_a_guarantee_that_starts_later_covers_only_later_advice():
    changes = [{"step": 2, "institution": {"guarantee": 5}}]
    model = world({"requests_per_step": 1}, classifier=STRICTER, changes=changes)
    assert outcomes(model, step=1) == ["model_changed"]
    assert model.config_now.institution.guarantee == 5 and model.config.institution.guarantee == 0


def test_a_margin_lifts_what_advice_must_reach():
    assert outcomes(world({}, {"margin": 0.2})) == ["kept"] * 5  # p(60) is 0.731
    assert outcomes(world({}, {"margin": 0.25})) == ["no_advice"] * 5
    ledger = run(lending(institution={"margin": 0.2})).ledger.frame()
    assert ledger.probability.min() > 0.7 and (ledger.threshold == 0.5).all()


def test_the_schedule():
    assert metrics(world({}, {"retrain_every": 2}, steps=5)).retrained.tolist() == [
        0,
        0,
        1,
        0,
        1,
        0,
    ]
    assert metrics(world({}, {"retrain_every": 0})).retrained.sum() == 0


def test_a_move_is_learnt_at_the_next_decision_or_at_once():
    assert trained_on(world(steps=1)) == FIRST
    assert trained_on(world(steps=2)) == MOVED
    assert trained_on(world({}, {"learns": "at_once"}, steps=1)) == MOVED


def test_late_labels():
    assert trained_on(world({}, {"label_delay": 2}, steps=3)) == FIRST
    assert trained_on(world({}, {"label_delay": 2}, steps=4)) == MOVED


def test_history_keeps_old_rows_and_a_window_forgets_them():
    both = sorted(FIRST[:5] + MOVED)
    assert trained_on(world({}, {"train_on": "history"}, steps=9)) == both
    assert trained_on(world({}, {"window": 3}, steps=3)) == both
    assert trained_on(world({}, {"window": 3}, steps=4)) == MOVED


def test_history_is_kept_from_the_moment_that_it_is_asked_for():
    model = ar.RecourseModel(scenario(), 0)
    model.change({"institution.train_on": "history"})
    model.run_model()
    assert trained_on(model) == sorted(FIRST[:5] + MOVED)


def test_labels_only_for_the_accepted():
    model = world({"effort": 0.75}, {"labels_for": "accepted"}, steps=2)
    assert trained_on(model) == [*FIRST[:3], (52.5, 1), (55, 1), *FIRST[5:]]


def test_label_rules():
    assert world(labels="unchanged").people.labels[:5].tolist() == [0] * 5
    assert world({"effort": 0.75}, steps=1).people.labels[:5].tolist() == [0, 0, 0, 1, 1]
    model = run(lending(behaviour={"uptake": 1}))
    people = model.people
    truth = people.luck < model.dataset.truth(people.rows, people.hidden)
    assert (people.labels == truth).all() and (people.labels != model.dataset.people.labels).any()


def test_triggers_fire_on_what_the_lender_has_seen_and_never_in_a_still_control():
    for policy, labels in [
        ({"retrain_on_drift": 0.1}, "unchanged"),
        ({"retrain_on_accuracy_loss": 0.45}, "unchanged"),  # five of ten records turn wrong
    ]:
        config = scenario({}, policy, labels=labels)
        assert metrics(run(config)).retrained.tolist() == [0, 0, 1, 0]
        assert metrics(run(config, control=True)).retrained.sum() == 0
    too_high = world({}, {"retrain_on_accuracy_loss": 0.55}, labels="unchanged")
    assert metrics(too_high).retrained.sum() == 0
    drifting = scenario({}, {"retrain_on_drift": 0.1}, population={"drift": {"x": 20}})
    assert metrics(run(drifting, control=True)).retrained.tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("warm", [True, False])
def test_warm_retraining_hands_over_the_last_classifier(warm):
    handed = []

    class Spy(Line):
        def fit(self, training, previous=None):
            handed.append(previous is not None)
            return super().fit(training)

    world({"uptake": 0}, {"warm": warm}, classifier=Spy(), steps=2)
    assert handed == [False, warm, warm]


def test_held_out_people_are_never_trained_on_and_act_unless_barred():
    model = world(rules={"holdout": 0.4}, steps=1)
    held = model.people.held_out
    assert np.bincount(Y, held).tolist() == [2, 2]
    assert [x for x, _ in trained_on(model)] == np.array(X)[~held].tolist()
    assert xs(model) == [60] * 5
    barred = world(rules={"holdout": 0.4, "holdout_acts": False}, steps=1)
    assert xs(barred) == np.where(held[:5], X[:5], 60).tolist()


def test_a_capped_training_set_is_a_lasting_sample_with_its_history():
    model = world({}, {"train_on": "history"}, classifier=Line(max_rows=12), steps=3)
    assert len(trained_on(model)) == 12 and set(trained_on(model)) <= {*FIRST, *MOVED}


def test_an_institution_of_ones_own():
    class Moody(ar.Institution):
        def should_retrain(self):
            return self.model.now == 2

    model = run(scenario().updated({"institution": Moody}))
    assert metrics(model).retrained.tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("classifier", ["logistic", "mlp"])
@pytest.mark.parametrize(
    ("policy", "causes"),
    [
        ({"retrain_every": 0}, {"kept"}),
        ({"retrain_every": 0, "capacity": 250}, {"kept", "bar_raised"}),
        ({"retrain_every": 1}, {"kept", "model_changed"}),
    ],
)
def test_broken_promises_have_the_right_cause(classifier, policy, causes):
    behaviour = {"request": 0.4, "uptake": 0.8, "pace": 2}
    config = lending(steps=8, classifier=classifier, institution=policy, behaviour=behaviour)
    model = run(config.updated({"metrics": ["requested"], "institution.margin": 0.03}))
    counts = model.ledger.frame().outcome.value_counts()
    settled = counts[["kept", "fell_short", "model_changed", "bar_raised"]]
    assert set(settled[settled > 0].index) == causes
    assert counts.sum() == metrics(model).requested.sum()


@pytest.mark.parametrize("delay", [0, 1])
def test_a_record_that_has_left_the_window_does_not_come_back(delay):
    policy = {"window": 2, "labels_for": "accepted", "label_delay": delay}
    model = world({"delay": 2}, policy, steps=4)  # the five are accepted at step 4
    assert trained_on(model) == (FIRST[5:] if delay else MOVED)


def test_learning_at_once_also_files_those_who_leave_at_their_decision():
    population = {"entrants": 6, "leave_accepted": 1}
    model = world({"request": 0}, {"learns": "at_once"}, population=population, steps=1)
    assert len(trained_on(model)) == 16


def test_accuracy_is_compared_with_that_at_the_last_training():
    short_window = world({}, {"retrain_on_accuracy_loss": 0.45, "window": 1}, labels="unchanged")
    assert metrics(short_window).retrained.tolist() == [0, 0, 1, 0]
    changes = [{"step": 3, "institution.retrain_on_accuracy_loss": 0.45}]
    late = world({}, {"retrain_every": 0}, labels="unchanged", changes=changes)
    assert metrics(late).retrained.tolist() == [0, 0, 0, 1]


def test_the_share_of_places_counts_those_who_left_after_the_decision():
    policy, population = {"capacity": 5}, {"leave_accepted": 1}
    model = world({}, policy, population=population, classifier=Line(later_slope=-0.1), steps=1)
    assert metrics(model).disagreement[1] == 1  # the top five against the bottom five
