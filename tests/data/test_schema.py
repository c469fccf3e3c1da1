from itertools import product

import numpy as np
import pytest

from abm_recourse.data.features.links import Ratio, RisesWith
from abm_recourse.data.features.schema import Feature, Schema, changed

LEVELS = ("a", "b", "c", "d")


def random_feature(rng, name):
    rules = {
        "direction": rng.choice(["any", "any", "up", "down", "none"]),
        "max_change": rng.choice([np.inf, 1, 3]),
    }
    if rng.random() < 0.4:
        levels = LEVELS[: rng.choice([2, 4])]
        permitted = tuple(x for x in levels if rng.random() < 0.7)
        kind = "binary" if len(levels) == 2 else "categorical"
        return Feature(name, kind, (0, len(levels) - 1), levels, permitted=permitted, **rules)
    bounds = None if rng.random() < 0.5 else (2.0, 7.0)
    kind, step = [("integer", 0), ("integer", 2), ("numeric", 0.5)][rng.integers(3)]
    return Feature(name, kind, (0, 9), bounds=bounds, step=step, **rules)


def allowed(feature, old):
    """Every value that one may have next, found by trying them all."""
    values = [old]
    for new in np.arange(-2, 12, 0.5):
        change = new - old
        low, high = feature.bounds or feature.span
        if feature.levels:
            inside = new in range(len(feature.levels)) and LEVELS[int(new)] in feature.permitted
        else:
            inside = min(low, old) <= new <= max(high, old) and change % (feature.step or 1) == 0
        way = {"any": True, "up": change > 0, "down": change < 0, "none": False}
        if inside and way[feature.direction] and abs(change) <= feature.max_change:
            values.append(new)
    return np.array(values)


def test_enforce_agrees_with_trying_every_value():
    rng = np.random.default_rng(0)
    for _ in range(150):
        feature = random_feature(rng, "x")
        olds = range(len(feature.levels) or 10)
        wishes = olds if feature.levels else (-1.9, 0.4, 3.2, 4.9, 6.6, 11.3)
        pairs = np.array(list(product(olds, wishes)), dtype=float)
        after = Schema((feature,)).enforce(pairs[:, :1], pairs[:, 1:])[:, 0]
        for (old, wanted), new in zip(pairs, after, strict=True):
            options = allowed(feature, old)
            if feature.kind == "categorical":
                assert new == (wanted if wanted in options else old), feature
            else:
                assert new == options[np.abs(options - wanted).argmin()], feature


def test_the_box_is_the_range_of_a_number():
    rng = np.random.default_rng(1)
    for feature in (random_feature(rng, "x") for _ in range(60)):
        if not feature.levels:
            low, high = Schema((feature,)).box(np.arange(10.0)[:, None])
            assert low[:, 0].tolist() == [allowed(feature, old).min() for old in range(10)]
            assert high[:, 0].tolist() == [allowed(feature, old).max() for old in range(10)]


def numbers(count, **settings):
    return Schema(tuple(Feature(f"x{i}", "numeric", (0, 100)) for i in range(count)), **settings)


def test_a_missing_value_stays_missing_and_a_wild_wish_is_dropped():
    after = numbers(3).enforce(np.array([[np.nan, 1, 2]]), np.array([[5, np.nan, np.inf]]))
    np.testing.assert_array_equal(after, [[np.nan, 1, 2]])
    assert not changed(after, after).any()


def test_past_max_features_the_largest_scaled_changes_are_kept():
    schema, scale = numbers(3, max_features=2), np.array([1, 100, 1])
    after = schema.enforce(np.zeros((1, 3)), np.array([[1.0, 50, 2]]), scale)
    assert after.tolist() == [[1, 0, 2]]


def test_a_ratio_follows_its_sources_and_never_divides_by_zero():
    schema = numbers(3, links=(Ratio(2, (0, 1)),))
    before = np.tile([10.0, 20, 0.6], (3, 1))
    after = schema.enforce(before, np.array([[5.0, 20, 9], [10, 20, 9], [5, 0, 9]]))
    assert after.tolist() == [[5, 20, 0.25], [10, 20, 0.6], [10, 20, 0.6]]


def test_a_follower_rises_with_its_source_and_never_falls():
    schema = numbers(2, links=(RisesWith(1, (0,)),))
    after = schema.enforce(np.tile([5.0, 30], (2, 1)), np.array([[8.0, 0], [2, 0]]))
    assert after.tolist() == [[8, 33], [2, 30]]


@pytest.mark.parametrize(("start", "wanted", "reached"), [(0.1, 0.31, 0.3), (0.7, 0.72, 0.7)])
def test_decimal_steps_read_cleanly(start, wanted, reached):
    schema = Schema((Feature("x", "numeric", (0, 1), step=0.1),))
    assert schema.enforce(np.array([[start]]), np.array([[wanted]])).item() == reached
