"""The settings of a control world: a scenario without what only matters when advice is given."""

from typing import TYPE_CHECKING, Any

from abm_recourse import generators
from abm_recourse.simulation.config.agents import overrides
from abm_recourse.simulation.config.behaviour import Behaviour, PersonType
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.config.population import NETWORK, Population
from abm_recourse.simulation.config.truth import Truth

if TYPE_CHECKING:
    from abm_recourse.simulation.config.scenario import Scenario

_ADVICE_POLICY = ("margin", "guarantee", "horizon", "disclose", "offer_within", "offer_share")


def for_control(config: "Scenario") -> dict[str, Any]:
    """The settings that `Scenario.control` replaces."""
    types = {name: PersonType(share=kind.share) for name, kind in config.behaviour.types.items()}
    own_rules = overrides(config.institution.agent, "step", "accept", "should_retrain")
    for_advice = () if own_rules else _ADVICE_POLICY
    policy = {k: v for k, v in config.institution._given().items() if k not in for_advice}
    unused = tuple(f"institution.{key}" for key in for_advice)
    behaviour = config.behaviour
    varies = any(_reapplying_varies(behaviour, stage.behaviour) for stage in config.stages())
    if not (varies or overrides(config.individual, "step")):
        behaviour = Behaviour(types=types, reapply=behaviour.reapply)
        unused += ("behaviour.",)
    changes = [{k: v for k, v in c.items() if not k.startswith(unused)} for c in config.changes]
    population = config.population._given()
    if not (config.metrics.custom or config.individual or config.institution.agent):
        population = {k: v for k, v in population.items() if k not in NETWORK}
    truth = config.truth
    if truth and not config.population.respond:  # only advice and responses are partly real
        truth = Truth(**{key: x for key, x in truth._given().items() if key != "real"})
    return {
        "generator": generators.GrowingSpheres(),  # it fits any classifier
        "labels": "unchanged" if config.labels == "assumed" else config.labels,
        "population": Population(**population),
        "truth": truth,
        "money": config.money and config.money.updated({"advice_cost": 0, "fixed_cost": 0}),
        "behaviour": behaviour,
        "institution": Policy(**policy),
        "changes": [change for change in changes if len(change) > 1],
    }


def _reapplying_varies(first: Behaviour, later: Behaviour) -> bool:
    """Whether it does by type or over time. It is the one behaviour that needs no advice."""
    by_type = any("reapply" in kind.model_fields_set for kind in later.types.values())
    return by_type or later.reapply != first.reapply
