"""Reading the trees of XGBoost, LightGBM and CatBoost."""

import json
import tempfile
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.special import expit, logit

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.reading.tree_model import (
    JointTest,
    Tree,
    TreeModel,
    dense,
    from_log_odds,
    from_nested,
)
from abm_recourse.classifiers.unreadable import Unreadable

_LIGHTGBM_ZERO = float(np.float32(1e-35))  # it takes anything smaller for 0


def _coded(inputs: Any, levels: list[Any]) -> Any:
    """Pandas categories as their positions among the `levels` that the model knows, if any."""
    if not isinstance(inputs, pd.DataFrame):
        return inputs
    inputs = inputs.copy()
    for at, name in enumerate(inputs.select_dtypes("category")):
        known = levels[at] if at < len(levels) else inputs[name].cat.categories
        codes = pd.Index(known).get_indexer(pd.Index(inputs[name].astype(object)))
        inputs[name] = np.where(codes < 0, np.nan, codes)
    return inputs


def read_xgboost(model: Any) -> TreeModel:
    wrapped = hasattr(model, "get_booster")
    booster = model.get_booster() if wrapped else model
    learner = json.loads(booster.save_raw("json"))["learner"]
    grown = learner["gradient_booster"]
    if grown["name"] == "gblinear":
        raise Unreadable.because("its booster is gblinear")
    body = grown.get("gbtree", grown)["model"]
    # Newer versions keep the weights of DART inside the model, and older ones beside it.
    weights = (grown | body).get("weight_drop") or [1.0] * len(body["trees"])
    trees = list(map(_xgboost_tree, body["trees"], weights, body["tree_info"]))
    if wrapped and booster.attr("best_iteration"):  # a bare booster predicts with every round
        trees = trees[: body["iteration_indptr"][booster.best_iteration + 1]]
    settings = learner["learner_model_param"]
    base = np.array(settings["base_score"].strip("[]").split(","), dtype=float)
    classes = int(settings["num_class"])
    levels = []
    if "c" in (booster.feature_types or ()) and body.get("cats", {}).get("enc"):
        stored = booster.get_categories(export_to_arrow=True).to_arrow()
        levels = [known.to_pylist() for _, known in stored if known is not None]
    missing = np.float32(model.missing if wrapped else np.nan)

    def columns(inputs: Any) -> Floats:
        values = dense(_coded(inputs, levels), np.float32)
        if issparse(inputs):  # what a sparse matrix leaves out is missing, and not 0
            stored = cast(Any, inputs).tocoo()
            absent = np.ones(values.shape, dtype=bool)
            absent[stored.row, stored.col] = False
            values[absent] = np.nan
        return np.where(values == missing, np.nan, values)

    intercepts = np.broadcast_to(base, classes) if classes else logit(base)
    return TreeModel(trees, intercepts, booster.num_features(), columns, from_log_odds)


def _xgboost_tree(tree: dict[str, Any], weight: float, output: int) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise Unreadable.because("its multi_strategy is multi_output_tree")
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    numbers = np.array(tree["split_conditions"], dtype=np.float32)  # at a leaf, its value
    missing_left = np.array(tree["default_left"], dtype=bool)
    sets = {}
    places = (tree[f"categories_{key}"] for key in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*places, strict=True):
        sets[node] = np.array(tree["categories"][start : start + size], dtype=float)
        left[node], right[node] = right[node], left[node]  # its sets go right
        missing_left[node] = not missing_left[node]
    below = np.nextafter(numbers, np.float32(-np.inf)).astype(float)  # it asks <, and we ask <=
    values = weight * numbers.astype(float)[:, None]
    column = np.array(tree["split_indices"])
    return Tree(left, right, column, below, missing_left, values, sets, output)


def read_lightgbm(model: Any) -> TreeModel:
    booster = getattr(model, "booster_", model)
    dump = booster.dump_model()
    outputs = dump["num_tree_per_iteration"]
    share = outputs / len(dump["tree_info"]) if dump["average_output"] else 1.0
    zero_is_missing = set()

    def read(node: dict[str, Any]) -> Any:
        if node.get("leaf_coeff"):
            raise Unreadable.because("its leaves are linear models")
        if "leaf_value" in node:
            return share * node["leaf_value"]
        column, threshold = node["split_feature"], node["threshold"]
        missing_left = node["default_left"]
        if node["decision_type"] == "==":
            threshold, missing_left = str(threshold).split("||"), False
        elif node["missing_type"] == "None":  # then it takes a missing value for 0
            missing_left = threshold >= 0
        elif node["missing_type"] == "Zero":
            zero_is_missing.add(column)
        return node["left_child"], node["right_child"], column, threshold, missing_left

    def columns(inputs: Any) -> Floats:
        values = dense(_coded(inputs, booster.pandas_categorical or []))
        values[np.abs(values) <= _LIGHTGBM_ZERO] = 0
        for column in zero_is_missing:
            values[values[:, column] == 0, column] = np.nan
        return values

    name, *options = dump.get("objective", "custom").split()
    slope = float(dict(option.partition(":")[::2] for option in options).get("sigmoid", 1))

    def chances(sums: Floats) -> Floats:
        return expit(slope * sums) if name == "multiclassova" else from_log_odds(slope * sums)

    trees = [
        from_nested(tree["tree_structure"], read, at % outputs)
        for at, tree in enumerate(dump["tree_info"])
    ]
    # A forest's chances come from the mean of its trees, and its `decision_function` is their sum.
    return TreeModel(
        trees, np.zeros(outputs), booster.num_feature(), columns, chances, decision_scale=1 / share
    )


def read_catboost(model: Any) -> TreeModel:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        dump = json.loads(path.read_text(encoding="utf-8"))
    features = dump["features_info"]
    numbers = features.get("float_features", [])
    categories = [x["flat_feature_index"] for x in features.get("categorical_features", [])]
    scale, bias = dump["scale_and_bias"]
    needs = _catboost_needs(features, categories)
    tests: list[JointTest] = []

    def on_number(split: dict[str, Any]) -> tuple[int, float, bool]:
        if split["split_type"] != "FloatFeature":
            raise Unreadable.because(
                "it splits on categories, and its grow_policy is not SymmetricTree"
            )
        number = numbers[split["float_feature_index"]]
        border = float(np.float32(split["border"]))
        return number["flat_feature_index"], border, number["nan_value_treatment"] != "AsTrue"

    def read(node: dict[str, Any]) -> Any:
        if "split" not in node:
            return scale * np.array(node["value"])
        return node["left"], node["right"], *on_number(node["split"])

    trees = [from_nested(tree, read) for tree in dump.get("trees", [])]
    for at, tree in enumerate(dump.get("oblivious_trees", [])):
        levels = []
        for bit, split in enumerate(tree["splits"] or []):
            if split["split_type"] == "FloatFeature":
                levels.append(on_number(split))
            else:
                tests.append(JointTest(needs[split["split_index"]], at, bit))
                levels.append((-len(tests), 0.5, False))
        trees.append(_symmetric_tree(levels, scale * np.array(tree["leaf_values"])))

    def columns(inputs: Any) -> Floats:
        if not categories:
            return dense(inputs, np.float32)
        frame = pd.DataFrame(inputs).copy()
        for name in frame.columns[categories]:  # a number that float32 holds, for each level
            frame[name] = pd.util.hash_array(frame[name].astype(str).to_numpy(object)) % 2**24
        return dense(frame, np.float32)

    def paths(inputs: Any) -> Any:
        return model.calc_leaf_indexes(inputs, thread_count=1)

    width = len(numbers) + len(categories)
    return TreeModel(trees, np.array(bias), width, columns, from_log_odds, tuple(tests), paths)


def _catboost_needs(features: dict[str, Any], categories: list[int]) -> list[Any]:
    """What each possible split depends on, in the order of CatBoost's `split_index`."""
    numbers = features.get("float_features", [])
    needs: list[Any] = [None for number in numbers for _ in number["borders"] or ()]
    for column, category in zip(categories, features.get("categorical_features", []), strict=True):
        needs += [((column, None),)] * len(category.get("values", ()))
    for statistic in features.get("ctrs", []):
        parts = tuple(
            (
                numbers[x["float_feature_index"]]["flat_feature_index"],
                float(np.float32(x["border"])),
            )
            if x["combination_element"] == "float_feature"
            else (categories[x["cat_feature_index"]], None)
            for x in statistic["elements"]
        )
        needs += [parts] * len(statistic["borders"])
    return needs


def _symmetric_tree(levels: list[tuple[int, float, bool]], leaves: Floats) -> Tree:
    """The last split is the highest bit of a leaf's number, so it goes at the root."""
    count = 2 ** len(levels)
    nodes = np.arange(2 * count - 1)
    rows = np.array([*levels[::-1], (0, 0.0, False)])[np.log2(nodes + 1).astype(int)]
    values = np.zeros((len(nodes), len(leaves) // count))
    values[count - 1 :] = leaves.reshape(count, -1)
    left = np.where(nodes < count - 1, 2 * nodes + 1, -1)
    return Tree(left, left + 1, rows[:, 0].astype(int), rows[:, 1], rows[:, 2] > 0, values, {})
