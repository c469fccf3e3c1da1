"""Applications, loans, records and the funnel."""

import numpy as np
import pandas as pd
import panels
import pytest
from paper import Line, metrics, run
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import abm_recourse as ar
from abm_recourse.generators import Wachter

LOANS = {"amount": 1000, "term": 36, "rate": 0.2}
FEW = ["accept_rate", "first_accept_rate", "applications", "profit", "programme_cost", "lent"]
STAGES = ["declined", "offered", "advised", "enrolled", "completed", "reapplied", "booked"]


def chance(people):
    return expit((people.x - 40) / 12)


def table(size=1000, seed=0, **columns):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": random.uniform(0, 100, size).round(1), "g": ["a", "b"] * (size // 2)}
    )
    return frame.assign(y=(random.random(size) < chance(frame)) * 1, **columns)


def as_regression():
    """`chance`, in a form on which Wachter's advice ends exactly at the bar."""
    model = LogisticRegression().fit(table()[["x"]], table().y)
    model.coef_, model.intercept_ = np.array([[1 / 12]]), np.array([-40 / 12])
    return model


def lender(frame=None, rules=None, **changes):
    """Its model is the truth, and is never retrained."""
    layout = {"target": "y", "favourable": 1, "group": "g", "ignore": ["g"], **(rules or {})}
    return ar.Scenario(
        data=ar.data.from_frame(table() if frame is None else frame, **layout),
        classifier=chance,
        truth=ar.Truth(chance=chance, real=1),
        loans=LOANS,
        population={"entrants": 200},
        metrics=FEW,
        steps=6,
    ).updated(changes)


def test_with_no_advice_and_no_reapplying_every_month_is_alike():
    config = lender(**{"behaviour.reapply": 0, "institution.threshold": 0.7, "steps": 12})
    model = run(config.control(), control=True)
    share = (chance(table()) > 0.7).mean()
    months = metrics(model)[1:]
    assert (months.applications == 200).all() and metrics(model).booked[0] == 0
    assert (months.accept_rate == months.first_accept_rate).all()
    gaps = (months.accept_rate - share) / np.sqrt(share * (1 - share) / 200)
    assert stats.chi2.sf((gaps**2).sum(), 12) > 0.01 and abs(gaps[1]) < 2.6
    assert months.booked[12] == pytest.approx(200 * months.accept_rate.sum())
    assert months.lent[12] == 1000 * months.booked[12]


def test_the_declined_come_back_or_are_lost_at_their_rates():
    changes = {"behaviour.reapply": 0.3, "population.leave_rejected": 0.2, "steps": 15}
    months = metrics(run(lender(metrics=[*FEW, "people"], **changes).control(), control=True))
    waiting = months.people[:-1].sum()
    stayed = int(months.people[1:].sum() - months.funnel_declined.iloc[-1])
    returned = int(months.applications.sum() - 15 * 200)
    assert stats.binomtest(stayed, waiting, 0.8).pvalue > 0.01
    assert stats.binomtest(returned, stayed, 0.3).pvalue > 0.01
    assert (months.accept_rate[3:] < months.first_accept_rate[3:]).all()


def test_uptake_0_changes_only_the_programmes_costs():
    money = {"advice_cost": 3, "fixed_cost": 50}
    config = lender(**{"behaviour.uptake": 0, "money": money, "classifier": "logistic"})
    config = config.updated({"institution.label_delay": 1, "metrics": {"permutations": 0}})
    model = run(config)
    ours, control = metrics(model), metrics(run(config.control(), control=True))
    cost = 3 * ours.advised.cumsum() + 50 * ours.index
    assert ours.retrained.sum() > 0 and ours.advised.sum() > 0
    np.testing.assert_allclose(control.profit - ours.profit, cost)
    np.testing.assert_allclose(ours["programme_cost.a"] + ours["programme_cost.b"], cost)
    same = ["accept_rate", "booked", "expected_loss", "domain_mmd", "disagreement", "auc"]
    pd.testing.assert_frame_equal(ours[same], control[same])


def test_performance_is_that_on_the_applications_and_copies_show_no_shift():
    names = ["auc", "calibration_error", "domain_excess"]
    config = lender(table(200), metrics=names, **{"behaviour.uptake": 1, "behaviour.reapply": 0})
    ours = metrics(run(config.updated({"steps": 1})))
    control = metrics(run(config.control(), control=True))
    assert ours.iloc[1][names].tolist() == control.iloc[1][names].tolist()
    # As for a table that is one sample among many: its own labels differ from the fresh by luck.
    means = [
        metrics(run(config.updated({"data": data}).control(), control=True))
        .domain_excess[1:]
        .mean()
        for data in (
            ar.data.from_frame(table(200, seed), target="y", favourable=1, ignore=["g"])
            for seed in range(20)
        )
    ]
    assert stats.ttest_1samp(means, 0).pvalue > 0.01 and stats.sem(means) < 0.001


def test_a_month_with_no_applicants_leaves_the_share_of_places_as_it_was():
    changes = [{"step": 2, "population.entrants": 0}]
    config = lender(
        changes=changes, steps=2, **{"institution.capacity": 50, "behaviour.reapply": 0}
    )
    now = run(config.control(), control=True).observer.snapshot
    assert now.would_accept(now.scores).mean() == 50 / 200


def test_pure_noise_earns_what_the_base_rate_gives():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(2000, 4))).add_prefix("x")
    frame["y"] = (random.random(2000) > 0.3) * 1
    config = ar.Scenario(
        data=ar.data.from_frame(frame, target="y", favourable=1),
        classifier={"kind": "boosting", "trees": 20},
        loans=LOANS,
        institution={"accept_rate": 0.7},
        behaviour={"uptake": 1},
        population={"entrants": 300},
        metrics=["profit", "lent", "book_bad_rate"],
        steps=4,
    )
    last, base = metrics(run(config)).iloc[-1], 1 - frame.y.mean()
    expected = config.loans.values(np.array([base]), np.array([36]), np.array([0.2]), 12).profit[0]
    assert last.funnel_booked > 100 and last.book_bad_rate == pytest.approx(base, abs=0.01)
    assert last.profit / last.lent == pytest.approx(expected, abs=0.01)


def test_advice_that_ends_at_the_break_even_earns_nothing_and_a_margin_makes_it_pay():
    config = lender(classifier=as_regression(), **{"behaviour.uptake": 1, "steps": 3})
    results = ar.Study(config, {"institution.margin": [0, 0.1]}, seeds=1).run()
    extra, profit = results.curve("booked").effect, results.curve("extra_profit").effect
    assert extra.min() > 100
    assert 0 <= profit[0] / extra[0] < 2 and profit[1] / extra[1] > 50  # of a loan of 1,000
    assert profit.to_numpy() == pytest.approx(results.curve("profit").effect.to_numpy())
    bar = expit(run(config.updated({"steps": 0})).institution.decisions.threshold)
    bad = results.curve("extra_bad_rate").effect.to_numpy()
    assert bad == pytest.approx([1 - bar, 0.9 - bar], abs=0.003)


def test_each_loan_has_the_bar_of_its_own_terms_and_advice_aims_at_it(tmp_path):
    frame = table(apr=["9.5%", "9.5%", "24%", "24%"] * 250, months=[24, 60, 36, 36] * 250)
    frame.to_csv(tmp_path / "loans.csv", index=False)
    data = ar.data.read(
        tmp_path / "loans.csv", target="y", favourable=1, ignore=["g", "apr", "months"]
    )
    loans = {"amount": 1000, "term": "months", "rate": "apr"}
    config = lender(data=data, loans=loans, classifier=as_regression(), steps=3)
    model = run(config)
    rows = model.people.origins(everyone := np.arange(1000, len(model.people)))
    rates = np.where(frame.apr == "24%", 0.24, 0.095)[rows]
    bad = 1 - model.people.chances[everyone]
    value = config.loans.values(bad, frame.months.to_numpy()[rows], rates, 12).profit
    judged = ~model.moves.acted[everyone]
    assert (model.institution.decisions.accepted[everyone] == (value > 0))[judged].all()
    ledger = model.ledger.frame().query("status == 'found'")
    assert ledger.threshold.nunique() == 3 and (ledger.probability > ledger.threshold).all()
    assert (ledger.probability - ledger.threshold).max() < 0.01
    assert "kept" in set(ledger.outcome) <= {"kept", "open", "declined", "left"}
    assert ar.Study(config, seeds=1).run().summary("profit")["mean"][0] == metrics(model).profit[3]


def test_the_bar_follows_a_rate_that_drifts():
    frame = table(rate=np.linspace(0.2, 0.3, 1000).round(3))
    changes = {"loans.rate": "rate", "population.drift": {"rate": -0.02}, "institution.margin": 0.5}
    model = run(lender(frame, {"immutable": ["rate"]}, **changes).control(), control=True)
    who = model.people.applying
    terms = np.full(len(who), 36), model.people.rows[who, 1]
    value = model.config.loans.values(1 - model.people.chances[who], *terms, 12).profit
    assert (model.institution.decisions.accepted[who] == (value > 0)).all()


def test_advice_can_be_a_smaller_loan_and_the_amount_follows():
    frame = table().assign(amount=lambda x: 110 - x.x).drop(columns="x")

    def by_amount(people):
        return chance(pd.DataFrame({"x": 110 - people.amount}))

    changes = {"classifier": by_amount, "truth.chance": by_amount, "loans.amount": "amount"}
    model = run(lender(frame, **changes, **{"behaviour.uptake": 1}))
    booked = 1000 + np.flatnonzero(model.institution.decisions.accepted[1000:])
    assert model.moves.acted[booked].any()
    assert metrics(model).lent.iloc[-1] == pytest.approx(model.people.rows[booked, 0].sum())
    assert metrics(model).lent.iloc[-1] < frame.amount[model.people.origins(booked)].sum()


class Watching(ar.Institution):
    def retrain(self):
        usable = self._training_records(self.model.now)
        self.known = {**getattr(self, "known", {}), self.model.now: usable}
        return super().retrain()


def test_an_outcome_reaches_the_records_late_and_only_for_a_loan():
    changes = {"institution.agent": Watching, "institution.label_delay": 3, "steps": 8}
    model = run(lender(classifier=Line(), **changes, **{"behaviour.uptake": 0.5}))
    decisions, people = model.institution.decisions, model.people
    loans = decisions.accepted & (np.arange(len(people)) >= 1000)
    history = np.arange(len(people)) < 1000
    for step, known in model.institution.known.items():
        matured = loans & (decisions.last_judged <= step - 3)
        assert (
            known.people.tolist() == np.flatnonzero((history | matured) & ~people.held_out).tolist()
        )
        assert (known.labels == people.labels[known.people]).all()
    assert len(known.people) > 900
    # The outcome is the borrower's own, and not that of the row that they copy.
    copied = model.dataset.people.labels[people.origins(np.flatnonzero(loans))]
    for label in (0, 1):
        theirs = np.flatnonzero(loans)[copied == label]
        expected = people.chances[theirs].mean()
        assert stats.binomtest(people.labels[theirs].sum(), len(theirs), expected).pvalue > 0.01


def test_real_declines_are_simulated_worse_than_they_look_and_never_trained_on():
    frame = table().assign(y=lambda x: x.y.where(x.x > 30))
    with pytest.raises(ar.InputError) as refusal:
        lender(frame)
    assert refusal.value.key == "target"
    config = lender(frame, {"unknown_outcomes": True}, classifier=Line())
    for world in (config, config.updated({"loans": None, "behaviour.uptake": 1})):
        model = run(world.updated({"metrics": ["auc"], "institution.agent": Watching}))
        assert frame.y.notna()[[x for x in model.institution.known[6].people if x < 1000]].all()
        assert min(x for x, _ in model.start.classifier.trained_on) > 30
    first = ar.RecourseModel(config.updated({"truth.unknown_odds": 3}), 0).people
    odds = (1 / first.chances - 1) / (1 / chance(frame) - 1)
    np.testing.assert_allclose(odds, np.where(frame.y.isna(), 3, 1), rtol=1e-5)
    fitted = ar.RecourseModel(config.updated({"truth.chance": None, "truth.unknown_odds": 1}), 0)
    assert fitted.people.chances[frame.y.isna()].mean() > 0.2  # a blank is no default


class OnlyOdd(ar.Institution):
    def whom_to_advise(self, people, scores):
        return people.index % 2 == 1


def test_advice_goes_only_to_those_who_are_offered_it_and_the_others_still_count():
    everyone = metrics(run(lender(steps=1))).iloc[-1]
    near = run(lender(**{"institution.offer_within": 0.1, "steps": 1}))
    decisions = near.institution.decisions
    shortfall = expit(decisions.threshold) - expit(decisions.scores[1000:])
    offered = 1000 + np.flatnonzero((shortfall > 0) & (shortfall <= 0.1))
    assert near.ledger.frame().person.tolist() == offered.tolist() != []
    assert metrics(near).funnel_declined[1] == everyone.funnel_declined
    half = metrics(run(lender(**{"institution.offer_share": 0.5, "steps": 1}))).iloc[-1]
    assert (
        stats.binomtest(int(half.funnel_offered), int(everyone.funnel_offered), 0.5).pvalue > 0.01
    )
    assert (run(lender(**{"institution.agent": OnlyOdd})).ledger.frame().person % 2 == 1).all()


class Forgetful(Wachter):
    """A subclass is asked afresh for every person."""


def test_advice_that_is_found_once_for_a_row_is_what_each_copy_would_get():
    config = lender(table(40), classifier="logistic", **{"institution.label_delay": 2})
    once, afresh = (run(config.updated({"generator": x})) for x in (Wachter(), Forgetful()))
    assert len(once.ledger) > 200
    pd.testing.assert_frame_equal(once.ledger.frame(), afresh.ledger.frame(), atol=1e-3)


MIXES = [
    [{"behaviour.pace": 0.4}, {"behaviour.delay": 1}, {"behaviour.effort": 0.7}],
    [{"institution.guarantee": 3}, {"institution.margin": 0.05}],
    [{"institution.accept_rate": 0.6}, {"institution.threshold": 0.6}],
    [{"behaviour.reapply": 0.4}, {"behaviour.reapply": 0.3, "behaviour.patience": 1}],
    [{"institution.offer_share": 0.6}, {"institution.offer_within": 0.3}],
    [{"behaviour.copy_peers": 0.3}, {"population.leave_rejected": 0.3}],
]


@pytest.mark.parametrize("seed", range(8))
def test_the_funnel_adds_up_against_the_ledger_and_the_control(seed):
    random = np.random.default_rng(seed)
    frame = table(300).assign(earlier=lambda x: x.x + random.normal(0, 8, 300).round(1))
    config = lender(frame, {"history": {"level": ["x", "earlier"]}} if seed % 2 else {})
    if seed % 4 == 0:
        config = panels.scenario(200, 3, loans=LOANS | {"rate": 0.5}, steps=6, metrics=FEW)
    changes = {"classifier": "logistic", "population.entrants": 60, "behaviour.uptake": 0.7}
    for row in MIXES:
        changes |= row[random.integers(len(row))] if random.random() < 0.7 else {}
    config = config.updated(changes | {"institution.label_delay": 2})
    assert bool(config.population.natural) == (seed % 4 != 2)
    results = ar.Study(config, seeds=[seed]).run()
    ours, control = run(config, seed), run(config.control(), seed, control=True)

    first = len(ours.dataset.people.rows)
    ledger, decisions = ours.ledger.frame(), ours.institution.decisions
    has_loan, had_loan = (
        {*(first + np.flatnonzero(x.institution.decisions.accepted[first:]))}
        for x in (ours, control)
    )
    acted = ledger.query("status == 'found' and outcome != 'declined'")
    judged = acted.query("outcome not in ['open', 'left', 'abandoned']")
    expected = {
        "declined": {*np.flatnonzero(decisions.first_rejected > 0)},
        "offered": {*ledger.person},
        "advised": {*ledger.query("status == 'found'").person},
        "enrolled": {*acted.person},
        "reapplied": {*judged.person},
        "booked": {*judged.person} & has_loan,
    }
    for code, group in [(None, None), *enumerate(ours.dataset.group_names)]:
        members = {x for x in range(len(ours.people)) if code in (None, ours.people.groups[x])}
        funnel = results.funnel(group).set_index("stage")["mean"]
        assert {x: funnel[x] for x in expected} == {
            x: len(y & members) for x, y in expected.items()
        }
        assert funnel[STAGES].is_monotonic_decreasing
        assert funnel["extra"] == len(has_loan & members) - len(had_loan & members)
    assert expected["enrolled"]
    extra = ours.people.chances[sorted((expected["enrolled"] & has_loan) - had_loan)]
    bad_rate = results.curve("extra_bad_rate").effect[0]
    assert bad_rate == pytest.approx(1 - extra.mean() if len(extra) else np.nan, nan_ok=True)


def test_the_worlds_defaults_stay_defaults_and_come_back_from_a_file(tmp_path):
    config = ar.Scenario(
        loans=LOANS, behaviour={"reapply": 0}, changes=[{"step": 2, "behaviour.pace": 1}]
    )
    (tmp_path / "study.toml").write_text(ar.Study(config).to_toml())
    assert ar.Study.from_file(tmp_path / "study.toml").scenario == config
    *_, later = config.stages()
    assert (later.behaviour.request, later.behaviour.reapply, later.period) == (1, 0, "month")
    closed = config.updated({"loans": None})
    assert closed.institution == ar.Policy() and closed.population == ar.Population()
    assert (
        config.control().behaviour.reapply
        == 0
        < ar.Scenario(loans=LOANS).control().behaviour.reapply
    )


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"money": {"gain": 1, "loss": 1}}, "money.gain"),
        ({"loans.rate": 14}, "loans.rate"),
        ({"loans.rate": 0.01}, "loans.rate"),
        ({"loans.rate": "x"}, "loans.rate"),
        ({"loans.amount": "y"}, "loans.amount"),
        ({"period": "Monat"}, "period"),
        ({"labels": "assumed", "truth": None}, "labels"),
        ({"population.leave_accepted": 0.5}, "population.leave_accepted"),
        ({"loans": None, "behaviour.reapply": 0.1}, "behaviour.reapply"),
        ({"loans": None, "institution.threshold": "break_even"}, "institution.threshold"),
    ],
)
def test_what_does_not_fit_the_world_is_refused(changes, key):
    with pytest.raises(ar.InputError) as refusal:
        ar.RecourseModel(lender(**changes), 0)
    assert refusal.value.key == key
