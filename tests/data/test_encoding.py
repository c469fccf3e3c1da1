import numpy as np
import pytest
from scipy.stats import median_abs_deviation
from sklearn.preprocessing import minmax_scale

from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.schema import Feature, Schema

SCHEMA = Schema(
    (
        Feature("income", "numeric", (0, 1e6), cost=2),
        Feature("home", "categorical", (0, 2), ("rent", "own", "free"), cost=5),
        Feature("late", "integer", (0, 8)),
        Feature("phone", "binary", (0, 1), (False, True)),
    )
)


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    late = np.repeat([0, 8], [45, 5])
    return np.column_stack([rng.lognormal(10, 1, 50), rng.integers(3, size=50), late, late > 0])


def test_scaling_agrees_with_scipy_and_sklearn(rows):
    income = rows[:, 0]
    robust = (income - np.median(income)) / median_abs_deviation(income)
    for scaling, expected in (("robust", robust), ("minmax", minmax_scale(income))):
        encoded = Encoding.fit(SCHEMA, rows, scaling).encode(rows)
        np.testing.assert_allclose(encoded[:, 0], expected, atol=1e-5)
        np.testing.assert_array_equal(encoded[:, 1:4], np.eye(3)[rows[:, 1].astype(int)])


def test_a_median_absolute_deviation_of_zero_still_gives_a_scale(rows):
    assert Encoding.fit(SCHEMA, rows).scale[2] == pytest.approx(0.8)
    assert Encoding.fit(SCHEMA, rows[:45]).scale[2] == 1


def test_decoding_returns_unmoved_values_exactly_and_moved_ones_closely(rows):
    rows[3, 0] = rows[4, 1] = np.nan
    encoding = Encoding.fit(SCHEMA, rows)
    np.testing.assert_array_equal(encoding.decode(encoding.encode(rows), rows), rows)
    before, after = rows[10:30], rows[30:]
    np.testing.assert_allclose(encoding.decode(encoding.encode(after), before), after, 1e-4, 1e-5)


def test_a_missing_value_is_zeros_and_a_flag(rows):
    rows[0, :2] = np.nan
    encoded = Encoding.fit(SCHEMA, rows).encode(rows)
    assert encoded[0, :4].tolist() == [0, 0, 0, 0]
    assert encoded[:2, 6:].tolist() == [[1, 1], [0, 0]]


def test_cost_is_weighted_and_counts_a_category_once(rows):
    encoding = Encoding.fit(SCHEMA, rows)
    before, after = np.array([[100, 0, 4, 0.0]]), np.array([[100 + encoding.scale[0], 2, 2, 1]])
    assert encoding.cost(before, after).item() == pytest.approx(2 + 5 + 2 / 0.8 + 1)
