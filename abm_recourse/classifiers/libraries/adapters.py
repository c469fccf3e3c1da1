"""Fitted models that do not follow scikit-learn, given as much of its interface as we use."""

import json
import re
from abc import ABC, abstractmethod
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers.libraries.inspection import kind, library
from abm_recourse.settings import InputError

AS_A_FUNCTION = "Give a function from a DataFrame to each row's chance of the favourable label."


def needs_offset() -> InputError:
    problem = "the model was fitted with an offset for each row, which it does not keep"
    return InputError(f"{problem}. {AS_A_FUNCTION} Add the offset there.")


class Adapter(ABC):
    """It keeps no labels, so its chances are taken for the target's labels in sorted order."""

    feature_names_in_: list[str] | None  # None if it was fitted on an array
    n_features_in_: int

    def __init__(self, model: Any) -> None:
        self.model = model
        self.__name__ = kind(model)

    def predict_proba(self, inputs: Any) -> Floats:
        chances = np.asarray(self._chances(inputs), dtype=float)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])

    @abstractmethod
    def _chances(self, inputs: Any) -> Any: ...

    @abstractmethod
    def refitted(self, inputs: Any, labels: Ints, weights: Floats | None) -> "Adapter":
        """A new model with the same settings."""


class LightGBMBooster(Adapter):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.feature_names_in_ = model.feature_name()
        self.n_features_in_ = model.num_feature()
        objective = model.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        _expect_chances(objective, ("binary", "cross_entropy", "multiclass", "multiclassova"))

    def _chances(self, inputs: Any) -> Any:
        return self.model.predict(inputs)

    def refitted(self, inputs: Any, labels: Ints, weights: Floats | None) -> Adapter:
        import lightgbm

        # The rounds and the categories are set below, and where it runs by the scenario.
        stopping = ("early_stopping", "n_iter_no_change")
        elsewhere: tuple[str, ...] = (
            *stopping,
            "categorical_",
            "cat_column",
            "num_thread",
            "nthread",
            "n_jobs",
        )
        elsewhere += ("machine", "num_machine", "tree_learner", "device")
        settings = {k: v for k, v in self.model.params.items() if not k.startswith(elsewhere)}
        rounds = max(self.model.best_iteration, 0) or self.model.current_iteration()
        categories = lightgbm_categories(self.model)
        records = lightgbm.Dataset(inputs, labels, weight=weights, categorical_feature=categories)
        return LightGBMBooster(lightgbm.train(settings | {"num_iterations": rounds}, records))


def lightgbm_categories(booster: Any) -> list[int]:
    """The positions of the columns that a LightGBM booster takes for categories."""
    return list(
        booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ()
    )


def has_initial_scores(booster: Any) -> bool:
    """Whether a LightGBM booster was given `init_score`, as far as it shows.

    Otherwise its first tree holds the mean log-odds and is not shrunk, unless that mean is 0. Then
    everyone starts at a chance of a half, where the loss curves most.
    """
    text = booster.model_to_string(num_iteration=1)
    settings = dict(re.findall(r"^\[(\w+): (.*)\]$", text, re.MULTILINE))
    usual = {"objective": "binary", "boost_from_average": "1", "boosting": "gbdt"}
    if not usual.items() <= settings.items():
        return False
    (first,) = booster.dump_model(num_iteration=1)["tree_info"]
    root = first["tree_structure"]
    if first["shrinkage"] == 1 or abs(root.get("internal_value", 0)) < 1e-6:
        return False
    at_a_half = (1 + float(settings["scale_pos_weight"])) / 8
    return bool(root["internal_weight"] / root["internal_count"] < 0.95 * at_a_half)


class XGBoostBooster(Adapter):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.feature_names_in_ = model.feature_names
        self.n_features_in_ = model.num_features()
        objective = xgboost_config(model)["objective"]["name"]
        _expect_chances(objective, ("binary:logistic", "reg:logistic", "multi:softprob"))

    def _chances(self, inputs: Any) -> Any:
        import xgboost

        return self.model.predict(xgboost.DMatrix(inputs, enable_categorical=True))

    def refitted(self, inputs: Any, labels: Ints, weights: Floats | None) -> Adapter:
        import xgboost

        learner = xgboost_config(self.model)
        settings = _training_settings(learner) | {"seed": learner["generic_param"]["seed"]}
        if learner["learner_model_param"]["boost_from_average"] == "0":  # the user set it
            settings["base_score"] = learner["learner_model_param"]["base_score"]
        records = xgboost.DMatrix(inputs, labels, weight=weights, enable_categorical=True)
        return XGBoostBooster(xgboost.train(settings, records, self.model.num_boosted_rounds()))


def xgboost_config(booster: Any) -> Any:
    return json.loads(booster.save_config())["learner"]


def _training_settings(config: dict[str, Any], section: str = "") -> dict[str, Any]:
    """What `xgboost.train` was told, from the sections of a booster's configuration."""
    settings: dict[str, Any] = {}
    for key, value in config.items():
        told = section.endswith("_train_param") and not key.startswith("updater_")
        if isinstance(value, dict):
            settings |= _training_settings(value, key)
        elif told or key in ("num_class", "num_parallel_tree", "scale_pos_weight"):
            settings[key] = value
    if "tree_method" in settings:  # the updater follows from it
        settings.pop("updater", None)
    return settings


def _expect_chances(objective: str, known: tuple[str, ...]) -> None:
    if objective not in known:
        problem = f"a booster with the objective {objective} gives no chances"
        raise InputError(f"{problem}, as {', '.join(known)} do. {AS_A_FUNCTION}")


class Regression(Adapter):
    """The results of statsmodels' Logit, Probit or binomial GLM, with or without a formula."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        spec = getattr(model, "model", None)
        if spec is None:
            raise InputError(f"give the results of fitting the {kind(model)}: model.fit()")
        binomial = kind(spec) == "GLM" and kind(spec.family) == "Binomial"
        if not binomial and kind(spec) not in ("Logit", "Probit"):
            problem = f"of statsmodels, Logit, Probit and binomial GLM work, not this {kind(spec)}"
            raise InputError(f"{problem}. {AS_A_FUNCTION}")
        if any(getattr(spec, name, None) is not None for name in ("offset", "exposure")):
            raise needs_offset()
        self.__name__ = kind(spec)
        self.coefficients: Floats | None = None  # in place of the model's own, once retrained
        if hasattr(spec, "formula"):
            terms = str(spec.formula).partition("~")[2]
            names = [str(name) for name in spec.data.frame]
            names = [x for x in names if re.search(rf"(?<![\w.]){re.escape(x)}(?![\w(])", terms)]
        else:
            names = [x for at, x in enumerate(spec.exog_names) if at != self._intercept()]
        named = hasattr(spec, "formula") or isinstance(spec.data.orig_exog, pd.DataFrame)
        self.feature_names_in_ = names if named else None
        self.n_features_in_ = len(names)

    def _intercept(self) -> int | None:
        """The position of the constant column, which `add_constant` made and the data lacks."""
        at = self.model.model.data.const_idx
        return None if at is None else int(at)

    def _design(self, inputs: Any) -> Floats:
        """The regressors. A formula keeps the levels, knots and centres of its first fit."""
        spec = self.model.model
        if not hasattr(spec, "formula"):
            design, at = np.asarray(inputs, dtype=float), self._intercept()
            return design if at is None else np.insert(design, at, spec.exog[0, at], axis=1)
        terms = getattr(spec.data, "model_spec", None) or spec.data.design_info
        if hasattr(terms, "get_model_matrix"):  # statsmodels has two engines for formulas
            matrix = terms.get_model_matrix(inputs)
        else:
            import patsy

            matrix = patsy.dmatrix(terms, inputs, return_type="dataframe")
        return np.asarray(matrix.reindex(inputs.index), dtype=float)

    def _chances(self, inputs: Any) -> Any:
        spec = self.model.model
        if self.coefficients is not None:
            return self._family().link.inverse(self._design(inputs) @ self.coefficients)
        chances = self.model.predict(inputs if hasattr(spec, "formula") else self._design(inputs))
        # Given labels as text, a GLM predicts the first of them: `repaid[no]`.
        first = isinstance(spec.endog_names, list) and spec.endog_names[0].endswith("]")
        return 1 - chances if first else chances

    def _family(self) -> Any:
        from statsmodels.genmod.families import Binomial, links

        spec = self.model.model
        if kind(spec) == "GLM":
            return Binomial(spec.family.link)
        return Binomial(links.Probit() if kind(spec) == "Probit" else links.Logit())

    def refitted(self, inputs: Any, labels: Ints, weights: Floats | None) -> Adapter:
        """As a GLM, which has the same optimum, takes weights, and copes with an absent level."""
        from statsmodels.genmod.generalized_linear_model import GLM

        if kind(self.model).startswith(("L1", "Regularized")):
            raise ValueError("statsmodels' results do not say how they were regularised")
        fresh = GLM(
            labels, self._design(inputs), self._family(), var_weights=weights, missing="drop"
        )
        later = copy(self)
        later.coefficients = fresh.fit().params
        return later


def adapted(model: Any) -> Any:
    """The model itself if it has scikit-learn's interface, or else something that gives it that."""
    if library(model) == "statsmodels":
        return Regression(model)
    if kind(model) == "Booster" and library(model) in ("lightgbm", "xgboost"):
        return LightGBMBooster(model) if library(model) == "lightgbm" else XGBoostBooster(model)
    if kind(model) == "CatBoost" and len(np.atleast_1d(model.classes_)) > 1:
        import catboost

        return catboost.to_classifier(model)
    return model
