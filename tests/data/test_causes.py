import numpy as np
import pandas as pd
import pytest
import torch
from refusing import refused
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import abm_recourse as ar
from abm_recourse.data.features.links import consequences

NAMES = list("abcde")
WIDE = dict.fromkeys(NAMES, (-1e3, 1e3))


def linear_case(seed):
    """A random acyclic graph, as a matrix B with x = B x + u, whose columns are in no order."""
    random = np.random.default_rng(seed)
    weights = np.tril(random.normal(size=(5, 5)) * (random.random((5, 5)) < 0.7), -1)
    order = random.permutation(5)
    weights = weights[order][:, order]
    rows = np.linalg.solve(np.eye(5) - weights, random.normal(size=(5, 400))).T
    frame = pd.DataFrame(rows, columns=NAMES).assign(good=rows[:, 0] > 0)
    slopes = {
        child: {parent: slope for parent, slope in zip(NAMES, row, strict=True) if slope}
        for child, row in zip(NAMES, weights, strict=True)
    }
    return frame, weights, slopes


def built(frame, causes, **settings):
    return ar.data.Data(frame=frame, target="good", favourable=1, causes=causes, **settings).build()


def closed_form(weights, rows, changes):
    """Cut the arrows into what is set, and solve the system for the change."""
    cut = weights * (changes == 0)[:, :, None]
    return rows + np.linalg.solve(np.eye(5) - cut, changes[..., None])[..., 0]


@pytest.mark.parametrize("how", ["slopes", "function", "fitted", "estimator"])
@pytest.mark.parametrize("seed", range(3))
def test_propagation_is_the_closed_form_of_a_linear_model(seed, how):
    frame, weights, slopes = linear_case(seed)
    causes = {}
    for at, (child, own) in enumerate(slopes.items()):
        parents = list(own)
        if not parents:
            continue
        if how in ("fitted", "estimator"):
            least_squares = LinearRegression().fit(frame[parents], frame[child])
            weights[at, [NAMES.index(x) for x in parents]] = least_squares.coef_
        causes[child] = {
            "slopes": own,
            "function": {
                "parents": parents,
                "equation": lambda *x, own=own: np.dot([*own.values()], x),
            },
            "fitted": parents,
            "estimator": {"parents": parents, "equation": LinearRegression()},
        }[how]
    dataset = built(frame, causes, bounds=WIDE)
    rows = dataset.people.rows
    random = np.random.default_rng(seed)
    changes = random.normal(size=rows.shape) * (random.random(rows.shape) < 0.3)
    after = dataset.schema.carry_out(rows, rows + changes)
    np.testing.assert_allclose(after, closed_form(weights, rows, changes), atol=1e-9)
    assert (after != rows + changes).any() and (after == rows)[~changes.any(axis=1)].all()


def test_torch_follows_the_same_map_and_has_its_slopes():
    frame, weights, slopes = linear_case(0)
    schema = built(frame, slopes, bounds=WIDE).schema
    rows = frame[NAMES].to_numpy()[:5]
    root = int(np.flatnonzero(~weights.any(axis=1) & weights.any(axis=0))[0])
    changes = np.outer(np.ones(5), np.arange(5) == root)
    before, action = (torch.tensor(schema.nodes(x)) for x in (rows, rows + changes))
    known = torch.ones(5, 5, dtype=bool)
    values = consequences(schema.causes.links, before, action.requires_grad_(), known, torch, True)
    expected = closed_form(weights, rows, changes)
    for at, value in values.items():
        assert value.detach().numpy() == pytest.approx(expected[:, at])
        slope = torch.autograd.grad(value.sum(), action, retain_graph=True)[0][:, root]
        assert slope.numpy() == pytest.approx((expected - rows)[:, at])


@pytest.fixture
def loans():
    random = np.random.default_rng(0)
    pay = random.uniform(1, 9, 60)
    town = random.choice(["north", "south"], 60)
    columns = {
        "pay": pay,
        "town": town,
        "cards": random.integers(0, 6, 60),
        "saved": 2 * pay + 5 * (town == "south"),
        "owed": random.uniform(1, 9, 60),
    }
    frame = pd.DataFrame(columns).assign(cover=lambda x: x.saved / x.owed, good=pay > 5)
    return frame.assign(spent=random.uniform(0, 50, 60))


def test_side_effects_pass_through_categories_ratios_bounds_codes_and_gaps(loans):
    loans.loc[0, ["owed", "spent"]] = np.nan, -9
    causes = {
        "saved": ["pay", "town"],
        "cards": lambda pay, town: 0.6 * pay + 10 * (town == "south"),
        "spent": {"cover": 1, "owed": 7},
    }
    settings = {"ratio": {"cover": ["saved", "owed"]}, "codes": {"spent": [-9]}}
    schema = built(loans, causes, immutable=["cards"], **settings).schema
    assert schema.names == ("pay", "town", "cards", "saved", "owed", "cover", "spent")
    before = np.tile([2.0, 0, 1, 4, 2, 2, 10], (5, 1))
    before[2, 6] = -9
    before[3, 4:6] = np.nan
    before[4, 2] = 8  # outside the range already
    action = before.copy()
    action[[0, 2, 3, 4], 0] = 3
    action[1, 1] = 1
    expected = [
        [3, 0, 2, 6, 2, 3, 11],
        [2, 1, 5, 9, 2, 4.5, 12.5],
        [3, 0, 2, 6, 2, 3, -9],
        [3, 0, 2, 6, np.nan, np.nan, 10],
        [3, 0, 8, 6, 2, 3, 11],
    ]
    np.testing.assert_allclose(schema.carry_out(before, action), expected)


@pytest.mark.parametrize(
    ("causes", "cause"),
    [
        ({"pay": ["saved"], "saved": ["pay"]}, ["causes", "pay", "saved"]),
        ({"pay": ["good"], "good": ["pay"]}, ["causes", "good", "pay"]),
        ({"owed": ["cover"]}, ["causes", "cover", "owed"]),
        ({"pay": ["pay"]}, ["causes", "pay"]),
        ({"town": ["pay"]}, ["causes.town"]),
        ({"cover": ["pay"]}, ["causes.cover", "ratio"]),
        ({"saved": ["pey"]}, ["causes.saved", "'pay'"]),
        ({"savd": ["pay"]}, ["causes.savd", "'saved'"]),
        ({"saved": ["pay", "pay"]}, ["causes.saved"]),
        ({"saved": ["spent"]}, ["", "ignore", "spent"]),
        ({"saved": {"town": 2}}, ["causes.saved", "town"]),
        ({"saved": {"pay": float("inf")}}, ["causes.saved.pay"]),
        ({"saved": 3}, ["causes.saved", "3"]),
        ({"saved": lambda pay: np.log(pay - 5)}, ["causes.saved"]),
        ({"saved": lambda pay: max(pay, 0)}, ["causes.saved", "ValueError"]),
        ({"good": lambda pay: pay}, ["causes.good"]),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(loans, causes, cause):
    with refused(*cause):
        built(loans, causes, ratio={"cover": ["saved", "owed"]}, ignore=["spent"])


def test_a_category_may_have_parents_that_never_change(loans):
    assert not built(loans, {"town": ["pay"]}, immutable=["pay"]).schema.has_side_effects


def test_a_file_gives_the_same_graph_and_a_slope_can_be_swept(tmp_path):
    text = 'name = "lending"\ncauses = { savings = { income = 0.2 }, repaid = ["savings"] }'
    (tmp_path / "study.toml").write_text(f"[data]\n{text}")
    data = ar.Study.from_file(tmp_path / "study.toml").scenario.data
    causes = {"savings": {"income": 0.2}, "repaid": ["savings"]}
    assert data == ar.data.Data(name="lending", causes=causes) == ar.data.Data(**data.to_dict())
    dataset = data.updated({"causes.savings.income": 0.5, "size": 50}).build()
    rows = dataset.people.rows
    after = dataset.schema.carry_out(rows, rows + 100 * (np.arange(9) == 0))
    assert (after[:, 2] - rows[:, 2] == 50).all()


@pytest.mark.parametrize("entry", [["pay"], {"pay": 1.0}])
def test_the_targets_equation_is_fitted_only_to_outcomes_that_are_known(entry):
    random = np.random.default_rng(0)
    pay = random.normal(size=8_000)
    good = pd.Series(random.random(len(pay)) < expit(1 + pay), dtype=float).mask(pay < -0.3)
    frame = pd.DataFrame({"pay": pay, "good": good})
    model = built(frame, {"good": entry}, unknown_outcomes=True).schema.causes.target_model
    assert model.score(np.array([[0.0], [1.0]])) == pytest.approx([1, 2], abs=0.15)
