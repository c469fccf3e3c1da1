"""What came of a cell's requests for advice, from its stored ledgers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from abm_recourse.simulation.promises.outcomes import BROKEN, Outcome

PROMISED = [outcome.name for outcome in (Outcome.kept, *BROKEN)]  # all that was asked was done


@dataclass
class Requests:
    """Summed over the runs."""

    made: int = 0
    refusals: Counter[str] = field(default_factory=Counter)  # of those with no advice, by reason
    mean_costs: dict[int, float] = field(default_factory=dict)  # of the advice, by seed
    overshoots: dict[int, float] = field(default_factory=dict)  # past the bar, in probability
    promises: int = 0  # moves in which all that was asked was done
    kept: int = 0  # of those
    anyone_acted: bool = False
    under_way: bool = False  # some request was still open at the end
    undone: int = 0  # moves made in full, and spoilt by circumstances
    promised: int = 0  # people who at least once did all that was asked
    with_one_kept: int = 0  # of those
    on_reasons: int = 0  # moves that followed reasons, which promise nothing
    accepted_on_reasons: int = 0

    def add(self, seed: int, ledger: pa.Table) -> None:
        def ended(outcomes: list[str], column: str = "person") -> pa.ChunkedArray:
            return ledger[column].filter(pc.is_in(ledger["outcome"], pa.array(outcomes)))

        self.made += len(ledger)
        self.refusals.update(ledger["reason"].drop_null().to_pylist())
        self.mean_costs[seed] = pc.mean(ledger["cost"]).as_py()
        past_the_bar = pc.subtract(ledger["probability"], ledger["threshold"])
        self.overshoots[seed] = pc.mean(past_the_bar).as_py()
        self.under_way |= bool(ended([Outcome.open.name]))
        self.undone += len(ended([Outcome.circumstances_changed.name]))
        self.promises += len(ended(PROMISED))
        self.kept += len(ended([Outcome.kept.name]))
        self.promised += len(ended(PROMISED).unique())
        self.with_one_kept += len(ended([Outcome.kept.name]).unique())
        decided = ended([Outcome.reasons_followed.name], "accepted")
        self.on_reasons += len(decided)
        self.accepted_on_reasons += pc.sum(decided).as_py() or 0
        # Advice to wait is followed at no cost.
        self.anyone_acted |= bool(pc.max(ledger["spent"]).as_py() or self.promised or self.undone)

    @property
    def answered(self) -> int:
        return self.made - self.refusals.total()

    @property
    def share_answered(self) -> float:
        return self.answered / self.made if self.made else np.nan


def common_costs(
    ours: Iterable[tuple[int, pa.Table]], theirs: Iterable[tuple[int, pa.Table]], step: int | None
) -> pd.DataFrame:
    """By seed, matched worlds' mean costs on the requests that both answered, up to `step`."""
    means = {}
    for (seed, first), (_, second) in zip(ours, theirs, strict=True):  # they finish or fail as one
        a, b = (x.select(["step", "person", "cost"]).to_pandas().dropna() for x in (first, second))
        both = a.merge(b, on=["step", "person"])
        both = both if step is None else both[both["step"] <= step]
        means[seed] = both["cost_x"].mean(), both["cost_y"].mean()
    costs = pd.DataFrame([*means.values()], [*means], ["ours", "theirs"], dtype=float)
    return costs.assign(gap=costs["ours"] - costs["theirs"])
