"""Classifiers that an institution can own."""

from collections.abc import Mapping

from torch import nn

from abm_recourse.classifiers.base import Classifier, Differentiable, Fitted, Training
from abm_recourse.classifiers.estimator import Estimator, is_model
from abm_recourse.classifiers.logistic import Logistic
from abm_recourse.classifiers.mlp import MLP, Ensemble
from abm_recourse.classifiers.model_file import ModelFile
from abm_recourse.classifiers.scoring_function import ScoringFunction
from abm_recourse.classifiers.torch_module import TorchModule
from abm_recourse.classifiers.trees import Boosting, Forest
from abm_recourse.replications.network import ThesisNetwork

__all__ = [
    "MLP",
    "Boosting",
    "Classifier",
    "Differentiable",
    "Ensemble",
    "Estimator",
    "Fitted",
    "Forest",
    "Logistic",
    "ModelFile",
    "ScoringFunction",
    "ThesisNetwork",
    "TorchModule",
    "Training",
]


def parse(value: object) -> object:
    """The classifier that a scenario's `classifier` setting stands for."""
    if isinstance(value, nn.Module):
        return TorchModule(model=value)
    if callable(value):
        return ScoringFunction(function=value)
    if is_model(value):
        return Estimator(model=value)
    is_file = isinstance(value, Mapping) and "path" in value
    return Classifier._parse(value, default="model_file" if is_file else "mlp")
