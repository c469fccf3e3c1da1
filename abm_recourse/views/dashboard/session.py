"""What one browser tab holds: its controls, its run, and what went wrong."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mesa

from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.studies.study import Study
from abm_recourse.views.dashboard import choices
from abm_recourse.views.dashboard.run import METRICS, Run

# A model limits the whole process's threads while it works, and threads change rounding.
_COMPUTING = threading.Lock()


class Session:
    def __init__(self, base: Scenario, seed: int) -> None:
        self.base, self._first_seed, self.menus = base, seed, choices.menus(base)
        self.lock = threading.RLock()  # Mesa plays in one thread while another handles clicks
        self.edits: dict[str, Any] = {"seed": seed}
        self.chosen = self._started = base, seed  # the latest possible settings, and the run's
        self.run: Run | None = None
        self.stepper: threading.Thread | None = None  # the one that took the latest step
        self.refusal = self.failure = ""  # about the settings, and about the run

    @property
    def running(self) -> bool:
        return bool(self.run and self.run.world.running and not self.failure)

    @property
    def waiting(self) -> bool:
        """Whether some control takes effect only at the next reset."""
        return self.chosen != self._started

    def edit(self, key: str, value: Any) -> None:
        with self.lock:
            self.edits[key] = value
            if key in choices.SLIDERS and self.run and self.running:
                with self._refusing():
                    scenario, seed = self._started
                    self._started = scenario.updated({key: value}, displace=True), seed
                    self.run.due[key] = value
            self._choose()

    def restore(self) -> None:
        """Put every control back where it began."""
        with self.lock:
            self.edits = {"seed": self._first_seed}
            self._choose()

    def _choose(self) -> None:
        with self._refusing():
            scenario, _ = self.chosen = choices.applied(self.base, self.menus, self.edits)
            if self.run and scenario.data == self.run.scenario.data:
                scenario.check(self.run.world.dataset)

    def restart(self) -> None:
        """A new run. If the settings are impossible, the old one stays."""
        with self.lock, _COMPUTING, self._refusing():
            chosen = choices.applied(self.base, self.menus, self.edits)
            self.run = Run(*chosen, previous=self.run)
            self._started, self.failure = chosen, ""

    def step(self) -> None:
        with self.lock, _COMPUTING:
            if self.run and self.running:
                try:
                    self.run.step()
                except Exception as error:
                    self.failure = _explain(error)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        self.refusal = ""
        try:
            yield
        except Exception as error:  # also from a user's own parts; it must not take the page down
            self.refusal = _explain(error)

    def metrics_file(self) -> str:
        with self.lock:
            return self.run.table().to_csv(index=False) if self.run else ""

    def scenario_file(self) -> str:
        """The run on the page or, if some control awaits a reset, the run that it will start."""
        with self.lock:
            scenario, seed = self.chosen
            if self.run and (self.refusal or not self.waiting):
                scenario, seed = self.run.replay(), self.run.seed
        if (names := scenario.metrics.names) is not None:
            scenario = scenario.updated({"metrics.names": tuple(dict.fromkeys(names + METRICS))})
        return Study(scenario, seeds=[seed]).to_toml()


def _explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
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

    def step(self) -> None:
        # Mesa's player is a thread, which wakes up for one more step during or after a reset.
        session, thread = self.session, threading.current_thread()
        with session.lock:
            if session.run is self.run and thread not in self._stale:
                session.stepper = thread
                session.step()
            self.running = session.running
