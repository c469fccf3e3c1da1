"""A user's subclass gets what it asks for, whatever else the world is doing."""

from dataclasses import replace

import numpy as np
import pytest
from paper import lending, run, world, xs
from scipy import stats

import abm_recourse as ar
from abm_recourse.streams import Streams


def is_uniform(draws):
    return len(draws) > 100 and stats.kstest(draws, "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("leave", {"population": {"leave_rejected": 0.3}}),
        ("request", {"behaviour": {"requests_per_step": 60}}),
    ],
)
def test_a_persons_draw_is_not_the_worlds(name, settings):
    draws = []

    class Drawing(ar.Individual):
        def request(self):
            draws.append(self.draw(name))
            return False

    run(lending(steps=2, individual=Drawing, **settings))
    assert is_uniform(draws)


def test_a_generators_draw_is_not_a_persons():
    draws = []

    class Drawing(ar.generators.Generator):
        def propose(self, problem):
            draws.extend(problem.uniform("request"))
            return problem.rows

    run(lending(steps=4, generator=Drawing()))
    assert is_uniform(draws)


@pytest.mark.parametrize("generator", ["probe", "dice", "dice_random", "growing_spheres", "face"])
def test_no_name_gives_a_user_one_of_the_worlds_draws(generator, monkeypatch):
    used = set()
    uniform = Streams.uniform

    def spy(self, name, people, step=None, shape=()):
        used.add((name, step))
        return uniform(self, name, people, step, shape)

    class Passive(ar.Individual):  # draws nothing, so that every name is the world's
        def request(self):
            return True

        def apply(self, advice):
            self.follow(advice)

    monkeypatch.setattr(Streams, "uniform", spy)
    config = lending(
        60,
        1,
        {"permutations": 0, "panel": 10},
        classifier=ar.classifiers.MLP(max_rows=30, iterations=10),
        generator=generator,
        individual=Passive,
        behaviour={"noise": 0.1, "copy_peers": 1, "requests_per_step": 12},
        institution={"accept_rate": 0.4},
        population={"entrants": 2, "leave_accepted": 0.1, "drift": {"income": 9}},
    )
    model = run(config)
    monkeypatch.undo()
    person = next(iter(model.individuals.values()))
    assert len(used) > 15
    for name, step in used:
        own = person.trait(name) if step is None else person.draw(name)
        assert own != model.streams.uniform(name, np.array([person.person]), step)[0], name


def with_own(how, **settings):
    class Own(ar.Individual):
        def __init__(self, model, person):
            super().__init__(model, person)
            as_profile = replace(self.behaviour, **settings)
            self.behaviour = as_profile if how == "replace" else ar.Behaviour(**settings)

    return Own


@pytest.mark.parametrize("how", ["replace", "Behaviour"])
@pytest.mark.parametrize(
    "settings",
    [
        {"pace": 0.1},
        {"noise": 0.2},
        {"patience": 1, "delay": 1},
        {"effort": 0.5},
        {"copy_peers": 1, "request": 0.3},
    ],
    ids=str,
)
def test_a_persons_own_behaviour_acts_like_the_scenarios(how, settings):
    changes = [{"step": 2, "behaviour.memory": 2}]
    own = world(individual=with_own(how, **settings), changes=changes)
    shared = world(settings, changes=changes)
    assert xs(own) == xs(shared) != xs(world())
    assert own.ledger.frame().equals(shared.ledger.frame())


@pytest.mark.parametrize("how", ["replace", "Behaviour"])
def test_a_change_reaches_only_the_settings_that_are_not_a_persons_own(how):
    changes = [{"step": 2, "behaviour.uptake": 1, "behaviour.pace": 0.3}]
    model = world({"uptake": 0}, individual=with_own(how, pace=0.1), changes=changes, steps=2)
    assert xs(model) == [10, 20, 30, 40, 50]
