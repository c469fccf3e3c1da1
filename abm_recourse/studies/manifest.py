"""What a study's manifest says about its software, settings and data."""

import math
import platform
from functools import cache
from importlib.metadata import version
from typing import Any

import abm_recourse
from abm_recourse.classifiers import ModelFile
from abm_recourse.data import Data
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.about import about_features
from abm_recourse.fingerprint import package_digest
from abm_recourse.generators import Generator
from abm_recourse.settings import is_object, plain
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.catalogue import columns
from abm_recourse.studies.folder import FolderKind
from abm_recourse.studies.grid import Cell
from abm_recourse.studies.schema import StudyManifest

STUDY = FolderKind(
    "study", "manifest.json", "runs", {"format": 1, "software": "abm-recourse"}, StudyManifest
)
_LIBRARIES = ("kneed", "mesa", "networkx", "numba", "numpy", "pandas", "scikit-learn", "scipy")
_version = cache(version)  # each look-up reads the disk


def versions() -> dict[str, str]:
    return {
        "abm-recourse": abm_recourse.__version__,
        "source": package_digest(),
        "python": platform.python_version(),
    } | {name: _version(name) for name in (*_LIBRARIES, "torch")}


def for_json(value: Any) -> Any:
    """Strict JSON: a missing figure is null, and an infinite value is text."""

    def convert(item: Any) -> Any:
        if isinstance(item, float) and not math.isfinite(item):
            return None if math.isnan(item) else str(item)
        return item

    return plain(value, given=True, convert=convert)


def _setting(value: Any) -> Any:
    """One that JSON cannot hold is written as text."""
    endless = isinstance(value, float) and not math.isfinite(value)
    return str(value) if endless or is_object(value) else value


def about_data(data: Data, dataset: Dataset, digest: str) -> dict[str, Any]:
    favoured = zip(dataset.classes, dataset.favourable, strict=True)
    unnamed = "your equations" if data.equations else "a DataFrame"
    about = {
        "source": data.name or (data.path.name if data.path else unnamed),
        "hash": digest,
        "fixed": dataset.draw is None,  # a seed does not redraw it
        "people": len(dataset.people.rows),
        "unknown_outcomes": int((~dataset.has_outcome).sum()),
        "classes": dataset.classes,
        "favourable": [label for label, good in favoured if good],
        "groups": dataset.group_names,
        "features": about_features(dataset.schema),
        "max_features": dataset.schema.max_features,
        "notes": list(map(str, dataset.notes)),
    }
    return dict(plain(about, convert=_setting))


def placeholders(scenario: Scenario) -> list[str]:
    """The dotted keys that still have the values that a draft made up."""
    drafted = scenario.placeholders or {}
    return [key for key, value in drafted.items() if scenario.value_at(key) == value]


def about_cell(
    cell: Cell, generator: Generator, dataset: Dataset, data: dict[str, Any]
) -> dict[str, Any]:
    """With the defaults that depend on the data written out. `generator` is the one in use."""
    scenario = cell.scenario
    model = scenario.classifier
    rule = scenario.label_rule(dataset)
    settings = scenario.to_dict() | {"data": scenario.data.resolved(), "labels": rule}
    settings["generator"] = generator
    usual_share = 1.0
    if truth := scenario.truth_for(dataset):
        usual_share = truth.usual_share(dataset)
        causes = dataset.schema.causes
        # No one number stands for the default if only the target's causes count.
        default = {} if causes and causes.target_parents is not None else {"real": usual_share}
        settings["truth"] = default | truth.to_dict()
    return {
        "values": plain(cell.labels, convert=_setting),
        "settings": plain(settings, convert=_setting),
        "label_rule": rule,
        "fits_truth": scenario.fits_truth(dataset),
        "usual_real_share": usual_share,
        "fits_chances": isinstance(model, ModelFile) and model.lacks_chances,
        "saw_held_out": scenario.saw_held_out(),
        "placeholders": placeholders(scenario),
        "data": data,
        "metrics": [*columns(scenario, dataset), *scenario.metrics.custom],
    }
