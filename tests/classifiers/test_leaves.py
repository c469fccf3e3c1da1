"""The trees, as they are read, against each library's own scores."""

import numpy as np
import pandas as pd
import pytest
from generators.asking import pose
from scipy.special import expit
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from abm_recourse import data
from abm_recourse.classifiers.reading.tree_reader import read_leaves

catboost, lightgbm, xgboost = map(pytest.importorskip, ["catboost", "lightgbm", "xgboost"])
NUMBERS, LEVELS = ["pay", "owed", "years", "in_x", "in_y"], ["job", "grade"]


def table(labels):
    random = np.random.default_rng(0)
    town = random.integers(0, 3, 500)
    frame = pd.DataFrame(
        {
            "pay": np.exp(random.normal(8, 1, 500)),
            "job": random.choice(list("pqrstuv"), 500),
            "in_x": (town == 0) * 1,
            "owed": random.normal(1, 2, 500).round(1).clip(0),
            "years": random.choice([*range(12), -9], 500),
            "grade": random.choice(list("abcde"), 500),
            "in_y": (town == 1) * 1,
        }
    )
    signal = np.log(frame.pay) - frame.owed / 2 + frame.years / 5 + town
    signal += 2 * (frame.job.isin(["q", "t", "u"]) ^ frame.grade.isin(["a", "d"]))
    frame.loc[random.random(500) < 0.1, "owed"] = np.nan
    return frame, pd.qcut(signal + random.normal(0, 0.5, 500), labels, labels=False)


def behind(model, *numbers, levels=None, sparse=False):
    columns = make_column_transformer(
        (levels or preprocessing.OneHotEncoder(), LEVELS),
        (make_pipeline(*numbers) if numbers else "passthrough", NUMBERS),
        sparse_threshold=float(sparse),
    )
    return make_pipeline(columns, model)


def typed(x):
    """With levels in another order than the table's."""
    return x.astype({name: pd.CategoricalDtype(sorted(set(x[name]))[::-1]) for name in LEVELS})


def xgb(**more):
    return xgboost.XGBClassifier(n_estimators=8, max_depth=4, n_jobs=1, **more)


def lgb(**more):
    return lightgbm.LGBMClassifier(n_estimators=8, min_data_per_group=5, verbose=-1, **more)


def cat(rounds=8, **more):
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return catboost.CatBoostClassifier(rounds, depth=3, **settings, **more)


def forest():
    return ensemble.RandomForestClassifier(4, random_state=0)


def boosted(**more):
    return behind(ensemble.GradientBoostingClassifier(n_estimators=8, **more), SimpleImputer())


def native_xgb(x, y):
    objective = {"objective": "multi:softprob", "num_class": 3}
    settings = objective if y.max() > 1 else {"objective": "binary:logistic"}
    return xgboost.train(settings, xgboost.DMatrix(typed(x), y, enable_categorical=True), 6)


def stopped_xgb(x, y):
    model = xgb(enable_categorical=True, early_stopping_rounds=2)
    return model.fit(typed(x), y, eval_set=[(typed(x), y[::-1])], verbose=False)


def native_lgb(x, y):
    objective = {"objective": "multiclassova", "num_class": 3}
    settings = objective if y.max() > 1 else {"objective": "binary", "sigmoid": 0.7}
    return lightgbm.train(settings | {"verbose": -1}, lightgbm.Dataset(typed(x), y), 6)


def native_cat(x, y):
    settings = {"loss_function": "MultiClass" if y.max() > 1 else "Logloss", "iterations": 5}
    settings |= {"verbose": 0, "allow_writing_files": False, "cat_features": LEVELS}
    return catboost.CatBoost(settings).fit(x, y)


MODELS = {
    "forest": lambda: {"kind": "forest", "trees": 4},
    "boosting": lambda: {"kind": "boosting", "trees": 6},
    "one tree": lambda: behind(DecisionTreeClassifier(), preprocessing.StandardScaler()),
    "extra trees": lambda: behind(
        ensemble.ExtraTreesClassifier(3), SimpleImputer(add_indicator=True)
    ),
    "bins": lambda: behind(
        forest(),
        SimpleImputer(),
        preprocessing.KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform"),
    ),
    "falling": lambda: behind(
        forest(), preprocessing.FunctionTransformer(lambda x: -np.log(x + 10))
    ),
    "sklearn boosting": boosted,
    "histograms": lambda: ensemble.HistGradientBoostingClassifier(
        max_iter=6, categorical_features=[*LEVELS, "years"]
    ),
    "target encoder": lambda: behind(forest(), levels=preprocessing.TargetEncoder()),
    "xgboost": lambda: xgb(enable_categorical=True),
    "xgboost sparse": lambda: behind(xgb(), sparse=True),
    "xgboost dart": lambda: behind(xgb(booster="dart", rate_drop=0.3, missing=-9)),
    "xgboost pruned": lambda: behind(xgb(tree_method="exact", gamma=5)),
    "xgboost with a fraction for missing": lambda: behind(
        xgb(missing=-999.9), SimpleImputer(strategy="constant", fill_value=-999.9)
    ),
    "xgboost native": lambda: native_xgb,
    "xgboost stopped": lambda: stopped_xgb,
    "lightgbm": lgb,
    "lightgbm zeros": lambda: behind(lgb(zero_as_missing=True)),
    "lightgbm forest": lambda: lgb(boosting_type="rf", subsample=0.7, subsample_freq=1),
    "lightgbm native": lambda: native_lgb,
    "catboost": lambda: cat(210, cat_features=(*LEVELS, "years")),
    "catboost one-hot": lambda: cat(cat_features=tuple(LEVELS), one_hot_max_size=5, nan_mode="Max"),
    "catboost depthwise": lambda: behind(cat(grow_policy="Depthwise")),
    "catboost native": lambda: native_cat,
    "calibrated": lambda: CalibratedClassifierCV(boosted(), cv=2),
    "calibrated forest": lambda: behind(CalibratedClassifierCV(forest(), cv=2)),
    "isotonic": lambda: behind(CalibratedClassifierCV(lgb(), method="isotonic", cv=2)),
    "calibrated lightgbm forest": lambda: behind(
        CalibratedClassifierCV(lgb(boosting_type="rf", subsample=0.7, subsample_freq=1), cv=2)
    ),
    "calibrated catboost": lambda: (
        lambda x, y: CalibratedClassifierCV(
            FrozenEstimator(cat(cat_features=tuple(LEVELS)).fit(x, y))
        ).fit(x, y)
    ),
    "voting": lambda: behind(
        ensemble.VotingClassifier(
            [("a", forest()), ("out", "drop"), ("b", xgb())], voting="soft", weights=[1, 5, 2]
        )
    ),
    "search": lambda: behind(GridSearchCV(forest(), {"max_depth": [2, 4]}, cv=2)),
    "threshold": lambda: FixedThresholdClassifier(boosted(loss="exponential"), threshold=0.3),
}
QUICK = {
    "forest",
    "boosting",
    "histograms",
    "xgboost",
    "lightgbm",
    "catboost one-hot",
    "calibrated",
}
CASES = [
    pytest.param(name, labels, marks=[] if name in QUICK and labels == 2 else pytest.mark.slow)
    for name in MODELS
    for labels in (2, 3)
    if (name, labels) != ("threshold", 3)
]


@pytest.mark.parametrize(("name", "labels"), CASES)
def test_the_leaves_give_the_models_own_scores(name, labels):
    x, y = table(labels)
    rules = {"codes": {"years": [-9]}, "one_hot": {"town": ["in_x", "in_y"]}}
    source = data.Data(frame=x.assign(y=y), target="y", favourable=labels - 1, **rules)
    model = MODELS[name]()
    problem = pose(source, model(x, y) if callable(model) else model)
    fitted, people = problem.classifier, problem.reference.rows
    leaves = read_leaves(fitted, people, np.isnan(people).any(axis=0))

    # Rows that mix people's values, with numbers on every side of the cut points.
    random = np.random.default_rng(1)
    rows = random.permuted(np.tile(people, (3, 1)), axis=0)
    for f in map(problem.schema.index, ["pay", "owed"]):
        cuts = leaves.edges.lowest[leaves.edges.first[f] + 1 : leaves.edges.first[f + 1] - 2]
        cuts = np.append(cuts[cuts > 0], 1.0)
        rows[:1000, f] = random.choice(np.append(cuts, np.nextafter(cuts, -np.inf)), 1000)
    own = expit(fitted.score(rows))
    assert own.std() > 0.01
    assert expit(leaves.score(leaves.sums(rows))) == pytest.approx(own, abs=2e-6)
