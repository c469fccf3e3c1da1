"""Boosted trees whose score never falls as a feature moves in its permitted direction."""

import numpy as np
import pandas as pd
import pytest
from generators.asking import pose
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from abm_recourse.classifiers import Boosting
from abm_recourse.data import Data
from abm_recourse.generators import Trees
from abm_recourse.generators.base import advise

DEGREES = ["none", "school", "college", "higher"]
WAYS = {"income": 1, "debt": -1, "term": -1, "late": -1, "late_before": -1, "degree": 1}


def source(labels, favourable):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.integers(1, 30, 800) for name in WAYS})
    frame["degree"] = random.choice(DEGREES, 800)
    frame = frame.assign(burden=frame.debt / frame.income, monthly=frame.debt / frame.term)
    merit = (frame.income - frame.debt - frame.late) / 8 + (frame.degree == "college")
    merit += 4 * (no_record := frame.index % 8 == 0) + random.logistic(size=800)
    frame.loc[no_record, "income"] = -9  # the lowest number, and the best people
    return Data(
        frame=frame.assign(y=pd.qcut(merit, len(labels), labels).astype(str)),
        target="y",
        favourable=favourable,
        increase_only=["income", "degree"],
        decrease_only=["debt", "term", "late"],
        ordered={"degree": DEGREES},
        history={"late": ["late", "late_before"]},
        ratio={"burden": ["debt", "income"], "monthly": ["debt", "term"]},
        codes={"income": [-9]},
    )


def worst_fall(fitted, rows):
    schema, falls = fitted.encoding.schema, {}
    for name, way in WAYS.items():
        f, moved = schema.index(name), rows.copy()
        moved[:, f] = np.clip(rows[:, f] + way, *schema.features[f].span)
        moved = schema.follow(rows, schema.spare_codes(rows, moved))
        falls[name] = (fitted.score(rows) - fitted.score(moved)).max()
    return falls


@pytest.mark.parametrize(
    ("labels", "favourable"),
    [(["bad", "good"], "good"), (["late", "fine"], "fine"), (["d", "a", "c", "b"], ["c", "b"])],
)
def test_no_permitted_move_lowers_the_score(labels, favourable):
    data = source(labels, favourable)
    problem = pose(data, Boosting(monotone=True, trees=25), people=20)
    fitted, rows, good = problem.classifier, problem.reference.rows, problem.reference.favourable
    assert max(worst_fall(fitted, rows).values()) < 1e-12
    assert min(worst_fall(pose(data, Boosting(trees=25)).classifier, rows).values()) > 0.01
    assert roc_auc_score(good, fitted.score(rows)) > 0.85
    assert fitted.score(rows[::8]).mean() > fitted.score(rows).mean() + 0.5
    assert softmax(fitted.logits(rows), 1).mean(axis=0) == pytest.approx(1 / len(labels), abs=0.02)
    assert advise(Trees(), problem).found.all()
