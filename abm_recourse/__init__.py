"""Agent-based simulation of algorithmic recourse, and of the shifts that it causes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from abm_recourse import classifiers as classifiers
    from abm_recourse import data as data
    from abm_recourse import generators as generators
    from abm_recourse import testing as testing
    from abm_recourse.decisions.choice import Choice as Choice
    from abm_recourse.decisions.decision import Decision as Decision
    from abm_recourse.loading import load as load
    from abm_recourse.pilots.pilot import Pilot as Pilot
    from abm_recourse.settings import InputError as InputError
    from abm_recourse.simulation.config.behaviour import Behaviour as Behaviour
    from abm_recourse.simulation.config.loans import Loans as Loans
    from abm_recourse.simulation.config.metrics import Metrics as Metrics
    from abm_recourse.simulation.config.money import Money as Money
    from abm_recourse.simulation.config.policy import Policy as Policy
    from abm_recourse.simulation.config.population import Population as Population
    from abm_recourse.simulation.config.scenario import Scenario as Scenario
    from abm_recourse.simulation.config.truth import Truth as Truth
    from abm_recourse.simulation.lender.institution import Institution as Institution
    from abm_recourse.simulation.model import RecourseModel as RecourseModel
    from abm_recourse.simulation.people.individual import Individual as Individual
    from abm_recourse.simulation.promises.advice import Advice as Advice
    from abm_recourse.studies.intervals import interval as interval
    from abm_recourse.studies.results import Results as Results
    from abm_recourse.studies.study import Study as Study
    from abm_recourse.views import plots as plots
    from abm_recourse.views.backtest import backtest as backtest
    from abm_recourse.views.check import check as check
    from abm_recourse.views.letters import advise as advise

__version__ = "0.2.0"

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
if not TYPE_CHECKING:  # the checker goes by the imports above
    __all__ = sorted(_MODULES | _MEMBERS)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _MEMBERS:
        return getattr(import_module(f"{__name__}.{_MEMBERS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(_MODULES | _MEMBERS)
