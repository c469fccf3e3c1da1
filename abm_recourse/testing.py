"""Checks of a user's own classifier or generator against what the simulation relies on."""

import pickle
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np
import torch

from abm_recourse import classifiers, generators
from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers import Classifier, Differentiable, Estimator, Fitted, Training
from abm_recourse.classifiers.vetting import doubts
from abm_recourse.data import Data, from_frame
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.generators import Generator, Problem
from abm_recourse.generators.base import advise
from abm_recourse.generators.problem import Reference
from abm_recourse.settings import InputError, Part
from abm_recourse.streams import Streams

__all__ = ["check_classifier", "check_generator"]


def check_classifier(classifier: object, data: Data | None = None, seed: int = 0) -> None:
    """Raise an AssertionError that says which part of the contract `classifier` breaks.

    It is anything that `Scenario(classifier=...)` takes. A fitted model needs its own `data`.
    """
    part = classifiers.parse(classifier)
    if not isinstance(part, Classifier):
        raise AssertionError(f"{classifier!r} is not a classifier")
    _check_settings(part)
    training = _training(data, seed, part.max_rows)
    rows, labels = training.rows.copy(), training.labels.copy()
    with _trying("fitting"):
        fitted = part.fit(training)
    _expect(isinstance(fitted, Fitted), "fit did not return a Fitted")
    _expect(_same(rows, training.rows) and _same(labels, training.labels), "fit changed its input")

    with _trying("scoring"):
        logits, scores = fitted.logits(rows), fitted.score(rows)
        _expect(_same(rows, training.rows), "scoring changed its input")
        shape = (len(rows), len(training.dataset.classes))
        _expect(logits.shape == shape, f"logits has the shape {logits.shape}, not {shape}")
        _expect(np.isfinite(scores).all(), "a score is not finite")
        _expect(_near(scores, Fitted.score(fitted, rows)), "score disagrees with logits")
    good = training.dataset.favourable[labels]
    _expect(
        np.median(scores[good]) >= np.median(scores[~good]) and np.ptp(scores) > 0,
        "it does not score favourable records higher: are its labels the wrong way round?",
    )
    with _trying("comparing it with the model's own chances and decisions"):
        for doubt in doubts(part, fitted, training.dataset, data.path if data else None):
            warnings.warn(doubt, stacklevel=2)
    with _trying("fitting again"), _sparing_global_generators():
        _expect(_same(scores, part.fit(training).score(rows)), "the same seed gave another model")
    if part.retrainable:
        with _trying("retraining"):
            fewer = _later(training, np.arange(0, len(rows), 2))
            later = part.fit(fewer, fitted).score(rows)
        _expect(_same(scores, fitted.score(rows)), "retraining changed the previous classifier")
        _expect(np.isfinite(later).all(), "a score is not finite after retraining")
        _expect(not _same(scores, later), "it is retrainable, but other records changed nothing")
        with _trying("retraining once a class has emptied"):
            one = _later(training, np.flatnonzero(good)[:200])
            _expect(np.isfinite(part.fit(one, fitted).score(rows)).all(), "a score is not finite")
    if part.differentiable and not isinstance(part, Estimator):  # its gradients are our own work
        with _trying("taking gradients"):
            _check_gradients(fitted, rows[:50])
    if part.linear and shape[1] == 2:
        _check_linear(fitted, rows[:500])


def _check_gradients(fitted: Fitted, rows: Floats) -> None:
    if not isinstance(fitted, Differentiable):
        raise AssertionError("it is differentiable, but fit did not return a Differentiable")
    x = fitted.tensor(fitted.encoding.encode(rows)).requires_grad_()
    scores = fitted.forward(x)
    agree = _near(scores.detach().cpu().numpy(), Fitted.score(fitted, rows))
    _expect(agree, "forward disagrees with logits")
    slope = torch.autograd.grad(scores.sum(), x)[0]
    size = slope.norm(dim=1)
    nudge = 0.01 * slope / (size[:, None] + 1e-30)
    rise = (fitted.forward(x + nudge) - fitted.forward(x - nudge)).detach() / 0.02
    # The median, as a nudge may cross the kink of a ReLU.
    error = ((rise - size).abs() / (size + 1e-3)).median()
    _expect(size.max() > 0 and error < 0.1, "the gradient of forward is not its slope")


def _check_linear(fitted: Fitted, rows: Floats) -> None:
    """Two people who trade one feature's values leave the sum of their scores as it was."""
    for f, name in enumerate(fitted.encoding.schema.names):
        traded = rows.copy()
        traded[:, f] = rows[::-1, f]
        gains = fitted.score(traded) - fitted.score(rows)
        _expect(_near(gains, -gains[::-1]), f"it is linear, but its score is not in {name!r}")


def check_generator(
    generator: object,
    classifier: object = "logistic",
    data: Data | None = None,
    seed: int = 0,
    people: int = 20,
    min_success: float = 0.5,
) -> None:
    """Raise an AssertionError that says which part of the contract `generator` breaks.

    It is anything that `Scenario(generator=...)` takes. It is asked to advise `people` whom
    `classifier` rejects, and must find advice for the share `min_success` of them.
    """
    part, model = generators.parse(generator), classifiers.parse(classifier)
    if not isinstance(part, Generator) or not isinstance(model, Classifier):
        raise AssertionError(f"{generator!r} and {classifier!r} are no generator and classifier")
    _check_settings(part)
    training = _training(data, seed, model.max_rows)
    part.check(model, training.dataset)
    fitted = model.fit(training)
    rejected = np.flatnonzero(fitted.score(training.rows) <= 0)[:people]
    if not len(rejected):
        raise InputError("the classifier rejects nobody, so there is nobody to advise")

    def fresh() -> Problem:
        reference = Reference(training.rows.copy(), training.dataset.favourable[training.labels])
        return Problem(training.rows[rejected], rejected, fitted, 0.0, reference, Streams(seed))

    problem = fresh()
    with _trying("advising"):
        advice = advise(part, problem)
    intact = _same(problem.rows, fresh().rows) and _same(problem.reference.rows, training.rows)
    _expect(intact, "propose changed the problem's rows")
    found = f"{advice.found.sum()} of {len(rejected)} people"
    what = "advice that is accepted" if part.promises else "something to change"
    _expect(advice.found.mean() >= min_success, f"only {found} got {what}")
    with _trying("advising again"), _sparing_global_generators():
        _expect(_same(advice.rows, advise(part, fresh()).rows), "the same seed gave other advice")
    with _trying("advising one person"):
        advise(part, replace(problem.subset(slice(1)), step=1, movers=advice.rows[advice.found, 0]))
    with _trying("advising people for whom no advice exists"):
        advise(part, replace(problem.subset(slice(2)), bar=1e9))


def _check_settings(part: Part) -> None:
    with _trying("copying its settings"):
        for copy in (pickle.loads(cloudpickle.dumps(part)), part.updated({})):
            _expect(copy == part and hash(copy) == hash(part), "a copy is not equal to it")


def _training(data: Data | None, seed: int, max_rows: int | None) -> Training:
    data = data or _awkward(seed)
    dataset = data.build(seed)
    known = dataset.has_outcome
    rows, labels = dataset.people.rows[known], dataset.people.labels[known]
    chosen = Streams(seed).sample("check", np.arange(len(rows)), min(max_rows or 2000, 2000))
    encoding = Encoding.fit(dataset.schema, rows, data.scaling)
    return Training(rows[chosen], labels[chosen], dataset, encoding, seed, origins=chosen)


def _later(training: Training, kept: Ints) -> Training:
    """A retraining on some of the records."""
    assert training.origins is not None
    rows, labels, origins = training.rows[kept], training.labels[kept], training.origins[kept]
    return replace(training, rows=rows, labels=labels, origins=origins, step=1)


def _awkward(seed: int) -> Data:
    """Borrowers with every kind of feature, missing values, and some rules."""
    dataset = Data(name="lending", size=400).build(seed)
    frame = dataset.schema.frame(dataset.people.rows)
    frame = frame.assign(
        debt=frame.debt.to_numpy(dtype=float) / 1000,
        savings=frame.savings.mask(frame.index % 10 == 0),
        repaid=dataset.people.labels,
    )
    rules: dict[str, Any] = {"immutable": ["age", "group"], "increase_only": ["years_employed"]}
    rules["protected"] = []  # a part is tried on every kind of feature
    rules["causes"] = {"savings": ["income"], "repaid": ["debt", "savings", "late_payments"]}
    return from_frame(frame, target="repaid", favourable=1, step={"income": 500}, **rules)


@contextmanager
def _sparing_global_generators() -> Iterator[None]:
    """For a second call only, since the first may import a library that draws as it loads."""

    def state() -> bytes:
        legacy = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((random.getstate(), legacy, torch.get_rng_state().numpy()))

    before = state()
    yield
    _expect(state() == before, "it used a global random generator")


@contextmanager
def _trying(what: str) -> Iterator[None]:
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"{what}: {error}") from error
    except Exception as error:
        raise AssertionError(f"{what} raised {type(error).__name__}: {error}") from error


def _expect(holds: object, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def _same(first: object, second: object) -> bool:
    return np.array_equal(np.asarray(first), np.asarray(second), equal_nan=True)


def _near(first: Floats, second: Floats) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-3, atol=1e-3)
