"""The `[metrics]` table: what is recorded. Nothing here changes what happens in a run."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from abm_recourse.settings import Count, Positive, Settings


class Metrics(Settings):
    """What is recorded at each step.

    Args:
        names: The built-in metrics to record; by default all but the thesis'. Fewer are quicker.
        custom: Functions of the model that give one number, by name.
        panel: Kernel and cluster metrics use a lasting random sample of at most this many people.
        permutations: Of each test.
        test_every: P-values are computed at the last step and, if this is set, every so many steps.
        bandwidth: `l` in the kernel `exp(-‖x − y‖² / 2l²)` on scaled rows; by default the median
            distance between the panel's distinct step-0 rows.
        clusters: The rule that counts clusters: `"elbow"` or `"gap"`.
        noise: Of `invalidation_rate`, in scaled units; by default the generator's, or else 0.1. Set
            it when you compare generators.
        agents: Also collect each person's `state` and `score`.
        ledger_features: Keep the features' values in a stored ledger.
    """

    names: tuple[str, ...] | None = None
    custom: dict[str, Callable[..., float]] = Field(default_factory=dict)
    panel: Annotated[int, Field(ge=10, le=20_000)] = 2_000
    permutations: Annotated[int, Field(ge=0, le=100_000)] = 1_000
    test_every: Count | None = None
    bandwidth: Positive | None = None
    clusters: Literal["elbow", "gap"] = "elbow"
    noise: Positive | None = None
    agents: bool = False
    ledger_features: bool = True
