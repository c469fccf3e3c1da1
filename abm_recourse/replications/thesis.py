"""The protocol of Buszydlik (2022), as ordinary settings. See docs/evidence/replication.md."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from abm_recourse.classifiers import Classifier, ThesisNetwork
from abm_recourse.data import Data
from abm_recourse.data.sets import synthetic
from abm_recourse.generators import Generator
from abm_recourse.settings import unknown
from abm_recourse.simulation.config.behaviour import Behaviour
from abm_recourse.simulation.config.metrics import Metrics
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.studies.study import Study

__all__ = ["scenario"]

CLASSIFIERS = {"C1": (), "C2": (5,), "C3": (10, 5)}  # their hidden layers

# Rounds, people advised in each, and rounds between readings.
_SCHEDULES = dict.fromkeys(synthetic.SETS, (10, 5, 10)) | {
    "gmsc_balanced": (30, 25, 10),
    "german_binarised": (15, 10, 5),
}
_METRICS = (
    *("thesis_mmd", "thesis_mmd_p", "thesis_pp_mmd", "thesis_pp_mmd_p", "thesis_pp_mmd_unmoved"),
    *("thesis_disagreement", "disagreement", "thesis_clusters"),
    *("thesis_decisiveness", "thesis_decisiveness_unfavourable"),
    *("probability", "success_rate", "thesis_euclidean", "redundancy", "requested", "accept_rate"),
)


def scenario(
    data: str,
    classifier: str | Classifier = "C2",
    generator: str | Generator = "thesis_wachter",
    **changes: Any,
) -> Scenario:
    """One world of the thesis on one of its data sets. Its DiCE is `"dice_random"`.

    `classifier` is C1, C2, C3 or any other. `changes` replace settings, as in `steps=3`.
    """
    if data not in _SCHEDULES:
        raise unknown("data set of the thesis", data, _SCHEDULES, "data")
    if isinstance(classifier, str) and classifier in CLASSIFIERS:
        classifier = ThesisNetwork(hidden=CLASSIFIERS[classifier])
    rounds, people, read_every = _SCHEDULES[data]
    settings: dict[str, Any] = {
        # Label 1 is favourable throughout, although in Give Me Some Credit it means delinquent.
        "data": Data(
            name=data, scaling="minmax", default_rules=False, favourable=(1,), holdout_acts=False
        ),
        "classifier": classifier,
        "generator": generator,
        "behaviour": Behaviour(requests_per_step=people, uptake=1, choice="random"),
        "institution": Policy(learns="at_once"),
        "labels": "assumed",
        "metrics": Metrics(names=_METRICS, bandwidth=0.5, test_every=read_every, panel=3_000),
        "steps": rounds,
    }
    return Scenario(**settings).updated(changes)


class Setup(NamedTuple):
    """Matched worlds that differ in one setting of the generator, which starts as its DiCE."""

    data: str
    classifier: str
    varied: str = "kind"
    values: tuple[str | float, ...] = ("dice_random", "thesis_wachter")
    suffix: str = ""
    changes: tuple[tuple[str, Any], ...] = ()

    @property
    def name(self) -> str:
        return "-".join(filter(None, (self.data, self.classifier, self.varied, self.suffix)))

    def changed(self, suffix: str, changes: Mapping[str, Any]) -> "Setup":
        return self._replace(suffix=suffix, changes=tuple(changes.items()))

    def study(self, seeds: int = 5) -> Study:
        base = scenario(self.data, self.classifier, "dice_random").updated(dict(self.changes))
        return Study(base, {f"generator.{self.varied}": self.values}, seeds, matched=True)


TABLES = {
    1: [Setup(data, c) for data in ("linearly_separable", "overlapping") for c in CLASSIFIERS],
    2: [Setup(data, "C2") for data in synthetic.SETS],
    3: [Setup("gmsc_balanced", c) for c in ("C1", "C2")],
    4: [Setup("german_binarised", c) for c in ("C1", "C2")],
    5: [Setup("overlapping", "C2", "count", (1, 2, 3, 5, 8))],
    6: [Setup("overlapping", "C2", "sparsity", (0.0, 0.2, 0.4, 0.6, 0.8, 1.0))],
}
