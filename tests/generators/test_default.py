"""A scenario that names no generator gets the best one that can read its classifier."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer

import abm_recourse as ar

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["a", "b"])
GOOD = TABLE.a + TABLE.b > 0


def forest():
    return RandomForestClassifier(5, random_state=0)


def mixed(table):
    return np.c_[table.a + table.b, table.a * table.b]


@pytest.mark.parametrize(
    ("classifier", "kind"),
    [
        ("mlp", "wachter"),
        ("logistic", "wachter"),
        ("boosting", "trees"),
        ("forest", "trees"),
        (forest(), "trees"),
        (LogisticRegression(), "wachter"),
        (make_pipeline(KBinsDiscretizer(4, strategy="uniform"), LogisticRegression()), "exact"),
        (KNeighborsClassifier(), "growing_spheres"),
        (make_pipeline(PCA(), forest()), "growing_spheres"),
        # Only trying these two shows that they mix features.
        (make_pipeline(FunctionTransformer(mixed), forest()), "growing_spheres"),
        (make_pipeline(FunctionTransformer(mixed), LogisticRegression()), "growing_spheres"),
        (lambda people: 1 / (1 + np.exp(-people.a)), "growing_spheres"),
    ],
)
def test_it_advises_and_the_study_says_which(classifier, kind):
    scenario = ar.Scenario(
        data=ar.data.from_frame(TABLE.assign(y=GOOD), target="y", favourable=True),
        classifier=classifier,
        labels="assumed",
        metrics=["cost"],
        steps=1,
    )
    results = ar.Study(scenario, seeds=1).run()
    assert results.manifest["cells"][0]["settings"]["generator"]["kind"] == kind
    assert len(results.ledger) > 5 and (results.ledger.status == "found").all()
    model = ar.RecourseModel(scenario, 0)
    model.step()
    assert model.ledger.frame().cost.tolist() == pytest.approx(results.ledger.cost.tolist())


def test_the_default_follows_the_classifier_and_a_named_one_stays():
    assert ar.Scenario(generator=None).updated({"classifier": "forest"}).generator.kind == "trees"
    named = ar.Scenario(generator="growing_spheres").updated({"classifier": "forest"})
    assert named.generator.kind == "growing_spheres"
