"""Step 0, which worlds with the same data, classifier and seed have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from abm_recourse.arrays import Mask
from abm_recourse.classifiers import Fitted, Training
from abm_recourse.data import Data
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.fingerprint import Fingerprints
from abm_recourse.metrics.memo import Memo
from abm_recourse.settings import InputError, plain
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.fitted_truth import with_truth
from abm_recourse.simulation.measures.catalogue import columns
from abm_recourse.streams import Streams


@dataclass(frozen=True, eq=False)
class Start:
    """Depends only on the seed, and on the data, outcome model, classifier, device and threads."""

    dataset: Dataset
    encoding: Encoding
    held_out: Mask
    classifier: Fitted
    seed: int
    made_from: dict[str, Any]  # those settings, as plain data

    @classmethod
    def build(cls, config: Scenario, seed: int, dataset: Dataset | None = None) -> "Start":
        """A worker, which may not see the data's file, is given the `prepared` dataset."""
        dataset = dataset or prepared(config, seed, config.data.build(seed))
        streams = Streams(seed)
        check(config, dataset)
        held_out = _held_out(config.data, dataset, streams)
        encoding = Encoding.fit(dataset.schema, dataset.people.rows, config.data.scaling)
        training = first_training(config, dataset, encoding, held_out, streams)
        with limited_threads(config.threads):
            classifier = config.classifier.fit(training)
        if not isinstance(classifier, Fitted):
            problem = f"fit should give a subclass of Fitted, not a {type(classifier).__name__}"
            raise InputError(f"{problem}. A library's model needs no class of yours", "classifier")
        return cls(dataset, encoding, held_out, classifier, seed, _origin(config, dataset))

    @cached_property
    def memo(self) -> Memo:
        """For the measures of all the worlds that start here."""
        return Memo()

    def check_fits(self, config: Scenario) -> None:
        """Refuse a scenario that would have had another step 0."""
        same = {
            part: x == self.made_from[part] for part, x in _origin(config, self.dataset).items()
        }
        same["data"] = same["data"] or self._has_people_of(config.data)
        if others := [part for part, is_same in same.items() if not is_same]:
            raise InputError(
                f"comes from a scenario with other settings of {' and '.join(others)}. Leave it "
                "out, or take it from a model that has the same data, truth and classifier.",
                "start",
            )

    def _has_people_of(self, data: Data) -> bool:
        """Other words may describe the same people, as when a default is written out."""
        ours = self.made_from["data"]
        if (data.scaling, data.holdout) != (ours["scaling"], ours["holdout"]):
            return False
        return _content(data.build(self.seed)) == _content(self.dataset)


def _held_out(data: Data, dataset: Dataset, streams: Streams) -> Mask:
    """As a column says, or else a share of each class. Copies of a row are on the same side."""
    if dataset.held_out is not None:
        return dataset.held_out
    chosen = []
    for label in range(len(dataset.classes)):
        members = np.unique(
            dataset.originals[(dataset.people.labels == label) & dataset.has_outcome]
        )
        count = min(round(float(data.holdout) * len(members)), max(len(members) - 1, 0))
        chosen.append(members[streams.sample("held out", members, count)])
    unknown = np.unique(dataset.originals[~dataset.has_outcome])
    chosen.append(unknown[streams.uniform("held out", unknown) < float(data.holdout)])
    return np.isin(dataset.originals, np.concatenate(chosen))


def _origin(config: Scenario, dataset: Dataset) -> dict[str, Any]:
    fitted = config.fits_truth(dataset) and [config.truth and config.truth.chance]
    parts = {"data": config.data, "truth": fitted or None, "classifier": config.classifier}
    return dict(plain(parts))


def _content(dataset: Dataset) -> str:
    names = (dataset.classes, dataset.favourable, dataset.group_names)
    people = (dataset.people.rows, dataset.people.labels, dataset.people.groups)
    return Fingerprints()((repr(dataset.schema), repr(names), people))


def prepared(config: Scenario, seed: int, dataset: Dataset) -> Dataset:
    """The data, with any truth that is to be fitted."""
    if not config.fits_truth(dataset):
        return dataset
    check(config, dataset)
    with limited_threads(config.threads):
        return with_truth(config, dataset, seed)


def first_training(
    config: Scenario, dataset: Dataset, encoding: Encoding, held_out: Mask, streams: Streams
) -> Training:
    known = np.flatnonzero(~held_out & dataset.has_outcome)
    known = known[streams.sample("training", known, config.classifier.max_rows or len(known))]
    rows = dataset.people.rows[known]
    labels = dataset.people.labels[known]
    return Training(rows, labels, dataset, encoding, streams.key("fit", 0), 0, config.device, known)


def check(config: Scenario, dataset: Dataset) -> None:
    """Everything that can be refused before any long work."""
    config.check(dataset)
    columns(config, dataset)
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
