"""The lender: it owns the classifier, decides, advises and retrains."""

import inspect
import time
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import mesa
import numpy as np
import pandas as pd
from scipy.special import expit, logit

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers import Fitted, Training
from abm_recourse.classifiers.frames import raw_frame
from abm_recourse.classifiers.vetting import nan_error
from abm_recourse.generators.base import assembled
from abm_recourse.generators.problem import Problem, Reference
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.lender.adviser import Adviser
from abm_recourse.simulation.lender.break_even import BreakEven
from abm_recourse.simulation.lender.decisions import Decisions
from abm_recourse.simulation.lender.monitor import Monitor
from abm_recourse.simulation.lender.outlook import Outlook
from abm_recourse.simulation.lender.records import Records, Usable
from abm_recourse.simulation.promises.advice import Batch
from abm_recourse.simulation.promises.settlement import Promise

if TYPE_CHECKING:
    from abm_recourse.simulation.model import RecourseModel

# The most people whom a generator gets to see.
_REFERENCE_ROWS = 10_000
_MOVERS_SHOWN = 2_000
# Each bar takes a call to the generator. Where there are more, they are rounded up, in log-odds.
_MOST_BARS, _BAR_GRID = 50, 0.02


def _in_order_of(people: Ints, values: Any) -> Any:
    """What a subclass gave, as an array. A Series by person may have been sorted or grouped."""
    by_person = isinstance(values, pd.Series) and values.index.name == "person"
    return np.asarray(values.loc[people] if by_person and len(values) == len(people) else values)


class Institution(mesa.Agent):
    """The lender. Subclass it and override `accept`, `whom_to_advise` or `should_retrain`.

    Args:
        model: The world that it lends in.
    """

    model: "RecourseModel"
    _agent_base: ClassVar[str] = "Institution"

    def __init__(self, model: "RecourseModel") -> None:
        super().__init__(model)
        self.unique_id = -1
        self.classifier: Fitted = model.start.classifier
        self.decisions = Decisions()
        self.seconds_advising = 0.0
        self._first_rows_scored: tuple[Fitted, Floats] | None = None
        policies = [stage.institution for stage in model.config.stages()]
        self._records = Records(model.people, model.streams, policies)
        self._will_watch_accuracy = any(policy.retrain_on_accuracy_loss for policy in policies)
        self._monitor = Monitor(model.people, model.encoding, model.streams)
        self._adviser = Adviser(model.config, model.people)
        known = np.flatnonzero(~(model.people.held_out | model.people.no_outcome))
        known = known[model.streams.sample("reference", known, _REFERENCE_ROWS)]
        favourable = model.dataset.favourable[model.people.labels[known]]
        self._reference = Reference(model.people.rows_of(known), favourable)
        self._outlooks: dict[tuple[int, tuple[str, ...] | None], Outlook] = {}
        self.decisions.welcome(len(model.people))
        self.decide()

    @property
    def policy(self) -> Policy:
        """The policy now in force."""
        return self.model.config_now.institution

    @property
    def outlook(self) -> Outlook:
        """The rules of advice under that policy."""
        key = self.policy.horizon, self.policy.disclose
        if key not in self._outlooks:
            self._outlooks[key] = Outlook(self.model.encoding, self.policy, self._reference)
        return self._outlooks[key]

    def unseen(self) -> Mask:
        """The people whose labels the classifier has not learned, and on whom it can be scored."""
        model = self.model
        seen = model.config.saw_held_out(retrained=self.classifier is not model.start.classifier)
        return model.people.held_out & ~model.people.no_outcome & (not seen)

    @cached_property
    def _break_even(self) -> BreakEven:
        return BreakEven(self.model.config, self.model.dataset)

    def _by_policy(self, people: Ints) -> Floats | float:
        """How far above the typical threshold the policy sets each of these people's."""
        threshold, model = self.policy.threshold, self.model
        if self.policy.by_rank:
            return 0.0
        if isinstance(threshold, dict):
            bars = logit([threshold[group] for group in model.dataset.group_names])
            return np.asarray((bars - np.median(bars))[model.people.groups[people]])
        return self._break_even.offsets(model.people, people) if threshold == "break_even" else 0.0

    def bars(self, people: Ints) -> Floats:
        """The log-odds that some of the latest round's applicants had to beat."""
        decisions = self.decisions
        bars = np.full(len(people), decisions.threshold)
        if decisions.offsets is None:
            return bars
        places = np.searchsorted(self.model.people.applying, people)
        return np.asarray(bars + decisions.offsets[places])

    def _frame(self, people: Ints, rows: Floats | None = None) -> pd.DataFrame:
        """People as a subclass is given them."""
        model = self.model
        frame = raw_frame(
            model.dataset.schema, model.people.rows_of(people) if rows is None else rows
        )
        if model.dataset.group_names and "group" not in frame:
            frame["group"] = np.array(model.dataset.group_names)[model.people.groups[people]]
        return frame.set_axis(pd.Index(people, name="person"))

    def step(self) -> None:
        """Called in each step, after the decisions and before any request."""

    def accept(
        self, scores: Floats, places: int, people: pd.DataFrame | None = None
    ) -> tuple[Mask, Floats | float]:
        """Whom to accept, and the bar that advice must beat: one, or one each. It changes nothing.

        Args:
            scores: The applicants' log-odds. Ties go to the earlier.
            places: What a rate or a capacity leaves for these people.
            people: Their features and `group`, indexed by their numbers. An override gets them if
                it has this parameter.
        """
        if not self.policy.by_rank:
            threshold = self.policy.threshold_for(self.classifier, lambda: self._break_even.typical)
            bars = threshold + (0 if people is None else self._by_policy(people.index.to_numpy()))
            return scores > bars, bars
        if not len(scores):
            return np.zeros(0, dtype=bool), self.decisions.threshold
        rank = min(max(places, 1), len(scores))
        threshold = float(np.partition(scores, -rank)[-rank])
        accepted = scores > threshold
        places_left = max(places - int(accepted.sum()), 0)
        accepted[np.flatnonzero(scores == threshold)[:places_left]] = True
        return accepted, threshold

    def whom_to_advise(self, people: pd.DataFrame, scores: Floats) -> Mask:
        """Which of those just declined are offered advice. It must change nothing.

        Args:
            people: Their features and `group`, indexed by their numbers.
            scores: Their log-odds.
        """
        return self._offered_by_policy(people.index.to_numpy(), scores)

    def _offered_by_policy(self, people: Ints, scores: Floats) -> Mask:
        policy = self.policy
        offered = np.ones(len(people), dtype=bool)
        if policy.offer_within < 1:
            offered &= expit(self.bars(people)) - expit(scores) <= policy.offer_within
        if policy.offer_share < 1:
            offered &= self.model.streams.uniform("offer", people) < policy.offer_share
        return offered

    def offer(self, declined: Ints) -> Ints:
        """Those whom `whom_to_advise` chooses. A share of 0 is no advice, whatever the rule."""
        if not self.policy.offer_share:
            return declined[:0]
        scores = self.decisions.scores[declined]
        if type(self).whom_to_advise is Institution.whom_to_advise:  # which needs no DataFrame
            return declined[self._offered_by_policy(declined, scores)]
        offered = _in_order_of(declined, self.whom_to_advise(self._frame(declined), scores))
        if offered.shape != declined.shape or (offered.dtype != bool and len(declined)):
            raise InputError("whom_to_advise should give True or False for each person")
        return declined.compress(offered)

    def should_retrain(self) -> bool:
        """Whether to retrain at the end of this step."""
        policy = self.policy
        now = self.model.now
        if not policy.triggered:
            return bool(policy.retrain_every) and now % policy.retrain_every == 0
        if policy.retrain_on_drift and self._monitor.drift() > policy.retrain_on_drift:
            return True
        if policy.retrain_on_accuracy_loss and self._monitor.accuracy_at_training is not None:
            loss = self._monitor.accuracy_at_training - self._accuracy(now)
            return loss > policy.retrain_on_accuracy_loss
        return False

    def scores_of_first_rows(self) -> Floats:
        """The current classifier's log-odds for the step-0 rows."""
        if self._first_rows_scored is None or self._first_rows_scored[0] is not self.classifier:
            scores = self.classifier.score(self.model.dataset.people.rows)
            self._first_rows_scored = self.classifier, scores
        return self._first_rows_scored[1]

    def scores_of(self, who: Ints) -> Floats:
        """The same for people's rows now. Most are rows of the data, scored only once."""
        people = self.model.people
        scores: Floats = np.empty(len(who))
        copy_of = people.unchanged_from(who)
        altered = copy_of < 0
        if not altered.all():
            scores = self.scores_of_first_rows().take(copy_of, mode="clip")
        if altered.any():
            scores[altered] = self.classifier.score(people.rows_of(who[altered]))
        return scores

    def scores_as_observed(self, who: Ints) -> Floats:
        """With loans, of this step's applications: the declined may have moved since."""
        if self.model.config.loans and len(who):
            return self.classifier.score(self.model.people.as_observed(who)[0])
        return self.scores_of(who)

    def rule_for(
        self, scores: Floats, people: Ints, rows: Floats | None = None
    ) -> tuple[Mask, Floats | float]:
        """`accept` on some other crowd, which gets the same share of places as today's.

        `rows` are theirs as they were scored; by default, as they are.
        """
        judged = self.decisions.crowd  # those who have since left competed too
        if self.model.config.loans and self.policy.accept_rate:  # a step's few would round it
            judged = max(len(scores), 1)
        places = round(self.policy.places(judged) * len(scores) / judged)
        return self._rule(scores, places, people, rows)

    @cached_property
    def _accept_takes_people(self) -> bool:
        overridden = type(self).accept is not Institution.accept
        return overridden and "people" in inspect.signature(self.accept).parameters

    def _rule(
        self, scores: Floats, places: int, people: Ints, rows: Floats | None = None
    ) -> tuple[Mask, Floats | float]:
        """An `accept` that does not see the people gets their scores against their own bars."""
        offsets = 0.0 if self._accept_takes_people else self._by_policy(people)
        if self._accept_takes_people:
            given = self.accept(scores, places, people=self._frame(people, rows))
        else:
            given = self.accept(scores - offsets, places)
        if not (isinstance(given, tuple | list) and len(given) == 2):
            raise InputError("accept should give two things: the decisions, and the bar")
        accepted, bars = (_in_order_of(people, values) for values in given)
        if accepted.shape != scores.shape or bars.shape not in ((), scores.shape):
            shapes = f"{accepted.shape} and {bars.shape} for {len(scores):,} people"
            raise InputError(f"accept should give a decision each, and a bar or one each: {shapes}")
        bars = bars + offsets
        return np.asarray(accepted, dtype=bool), np.asarray(bars) if np.ndim(bars) else float(bars)

    def decide(self) -> None:
        """Judge those who apply."""
        model = self.model
        applicants = model.people.applying
        scores = self.scores_of(applicants)
        if np.isnan(scores).any():
            raise nan_error(self.classifier, model.people.rows_of(applicants), scores)
        self.decisions.scores[applicants] = scores  # now, since a subclass's `accept` may read them
        if self.policy.by_rank:  # a lottery orders those with equal scores
            order = model.streams.uniform("lottery", applicants, model.now).argsort()
            applicants = applicants[order]
            scores = scores[order]
        places = self.policy.places(len(applicants))
        accepted, bars = self._rule(scores, places, applicants)
        guaranteed = self.decisions.guaranteed_until[applicants] >= model.now
        honoured = int(np.count_nonzero(guaranteed & ~accepted))
        if honoured:  # they take their places first
            self.decisions.set_bars(applicants, bars)  # they stand if nobody else is left to judge
            places -= int(guaranteed.sum())
            others, higher = self._rule(scores[~guaranteed], places, applicants[~guaranteed])
            accepted = guaranteed.copy()
            accepted[~guaranteed] = others
            if np.ndim(bars):
                bars = np.array(bars)
                bars[~guaranteed] = higher
            else:
                bars = higher
        explored = np.zeros(len(applicants), dtype=bool)
        if self.policy.explore and model.now:
            explored = ~accepted & (
                model.streams.uniform("explore", applicants) < self.policy.explore
            )
        self.decisions.set_bars(applicants, bars)
        self.decisions.enter(applicants, accepted, explored, honoured)
        self.decisions.add_to_history(model.people.applying, model.now)

    def advise(self, askers: Ints) -> Batch:
        """Answer all of a step's requests in one call."""
        began = time.perf_counter()
        problem = self.problem(askers)
        parts = self._adviser.advise(self.outlook, self.by_bar(problem))
        options = assembled(problem.rows, parts)
        self.seconds_advising += time.perf_counter() - began
        return Batch(askers, problem.rows, options, self.model.encoding)

    def problem(self, askers: Ints) -> Problem:
        """What a generator is asked, on behalf of these people."""
        model = self.model
        movers = model.people.here[model.moves.acted[model.people.here]]
        movers = movers[model.streams.sample("movers", movers, _MOVERS_SHOWN)]
        return Problem(
            model.people.rows_of(askers),
            askers,
            self.classifier,
            float(self._with_margin(np.array(self.decisions.threshold))),
            self._reference,
            model.streams,
            model.now,
            model.people.rows_of(movers) if len(movers) else None,
        )

    def by_bar(self, problem: Problem) -> list[tuple[Ints, Problem]]:
        """A problem for each bar that its people face, with their positions."""
        if self.decisions.offsets is None:
            return [(np.arange(len(problem.people)), problem)]
        bars = self.bars(problem.people)
        if len(np.unique(bars)) > _MOST_BARS:
            bars = np.ceil(bars / _BAR_GRID) * _BAR_GRID
        bars = self._with_margin(bars)
        places = {bar: np.flatnonzero(bars == bar) for bar in np.unique(bars).tolist()}
        return [(these, replace(problem.subset(these), bar=bar)) for bar, these in places.items()]

    def _with_margin(self, bars: Floats) -> Floats:
        if not self.policy.margin:
            return bars
        return np.asarray(
            np.maximum(bars, logit(np.minimum(expit(bars) + self.policy.margin, 0.999)))
        )

    def promise(self) -> Promise:
        """What today's advice stands on. Call it before anyone acts on that advice."""
        decisions = self.decisions
        rivals = None
        rank = 0
        if self.policy.by_rank:
            judged = self.model.people.applying
            rivals = self.model.people.rows_of(judged)
            rank = max(int(np.count_nonzero(decisions.scores[judged] >= decisions.threshold)), 1)
        by_cut_off = self.policy.threshold == "model"
        guarantee = self.policy.guarantee
        binding = self.model.config.generator.promises
        return Promise(
            self.classifier, decisions.threshold, guarantee, rivals, rank, by_cut_off, binding
        )

    def file_records(self) -> None:
        """Take note of people as they now are."""
        now = self.model.now
        watches_accuracy = self._will_watch_accuracy or self.policy.retrain_on_accuracy_loss
        if watches_accuracy and self._monitor.accuracy_at_training is None:
            self._monitor.accuracy_at_training = self._accuracy(now - 1)  # on the records of then
        self._records.update(self.model.people, self.decisions, now, self.policy)
        self._monitor.look()

    def retrain(self) -> bool:
        """Retrain if it is due, and say so. With one kind of label on file, keep the classifier."""
        if not self.should_retrain() or not self.model.config.classifier.retrainable:
            return False
        if self.model.config.loans and not self._records.take_news():
            return False  # no outcome has come in
        previous = self.classifier if self.policy.warm else None
        retrained = self._fit(self._training_records(self.model.now), "fit", previous)
        if retrained is None:
            return False
        self.classifier = retrained
        self._monitor.restart()
        return True

    def fit_to_resample(self) -> Fitted | None:
        """A classifier fitted afresh to a bootstrap sample of the records. Nothing changes."""
        records = self._training_records(self.model.now)
        count = len(records.rows)
        chosen = self.model.streams.generator("resample").integers(max(count, 1), size=count)
        return self._fit(Usable._make(column[chosen] for column in records), "refit", None)

    def _fit(self, records: Usable, stream: str, previous: Fitted | None) -> Fitted | None:
        model = self.model
        if len(np.unique(model.dataset.favourable[records.labels])) < 2:
            return None
        weights = 1 / records.chances
        training = Training(
            records.rows,
            records.labels,
            model.dataset,
            model.encoding,
            model.streams.key(stream, model.now),
            max(model.now, 1),  # at step 0 a user's fitted model would be kept as it stands
            model.config.device,
            model.people.origins(records.people),
            weights / weights.mean() if self.policy.weighted and np.ptp(weights) else None,
        )
        return model.config.classifier.fit(training, previous)

    def _training_records(self, step: int) -> Usable:
        return self._records.usable(step, self.policy, self.model.config.classifier.max_rows)

    def _accuracy(self, step: int) -> float:
        """On its own records: the lender cannot see the held-out people's labels."""
        rows, labels, *_ = self._training_records(step)
        if not len(rows):
            return np.nan
        favourable = self.model.dataset.favourable[labels]
        return float(np.mean((self.classifier.score(rows) > 0) == favourable))
