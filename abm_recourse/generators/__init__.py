"""Generators of counterfactual advice."""

from abm_recourse.classifiers.base import Classifier
from abm_recourse.classifiers.reading import tree_reader
from abm_recourse.classifiers.reading.scorecard import may_be_additive
from abm_recourse.generators.advice_function import AdviceFunction
from abm_recourse.generators.base import Generator
from abm_recourse.generators.causal import Causal
from abm_recourse.generators.cem import Cem
from abm_recourse.generators.claproar import Claproar
from abm_recourse.generators.clue import Clue
from abm_recourse.generators.collective import Collective
from abm_recourse.generators.dice import Dice
from abm_recourse.generators.dice_random import DiceRandom
from abm_recourse.generators.engine import GradientGenerator, Recipe
from abm_recourse.generators.exact import Exact
from abm_recourse.generators.face import Face
from abm_recourse.generators.gravitational import Gravitational
from abm_recourse.generators.growing_spheres import GrowingSpheres
from abm_recourse.generators.improvement import Improvement
from abm_recourse.generators.problem import Problem
from abm_recourse.generators.reasons import Reasons
from abm_recourse.generators.revise import Revise
from abm_recourse.generators.roar import Roar
from abm_recourse.generators.trees import Trees
from abm_recourse.generators.wachter import Probe, Wachter
from abm_recourse.replications.wachter import ThesisWachter

__all__ = [
    "AdviceFunction",
    "Causal",
    "Cem",
    "Claproar",
    "Clue",
    "Collective",
    "Dice",
    "DiceRandom",
    "Exact",
    "Face",
    "Generator",
    "GradientGenerator",
    "Gravitational",
    "GrowingSpheres",
    "Improvement",
    "Probe",
    "Problem",
    "Reasons",
    "Recipe",
    "Revise",
    "Roar",
    "ThesisWachter",
    "Trees",
    "Wachter",
]


def parse(value: object) -> object:
    """The generator that a scenario's `generator` setting stands for."""
    if callable(value):
        return AdviceFunction(function=value)
    return Generator._parse(value, default="wachter")


def best_first(classifier: Classifier) -> list[Generator]:
    """Those that seem able to read `classifier`. The first that can is its default."""
    found: list[Generator] = []
    if not tree_reader.obstacle(classifier):
        found.append(Trees())
    if classifier.differentiable:  # on a linear score it nears the optimum, far faster than exact
        found.append(Wachter())
    if may_be_additive(classifier):
        found += [Exact(), Trees()]  # only the second follows a ratio or a history
    return [*found, GrowingSpheres()]
