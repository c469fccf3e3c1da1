"""What `check` found, and how it is printed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from abm_recourse.data.inline import inline
from abm_recourse.data.notes import Note
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.studies.advice import by_feature
from abm_recourse.views import words
from abm_recourse.views.advice import asked
from abm_recourse.views.names import listing
from abm_recourse.views.terminal import printable, table, wrapped

_EXAMPLES = {"cheap": 0.1, "typical": 0.5, "costly": 0.9}  # quantiles of cost
_TELLING = 20  # pieces of advice
_TRENDS = {1: "more", -1: "less", 0: "unclear", None: ""}


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """What `check` found. Print it to read it.

    Attributes:
        people: How many apply.
        rejected: How many of them the first classifier rejects.
        auc: That classifier's, on the people whom it has not learned from. NaN without any.
        held_out: How many the classifier has not learned from.
        asked: How many of the rejected asked for advice.
        advised: How many of those got some.
        advice: A row for each piece of advice and changed feature, as in `Results.advice`.
        trends: For each number, 1 if people with more clearly do better, -1 if worse, or 0.
        unclear: The numbers that advice moves, and that even `rules` give no direction.
        flags: A row for each feature and kind of odd advice, with its share of all advice.
        rules: Keys of `Data` that prevent it, each with any rules that it held already.
        scenario: The scenario with those rules.
        advised_under_rules: How many of the same people get advice under them.
        flags_under_rules: What is still odd then; usually nothing.
        notes: On how the data was understood, and on what looks like a slip in it or its rules.
        accepted: Under `reasons`, how many of the advised would be accepted if they followed them.
        identifiers: Everyone's, by their number in `advice`, if the data has such a column.
    """

    people: int
    rejected: int
    auc: float
    held_out: int
    asked: int
    advised: int
    advice: pd.DataFrame
    trends: dict[str, int]
    unclear: list[str]
    flags: pd.DataFrame
    rules: dict[str, Any]
    scenario: Scenario
    advised_under_rules: int
    flags_under_rules: pd.DataFrame
    notes: tuple[Note, ...]
    accepted: int | None = None
    identifiers: pd.Series | None = None

    @property
    def features(self) -> pd.DataFrame:
        """For each feature that is advised: how often, which way and how far."""
        return by_feature(self.advice)

    def __repr__(self) -> str:
        return printable("\n\n".join(self._paragraphs()), but="\n")

    def _paragraphs(self) -> Iterator[str]:
        yield "\n".join(map(wrapped, self._headlines()))
        if self.advice.empty:
            return
        yield "What is advised, with median sizes:"
        yield self._feature_table()
        yield "\n".join(["Examples:", *self._examples()])
        if self.flags.empty:
            yield f"In {_pieces(self.advised)}, nothing is flagged.{_caveat(self.advised)}"
        else:
            yield "Flags, each with its share of all advice:"
            yield _flags(self.flags)
        if self.unclear:
            yield wrapped(
                f"No rule says which way {listing(self.unclear, 'or')} may go, and a trend cannot. "
                "Judge that yourself, and set increase_only, decrease_only or immutable."
            )
        if self.rules:
            yield from self._remedy()
        elif not self.flags.empty:
            yield "No rule removes these flags and leaves anyone with advice."

    def _headlines(self) -> Iterator[str]:
        if self.held_out:
            weak = " That is hardly better than chance, if at all." if self.auc < 0.55 else ""
            tested = f"{self.held_out:,} held-out people"
            yield f"The classifier's AUC is {self.auc:.3f}, on {tested}.{weak}"
        else:
            yield (
                "No AUC is given, as the classifier may have learned from everyone. data.holdout "
                "can name a column that says whom it has not seen."
            )
        share = words.share(self.rejected / self.people)
        yield f"{self.rejected:,} of {self.people:,} people are rejected ({share})."
        if self.rejected:
            whom = "them" if self.asked == self.rejected else f"a sample of {self.asked:,} of them"
            found = words.share(self.advised / self.asked)
            yield f"Of {whom}, {self.advised:,} get advice ({found})."
            if self.advised and self.accepted is not None:
                yield f"Reasons promise nothing: they would be enough for {self.accepted:,}."
        else:
            yield "So nobody would ask. Set threshold or accept_rate under [institution]."
        if self.rejected and not self.advised:
            yield "Loosen the rules or the acceptance rule, or try another generator."
        yield from (f"Note on the data: {note}" for note in self.notes)

    def _feature_table(self) -> str:
        rows = [(*row, _TRENDS[self.trends.get(row.feature)]) for row in asked(self.advice)]
        heads = (
            "feature",
            "in advice",
            "raised",
            "lowered",
            "largest",
            "to the level",
            "better off with",
        )
        return table(heads, rows)

    def _examples(self) -> Iterator[str]:
        costs = self.advice.groupby("request")["cost"].first().sort_values(kind="stable")
        chosen = {costs.index[int(at * len(costs))]: name for name, at in _EXAMPLES.items()}
        for request, name in chosen.items():
            rows = self.advice[self.advice["request"] == request].to_dict("records")
            told = "; ".join(map(_change, rows))
            yield wrapped(f"  {name}, {self._who(rows[0]['person'])}: {told}", indent="    ")

    def _who(self, person: int) -> str:
        """As `advise --person` knows them."""
        if self.identifiers is None:
            return f"person {person}"
        return f"{self.identifiers.name} {self.identifiers.iloc[person]}"

    def _remedy(self) -> Iterator[str]:
        yield wrapped(
            "Rules to paste under [data], in place of any with the same key. They are guessed from "
            "the data, so read them first:"
        )
        yield "\n".join(f"{key} = {inline(value)}" for key, value in self.rules.items())
        outcome = (
            f"With them, {self.advised_under_rules:,} of the same {self.asked:,} people get advice"
        )
        if self.flags_under_rules.empty:
            yield f"{outcome}, and none of it is flagged.{_caveat(self.advised_under_rules)}"
        else:
            yield f"{outcome}. These flags remain:"
            yield _flags(self.flags_under_rules)


def _pieces(count: int) -> str:
    return f"{words.count(count, 'piece')} of advice"


def _caveat(advised: int) -> str:
    return " That is too little advice to tell." * (advised < _TELLING)


def _change(row: dict[Any, Any]) -> str:
    if pd.isna(row["change"]):
        old, new = row["before_level"], row["advised_level"]
    else:
        old, new = words.values(row["before"], row["advised"])
    return f"{'and so ' * row['follows']}{row['feature']} from {old} to {new}"


def _flags(flags: pd.DataFrame) -> str:
    rows = [
        (row["kind"], words.share(row["share"]), f"{row['feature']} {row['detail']}")
        for row in flags.to_dict("records")
    ]
    return table(("flag", "in advice", "why"), rows)
