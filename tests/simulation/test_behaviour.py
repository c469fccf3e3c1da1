import networkx as nx
import numpy as np
import pandas as pd
import pytest
from paper import GoTo, X, lending, metrics, outcomes, run, scenario, world, xs
from scipy import stats

import abm_recourse as ar

Z = {"z": [0.0] * 9 + [100.0]}


def test_people_follow_advice_and_the_promise_is_kept():
    model = world()
    ledger = model.ledger.frame()
    assert xs(model) == [60] * 5
    assert ledger.cost.tolist() == pytest.approx([0.6, 0.5, 0.4, 0.3, 0.2])
    assert ledger["before.x"].tolist() == X[:5]
    assert (ledger.outcome == "kept").all() and (ledger.settled == 2).all()
    assert metrics(model).accept_rate.tolist() == [0.5, 0.5, 1, 1]


def test_uptake_by_group_and_by_function():
    assert xs(world({"uptake": {"a": 1, "b": 0}})) == [60, 10, 60, 30, 60]

    def uptake(person, advice):
        return float(advice.cost < 0.45 and person.features["x"] != 30)

    model = world({"uptake": uptake})
    assert xs(model) == [0, 10, 60, 30, 60]
    assert outcomes(model) == ["declined", "declined", "kept", "declined", "kept"]


def test_uptake_halves_with_each_halving_cost():
    model = world({"halving_cost": 0.3, "uptake": 0.9}, steps=1)
    reluctance = np.array([model.individuals[p].trait("uptake") for p in range(5)])
    willing = reluctance < 0.9 * 0.5 ** (np.array([6, 5, 4, 3, 2]) / 3)
    assert 0 < willing.sum() < 5
    assert xs(model) == np.where(willing, 60, X[:5]).tolist()


def test_partial_effort_falls_short():
    model = world({"effort": 0.75}, steps=2)
    assert model.ledger.frame()["after.x"][:5].tolist() == [45, 47.5, 50, 52.5, 55]
    assert outcomes(model) == ["fell_short"] * 3 + ["kept"] * 2
    last = metrics(model).iloc[-1]
    assert (last.success, last.reliability, last.share_fell_short) == (0.4, 1, 0.6)
    assert last.effort_wasted == pytest.approx((6 + 5 + 4) / 20)


def test_a_limited_pace_takes_several_steps():
    assert xs(world({"pace": 0.25}, steps=1)) == [25, 35, 45, 55, 60]
    ledger = world({"pace": 0.25}, steps=4).ledger.frame()
    assert ledger.settled.tolist() == [4, 3, 3, 2, 2]
    assert ledger.outcome.tolist() == ["kept"] * 3 + ["accepted_early", "kept"]
    assert ledger.spent.tolist() == pytest.approx([0.6, 0.5, 0.4, 0.25, 0.2])


def test_a_whole_step_waits_until_it_is_paid_for():
    config = scenario({"pace": 0.06}, rules={"step": {"x": 10}})
    assert [xs(run(config.updated({"steps": n})))[0] for n in (1, 2, 3, 4)] == [0, 10, 10, 20]


def test_delay():
    assert xs(world({"delay": 2}, steps=2)) == X[:5]
    assert world({"delay": 2}, steps=4).ledger.frame().settled.tolist() == [4] * 5


def test_noise_is_gaussian_in_scaled_units():
    config = scenario({"noise": 0.05}, steps=1, metrics=["applied"])
    ends = [x for seed in range(40) for x in xs(run(config, seed))]
    assert stats.kstest(ends, stats.norm(60, 5).cdf).pvalue > 0.01


def test_the_budget_is_for_a_lifetime():
    assert xs(world({"budget": 0.35})) == [0, 10, 20, 60, 60]
    # Half of 0.6 leaves 0.31 of the budget for advice that costs 0.3; then 0.16 for 0.15.
    assert xs(world({"budget": 0.61, "effort": 0.5}))[0] == 52.5
    twice = world({"budget": 0.25}, classifier={"kind": "line", "later_cut": 65}, steps=1)
    assert twice.individuals[4].spent == pytest.approx(0.2)


def test_people_give_up():
    assert metrics(world({"patience": 2, "uptake": 0})).requested.tolist() == [0, 5, 5, 0]
    model = world({"patience": 2, "pace": 0.1}, steps=4)
    assert outcomes(model) == ["abandoned"] * 4 + ["kept"]
    assert xs(model) == [20, 30, 40, 50, 60]


def test_choosing_among_options():
    options = GoTo(options=((80, 0), (55, 10)))  # the second is cheaper, but needs z to change

    def ends(seed=0, **behaviour):
        return xs(run(scenario(behaviour, columns=Z, generator=options, metrics=["cost"]), seed))

    assert ends() == [55] * 5
    assert ends(choice="preferred", preferences={"z": 3}) == [80] * 5
    assert ends(choice="random", budget=0.3) == [0, 10, 20, 30, 55]
    picked = np.array([ends(seed, choice="random") for seed in range(20)]) == 80
    assert stats.binomtest(picked.sum(), picked.size, 0.5).pvalue > 0.01
    # With exponential weights, P(0.25 wx < 0.1 wz) = 0.1 / 0.35.
    picked = np.array([ends(seed, choice="preferred") for seed in range(30)]) == 80
    assert stats.binomtest(picked.sum(), picked.size, 0.1 / 0.35).pvalue > 0.01


def test_old_advice_may_be_stale_when_it_is_taken_up():
    model = world({"uptake": 0, "reconsider": 1}, classifier={"kind": "line", "later_cut": 65})
    first = model.ledger.frame().query("step == 1")
    assert first.settled.tolist() == [3] * 5 and (first.outcome == "model_changed").all()


def test_old_advice_is_forgotten_after_memory_steps():
    behaviour = {"request": 1, "uptake": 0, "reconsider": 0.3, "memory": 2}
    ledger = run(lending(3000, steps=1, behaviour=behaviour)).ledger.frame()
    waiting = int((ledger.outcome == "open").sum())
    assert stats.binomtest(waiting, len(ledger), 1 - 0.7**2).pvalue > 0.01


def test_peers_pass_a_change_down_a_chain_with_no_promise():
    class OnlyFour(ar.Individual):
        def request(self):
            return self.person == 4

    settings = {"individual": OnlyFour, "population": {"network": nx.path_graph(10)}}
    assert xs(world({"copy_peers": 1}, steps=1, **settings)) == [0, 10, 20, 50, 60]
    model = world({"copy_peers": 1}, steps=3, **settings)
    assert xs(model) == [0, 30, 40, 50, 60]
    assert metrics(model).copied.tolist() == [0, 1, 1, 1]
    assert model.ledger.frame().person.tolist() == [4]
    assert sorted(peer.person for peer in model.individuals[4].peers) == [3, 5]


@pytest.mark.parametrize("kind", ["small_world", "scale_free", "random"])
def test_the_network_holds_exactly_those_present(kind):
    population = {"network": kind, "entrants": 20, "leave_accepted": 0.1}
    model = run(lending(300, 3, behaviour={"copy_peers": 0.5}, population=population))
    assert set(model.network) == set(model.individuals)
    assert np.mean([degree for _, degree in model.network.degree]) == pytest.approx(6, abs=1)


def test_types_mix():
    types = {"keen": {"share": 0.25, "uptake": 1}, "slow": {"share": 0.25, "delay": 9}}
    model = run(lending(2000, 1, behaviour={"request": 1, "uptake": 0, "types": types}))
    kinds = pd.Series({p: str(who.behaviour.type) for p, who in model.individuals.items()})
    assert (
        stats.chisquare(kinds.value_counts()[["keen", "slow", "None"]], [500, 500, 1000])[1] > 0.01
    )
    askers = model.ledger.frame().person
    assert set(np.flatnonzero(model.moves.acted)) == set(askers[kinds[askers].values == "keen"])


def test_a_fixed_number_ask():
    assert metrics(world({"requests_per_step": 2}, steps=4)).requested.tolist() == [0, 2, 2, 1, 0]


NEUTRAL = {
    "behaviour.uptake": {"A": 0.5, "B": 0.5},
    "behaviour.halving_cost": 1e300,
    "behaviour.effort": {"A": 1},
    "behaviour.pace": 1e9,
    "behaviour.delay": {"B": 0},
    "behaviour.noise": {"A": 0},
    "behaviour.budget": 1e9,
    "behaviour.patience": 99,
    "behaviour.choice": "random",
    "behaviour.reconsider": 1e-12,
    "behaviour.copy_peers": 1e-12,
    "behaviour.types": {"same": {"share": 0.5}},
    "population.drift": {"income": 0},
    "population.leave_accepted": 1e-12,
    "population.leave_rejected": 1e-12,
    "institution.window": 1,
    "institution.guarantee": 0,
    "institution.margin": 0,
    "institution.label_delay": 0,
    "changes": [{"step": 2, "behaviour.uptake": 0.5}],
}


@pytest.fixture(scope="module")
def plain_run():
    return run(lending(steps=4))


@pytest.mark.parametrize(
    ("key", "value"), [*NEUTRAL.items(), ("behaviour.uptake", lambda person, advice: 0.5)]
)
def test_a_neutral_setting_changes_nothing(plain_run, key, value):
    model = run(plain_run.config.updated({key: value}))
    pd.testing.assert_frame_equal(model.ledger.frame(), plain_run.ledger.frame(), check_exact=True)
    pd.testing.assert_frame_equal(metrics(model), metrics(plain_run), check_exact=True)


@pytest.mark.parametrize("seed", range(3))
def test_no_behaviour_breaks_a_constraint(seed):
    data = ar.data.load(
        "lending",
        size=400,
        decrease_only=["debt"],
        step={"savings": 500},
        max_change={"income": 3000},
        permitted={"housing": ["mortgage"]},
        max_features=3,
    )
    behaviour = ar.Behaviour(
        request=0.5, uptake=1, effort=0.8, pace=2, noise=1, copy_peers=0.5, choice="random"
    )
    config = lending(behaviour=behaviour, generator="dice_random").updated({"data": data})
    model = ar.RecourseModel(config, seed)
    for _ in range(6):
        before = model.dataset.schema.frame(model.people.rows.copy())
        model.step()
        after = model.dataset.schema.frame(model.people.rows)  # refuses a fraction of an integer
        assert after[["age", "group"]].equals(before[["age", "group"]])
        assert (after.debt <= before.debt).all() and (after.debt >= 0).all()
        assert (after.years_employed >= before.years_employed).all()
        assert ((after.savings - before.savings) % 500 == 0).all()
        assert ((after.income - before.income).abs() <= 3000).all()
        assert after.app_logins.between(0, 30).all()
        assert (after.housing[after.housing != before.housing] == "mortgage").all()
        assert (after != before).sum(axis=1).max() <= 3
    assert model.moves.acted.sum() > 50


def test_the_willing_at_a_low_uptake_are_willing_at_a_higher_one():
    ledgers = [run(lending(behaviour={"uptake": u})).ledger.frame() for u in (0.3, 0.6)]
    low, high = (set(ledger.person[ledger.outcome != "declined"]) for ledger in ledgers)
    both = set(ledgers[0].person) & set(ledgers[1].person)
    assert len(low & both) > 20 and low & both < high


def test_share_acted_approaches_the_uptake():
    config = lending(4000, 40, ["share_acted"], institution={"retrain_every": 0})
    assert metrics(run(config.updated({"behaviour.uptake": 0.3}))).share_acted[40] == (
        pytest.approx(0.3, abs=3 * np.sqrt(0.3 * 0.7 / 1100))
    )
    anew = config.updated({"behaviour.request": 1, "behaviour.willingness": "each_request"})
    assert metrics(run(anew)).share_acted[40] == 1


def test_a_group_that_a_type_leaves_out_behaves_like_the_rest():
    types = {"slow": {"share": 1, "pace": {"b": 0.01}}}
    assert xs(world({"pace": 0.1, "types": types}, steps=1)) == [10, 11, 30, 31, 50]


def test_groups_may_be_named_by_number():
    config = scenario({"uptake": {1: 1, 2: 0}}, columns={"sex": [1, 2] * 5})
    assert xs(run(config.updated({"data.group": "sex"}))) == [60, 10, 60, 30, 60]


def test_advice_cannot_be_followed_later_or_by_someone_else():
    class Hoarder(ar.Individual):
        kept = None

        def apply(self, advice):
            if self.kept:
                self.follow(self.kept)
            self.kept = advice

    class Sharer(ar.Individual):
        def apply(self, advice):
            self.model.individuals[9].follow(advice)

    for individual in (Hoarder, Sharer):
        with pytest.raises(ar.InputError, match="the advice that `apply` was just given"):
            world(individual=individual)
