"""Step 0, which worlds with the same data, classifier and seed have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from abm_recourse.arrays import Mask
from abm_recourse.classifiers import Fitted, Training
from abm_recourse.data import Data
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.encoding import Encoding
from abm_recourse.fingerprint import Fingerprints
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
    seed: int
    made_from: dict[str, Any]  # the settings of the data and of the classifier, as plain data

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
        encoding = Encoding.fit(dataset.schema, rows, config.data.scaling)
        training = first_training(config, dataset, encoding, held_out, streams)
        with limited_threads(config.threads):
            classifier = config.classifier.fit(training)
        made_from = {"data": config.data.to_dict(), "classifier": config.classifier.to_dict()}
        return cls(dataset, encoding, held_out, classifier, seed, made_from)

    def check_fits(self, config: Scenario) -> None:
        """Refuse a scenario that would have had another step 0."""
        same = {
            "data": self._has_data(config.data),
            "classifier": config.classifier.to_dict() == self.made_from["classifier"],
        }
        if others := [part for part, is_same in same.items() if not is_same]:
            raise InputError(
                f"comes from a scenario with other settings of {' and '.join(others)}. Leave it "
                "out, or take it from a model that has the same data and classifier.",
                "start",
            )

    def _has_data(self, data: Data) -> bool:
        ours = self.made_from["data"]
        if data.to_dict() == ours:
            return True
        # Other words may describe the same people, as when a default is written out.
        theirs = data.build(self.seed)
        return (data.scaling, data.holdout) == (ours["scaling"], ours["holdout"]) and _content(
            theirs
        ) == _content(self.dataset)


def _content(dataset: Dataset) -> str:
    parts = (dataset.schema.features, dataset.schema.links, dataset.schema.max_features)
    labels = (dataset.classes, dataset.favourable, dataset.group_names)
    return Fingerprints()((repr(parts), repr(labels), tuple(dataset.people)))


def first_training(
    config: Scenario, dataset: Dataset, encoding: Encoding, held_out: Mask, streams: Streams
) -> Training:
    known = np.flatnonzero(~held_out)
    known = known[streams.sample("training", known, config.classifier.max_rows or len(known))]
    rows = dataset.people.rows[known]
    labels = dataset.people.labels[known]
    return Training(rows, labels, dataset, encoding, streams.key("fit", 0), 0, config.device, known)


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
