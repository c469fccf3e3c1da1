"""Reading a fitted model's trees: scikit-learn's own, and any behind its wrappers."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.libraries.adapters import Adapter
from abm_recourse.classifiers.libraries.inspection import MIXING, kind, layers, library, parts
from abm_recourse.classifiers.reading import booster_trees
from abm_recourse.classifiers.reading.tree_model import (
    Tree,
    TreeModel,
    averaged,
    dense,
    from_log_odds,
)
from abm_recourse.classifiers.unreadable import Unreadable, trying_to_read


def obstacle(model: Any) -> str | None:
    """Why the trees of a model, fitted or not, could not be read."""
    if mixing := [kind(part) for part in parts(model) if kind(part) in MIXING]:
        return f"its {mixing[0]} mixes features"
    for layer in layers(model.model if isinstance(model, Adapter) else model):
        if kind(layer) == "VotingClassifier":
            members = [member for _, member in layer.estimators if member != "drop"]
            return next(filter(None, map(obstacle, members)), None)
        if _reader(layer):
            return None
        if not _is_wrapper(layer):
            break
    return f"{kind(layer)} is not among the tree models that it knows"


def read(model: Any) -> TreeModel:
    """A fitted model's trees. Raises `Unreadable`."""
    model = model.model if isinstance(model, Adapter) else model
    if reader := _reader(model):
        return reader(model)
    if hasattr(model, "steps"):
        return read(model.steps[-1][1]).behind(partial(_transformed, model.steps[:-1]))
    if kind(model) == "CalibratedClassifierCV":
        return averaged([_calibrated(fold) for fold in model.calibrated_classifiers_])
    if kind(model) == "VotingClassifier":
        voting = [member != "drop" for _, member in model.estimators]
        weights = None if model.weights is None else np.compress(voting, model.weights)
        return averaged(list(map(read, model.estimators_)), weights)
    if _is_wrapper(model):
        return read(layers(model)[1])
    raise Unreadable.because(f"{kind(model)} is not among the tree models that it knows")


def _is_wrapper(model: Any) -> bool:
    endings = ("SearchCV", "ThresholdClassifier", "ClassifierCV", "FrozenEstimator")
    return hasattr(model, "steps") or kind(model).endswith(endings)


def _reader(model: Any) -> Callable[[Any], TreeModel] | None:
    readers = {
        "xgboost": booster_trees.read_xgboost,
        "lightgbm": booster_trees.read_lightgbm,
        "catboost": booster_trees.read_catboost,
        "DecisionTreeClassifier": _forest,
        "ForestClassifier": _forest,
        "GradientBoostingClassifier": _boosting,
        "HistGradientBoostingClassifier": _binned_boosting,
    }
    names = [library(model), *(parent.__name__ for parent in type(model).__mro__)]
    return next((readers[name] for name in names if name in readers), None)


def _transformed(steps: list[tuple[str, Any]], inputs: Any) -> Any:
    for _, step in steps:
        if hasattr(step, "transform"):  # not "passthrough", nor a resampler
            inputs = step.transform(inputs)
    return inputs


def _tree(grown: Any, values: Floats, output: int = 0) -> Tree:
    left, right = grown.children_left, grown.children_right
    missing_left = grown.missing_go_to_left.astype(bool)
    return Tree(left, right, grown.feature, grown.threshold, missing_left, values, {}, output)


def _forest(model: Any) -> TreeModel:
    grown = [member.tree_ for member in getattr(model, "estimators_", [model])]
    # The first label's chance is what the others leave.
    trees = [_tree(tree, tree.value[:, 0, 1:] / len(grown)) for tree in grown]

    def chances(sums: Floats) -> Floats:
        return np.column_stack([1 - sums.sum(axis=1), sums]).clip(0, 1)

    columns = partial(dense, dtype=np.float32)
    return TreeModel(trees, np.zeros(model.n_classes_ - 1), model.n_features_in_, columns, chances)


def _boosting(model: Any) -> TreeModel:
    if model.init not in (None, "zero"):
        raise Unreadable.because(f"it starts from a {kind(model.init)}")
    trees = [
        _tree(member.tree_, model.learning_rate * member.tree_.value[:, 0], output)
        for members in model.estimators_
        for output, member in enumerate(members)
    ]
    # It starts from what its first round gives for some row, less what that round's trees add.
    row = np.zeros((1, model.n_features_in_))
    named = pd.DataFrame(row, columns=getattr(model, "feature_names_in_", None))
    added = model.learning_rate * np.hstack([tree.predict(row) for tree in model.estimators_[0]])
    slope = 2 if model.loss == "exponential" else 1
    return TreeModel(
        trees,
        next(model.staged_decision_function(named)).ravel() - added,
        model.n_features_in_,
        partial(dense, dtype=np.float32),
        lambda sums: from_log_odds(slope * sums),
    )


def _binned_boosting(model: Any) -> TreeModel:
    """These trees have no public form, so whoever uses them must check them on the model."""
    trees = []
    for members in model._predictors:
        for output, member in enumerate(members):
            nodes, sets = member.nodes, {}
            for node in np.flatnonzero(nodes["is_categorical"]).tolist():
                bits = member.raw_left_cat_bitsets[nodes["bitset_idx"][node]].view(np.uint8)
                sets[node] = np.flatnonzero(np.unpackbits(bits, bitorder="little")).astype(float)
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
            right, column = nodes["right"].astype(int), nodes["feature_idx"].astype(int)
            split = nodes["num_threshold"], nodes["missing_go_to_left"].astype(bool)
            trees.append(Tree(left, right, column, *split, nodes["value"][:, None], sets, output))

    def columns(inputs: Any) -> Floats:
        return dense(model._preprocess_X(inputs, reset=False))

    intercepts = model._baseline_prediction.ravel()
    return TreeModel(trees, intercepts, model.n_features_in_, columns, from_log_odds)


@cache
def knows_binned_boosting() -> bool:
    """Whether this scikit-learn keeps those trees where we look, as tried on one small tree."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    inputs = np.arange(60.0)[:, None]
    model = HistGradientBoostingClassifier(max_iter=1, max_depth=1, random_state=0)
    model.fit(inputs, inputs[:, 0] > 25)
    with suppress(Unreadable), trying_to_read():
        found = read(model)
        (tree,) = found.trees
        goes_left = found.columns(inputs)[:, tree.column[0]] <= tree.threshold[0]
        sums = tree.values[np.where(goes_left, tree.left[0], tree.right[0])] + found.intercepts
        return np.allclose(found.chances(sums), model.predict_proba(inputs))
    return False


def _calibrated(fold: Any) -> TreeModel:
    """scikit-learn's own calibration, around a stand-in that is given the sums as its inputs."""
    tree_model = read(fold.estimator)

    class StandIn:  # scikit-learn goes by the names of its methods
        classes_ = fold.estimator.classes_
        __sklearn_tags__ = staticmethod(fold.estimator.__sklearn_tags__)

        def predict_proba(self, sums: Floats) -> Floats:
            return tree_model.chances(sums)

        if hasattr(fold.estimator, "decision_function"):

            def decision_function(self, sums: Floats) -> Floats:
                return tree_model.decision_scale * (sums[:, 0] if sums.shape[1] == 1 else sums)

    calibration = copy(fold)
    calibration.estimator = StandIn()
    return replace(tree_model, chances=calibration.predict_proba)
