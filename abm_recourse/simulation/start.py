"""Step 0, which worlds with the same data, classifier and seed have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from abm_recourse.arrays import Mask
from abm_recourse.classifiers import Fitted, Training
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.encoding import Encoding
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.catalogue import columns
from abm_recourse.streams import Streams


@dataclass(frozen=True, eq=False)
class Start:
    """Depends only on the seed and the scenario's data, classifier, device and threads."""

    dataset: Dataset
    encoding: Encoding
    held_out: Mask
    classifier: Fitted

    @classmethod
    def build(cls, config: Scenario, seed: int, dataset: Dataset | None = None) -> "Start":
        """A worker that cannot see the data's file is given the `dataset`."""
        dataset = dataset or config.data.build(seed)
        streams = Streams(seed)
        check(config, dataset)
        rows = dataset.people.rows
        labels = dataset.people.labels
        held_out = np.zeros(len(rows), dtype=bool)
        for label in range(len(dataset.classes)):
            members = np.flatnonzero(labels == label)
            count = min(round(config.data.holdout * len(members)), max(len(members) - 1, 0))
            held_out[members[streams.sample("held out", members, count)]] = True
        known = np.flatnonzero(~held_out)
        known = known[streams.sample("training", known, config.classifier.max_rows or len(known))]
        encoding = Encoding.fit(dataset.schema, rows, config.data.scaling)
        training = Training(
            rows[known], labels[known], dataset, encoding, streams.key("fit", 0), 0, config.device
        )
        with limited_threads(config.threads):
            return cls(dataset, encoding, held_out, config.classifier.fit(training))


def check(config: Scenario, dataset: Dataset) -> None:
    """Everything that can be refused before any long work."""
    config.check(dataset)
    columns(config.metrics, dataset)
    if config.device != "cpu" and (torch.device(config.device).index or 0) >= (
        torch.cuda.device_count()
    ):
        raise InputError(
            f"torch finds no GPU called {config.device!r}. Install a CUDA build of torch on a "
            'machine with one, or set device = "cpu".',
            "device",
        )


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Threads change rounding, so their number is a setting and not a property of the machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with _thread_pools().limit(limits=count):
            yield
    finally:
        torch.set_num_threads(before)
