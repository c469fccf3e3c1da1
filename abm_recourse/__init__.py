"""Agent-based simulation of algorithmic recourse, and of the shifts that it causes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from abm_recourse import classifiers, data, generators, testing
    from abm_recourse.decisions.choice import Choice
    from abm_recourse.decisions.decision import Decision
    from abm_recourse.loading import load
    from abm_recourse.pilots.pilot import Pilot
    from abm_recourse.settings import InputError
    from abm_recourse.simulation.config.behaviour import Behaviour
    from abm_recourse.simulation.config.loans import Loans
    from abm_recourse.simulation.config.metrics import Metrics
    from abm_recourse.simulation.config.money import Money
    from abm_recourse.simulation.config.policy import Policy
    from abm_recourse.simulation.config.population import Population
    from abm_recourse.simulation.config.scenario import Scenario
    from abm_recourse.simulation.config.truth import Truth
    from abm_recourse.simulation.lender.institution import Institution
    from abm_recourse.simulation.model import RecourseModel
    from abm_recourse.simulation.people.individual import Individual
    from abm_recourse.simulation.promises.advice import Advice
    from abm_recourse.studies.intervals import interval
    from abm_recourse.studies.results import Results
    from abm_recourse.studies.study import Study
    from abm_recourse.views import plots
    from abm_recourse.views.backtest import backtest
    from abm_recourse.views.check import check
    from abm_recourse.views.letters import advise

__version__ = "0.2.0"

__all__ = [
    "Advice",
    "Behaviour",
    "Choice",
    "Decision",
    "Individual",
    "InputError",
    "Institution",
    "Loans",
    "Metrics",
    "Money",
    "Pilot",
    "Policy",
    "Population",
    "RecourseModel",
    "Results",
    "Scenario",
    "Study",
    "Truth",
    "advise",
    "backtest",
    "check",
    "classifiers",
    "data",
    "generators",
    "interval",
    "load",
    "plots",
    "testing",
]

# Names load on first use, so that `--help` need not wait for torch.
_MODULES = {
    "classifiers": "classifiers",
    "data": "data",
    "generators": "generators",
    "plots": "views.plots",
    "testing": "testing",
}
_MEMBERS = {
    "Advice": "simulation.promises.advice",
    "Behaviour": "simulation.config.behaviour",
    "Choice": "decisions.choice",
    "Decision": "decisions.decision",
    "Individual": "simulation.people.individual",
    "InputError": "settings",
    "Institution": "simulation.lender.institution",
    "Loans": "simulation.config.loans",
    "Metrics": "simulation.config.metrics",
    "Money": "simulation.config.money",
    "Pilot": "pilots.pilot",
    "Policy": "simulation.config.policy",
    "Population": "simulation.config.population",
    "RecourseModel": "simulation.model",
    "Results": "studies.results",
    "Scenario": "simulation.config.scenario",
    "Study": "studies.study",
    "Truth": "simulation.config.truth",
    "backtest": "views.backtest",
    "advise": "views.letters",
    "check": "views.check",
    "interval": "studies.intervals",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _MEMBERS:
        return getattr(import_module(f"{__name__}.{_MEMBERS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
