"""What holds for every built-in generator, on random schemas with every kind of rule."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from generators.asking import lending, pose
from generators.plain_rules import as_person, faults, random_case

from abm_recourse import classifiers, data, generators
from abm_recourse.classifiers.frames import raw_frame
from abm_recourse.generators import Generator
from abm_recourse.generators.base import REASONS, advise, working_kinds
from abm_recourse.settings import InputError

KINDS = {
    name: kind
    for name, kind in Generator.kinds().items()
    if kind.__module__.startswith("abm_recourse.")
}
CLASSIFIERS = ["logistic", {"kind": "mlp", "iterations": 30}, "logistic", {"kind": "boosting"}]
TREES = [{"kind": "forest", "trees": 10}, {"kind": "boosting", "trees": 20}]
SEEDS = range(8)
CAUSES = {"pay": ["years", "town"], "good": ["pay", "owed", "late", "flag"]}


@cache
def case(seed, trees):
    frame, rules, source = random_case(seed)
    source = source.updated({"causes": CAUSES})
    classifier = classifiers.parse(TREES[seed % 2] if trees else CLASSIFIERS[seed % 4])
    return frame, rules, source, classifier, pose(source, classifier, people=12, seed=seed)


def quick(kind):
    """The rules hold however short the descent is."""
    if kind == "thesis_wachter":  # it has no repair, so it must get there in strides
        return KINDS[kind](iterations=30, rate=0.3)
    if kind == "improvement":  # within the random bounds, few can become all but certain
        return KINDS[kind](confidence=0.6)
    descends = getattr(KINDS[kind](), "optimiser", "path") != "path"
    return KINDS[kind](**{"iterations": 8} if descends else {})


def lending_for(kind):
    return lending("boosting") if kind == "trees" else lending()


def assert_sound(frame, rules, problem, advice, knows_causes=False, promises=True):
    assert np.array_equal(advice.found, np.isfinite(advice.costs[:, 0]))
    assert (np.isnan(advice.rows) == np.isnan(problem.rows[:, None])).all()
    for row, options, costs in zip(problem.rows, advice.rows, advice.costs, strict=True):
        before = as_person(problem.schema, row)
        for option, cost in zip(options, costs, strict=True):
            after = as_person(problem.schema, option)
            assert list(faults(frame, rules, before, after)) == [], (before, after, rules)
            assert (after != before) == np.isfinite(cost)
    given = advice.rows[np.isfinite(advice.costs)]
    for columns in rules["one_hot"].values():
        counts = raw_frame(problem.schema, given)[columns].dropna().sum(axis=1)
        assert set(counts) <= ({1} if len(columns) == 4 else {0, 1})
    if knows_causes:
        given = problem.schema.carry_out(problem.rows[advice.found], given)
    assert not promises or (problem.classifier.score(given) > problem.bar).all()


@pytest.mark.parametrize("kind", KINDS)
def test_advice_obeys_every_rule_and_is_accepted(kind):
    found = []
    for seed in SEEDS:
        frame, rules, source, classifier, problem = case(seed, trees=kind == "trees")
        try:
            quick(kind).check(classifier, source.build())
        except InputError:
            continue
        advice = advise(quick(kind), problem)
        assert_sound(frame, rules, problem, advice, KINDS[kind].knows_causes, KINDS[kind].promises)
        found.extend(advice.found)
    assert len(found) >= 24 and np.mean(found) > 0.4


def test_the_cases_have_every_rule():
    rules = [case(seed, trees=False)[1] for seed in SEEDS]
    assert all(any(drawn[key] for drawn in rules) for key in rules[0])
    assert any(drawn["immutable"] == [] for drawn in rules)


class Wild(Generator):
    in_files = False

    def propose(self, problem):
        shape = (8, problem.rows.shape[1])
        moves = problem.normal("moves", *shape) * 10 ** (3 * problem.uniform("size", *shape) - 1)
        odd = np.choose(
            (problem.uniform("odd", *shape) * 20).astype(int).clip(max=3),
            [np.nan, np.inf, -np.inf, 0],
        )
        return np.nan_to_num(problem.rows[:, None]) + moves * problem.encoding.scale + odd


def test_whatever_is_proposed_comes_out_sound():
    for seed in SEEDS:
        frame, rules, _, _, problem = case(seed, trees=False)
        lenient = replace(problem, bar=-1e9)  # so that every proposal is kept, and checked
        advice = advise(Wild(), lenient)
        assert advice.found.any()
        assert_sound(frame, rules, lenient, advice)


def test_the_checker_sees_faults():
    frame, rules, _ = random_case(0)
    rules |= {"immutable": ["flag"], "increase_only": ["grade"], "step": {"years": 2}}
    rules |= {"rises_with": {"age": "years"}, "max_features": 1, "ratio": {}}
    before = {"flag": 0, "grade": "a", "years": 4, "age": 30, "owed": 5.0, "late": None}
    after = {"flag": 1, "grade": "b", "years": 5, "age": 30, "owed": 99.0, "late": 0}
    assert set(faults(frame, rules, before, after)) >= {
        *("flag may not change", "late may not change", "grade goes the wrong way"),
        *("years is off its steps", "age does not follow", "owed leaves its bounds"),
        "too many features change",
    }
    for old, new in [(-9, 5.0), (5.0, -9)]:
        moves = ({"owed": value, "age": 30, "years": 4} for value in (old, new))
        assert list(faults(frame, rules | {"codes": {"owed": [-9]}}, *moves)) == [
            "owed may not change"
        ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_hopeless_search_ends_with_a_status(kind):
    problem = replace(lending_for(kind).subset(slice(3)), bar=1e3)
    advice = advise(quick(kind), problem)
    statuses = {list(REASONS.values())[reason] for reason in advice.reasons}
    assert statuses == {"infeasible" if kind == "exact" else "not_found"}
    assert (advice.rows == problem.rows[:, None]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_seed_gives_the_same_advice(kind):
    problem = lending_for(kind).subset(slice(6))
    first, second = (advise(quick(kind), problem) for _ in range(2))
    assert first.found.any() and np.array_equal(first.rows, second.rows)


def test_nobody_needs_no_advice():
    assert advise(generators.Wachter(), lending().subset(slice(0))).found.shape == (0,)


@pytest.mark.parametrize("name", ["lending", "german"])
def test_nearly_everyone_gets_advice_from_the_mlp(name, request):
    if name == "german":
        request.getfixturevalue("public_data")
    problem = pose(data.Data(name=name), "mlp", people=150)
    for kind in ("wachter", "dice", "dice_random", "growing_spheres"):
        assert advise(KINDS[kind](), problem).found.mean() >= 0.95, kind


def test_a_forest_is_refused_with_the_kinds_that_work():
    forest, dataset = classifiers.Forest(), data.Data(name="lending").build()
    listed = set(working_kinds(forest, dataset))
    assert {"dice_random", "growing_spheres"} <= listed
    with pytest.raises(InputError) as refusal:
        generators.Wachter().check(forest, dataset)
    assert all(kind in refusal.value.problem for kind in listed)
    for kind in KINDS.keys() & listed:
        assert advise(KINDS[kind](), lending("forest").subset(slice(5))).found.any()
    assert "exact" not in listed
