import itertools

import numpy as np
import pytest
import torch
from generators import asking

import abm_recourse as ar
from abm_recourse import classifiers, generators
from abm_recourse.classifiers import Classifier, Differentiable, Logistic
from abm_recourse.generators import Generator
from abm_recourse.testing import check_classifier, check_generator

pytestmark = pytest.mark.slow


def built_in(family):
    kinds = family.kinds().items()
    ours = [name for name, kind in kinds if kind.__module__.startswith("abm_recourse.")]
    return [name for name in ours if name != "model_file"]  # it is checked with its files


@pytest.mark.parametrize("kind", built_in(Classifier))
def test_every_classifier_passes(kind):
    check_classifier(kind)


@pytest.mark.parametrize("kind", built_in(Generator))
def test_every_generator_passes(kind):
    check_generator(kind, "boosting" if kind == "trees" else "logistic", people=10)


class Copied(Differentiable):
    """A logistic model, but for one fault."""

    def __init__(self, training, fault):
        super().__init__(training)
        self.model, self.fault, self.shift = Logistic().fit(training), fault, 0.0

    def forward(self, encoded):
        score = self.model.forward(encoded) + self.shift
        return {
            "flipped": -score,
            "batch": score - score.mean(),
            "nan": score.sqrt(),
            "slope": 0.5 * (score + score.detach()),
            "curved": score + encoded[:, 0] * encoded[:, 1],
        }.get(self.fault, score)

    def logits(self, rows):
        score = self.score(rows) + (self.fault == "logits")
        return np.column_stack([np.zeros(len(rows)), score])


class Faulty(Logistic):
    fault: str = ""

    in_files = False

    def fit(self, training, previous=None):
        fitted = Copied(training, self.fault)
        if self.fault == "global":
            torch.rand(1)
        if self.fault == "unseeded":
            fitted.shift = np.random.default_rng().random()
        if self.fault == "input":
            training.rows[0, 0] += 1
        if self.fault == "previous" and previous:
            previous.shift = 1.0
        if self.fault == "emptied":
            np.unique(training.labels)[1]
        return fitted


def complaint(check, part):
    with pytest.raises(AssertionError) as caught:
        check(part)
    return str(caught.value)


def test_each_fault_of_a_classifier_fails_a_check_of_its_own():
    faults = ["flipped", "batch", "nan", "slope", "curved", "logits", "global", "unseeded"]
    faults += ["input", "previous", "emptied"]
    assert len({complaint(check_classifier, Faulty(fault=x)) for x in faults}) == len(faults)


def test_the_same_classifier_passes_without_a_fault():
    check_classifier(Faulty())


class Flawed(generators.Wachter):
    fault: str = ""

    in_files = False

    def propose(self, problem):
        rows = super().propose(problem)
        if self.fault == "shape":
            return rows[..., :-1]
        if self.fault == "input":
            problem.rows[:, 0] += 500
        if self.fault == "global":
            np.random.rand()  # noqa: NPY002
        if self.fault == "unseeded":
            rows[..., 1] *= np.random.default_rng().random()
        if self.fault == "single":
            return rows.squeeze()
        if self.fault == "hopeless":
            np.concatenate(list(itertools.compress(rows, problem.margin(rows) > 0)))
        return problem.rows if self.fault == "useless" else rows


def test_each_fault_of_a_generator_fails_a_check_of_its_own():
    check_generator(Flawed())
    faults = ["shape", "input", "global", "unseeded", "single", "hopeless", "useless"]
    assert len({complaint(check_generator, Flawed(fault=x)) for x in faults}) == len(faults)


def test_what_is_no_part_fails():
    assert "3" in complaint(check_classifier, 3)
    assert "MLP" in complaint(check_generator, classifiers.MLP())


class Penalised(ar.generators.GradientGenerator):
    how: str

    def recipe(self, ground):
        def squares(point):
            return (point.x - ground.start).square().sum(-1)

        penalties = {
            "norm": lambda point: 10 * squares(point).sqrt(),  # its slope at the start is NaN
            "nan": lambda point: squares(point) * np.nan,
            "total": lambda point: squares(point).sum(),
        }
        return ar.generators.Recipe(penalties=(penalties[self.how],))


def test_a_penalty_with_no_slope_at_the_start_still_steers_the_advice():
    """The penalty is the Euclidean length of the change, so that length should fall."""
    problem = asking.pose(ar.data.load("lending", size=200))

    def lengths(generator):
        encode = problem.encoding.encode
        changes = encode(asking.advice(generator, problem)) - encode(problem.rows)
        return np.linalg.norm(changes, axis=1), np.count_nonzero(changes, axis=1)

    steered, touched = lengths(Penalised(how="norm"))
    plain, few = lengths(ar.generators.Wachter())
    assert asking.clearly_below(steered, plain)
    assert asking.clearly_below(few, touched)


@pytest.mark.parametrize(("how", "named"), [("nan", "NaN"), ("total", r"\b0\b")])
def test_a_broken_term_is_warned_of(how, named):
    with pytest.warns(UserWarning, match=named):
        check_generator(Penalised(how=how))
