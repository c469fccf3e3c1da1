"""The two folders of a pilot: its plan, and what was learned from its log."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from abm_recourse.studies.folder import FolderKind
from abm_recourse.studies.schema import Key, Manifest, Stored, StoredData, require

Figures = dict[str, float]


class _PilotQuestion(Stored):
    unknowns: dict[str, dict[Literal["low", "high"], float]]
    share: float
    cost: float
    budget: float | None
    seed: int


class _PilotScenario(Stored):
    data: StoredData
    steps: int
    period: str
    notes: list[str]
    assumptions: list[Annotated[list[str], Field(min_length=2, max_length=2)]] | None = None


class _StoredBelief(Stored):
    mean: float
    low: float
    high: float


class _StoredGain(_StoredBelief):
    chance: float


class _StoredSize(Stored):
    people: int
    steps: int


class _StoredDesign(_StoredSize):
    intake: int
    power_booked: float
    power_bad_rate: float
    right: float
    worth: float
    spent: float
    cost: float
    net: float


class _StoredEffect(Stored):
    outcome: str
    offered: float | None
    control: float | None
    effect: float | None
    low: float | None
    high: float | None


class _StoredCount(_StoredBelief):
    within: int
    arm: str
    outcome: str
    log: int


class _PilotManifest(Manifest):
    question: _PilotQuestion
    scenario: _PilotScenario


class PlanManifest(_PilotManifest):
    runs: Annotated[dict[Key, list[float]], Field(min_length=1)]  # the point of each
    resamples: list[Key] = Field(default_factory=list)  # of the table, at the first points
    terms: Figures
    gain: _StoredGain
    worth_of_knowing: float
    designs: Annotated[list[_StoredDesign], Field(min_length=1)]
    best: int | None
    verdict: Literal["pilot", "launch", "stop", "unsettled"]
    tangled: list[list[str]]

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        require(range(len(self.designs)), [self.best or 0])
        require([len(self.question.unknowns)], map(len, self.runs.values()))
        require(self.terms, ["flow", "break_even"])
        return self


class LearnedManifest(_PilotManifest):
    people: dict[Literal["offered", "control"], int]
    steps: int
    planned: _StoredSize
    arms_as_planned: bool
    effects: list[_StoredEffect]
    break_even: float
    shows_effect: bool
    fit_p_value: float
    fit: list[_StoredCount]
    unknowns: dict[str, _StoredBelief]
    draws: dict[str, list[float]]
    gain: _StoredGain | None
    verdict: Literal["launch", "stop", "carry_on", "misfit"]
    until: int | str | None


_STAMP = {"format": 1, "software": "abm-recourse"}
PLAN = FolderKind("pilot", "pilot.json", "points", _STAMP | {"kind": "pilot"}, PlanManifest)
# It has no runs, so its own folder stands for theirs.
LEARNED = FolderKind("reading", "learned.json", ".", _STAMP | {"kind": "learned"}, LearnedManifest)
