import numpy as np
import pandas as pd
import pytest
import torch
from generators.asking import pose

from abm_recourse import data
from abm_recourse.generators.terms import Ground

# Written with each follower before its source, so the order has to be found.
CHAIN = {
    "ratio": {"rate": ["saved", "seniority"]},
    "rises_with": {"seniority": "age", "age": "years"},
}


def source():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        random.uniform(1, 9, (80, 4)), columns=["seniority", "age", "years", "saved"]
    )
    frame["rate"] = frame.saved / frame.seniority
    frame["good"] = frame.saved + random.normal(size=80) > 5
    frame.loc[::5, "age"] = np.nan
    return data.from_frame(frame, target="good", favourable=True, **CHAIN)


def test_a_chain_is_followed_to_its_end_and_stops_at_a_missing_value():
    before = np.array([[2.0, 3, 4, 6, 3], [2, np.nan, 4, 6, 3], [2, 3, 4, 6, 3]])
    wanted = before + np.outer([1, 1, -1], [0, 0, 1, 0, 0])
    after = source().build().schema.enforce(before, wanted)
    np.testing.assert_array_equal(after, [[3, 4, 5, 6, 2], [2, np.nan, 5, 6, 3], [2, 3, 3, 6, 3]])


def test_gradient_search_sees_the_rows_that_the_rules_give():
    problem = pose(source(), people=20)
    ground = Ground(problem)
    after = problem.enforce(problem.rows + problem.normal("moves", 5))
    action = np.where(problem.schema.mutable, after, problem.rows)
    x = ground.encode(action[:, None]).requires_grad_()
    followed = ground.follow(x, ground.start)
    assert followed.detach().numpy()[:, 0] == pytest.approx(
        problem.encoding.encode(after), abs=1e-4
    )

    # d(saved / seniority) / d(years), for those whose years rose and whose chain is whole
    slopes = torch.autograd.grad(followed[..., 4].sum(), x)[0][:, 0, 2].numpy()
    rose = (after[:, 2] > problem.rows[:, 2]) & ~np.isnan(after[:, 1])
    scale = problem.encoding.scale
    expected = -after[:, 3] / after[:, 0] ** 2 * scale[2] / scale[4]
    assert rose.any() and slopes == pytest.approx(np.where(rose, expected, 0), abs=1e-4)
