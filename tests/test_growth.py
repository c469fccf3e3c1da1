"""The ways that keep wide data within memory give what the plain formulas give."""

import numpy as np
import pandas as pd
import pytest
import torch
from paper import metrics, run
from scipy.special import softmax

import abm_recourse as ar
from abm_recourse import arrays
from abm_recourse.classifiers import logistic
from abm_recourse.data.features import encoding
from abm_recourse.generators import dice_random, spaces
from abm_recourse.generators.terms import Ground
from abm_recourse.metrics.clusters import _sides
from abm_recourse.metrics.memo import Memo
from abm_recourse.simulation.measures import quality
from abm_recourse.simulation.start import Start, first_training
from abm_recourse.streams import Streams

pytestmark = pytest.mark.slow


def table(numbers=2, levels=20, classes=2, gaps=True, **rules):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, numbers))).add_prefix("x")
    merit = frame.sum(axis=1) + random.logistic(size=300)
    for name in ("a", "b") if levels else ():
        level = random.permutation(300) % levels
        merit += random.normal(size=levels)[level]
        frame[name] = [f"L{x}" for x in level]
    if gaps:
        frame.loc[:9, "x0"] = np.nan
        frame.loc[5:14, "a"] = None
    frame["y"] = pd.qcut(merit, classes, labels=False)
    return ar.data.from_frame(frame, target="y", favourable=classes - 1, **rules)


def training(data):
    config = ar.Scenario(data=data, classifier="logistic")
    start = Start.build(config, 0)
    return first_training(config, start.dataset, start.encoding, start.held_out, Streams(0))


def test_sparse_rows_are_the_encoded_rows():
    records = training(table())
    expected = records.encoding.encode(records.rows)
    assert len(records.encoding.gaps) == 2
    np.testing.assert_array_equal(records.encoding.encode_sparse(records.rows).toarray(), expected)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "classifier",
    [ar.classifiers.Logistic(), ar.classifiers.Ensemble(members=2, hidden=(4, 3), iterations=5)],
    ids=["logistic", "ensemble"],
)
def test_a_sparse_fit_is_the_dense_one(monkeypatch, classifier, classes):
    records = training(table(classes=classes))
    dense = classifier.fit(records)
    expected = dense.score(records.rows), dense.logits(records.rows)
    monkeypatch.setattr(encoding, "_DENSE", 0)
    monkeypatch.setattr(arrays, "_CELLS", 200)
    assert records.encoding.is_sparse(1)
    sparse = classifier.fit(records)
    np.testing.assert_allclose(sparse.score(records.rows), expected[0], atol=1e-4)
    np.testing.assert_allclose(sparse.logits(records.rows), expected[1], atol=1e-4)


@pytest.mark.parametrize("few", [0, 10**6], ids=["conjugate gradients", "hessian"])
def test_logistic_ends_where_its_gradient_is_nil(monkeypatch, few):
    monkeypatch.setattr(logistic, "_FEW_WEIGHTS", few)
    records = training(table(classes=5))
    fitted = ar.classifiers.Logistic(penalty=2).fit(records)
    errors = softmax(fitted.logits(records.rows), axis=1) - np.eye(5)[records.labels]
    slopes = errors.T @ records.encoding.encode(records.rows) + 2 * fitted.layers[0][0][0].numpy()
    assert abs(slopes[1:]).max() < 1e-3
    assert abs(errors.sum(axis=0)).max() < 1e-3


def test_logistic_is_fitted_again_only_if_anything_differs():
    records = training(table())
    first = ar.classifiers.Logistic().fit(records)
    assert ar.classifiers.Logistic().fit(records, first) is first
    assert ar.classifiers.Logistic(penalty=2).fit(records, first) is not first
    for part in (records.labels, records.rows[-1]):
        previous = ar.classifiers.Logistic().fit(records)
        part[1] = 1 - part[1]
        assert ar.classifiers.Logistic().fit(records, previous) is not previous


@pytest.mark.parametrize("activation", ["silu", "tanh", "relu"])
def test_the_networks_gradient_is_autograds(activation):
    settings = ar.classifiers.Ensemble(members=2, hidden=(4, 3), activation=activation)
    records = training(table(classes=3))
    layers = [[part.clone().requires_grad_() for part in x] for x in settings._initial(records)]
    columns = torch.as_tensor(records.encoding.encode(records.rows).T)
    truth = -torch.eye(3)[records.labels].T.repeat(2, 1, 1)
    with torch.no_grad():
        entropy, slopes = settings._entropy(layers, columns, truth)
    values = layers[0][0] @ columns + layers[0][1]
    for weight, bias in layers[1:]:
        values = weight @ getattr(torch.nn.functional, activation)(values) + bias
    expected = (values.log_softmax(1) * truth).sum()
    assert entropy == pytest.approx(expected.item())
    gradient = torch.autograd.grad(expected, [part for layer in layers for part in layer])
    for ours, theirs in zip(slopes, gradient, strict=True):
        np.testing.assert_allclose(ours.ravel(), theirs.ravel(), atol=1e-4)


@pytest.mark.parametrize(
    "classifier",
    [
        ar.classifiers.Logistic(),
        ar.classifiers.MLP(iterations=5),
        ar.classifiers.MLP(iterations=5, hidden=(4, 3), activation="tanh"),
        ar.classifiers.MLP(iterations=5, activation="relu"),
    ],
)
def test_a_networks_tangent_is_autograds_to_the_bit(classifier):
    records = training(table())
    fitted = classifier.fit(records)
    x = fitted.tensor(records.encoding.encode(records.rows))
    scores, slopes = fitted.tangent(x)
    expected = fitted.forward(x.requires_grad_())
    assert torch.equal(scores, expected)
    assert torch.equal(slopes, torch.autograd.grad(expected, x, torch.ones_like(expected))[0])


@pytest.mark.parametrize("narrow", [0, 512])
def test_each_level_gets_the_sum_over_its_category(monkeypatch, narrow):
    monkeypatch.setattr(spaces, "_NARROW", narrow)
    model = ar.RecourseModel(ar.Scenario(data=table(), classifier="logistic", metrics=["cost"]), 0)
    values = torch.rand(3, 2, model.encoding.width, generator=torch.Generator().manual_seed(0))
    expected = torch.zeros_like(values)
    for block in (slice(2, 22), slice(22, 42)):
        expected[..., block] = values[..., block].sum(-1, keepdim=True)
    siblings = spaces._Siblings(Ground(model.institution.problem(np.arange(3))))
    np.testing.assert_allclose(siblings(values), expected, rtol=1e-5)


def test_work_in_pieces_gives_the_same(monkeypatch):
    config = ar.Scenario(
        data=table(6, 3),
        classifier={"kind": "mlp", "iterations": 10},
        generator={"kind": "probe", "invalidation_rate": 0.2, "noise": 0.5},
        institution={"retrain_every": 0},
        metrics=["cost", "redundancy", "invalidation_rate"],
        steps=1,
    )
    whole = metrics(run(config))
    assert whole.redundancy.iloc[-1] > 0
    monkeypatch.setattr(arrays, "_CELLS", 160)
    pd.testing.assert_frame_equal(metrics(run(config)), whole, rtol=1e-3)


def test_redundancy_samples_the_advice_when_it_would_score_too_much(monkeypatch):
    judged = []
    redundancy = quality.quality.redundancy

    def counting(*arguments):
        judged.append(len(arguments[-1]))
        return redundancy(*arguments)

    monkeypatch.setattr(quality.quality, "redundancy", counting)
    config = ar.Scenario(data=table(), classifier="logistic", metrics=["redundancy"], steps=1)
    ledger = run(config).ledger
    cells = 4 * np.count_nonzero(abs(ledger["advised"][:] - ledger["before"]) > 0)
    monkeypatch.setattr(quality, "_UNDONE_CELLS", cells / 2)
    run(config)
    assert judged[1] == judged[0] // 2 > 0


def test_principal_axes_of_more_columns_than_rows():
    rows = np.random.default_rng(0).normal(size=(6, 9))
    expected = np.ptp(rows @ np.linalg.eigh(rows.T @ rows).eigenvectors, axis=0)
    np.testing.assert_allclose(_sides(rows), expected, atol=1e-10)


def test_dice_random_looks_ahead_and_gives_up_only_on_the_hopeless(monkeypatch):
    data = table(12, 0, gaps=False, max_change={f"x{i}": 0.5 for i in range(12)})
    model = ar.RecourseModel(ar.Scenario(data=data, classifier="logistic", metrics=["cost"]), 0)
    problem = model.institution.problem(np.flatnonzero(~model.institution.decisions.accepted))
    generator = ar.generators.DiceRandom(copies=24, count=1, sparsity=0)
    expected = generator.propose(problem)[:, 0]
    monkeypatch.setattr(dice_random, "_SHALLOW", 2)
    hopeless = generator._hopeless(problem, 12)
    advice = generator.propose(problem)[:, 0]
    changes = (advice != problem.rows).sum(axis=1)
    assert (changes > 4).any() and hopeless.any()
    np.testing.assert_array_equal(advice[~hopeless], expected[~hopeless])
    assert set(changes[hopeless]) <= {0, 2}


def test_a_memo_asks_again_only_if_an_argument_differs():
    asked = []

    def total(values, factor):
        asked.append(factor)
        return values.sum() * factor

    memo, values = Memo(), np.arange(4.0)
    assert [memo(total, values, 2), memo(total, values.copy(), 2)] == [12, 12]
    assert memo(total, values, 3) == 18
    values[0] = 1
    assert memo(total, values, 3) == 21
    assert asked == [2, 3, 3]


def test_a_network_that_training_left_alone_is_kept_until_the_records_change():
    records, settings = training(table(levels=0, gaps=False)), ar.classifiers.MLP(hidden=(2,))
    fits = [settings.fit(records)]
    for _ in range(20):
        fits.append(settings.fit(records, fits[-1]))
    assert fits[-1] is fits[-2]
    records.labels[:20] = 1 - records.labels[:20]
    assert settings.fit(records, fits[-1]) is not fits[-1]
