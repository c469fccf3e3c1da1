"""Looking inside a user's model: its steps, wrappers, labels and columns."""

from collections.abc import Iterator
from typing import Any

THRESHOLD_WRAPPERS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
# Steps that make one column of several. Any that is not named here is found out by trying it.
MIXING = {"PCA", "KernelPCA", "TruncatedSVD", "PolynomialFeatures", "Normalizer", "Nystroem"}
# Where a wrapper keeps the model inside it. A fitted copy goes before its template.
_INSIDE = ("best_estimator_", "estimator_", "estimator")


def library(part: Any) -> str:
    """The package that a model comes from, even if the user has subclassed it."""
    packages = [kind.__module__.partition(".")[0] for kind in type(part).__mro__]
    known = ("catboost", "lightgbm", "optbinning", "statsmodels", "xgboost")
    return next((package for package in packages if package in known), packages[0])


def kind(part: Any) -> str:
    return type(part).__name__


def parts(model: Any, frozen_too: bool = True) -> Iterator[Any]:
    """The model and everything nested in its parameters, such as steps and splitters."""
    if kind(model) == "FrozenEstimator" and not frozen_too:
        return
    yield model
    nested = model if isinstance(model, list | tuple) else ()
    if hasattr(model, "get_params") and not isinstance(model, type):
        nested = list(model.get_params(deep=False).values())
    for part in nested:
        yield from parts(part, frozen_too)


def layers(model: Any, step: int = -1) -> list[Any]:
    """The model, the one that it wraps, and so on inwards. In a pipeline, that is its `step`."""
    own = getattr(model, "__dict__", {})
    inside = [own.get(name) for name in _INSIDE]
    if "steps" in own:
        inside = [own["steps"][step][1]]
    elif "calibrated_classifiers_" in own:
        inside = [own["calibrated_classifiers_"][0].estimator]
    elif "named_estimators_" in own and step == 0:  # an ensemble's members share its columns
        inside = own["estimators_"]
    elif "final_estimator_" in own:
        inside = [own["final_estimator_"]]
    inner = next((part for part in inside if part is not None), None)
    return [model] if inner is None else [model, *layers(inner, step)]


def last_step(model: Any) -> Any:
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def is_fitted(model: Any) -> bool:
    from sklearn.exceptions import NotFittedError  # slow to import, as is all of sklearn
    from sklearn.utils.validation import check_is_fitted

    if not hasattr(model, "fit") or not hasattr(model, "get_params"):
        return True
    if kind(model) == "Scorecard":
        return model.estimator_ is not None
    if kind(model) in ("FixedThresholdClassifier", "FrozenEstimator"):  # they need no fit
        return is_fitted(layers(model)[1])
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def is_frozen(model: Any) -> bool:
    """Whether fitting it again would change nothing."""
    if kind(model) == "FixedThresholdClassifier":
        return is_frozen(model.estimator)
    if kind(model) == "Pipeline":
        return all(step in (None, "passthrough") or is_frozen(step) for _, step in model.steps)
    return kind(model) == "FrozenEstimator"


def own_labels(model: Any) -> list[Any] | None:
    """A fitted model's labels, in the order of its chances. None if it keeps no record."""
    for layer in layers(model):
        if (labels := getattr(layer, "classes_", None)) is not None:
            return list(labels.tolist() if hasattr(labels, "tolist") else labels)
    return None


def own_columns(model: Any) -> list[str] | None:
    """The names of the columns that a model was fitted on. None if it keeps no record."""
    for layer in layers(model, step=0):
        names = getattr(layer, "feature_names_in_", None)
        if library(layer) == "catboost":
            names = layer.feature_names_
        elif kind(layer) == "Scorecard":
            names = layer.binning_process.variable_names
        elif kind(layer) == "BinningProcess":
            names = layer.variable_names
        if names is not None:
            return [str(name) for name in names]
    return None
