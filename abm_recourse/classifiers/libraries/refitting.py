"""Fitting a user's estimator again, as nearly as we can tell how it was first fitted."""

import copy
import inspect
from contextlib import suppress
from itertools import takewhile
from typing import Any

import torch

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.libraries.adapters import Adapter, lightgbm_categories, xgboost_config
from abm_recourse.classifiers.libraries.inspection import (
    THRESHOLD_WRAPPERS,
    is_fitted,
    kind,
    layers,
    library,
    parts,
)


def refitted(
    model: Any, inputs: Any, labels: Any, weights: Floats | None, groups: Any, seed: int
) -> Any:
    """A new model with the settings of `model`, including those that it only got when fitted."""
    if isinstance(model, Adapter):
        return model.refitted(inputs, labels, weights)
    fresh = _unfitted(model)
    arguments = {} if weights is None else {"sample_weight": weights}
    for part in parts(fresh, frozen_too=False):
        if getattr(part, "random_state", 0) is None:
            part.random_state = seed % 2**31
    old = _learner(model)
    alike = [part for part in parts(fresh, frozen_too=False) if type(part) is type(old)]
    if alike and library(old) in _CARRIERS and is_fitted(old):
        arguments |= _CARRIERS[library(old)](old, alike[-1])
    elif alike and getattr(old, "do_early_stopping_", False) and _fits_once(model):
        _carry_binned_boosting(old, alike[-1], len(labels))
    _fit(fresh, inputs, labels, arguments, groups)
    if "categorical_feature" in arguments:
        _check_same_categories(old, _learner(fresh))
    if alike and library(old) == "catboost" and old.is_fitted() and len(old.classes_) == 2:
        _learner(fresh).set_probability_threshold(old.get_probability_threshold())
    return fresh


def takes_weights(model: Any) -> bool:
    if isinstance(model, Adapter) or not hasattr(learner := _learner(model), "fit"):
        return True
    parameters = inspect.signature(learner.fit).parameters.values()
    return any(x.name == "sample_weight" or x.kind is x.VAR_KEYWORD for x in parameters)


def has_lost_settings(model: Any) -> bool:
    """Whether it is XGBoost loaded from a file, which would retrain with the default settings.

    Training gives a booster a metric, and a file keeps none.
    """
    learner = _learner(model.model if isinstance(model, Adapter) else model)
    if library(learner) != "xgboost" or not is_fitted(learner):
        return False
    if any(getattr(learner, key, None) for key in ("n_estimators", "max_depth", "learning_rate")):
        return False  # they were given again
    config = xgboost_config(learner.get_booster() if hasattr(learner, "get_booster") else learner)
    switched_off = config["learner_train_param"]["disable_default_eval_metric"] != "0"
    return not (config["metrics"] or switched_off)


def _learner(model: Any) -> Any:
    """The layer that learns from the records, inside any pipelines and wrappers."""
    return next((layer for layer in layers(model) if not _passes_on(layer)), model)


def _passes_on(layer: Any) -> bool:
    wrappers = ("Pipeline", "CalibratedClassifierCV", "RFE", "RFECV", *THRESHOLD_WRAPPERS)
    return kind(layer) in wrappers or _is_search(layer)


def _fits_once(model: Any) -> bool:
    """Whether its learner gets all the records, and no folds of them."""
    wrappers = takewhile(_passes_on, layers(model))
    return all(kind(layer) in ("Pipeline", "FixedThresholdClassifier") for layer in wrappers)


def _is_search(layer: Any) -> bool:
    return kind(layer).endswith("SearchCV")


def _unfitted(model: Any) -> Any:
    """scikit-learn's `clone`, which CatBoost fails if one of its settings is a list."""
    from sklearn.base import clone  # slow to import, as is all of sklearn

    if not any(library(part) == "catboost" for part in parts(model, frozen_too=False)):
        return clone(model, safe=False)
    if isinstance(model, list | tuple):
        return type(model)(map(_unfitted, model))
    settings = model.get_params(deep=False)
    if library(model) != "catboost":
        return type(model)(**{key: _unfitted(value) for key, value in settings.items()})
    # Left alone, it takes every core, prints each round, and writes a folder of logs.
    for key in ("verbose", "silent", "verbose_eval"):
        settings.pop(key, None)
    quiet = {"logging_level": "Silent", "allow_writing_files": False}
    return type(model)(**{"thread_count": torch.get_num_threads()} | settings | quiet)


# Each carrier copies to a new model what an old one was told or found when it was fitted, and gives
# the arguments for `fit`. Early stopping becomes the number of rounds at which it stopped.


def _carry_xgboost(old: Any, new: Any) -> dict[str, Any]:
    if hasattr(old, "best_iteration"):
        callbacks = [x for x in new.callbacks or () if kind(x) != "EarlyStopping"]
        new.set_params(n_estimators=old.best_iteration + 1, early_stopping_rounds=None)
        new.callbacks = callbacks or None
    return {}


def _carry_lightgbm(old: Any, new: Any) -> dict[str, Any]:
    if old.best_iteration_:
        rounds = ("num_iterations", "num_boost_round", "num_trees", "num_rounds", "max_iter")
        stops = ("n_iter_no_change", *(f"early_stopping{x}" for x in ("", "_round", "_rounds")))
        given = new.get_params()
        new.set_params(**{key: 0 for key in stops if key in given})
        new.set_params(**{k: old.best_iteration_ for k in ("n_estimators", *rounds) if k in given})
    categories = lightgbm_categories(old.booster_)
    # Left alone, it would take every unordered pandas category, and nothing else.
    return (
        {"categorical_feature": categories} if categories or old.booster_.pandas_categorical else {}
    )


def _check_same_categories(old: Any, new: Any) -> None:
    """LightGBM is told them by position, and an encoder before it may now make fewer columns."""
    was, now = (
        [model.feature_name_[at] for at in lightgbm_categories(model.booster_)]
        for model in (old, new)
    )
    if was != now:
        raise ValueError(f"its categorical columns would be {now}, and were {was}")


def _carry_binned_boosting(old: Any, new: Any, records: int) -> None:
    """It does not say whether it set records aside to stop on, or was given others as `X_val`.

    If its first tree saw as many as there are now, it set none aside.
    """
    new.set_params(max_iter=old.n_iter_, n_iter_no_change=old.n_iter_ + 1)
    with suppress(AttributeError, LookupError, TypeError, ValueError):  # its trees are private
        if old._predictors[0][0].nodes[0]["count"] == records:
            new.set_params(early_stopping=False)


def _carry_catboost(old: Any, new: Any) -> dict[str, Any]:
    settings = new.get_params()
    if categories := old.get_cat_feature_indices():
        settings["cat_features"] = tuple(categories)
    if old.get_best_iteration() is not None:  # it had a validation set
        stopping = ("od_", "early_stopping", "use_best_model", "best_model_min_trees")
        rounds = ("n_estimators", "num_boost_round", "num_trees", "eta")
        settings = {k: v for k, v in settings.items() if not k.startswith((*stopping, *rounds))}
        settings |= {"iterations": old.tree_count_, "learning_rate": old.learning_rate_}
        # It chooses these by the number of rounds, which is now smaller.
        chosen = old.get_all_params()
        by_rounds = ("max_ctr_complexity", "leaf_estimation_iterations", "boosting_type")
        settings |= {key: chosen[key] for key in by_rounds if key in chosen}
    new.__init__(**settings)  # `set_params` cannot take a setting away
    return {}


def _carry_optbinning(old: Any, new: Any) -> dict[str, Any]:
    keys = ("metric_special", "metric_missing")
    if not all(hasattr(old, f"_{key}") for key in keys):  # it keeps them only in private
        raise ValueError(f"this optbinning does not show a scorecard's {' and '.join(keys)}")
    return {key: getattr(old, f"_{key}") for key in keys}


_CARRIERS = {
    "xgboost": _carry_xgboost,
    "lightgbm": _carry_lightgbm,
    "catboost": _carry_catboost,
    "optbinning": _carry_optbinning,
}


def grouped_splitters(model: Any) -> list[Any]:
    """The splitters in a model that keep groups of records together, such as `GroupKFold`."""
    splitters = (part for part in parts(model, frozen_too=False) if hasattr(part, "get_n_splits"))
    return [splitter for splitter in splitters if "Group" in kind(splitter)]


def _fit(model: Any, inputs: Any, labels: Any, arguments: dict[str, Any], groups: Any) -> None:
    """Get `arguments` to the learner, and `groups` to the splitter, through whatever wraps them."""
    from sklearn import config_context

    if kind(model) == "FixedThresholdClassifier" and arguments:  # all that its own `fit` does
        _fit(model.estimator, inputs, labels, arguments, groups)
        model.estimator_ = model.estimator
        return
    folds = {"groups": groups} if groups is not None and grouped_splitters(model) else {}
    wrappers = list(takewhile(_passes_on, layers(model)))
    # Some wrappers pass arguments on only by metadata routing, which not all models support.
    routed = any(kind(layer) in THRESHOLD_WRAPPERS for layer in wrappers)
    routed |= bool(folds) and not any(map(_is_search, wrappers))
    if routed and (arguments or folds):
        with config_context(enable_metadata_routing=True):
            _request(model, arguments)
            model.fit(inputs, labels, **arguments, **folds)
        return
    given, path = {}, ""
    for layer in wrappers:
        if kind(layer) == "Pipeline":
            path += f"{layer.steps[-1][0]}__"
        elif _is_search(layer) and folds:
            given[f"{path}groups"] = folds.pop("groups")
        elif kind(layer) == "CalibratedClassifierCV" and "sample_weight" in arguments:
            given[f"{path}sample_weight"] = arguments["sample_weight"]
    with config_context(enable_metadata_routing=False):
        model.fit(inputs, labels, **given | {path + key: x for key, x in arguments.items()})


def _request(model: Any, arguments: dict[str, Any]) -> None:
    """Have the learner and the scorers ask for `arguments`, and transformers decline them."""
    from sklearn.metrics import get_scorer
    from sklearn.utils.validation import has_fit_parameter

    for part in list(parts(model, frozen_too=False)) if arguments else ():
        taken = [key for key in arguments if hasattr(part, "fit") and has_fit_parameter(part, key)]
        if taken and hasattr(part, "set_fit_request"):
            part.set_fit_request(**dict.fromkeys(taken, hasattr(part, "predict")))
        if "sample_weight" in arguments and hasattr(part, "set_score_request"):
            part.set_score_request(sample_weight=True)
        if "sample_weight" in arguments and isinstance(getattr(part, "scoring", None), str):
            part.scoring = copy.copy(get_scorer(part.scoring)).set_score_request(sample_weight=True)
