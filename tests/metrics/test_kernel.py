import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import binomtest, chisquare

from abm_recourse.metrics.kernel import median_distance, mmd, mmd_test
from abm_recourse.metrics.splits import as_numbers, random_splits, split_products, split_sums
from abm_recourse.streams import Streams

pytestmark = pytest.mark.filterwarnings("error")


def kernel(x, y, bandwidth):
    return np.exp(-cdist(x, y, "sqeuclidean") / (2 * bandwidth**2))


def unbiased(matrix, first):
    matrix = matrix - np.eye(len(matrix))
    n, m = first.sum(), (~first).sum()
    within = first @ matrix @ first / (n * (n - 1)) + ~first @ matrix @ ~first / (m * (m - 1))
    return within - 2 * (first @ matrix @ ~first) / (n * m)


def samples(n, m, width, outlier=0.0):
    """Overlapping samples. Outliers lie near each other, where their differences matter."""
    rows = np.random.default_rng(0).normal(size=(n + m, width)).astype(np.float32)
    rows[::5, 0] += outlier
    return rows[:n], rows[n // 2 : n // 2 + m]


def beside_zeros(x):
    """The same distances in two columns, which rules out the low-rank path."""
    return np.column_stack([x, np.zeros_like(x)])


@pytest.mark.parametrize("outlier", [0, 40, 1e5, 1e7])
def test_both_statistics_match_a_double_loop(outlier):
    x, y = samples(20, 31, 3, outlier)

    def total(a, b):
        return sum(math.exp(-(math.dist(p, q) ** 2) / (2 * 1.3**2)) for p in a for q in b)

    xx, yy, across = total(x, x), total(y, y), 2 * total(x, y) / (20 * 31)
    assert mmd(x, y, 1.3) ** 2 == pytest.approx(xx / 20**2 + yy / 31**2 - across, abs=1e-13)
    expected = (xx - 20) / (20 * 19) + (yy - 31) / (31 * 30) - across
    assert mmd_test(x, y, 1.3, 0, 0)[0] == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize(("width", "outlier"), [(1, 0), (2, 1e7), (100, 1e5)])
def test_samples_of_several_strips_match_the_whole_matrix(width, outlier):
    x, y = samples(170, 215, width, outlier)
    bandwidth, pooled = math.sqrt(width), np.vstack([x, y])
    matrix, first = kernel(pooled, pooled, bandwidth), np.arange(385) < 170
    weights = np.where(first, 1 / 170, -1 / 215)
    assert mmd(x, y, bandwidth) ** 2 == pytest.approx(weights @ matrix @ weights, abs=1e-13)
    assert mmd_test(x, y, bandwidth, 0, 0)[0] == pytest.approx(unbiased(matrix, first), abs=1e-13)


@pytest.mark.parametrize("width", [1, 5])
def test_the_same_rows_in_any_order_or_multiple_give_exactly_zero(width):
    x = np.random.default_rng(0).random((300, width), dtype=np.float32)
    x[0] = 0.0
    y = np.tile(x[::-1], (3, 1))
    y[-1] = -0.0
    assert mmd(x, x, 0.5) == mmd(np.asfortranarray(x), y, 0.5) == 0


@pytest.mark.parametrize("width", [1, 12])
def test_one_tiny_move_matches_its_closed_form(width):
    x, _ = samples(2000, 2, width, outlier=1e7)
    y = x.copy()
    y[1, 0] += 1e-5
    step = float(y[1, 0]) - float(x[1, 0])
    expected = math.sqrt(-2 * math.expm1(-(step**2) / 2)) / 2000
    assert mmd(x, y, 1.0) == pytest.approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize("absolute", [False, True])
def test_probabilities_give_the_same_by_the_low_rank_path(absolute):
    generator = np.random.default_rng(0)
    x, y = generator.beta(0.2, 0.2, 150), np.append(generator.beta(0.2, 0.2, 200), [0, 1])
    plain = beside_zeros(x), beside_zeros(y)
    assert mmd(x, y, 0.5) ** 2 == pytest.approx(mmd(*plain, 0.5) ** 2, abs=1e-14)
    expected = mmd_test(*plain, 0.5, 300, 1, absolute=absolute)
    assert mmd_test(x, y, 0.5, 300, 1, absolute=absolute) == pytest.approx(expected, abs=1e-14)


def numbers(n, m, count, seed):
    return np.hstack([as_numbers(batch, n + m) for batch in random_splits(n, m, count, seed)])


def test_splits_are_selection_samples_from_one_stream():
    bits = Streams(5).generator("permutations").bit_generator
    expected = []
    for count in (1000, 7):
        strips = [bits.random_raw(rows * count // 2 + 1) for rows in (128, 13)]
        draws = np.concatenate([strips[0][:-1].view(np.int32), strips[1].view(np.int32)])
        chances = draws[: 141 * count].reshape(141, count) * 2.0**-32 + 0.5
        chosen = np.zeros((141, count))
        for row in range(141):
            chosen[row] = chances[row] * (141 - row) < 50 - chosen.sum(axis=0)
        expected.append(chosen)
    for _ in range(2):  # the second time from memory
        np.testing.assert_array_equal(numbers(50, 91, 1007, 5), np.hstack(expected))


@pytest.mark.parametrize("size", [5, 8, 32, 33, 61, 200])
def test_sums_over_splits_are_matrix_products(size):
    matrix = np.random.default_rng(0).normal(size=(size, 5))
    (splits,) = random_splits(3, size - 3, 70, 0)
    weights = as_numbers(splits, size).T - 0.25
    sums = split_sums(matrix, splits, 0.25)
    np.testing.assert_allclose(sums, weights @ matrix, atol=1e-13)
    expected = (sums * weights[:, :5]).sum(axis=1)
    np.testing.assert_allclose(split_products(sums, splits, 0.25), expected, atol=1e-13)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 90])
def test_the_median_distance_is_numpys(count):
    rows = np.random.default_rng(count).normal(size=(count, 3))
    distances = pdist(np.vstack([rows, rows[:2]]))
    assert median_distance(rows) == np.median(pdist(rows))
    assert median_distance(np.vstack([rows, rows[:2]])) == np.median(distances[distances > 0])


def test_every_split_is_equally_likely():
    counts = Counter(map(tuple, numbers(2, 4, 15_000, 0).T))
    assert {sum(split) for split in counts} == {2}
    assert len(counts) == math.comb(6, 2)
    assert chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("width", [1, 2])
def test_p_approaches_that_of_all_splits(width, absolute):
    pooled = np.random.default_rng(0).random((8, width))
    matrix = kernel(pooled, pooled, 0.5)
    splits = [np.isin(range(8), chosen) for chosen in itertools.combinations(range(8), 4)]
    values = np.array([unbiased(matrix, first) for first in splits])
    values = np.abs(values) if absolute else values
    p = mmd_test(pooled[:4], pooled[4:], 0.5, 40_500, 0, absolute=absolute)[1]
    assert p == pytest.approx(np.mean(values >= values[0] - 1e-12), abs=0.01)  # 4 standard errors


@pytest.mark.parametrize("shape", [np.asarray, beside_zeros])
@pytest.mark.parametrize(("n", "m", "share"), [(9, 9, 0.5), (700, 500, 0.03), (1000, 1000, 0.5)])
def test_ties_count_as_at_least_as_large(shape, n, m, share):
    # With two distinct rows, MMD² depends only on a count, so whole numbers rank the splits.
    ones = np.random.default_rng(0).random(n + m) < share
    splits = numbers(n, m, 300, 3)

    def rank(a):
        b = int(ones.sum()) - a
        across = (a * (m - b) + b * (n - a)) * (n - 1) * (m - 1)
        return across - a * (n - a) * m * (m - 1) - b * (m - b) * n * (n - 1)

    reached = sum(rank(int(a)) >= rank(int(ones[:n].sum())) for a in ones @ splits)
    p = mmd_test(shape(1.0 * ones[:n]), shape(1.0 * ones[n:]), 0.5, 300, 3)[1]
    assert p == (1 + reached) / 301


@pytest.mark.parametrize("shape", [np.asarray, beside_zeros])
def test_a_lone_odd_row_ties_every_split(shape):
    assert mmd_test(shape(np.eye(150)[0]), shape(np.zeros(200)), 0.5, 200, 0)[1] == 1


@pytest.mark.parametrize("width", [1, 3])
def test_one_in_twenty_null_samples_is_rejected(width):
    draws = np.random.default_rng(0).random((400, 40, width))
    p = np.array([mmd_test(rows[:15], rows[15:], 0.5, 99, 7)[1] for rows in draws])
    assert binomtest(int((p <= 0.05).sum()), 400, 0.05).pvalue > 0.001
    assert binomtest(int((p <= 0.5).sum()), 400, 0.5).pvalue > 0.001


def test_a_shift_is_found_despite_outliers():
    rows, _ = samples(400, 2, 4, outlier=1e6)
    assert mmd_test(rows[:200], rows[200:] + 0.5, median_distance(rows), 999, 0)[1] == 0.001


def test_the_seed_alone_decides_p():
    rows, _ = samples(100, 2, 3)
    first, again, other = (mmd_test(rows[:50], rows[50:], 1, 999, seed) for seed in (0, 0, 1))
    assert first == again != other
    assert math.isnan(mmd_test(rows[:50], rows[50:], 1, 0, 0)[1])


def test_the_median_distance_leaves_out_equal_rows():
    assert median_distance(np.array([[0, 0], [3, 4], [9, 12]]) + 1e7) == 10
    assert median_distance(np.array([0.0] * 50 + [2.0])) == 2


@pytest.mark.parametrize("rows", [np.empty((0, 2)), np.ones((1, 2)), np.full((5, 2), np.nan)])
def test_degenerate_samples_give_nan(rows):
    other = np.eye(2)
    figures = [median_distance(rows), mmd(rows, other, 1), *mmd_test(other, rows, 1, 9, 0)]
    assert np.isnan(figures).all()


def test_constant_rows_have_no_bandwidth_and_no_test():
    rows = np.ones((5, 2))
    assert np.isnan([median_distance(rows), *mmd_test(rows, rows, 1, 9, 0)]).all()
    assert math.isnan(mmd(rows, 2 * rows, median_distance(rows)))
