"""What one browser tab holds: its controls, its run, and what went wrong."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import mesa

from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.studies.study import Study
from abm_recourse.views.dashboard import choices
from abm_recourse.views.dashboard.run import Run, metrics_of

# A model limits the whole process's threads while it works, and threads change rounding.
_COMPUTING = threading.Lock()
_MOST_WAIT = 2  # seconds that a step waits for a drawing, which may have failed


class _Refused(NamedTuple):
    """What only a reset could find out. It holds until one of these controls moves."""

    edits: dict[str, Any]
    message: str


class Session:
    def __init__(self, base: Scenario, seed: int) -> None:
        self.lock = threading.RLock()  # Mesa plays in one thread while another handles clicks
        self._first_edits: dict[str, Any] = {"seed": seed}
        self.restores = 0
        self.stepper: threading.Thread | None = None  # the one that took the latest step
        self.drawn = threading.Event()  # clear while the page is being drawn
        self.drawn.set()
        self.closed = False
        self.announce: Callable[[str], None] = lambda _: None  # at once, with no drawing
        self.begin(base)

    def begin(self, base: Scenario) -> None:
        """With the controls of this scenario, and no run yet."""
        self.base, self.menus = base, choices.menus(base)
        self.edits = dict(self._first_edits)
        self.restores += 1
        self.chosen: tuple[Scenario, int] = base, self.edits["seed"]  # the latest possible settings
        self._taken: dict[str, Any] = {}  # the edits that the run has
        self._ahead: set[str] = set()  # live sliders that moved when the run could not follow
        self._refused: _Refused | None = None
        self.run: Run | None = None
        self.refusal = ""  # about the settings
        self.failure = ""  # about the run

    @property
    def running(self) -> bool:
        return bool(self.run and self.run.world.running and not self.failure)

    @property
    def waiting(self) -> bool:
        """Whether some control takes effect only at the next reset."""
        if not self.run or self.refusal:
            return not self.refusal
        # The run's own edits can contradict each other only if a file's change lies between them.
        with suppress(InputError):
            return bool(self._ahead) or self.chosen != self._applied(self._taken)
        return True

    @property
    def is_edited(self) -> bool:
        return self.edits != self._first_edits

    def position(self, key: str) -> float | None:
        """Where a slider stands. A live one shows what the run is doing, whoever set that."""
        if key in choices.LIVE and self.run and key not in self._ahead:
            return choices.position(self.run.in_force, key)
        position: float | None = self.edits.get(key, choices.position(self.chosen[0], key))
        if key == choices.REAL and position is None and self.run:
            return choices.usual_share(self.chosen[0], self.run.world)
        return position

    def edit(self, key: str, value: Any) -> None:
        with self.lock:
            self.edits = choices.edited(self.menus, self.edits, key, value)
            if key in choices.LIVE and self._pass_on(key, {key: value}):
                self._taken[key] = value
            self._choose()

    def restore(self) -> None:
        """Put every control back where it began, and the run's live settings with them."""
        with self.lock:
            self.edits = dict(self._first_edits)
            self.restores += 1
            self._ahead = set()
            for key in choices.LIVE.keys() & self._taken.keys():
                if self._pass_on(key, choices.setting(self._unedited_now(), key)):
                    del self._taken[key]
            self._choose()

    def _pass_on(self, key: str, change: dict[str, Any]) -> bool:
        """Whether the run has taken a live slider's change."""
        self._ahead.add(key)
        if self.run and self.running:
            with suppress(InputError):  # `_choose` words what is impossible
                self.run.change(change)
                self._ahead.remove(key)
        return key not in self._ahead

    def _unedited_now(self) -> Scenario:
        """The first scenario, as its own changes would have left it by this step."""
        now = self.run.world.now if self.run else 0
        past = {change["step"] for change in self.base.changes if change["step"] <= now}
        return list(self.base.stages())[len(past)]

    def _applied(self, edits: dict[str, Any]) -> tuple[Scenario, int]:
        return choices.applied(self.base, self.menus, edits)

    def _choose(self) -> None:
        if self._refused and self._edits_of(self._refused.edits) != self._refused.edits:
            self._refused = None
        self.refusal = self._refused.message if self._refused else ""
        try:
            scenario, _ = self.chosen = self._applied(self.edits)
            if self.run and scenario.data == self.run.scenario.data:
                scenario.check(self.run.world.dataset)
        except Exception as error:  # also from a user's own parts; it must not take the page down
            self.refusal = _explain(error)

    def _edits_of(self, keys: Iterable[str]) -> dict[str, Any]:
        return {key: self.edits.get(key) for key in keys}

    def restart(self) -> None:
        """A new run. If the settings are impossible, the old one stays."""
        with self.lock:
            self._refused = None
            self._choose()
            if self.refusal:
                return
            scenario, seed = self.chosen
            at_fault = ["data"]
            self.announce("Starting a new run…")
            try:
                scenario.data._file()  # any download, for which other tabs need not wait
                with _COMPUTING:
                    scenario.data.build(seed)
                    at_fault = [*self.menus, choices.REAL, "seed"]
                    self.run = Run(scenario, seed, previous=self.run)
            except Exception as error:
                self.refusal = _explain(error)
                self._refused = _Refused(self._edits_of(at_fault), self.refusal)
            else:
                self._taken = dict(self.edits)
                self._ahead = set()
                self.failure = ""
            self.announce("")

    def step(self) -> None:
        with self.lock, _COMPUTING:
            if self.run and self.running:
                try:
                    self.run.step()
                except Exception as error:
                    self.failure = _explain(error)

    def close(self) -> None:
        self.closed = True

    def metrics_file(self) -> str:
        with self.lock:
            return self.run.table().to_csv(index=False) if self.run else ""

    def scenario_file(self) -> str:
        """The run on the page, whatever the controls say of the next one."""
        with self.lock:
            scenario, seed = (self.run.replay(), self.run.seed) if self.run else self.chosen
        if (names := scenario.metrics.names) is not None:
            names = tuple(dict.fromkeys(names + metrics_of(scenario)))
            scenario = scenario.updated({"metrics.names": names})
        return Study(scenario, seeds=[seed]).to_toml()


def _explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return choices.reworded(error)
    logging.getLogger(__name__).error("The dashboard's run failed", exc_info=error)
    return f"{type(error).__name__}: {error}"


class Playback(mesa.Model):
    """The model that SolaraViz drives. Its Reset button makes a new one of these."""

    def __init__(self, session: Session) -> None:
        super().__init__(rng=0)
        with session.lock:
            session.restart()
            self.session, self.run, self.running = session, session.run, session.running
            self._stale = {session.stepper} - {threading.current_thread()}

    def switch(self, base: Scenario) -> None:
        """To another world. Once a run is over, only Reset makes Mesa's player go on."""
        session = self.session
        with session.lock:
            if base is not session.base:
                session.begin(base)
                if self.running:
                    session.restart()
                    self.run = session.run

    def step(self) -> None:
        session, thread = self.session, threading.current_thread()
        if session.closed:
            raise SystemExit  # ends Mesa's player, a thread that would outlive tab and server
        # A drawing starts again at every step, so under fast play a click's would never end.
        session.drawn.wait(_MOST_WAIT)
        with session.lock:  # the player wakes up for one more step during or after a reset
            if session.run is self.run and thread not in self._stale:
                session.stepper = thread
                session.step()
            self.running = session.running
