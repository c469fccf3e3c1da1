"""One world, as a Mesa model: its parts, and the order of a step."""

import secrets
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import mesa
import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit

from abm_recourse.arrays import Ints, Mask
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.agents import overrides
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.lender.institution import Institution
from abm_recourse.simulation.measures.observer import Observer
from abm_recourse.simulation.measures.snapshot import Advising, Events, World
from abm_recourse.simulation.people.asking import who_asks, who_follows
from abm_recourse.simulation.people.behaviours import Behaviours
from abm_recourse.simulation.people.individual import STATES, Individual
from abm_recourse.simulation.people.moves import Moves, Strides
from abm_recourse.simulation.people.peers import Peers
from abm_recourse.simulation.people.people import People
from abm_recourse.simulation.people.responses import Responses
from abm_recourse.simulation.promises.advice import Batch, Choices
from abm_recourse.simulation.promises.ledger import NO_ENTRY, Ledger
from abm_recourse.simulation.promises.outcomes import Outcome
from abm_recourse.simulation.promises.settlement import Promises
from abm_recourse.simulation.start import Start, check, limited_threads
from abm_recourse.simulation.trial import Trial, needs_trial
from abm_recourse.streams import Draws, Streams, global_draws_from


class RecourseModel(mesa.Model):
    """People, an institution and a DataCollector.

    Args:
        config: The scenario; by default `Scenario()`.
        seed: Without one, it is drawn as in any Mesa model, and kept in `seed`.
        control: Whether this is a control world, in which nobody gets advice.
        start: The `start` of another model with the same data and classifier, to share step 0.
    """

    def __init__(
        self,
        config: Scenario | None = None,
        seed: int | None = None,
        control: bool = False,
        start: Start | None = None,
    ) -> None:
        if config is not None and not isinstance(config, Scenario):
            raise InputError("should be a Scenario; for batch_run, put it in a list", "config")
        self.seed = secrets.randbits(32) if seed is None else int(seed)
        if self.seed < 0:
            raise InputError("should be 0 or more", "seed")
        super().__init__(rng=self.seed)
        self.config = config or Scenario()
        self.control = control
        self.now = 0
        self.streams = Streams(self.seed)
        if start is not None:
            start.check_fits(self.config)
            check(self.config, start.dataset)
        self.start = start or Start.build(self.config, self.seed)
        trial = Trial(self.config, self.seed, self.start)
        if needs_trial(self.config.classifier):
            self.config = trial.with_generator(self.config)
        if start is None:  # a study, which shares its starts, warns before it begins
            self._warn(trial)
        self.config_now = self.config  # with the changes made so far
        self.dataset = self.start.dataset
        self.encoding = self.start.encoding
        self._failed = False
        self._mesa_step = self.step
        self.step = self._guarded_step  # type: ignore[method-assign]
        with self.working():
            self._assemble()
            self._collect(Events(step=0, last=self.config.steps == 0))

    def _warn(self, trial: Trial) -> None:
        cautions = self.config.cautions(self.start.dataset)
        if needs_trial(self.config.classifier):
            cautions += trial.warnings(self.config)
        for caution in cautions:
            warnings.warn(caution, stacklevel=3)

    def _assemble(self) -> None:
        config = self.config
        self.people = People(config, self.dataset, self.start.held_out, self.streams)
        self.individuals: dict[int, Individual] = {}  # those present, by number
        self.draws, self.traits = Draws(self.streams), Draws(self.streams)
        self.behaviours = Behaviours(config.behaviour, self.dataset, self.streams)
        self.moves = Moves(self.encoding, self.behaviours, self.streams)
        self.ledger = Ledger(self.dataset, self.people)
        self.promises = Promises(self.ledger, config.has_circumstances(self.dataset))
        self.peers = Peers(config.population, self.people, self.streams)
        respond = config.population.respond
        self._responses = respond and Responses(respond, self.people, self.dataset, self.streams)
        self.institution: Institution = (config.institution.agent or Institution)(self)
        self._welcome(self.people.here)
        self._note_outcomes()
        self.observer = Observer(
            World(
                config,
                self.control,
                self.dataset,
                self.streams,
                self.people,
                self.moves,
                self.ledger,
                self.promises,
                self.institution,
                self.start.memo,
            )
        )
        if config.loans:  # the data is the lender's history, so nobody in it is waiting
            self.dismiss(self.people.here)
        if self.behaviours.anyone_copies():  # in a control too, where `step` may read it
            _ = self.network  # now, so that entrants' ties do not depend on when it is first used
        self.datacollector = self.observer.collector(config.individual or Individual)

    def step(self) -> None:
        """Advance by one round of decisions, advice, moves and retraining."""
        with self.working():
            free = self.begin_step()
            self.finish_step(free)

    def begin_step(self) -> Ints:
        """The phases up to the decisions. Gives those who are then free to ask for advice."""
        self._advance_clock()
        if self.config.loans:  # not at a decline, or the lost would never get its letter
            self._let_people_leave()
        entrants = self._admit_entrants()
        self.people.drift(self.config_now.population.drift)
        self._respond()
        self.people.apply(self._applicants(entrants))
        fulfilled = self._grant_guarantees()  # first, since they count in today's decisions
        self.institution.decide()
        self.observer.note_decisions(self.now)
        self._note_outcomes()
        outcomes = self._judge_moves(fulfilled)
        moves = self.moves.underway
        self._early = moves.people[
            (outcomes == Outcome.accepted_early) & (moves.entries != NO_ENTRY)
        ]
        self._end_moves(outcomes)
        self.promises.forget(self.moves.underway, self.institution.decisions.accepted)
        self.institution.file_records()  # not before, or a promise's judge would know the answer
        self._part_with_the_judged(entrants)
        self._step_agents()
        self._offered = self.institution.offer(self._free_to_act(self.people.applying))
        return self._offered

    def finish_step(self, free: Ints) -> None:
        """The phases from the requests on. Matched worlds narrow down `free` between the halves."""
        askers = self._take_requests(free)
        advising = self._advise(askers)
        copied = self._spread_advice()  # after the advice, so that today's can be passed on
        self.people.pass_time(self.moves.working_on(self.now), self.now)
        strides = self._move()  # into the new period, since nobody can change the one just judged
        if self.institution.policy.learns == "at_once":
            self.institution.file_records()
        retrained = self.institution.retrain()
        last = self.now >= self.config.steps
        self._collect(
            Events(self.now, last, advising, copied, strides, retrained, self._offered, self._early)
        )

    def stop_early(self) -> None:
        """In place of `finish_step`: record this step's decisions as the last."""
        self._collect(Events(self.now, last=True))

    def change(self, changes: Mapping[str, Any]) -> None:
        """Give settings new values from the next step on.

        Args:
            changes: Values by dotted key, such as `{"behaviour.uptake": 0.8}`.
        """
        changed = self.config_now.changed(changes)
        to_come = max(self.config.steps - self.now, 0)
        changed.updated({"changes": (), "steps": to_come}).check(self.dataset)
        self.config_now = changed
        self.behaviours.change(changed.behaviour, self.people.groups)

    def frame(self) -> pd.DataFrame:
        """The features of those present, in the user's terms, indexed by their numbers."""
        present = pd.Index(self.people.here, name="person")
        return self.dataset.schema.frame(self.people.rows_of(self.people.here)).set_axis(present)

    def outcomes(self) -> pd.DataFrame:
        """Labels, latest decisions and true chances, for the same people as `frame`."""
        present = pd.Index(self.people.here, name="person")
        labels = self.people.labels[present]
        decisions = self.institution.decisions
        columns = {
            "label": pd.Index(self.dataset.classes)[labels],
            "favourable": self.dataset.favourable[labels],
            "true_chance": self.people.chances[present],
            "accepted": decisions.accepted[present],
            "probability": expit(decisions.scores[present]),
            "acted": self.moves.acted[present],
            "held_out": self.people.held_out[present],
        }
        return pd.DataFrame(columns, present)

    def states(self, people: Ints) -> Ints:
        """Where each of these people stands, as a position in STATES."""
        accepted = self.institution.decisions.accepted[people]
        has_loan = accepted & (self.config.loans is not None)
        first_that_holds = {
            "left": ~self.people.present[people] & ~has_loan,
            "accepted": accepted,
            "moving": self.moves.busy[people],
            "broken": self.promises.let_down[people],
        }
        positions = [STATES.index(state) for state in first_that_holds]
        return np.select([*first_that_holds.values()], positions, STATES.index("rejected"))

    @property
    def network(self) -> "nx.Graph[int]":
        """Who knows whom, by people's numbers."""
        return self.peers.network

    def dismiss(self, leavers: Ints) -> None:
        """Take people out of the world, and end their moves."""
        leavers = leavers[self.people.present[leavers]]
        self.people.remove(leavers)
        staying = self.people.present[self.moves.underway.people]
        self._end_moves(np.where(staying, Outcome.open, Outcome.left))
        for person in leavers.tolist():
            if individual := self.individuals.pop(person, None):
                mesa.Agent.remove(individual)
        self.peers.remove(leavers)

    def _advance_clock(self) -> None:
        self.now += 1
        self.steps = self.now  # Mesa's own counter, under which agents' records are filed
        if changes := self.config.changes_at(self.now):
            self.change(changes)
        self.draws.renew(self.people.here, self.now)

    def _admit_entrants(self) -> Ints:
        if not (count := self.config_now.population.entrants):
            return np.empty(0, dtype=np.int64)
        entrants = self.people.admit(count)
        self.institution.decisions.welcome(count)
        self._welcome(entrants)
        return entrants

    def _welcome(self, newcomers: Ints) -> None:
        self.moves.welcome(len(newcomers))
        self.promises.welcome(len(newcomers))
        self.behaviours.welcome(self.people.groups[newcomers])
        self.draws.renew(self.people.here, self.now)
        self.traits.renew(self.people.here)
        if self._responses:
            self._responses.note_newcomers(newcomers)
        if not self.config.loans:
            self._embody(newcomers)

    def _embody(self, newcomers: Ints) -> None:
        kind = self.config.individual or Individual
        self.individuals.update((person, kind(self, person)) for person in newcomers.tolist())
        self.peers.welcome(newcomers)

    def _note_outcomes(self) -> None:
        if self._responses:
            self._responses.note_decisions(self.institution.decisions.accepted)

    def _respond(self) -> None:
        if self._responses and len(self.people.here):
            lender = self.institution
            with global_draws_from(self.streams.key("respond", self.now)):
                self._responses.carry_out(lender.classifier, lender.decisions.accepted, self.now)

    def _step_agents(self) -> None:
        """Call the `step` of a subclass that has one."""
        if overrides(self.config.institution.agent, "step"):
            with global_draws_from(self.streams.key("lender's step", self.now)):
                self.institution.step()
        if overrides(self.config.individual, "step"):
            with global_draws_from(self.streams.key("people's step", self.now)):
                for person in list(self.individuals):
                    if person in self.individuals:  # another may have removed them
                        self.individuals[person].step()

    def _applicants(self, entrants: Ints) -> Ints:
        """With loans: the new, those whose move is made, and some others. Or else everyone."""
        here = self.people.here
        if not self.config.loans:
            return here
        applies = self.streams.uniform("reapply", here, self.now) < self.behaviours.values(
            "reapply", here
        )
        moves = self.moves.underway
        applies[
            np.searchsorted(here, np.append(entrants, moves.people[moves.finished(self.now)]))
        ] = True
        return here[applies]

    def _grant_guarantees(self) -> Mask:
        """To those who have done what was asked. Gives which of the moves under way have."""
        fulfilled = self.promises.fulfilled(self.moves.underway, self.people.rows_of, self.now)
        for people, until in self.promises.guarantees(self.moves.underway, fulfilled):
            self.institution.decisions.guarantee(people, until)
        return fulfilled

    def _judge_moves(self, fulfilled: Mask) -> Ints:
        """The outcome of each move under way, after today's decisions."""
        moves = self.moves.underway
        decisions = self.institution.decisions
        classifier = self.institution.classifier
        outcomes = self.promises.outcomes(
            moves, fulfilled, decisions.accepted, decisions.scores, classifier, self.now
        )
        outcomes[(outcomes == Outcome.open) & self._out_of_patience(moves.people)] = (
            Outcome.abandoned
        )
        return outcomes

    def _end_moves(self, outcomes: Ints) -> None:
        """Settle and drop each move whose outcome is not `open`."""
        accepted = self.institution.decisions.accepted
        self.promises.settle(self.moves.underway, outcomes, accepted, self.now)
        self.moves.end(outcomes != Outcome.open)

    def _part_with_the_judged(self, entrants: Ints) -> None:
        if not self.config.loans:
            return self._let_people_leave()
        self.dismiss(self.people.here[self.institution.decisions.accepted[self.people.here]])
        self._embody(entrants[self.people.present[entrants]])  # the others decide nothing

    def _let_people_leave(self) -> None:
        population = self.config_now.population
        if population.leave_accepted or population.leave_rejected:
            present = self.people.here
            accepted = self.institution.decisions.accepted[present]
            chance = np.where(accepted, population.leave_accepted, population.leave_rejected)
            self.dismiss(present[self.streams.uniform("leave", present, self.now) < chance])

    def _free_to_act(self, among: Ints) -> Ints:
        """The rejected who may act, and are neither on a move nor past their patience."""
        if self.control:
            return np.empty(0, dtype=np.int64)
        occupied = self.institution.decisions.accepted | self.moves.busy
        free = among[(self.people.present & self.people.may_act & ~occupied)[among]]
        return free[~self._out_of_patience(free)]

    def _out_of_patience(self, people: Ints) -> Mask:
        rejections = self.institution.decisions.rejections[people]
        return rejections > self.behaviours.values("patience", people)

    def _take_requests(self, free: Ints) -> Ints:
        if count := self.config_now.behaviour.requests_per_step:
            free = free[self.streams.sample("request", free, count, self.now)]
        return who_asks(self.individuals, free)

    def _advise(self, askers: Ints) -> Advising | None:
        if not len(askers):
            return None
        batch = self.institution.advise(askers)
        entries = self.ledger.enter(batch, self.now, self.institution.bars(askers))
        choices = self._offer(batch, entries)
        self.ledger.note_choices(entries, batch, choices, self.now)
        takers = batch.people[choices.positions]
        return Advising(entries, self.institution.classifier, self.institution.outlook, takers)

    def _spread_advice(self) -> int:
        """Gives the number who take up a peer's advice."""
        if self.control or not self.behaviours.anyone_copies():
            return 0
        free = self._free_to_act(self.people.here)
        draws = self.streams.uniform("copy", free, self.now)
        listeners = free[draws < self.behaviours.values("copy_peers", free)]
        batch, entries = self.peers.hearsay(
            listeners, self.moves.followed, self.ledger, self.institution.classifier, self.now
        )
        return len(self._offer(batch, entries).positions)

    def _offer(self, batch: Batch, entries: Ints) -> Choices:
        """Let people decide on a batch of advice, and start the moves that they choose."""
        choices = who_follows(self.individuals, batch)
        if len(choices.positions) and self.now not in self.promises.by_step:
            self.promises.by_step[self.now] = self.institution.promise()
        horizon = self.institution.policy.horizon
        self.moves.begin(batch, choices, entries[choices.positions], self.now, horizon)
        return choices

    def _move(self) -> Strides | None:
        strides = self.moves.advance(self.people, self.now)
        if not len(strides.people):
            return None
        self.people.place(strides.people, strides.after, strides.acted)
        self.ledger.note_strides(strides.entries, strides.before, strides.action, strides.costs)
        if self.people.label_rule == "assumed":
            self._relabel_arrivals(strides)
        return strides._replace(after=self.people.rows_of(strides.people))  # labels have children

    def _relabel_arrivals(self, strides: Strides) -> None:
        for promise, these in self.promises.each(strides.given):
            people, entries = strides.people[these], strides.entries[these]
            bars = self.promises.bars(promise, entries)
            if self.institution.decisions.offsets is not None:  # a peer passes on no bar
                bars = np.where(entries == NO_ENTRY, self.institution.bars(people), bars)
            arrived = promise.classifier.score(strides.after[these]) > bars
            labels = promise.classifier.likeliest_favourable(strides.after[these][arrived])
            self.people.relabel(people[arrived], labels, strides.acted[these][arrived])

    def _collect(self, events: Events) -> None:
        self.running = not events.last
        self.observer.observe(events, self)
        self.datacollector.collect(self)

    def _guarded_step(self) -> None:
        # Mesa 3.5 would silently skip every step after one that raised.
        self._refuse_if_failed()
        self._mesa_step()

    def _refuse_if_failed(self) -> None:
        if self._failed:
            raise RuntimeError("an earlier step of this model failed, so it cannot go on")

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around any of the phases: they get the scenario's threads, and a failure is final."""
        self._refuse_if_failed()
        self._failed = True
        try:
            with limited_threads(self.config.threads):
                yield
            self._failed = False
        finally:
            # Mesa 3.3 keeps every model alive through this class-level table.
            getattr(mesa.Agent, "_ids", {}).pop(self, None)
