"""What a stored manifest must hold for its readers. Only these models check it; they read dicts."""

import tomllib
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from abm_recourse.simulation.config.labels import LABEL_RULES


def _parses(text: str) -> str:
    tomllib.loads(text)
    return text


Toml = Annotated[str, AfterValidator(_parses)] | None
Key = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Place = Annotated[tuple[Key, Annotated[int, Field(ge=0)]], Field(strict=False)] | None
ByName = dict[str, Any]


class Stored(BaseModel):
    model_config = ConfigDict(strict=True)


class StoredFailure(Stored):
    values: ByName
    seed: int
    world: str
    cause: str
    traceback: str


class Manifest(Stored):
    """Of any kind of folder."""

    versions: dict[str, str]
    toml: Toml
    not_fingerprinted: list[str]
    failures: list[StoredFailure]


class StoredData(Stored):
    source: str
    hash: str
    people: int
    notes: list[str]


def require(found: Any, wanted: Any) -> None:
    """For what one part of a manifest says of another."""
    if not set(found) >= set(wanted):
        raise ValueError("lacks a key")


class _StoredFeature(Stored):
    name: str
    levels: list[Any]
    span: list[Any] | None
    mutable: bool
    direction: str
    rule: str
    bounds: Any
    step: Any
    max_change: Any
    permitted: Any
    cost: Any


class _CellData(StoredData):
    fixed: bool
    classes: list[Any]
    favourable: list[Any]
    groups: list[str]
    features: list[_StoredFeature]
    max_features: int | None


class _CellSettings(Stored):
    data: ByName
    classifier: ByName
    generator: ByName
    behaviour: ByName
    institution: ByName
    population: ByName
    changes: list[ByName]
    metrics: ByName
    steps: int
    money: ByName | None = None

    @model_validator(mode="after")
    def _has_what_is_read(self) -> Self:
        require(self.classifier.keys() & self.generator.keys(), ["kind"])
        require(self.metrics, ["custom", "panel"])
        require(self.behaviour, ["uptake"])
        if self.money:
            require(self.money, ["advice_cost"])
        for change in self.changes:
            require(change, ["step"])
        return self


class _StoredTwins(Stored, extra="forbid"):  # a misspelt `resampled` would narrow the intervals
    recourse: Place
    control: Place


class _StoredRun(_StoredTwins):
    seed: int
    resampled: _StoredTwins | None = None


class _CellEntry(Stored):
    values: ByName
    settings: _CellSettings
    label_rule: str
    data: _CellData
    metrics: list[str]
    runs: list[_StoredRun]
    effects: Key

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        require(LABEL_RULES, [self.label_rule])
        require(self.settings.data, ["group"] if self.data.groups else [])
        return self


class StudyManifest(Manifest):
    varied: list[str]
    seeds: list[int]
    matched: bool
    cells: Annotated[list[_CellEntry], Field(min_length=1)]

    @model_validator(mode="after")
    def _cells_have_the_varied_keys(self) -> Self:
        for cell in self.cells:
            require(cell.values, self.varied)
        return self
