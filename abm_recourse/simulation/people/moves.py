"""People on their way: from taking up advice to the decision that ends the move."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.features.calendar import most_change, steps_needed
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.schema import changed
from abm_recourse.simulation.people.behaviours import Behaviours
from abm_recourse.simulation.people.people import People
from abm_recourse.simulation.people.side_effects import with_side_effects
from abm_recourse.simulation.per_person import PerPerson
from abm_recourse.simulation.promises.advice import Batch, Choices
from abm_recourse.simulation.promises.ledger import NO_ENTRY
from abm_recourse.streams import Streams


class Underway(NamedTuple):
    """One entry for each move."""

    people: Ints
    entries: Ints  # in the ledger; NO_ENTRY for advice copied from a peer
    given: Ints  # the step of the advice
    starts: Ints  # the step of the first stride
    origin: Floats
    goal: Floats
    progress: Floats  # the share of the way that effort has paid for; at most 1
    ends: Ints  # the earliest step for the last stride, by the features' rates and the horizon
    whole: Mask  # whether the goal is all that was asked

    def finished(self, step: int) -> Mask:
        """Which are over by the decisions of `step`."""
        return np.asarray((self.progress == 1) & (self.ends < step))

    def where(self, which: Mask | Ints) -> "Underway":
        return Underway._make(column[which] for column in self)


class Strides(NamedTuple):
    """How far people got in one step."""

    people: Ints
    entries: Ints
    given: Ints
    before: Floats
    action: Floats  # `before` with what they did, and without its side effects
    after: Floats
    acted: Mask  # the features that the whole move sets
    costs: Floats
    chances: Floats  # the true ones, before the stride


class Moves(PerPerson):
    busy: Mask  # on a move, or awaiting the decision on one
    acted: Mask  # has ever set off
    spent: Floats  # the cost of all their strides
    followed: Ints  # the ledger entry of the latest advice that they took up, their own or not

    _FRESH: ClassVar[dict[str, Any]] = {
        "busy": False,
        "acted": False,
        "spent": 0.0,
        "followed": np.int32(NO_ENTRY),
    }

    def __init__(self, encoding: Encoding, behaviours: Behaviours, streams: Streams) -> None:
        self._encoding = encoding
        self._behaviours = behaviours
        self._streams = streams
        # Numbers, and levels that have a rate. Any other level changes at one stroke.
        self._gradual = encoding.schema.numeric | np.isfinite(encoding.schema.rates)
        none = np.empty(0, dtype=np.int64)
        no_rows = np.empty((0, len(encoding.schema.features)))
        self.underway = Underway(
            none, none, none, none, no_rows, no_rows, np.empty(0), none, none > 0
        )

    def begin(self, batch: Batch, choices: Choices, entries: Ints, step: int, horizon: int) -> None:
        """Start the moves that people chose. `entries` says where each one's advice is recorded."""
        people = batch.people[choices.positions]
        origin = batch.before[choices.positions]
        advised = batch.options.rows[choices.positions, choices.options]
        self.busy[people] = True
        self.followed[people] = entries

        switched = choices.efforts > 0.5
        goal = _between(origin, advised, choices.efforts, self._encoding.schema.numeric, switched)
        noise = self._behaviours.values("noise", people)
        if noise.any():
            draws = self._streams.normal("noise", people, step, goal.shape[1:])
            draws *= self._encoding.schema.can_slip(origin, advised)
            goal = self._encoding.blur(goal, noise[:, None] * draws)
        goal = self._encoding.enforce(origin, goal)
        schema = self._encoding.schema
        # Advice counts on the past rolling away, so a new value must be held until the horizon.
        steps = np.maximum(steps_needed(schema, origin, goal), horizon if schema.histories else 1)
        short = changed(origin, advised) & ((advised - goal) * (advised - origin) > 0)
        new = Underway(
            people=people,
            entries=np.full_like(entries, NO_ENTRY) if batch.copied else entries,
            given=np.full(len(people), step),
            starts=step + choices.delays,
            origin=origin,
            goal=goal,
            progress=np.zeros(len(people)),
            ends=step + choices.delays + steps - 1,
            whole=np.asarray(~(short & schema.mutable).any(axis=1)),
        )
        self.underway = Underway._make(map(np.concatenate, zip(self.underway, new, strict=True)))

    def advance(self, people: People, step: int) -> Strides:
        """Where a stride takes everyone who has set off. The caller puts them there."""
        encoding = self._encoding
        schema = encoding.schema
        going = np.flatnonzero((self.underway.starts <= step) & ~self.underway.finished(step))
        moves = self.underway.where(going)
        pace = self._behaviours.values("pace", moves.people)
        with np.errstate(divide="ignore"):
            progress = moves.progress + pace / encoding.cost(moves.origin, moves.goal)
        progress[progress > 1 - 1e-9] = 1
        before = people.rows_of(moves.people)
        after = reached = self._reached(moves, progress, step)
        if people.change_unasked or schema.has_side_effects:
            # The same stride from wherever they now stand, but not past the goal.
            last = self._reached(moves, moves.progress, step - 1)
            ahead = after + (before - last)
            ahead = ahead.clip(np.fmin(before, moves.goal), np.fmax(before, moves.goal))
            ahead = np.where(self._gradual, ahead, after)
            after = encoding.enforce(before, np.where(changed(last, after), ahead, before))

        action = after
        costs = encoding.cost(before, action)
        acted = changed(moves.origin, moves.goal) & schema.mutable
        if schema.has_side_effects:
            labels = people.labels[moves.people]
            plan = last, reached
            after = with_side_effects(schema, (before, action), moves.origin, plan, acted, labels)
        self.underway.progress[going] = progress
        self.spent[moves.people] += costs
        self.acted[moves.people] = True
        chances = people.chances[moves.people]
        return Strides(
            moves.people, moves.entries, moves.given, before, action, after, acted, costs, chances
        )

    def working_on(self, step: int) -> tuple[Ints, Mask]:
        """Those who have set off by `step`, and the features that each is changing."""
        moves = self.underway.where(self.underway.starts <= step)
        return moves.people, changed(moves.origin, moves.goal) & self._encoding.schema.mutable

    def end(self, which: Mask) -> None:
        """Drop some of the moves that are under way."""
        self.busy[self.underway.people[which]] = False
        self.underway = self.underway.where(~which)

    def _reached(self, moves: Underway, progress: Floats, step: int) -> Floats:
        """Where moves stand after the stride of `step`, were nothing else to change.

        A whole unit of a feature arrives only once it has been paid for in full.
        """
        schema = self._encoding.schema
        origin = moves.origin
        if (progress == 1).all() and (moves.ends <= step).all():
            return moves.goal
        if not progress.any():
            return origin
        rows = _between(origin, moves.goal, progress, self._gradual, switched=progress == 1)
        if np.isfinite(schema.rates).any():
            most = most_change(schema, step + 1 - moves.starts)
            rows = np.where(
                moves.ends[:, None] <= step, rows, rows.clip(origin - most, origin + most)
            )
        units = schema.rules.step
        for f in np.flatnonzero(units):
            whole_units = np.trunc((rows[:, f] - origin[:, f]) / units[f] * (1 + 1e-9))
            rows[:, f] = origin[:, f] + whole_units * units[f]
        return self._encoding.enforce(origin, rows)


def _between(origin: Floats, goal: Floats, share: Floats, gradual: Mask, switched: Mask) -> Floats:
    """`share` of the way for the `gradual` features. Another is left alone or `switched`."""
    if (share == 1).all():
        return goal.copy()
    partway = np.where(share[:, None] == 1, goal, origin + share[:, None] * (goal - origin))
    return np.where(gradual, partway, np.where(switched[:, None], goal, origin))
