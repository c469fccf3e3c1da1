"""What `decision.json` must hold for its readers."""

from typing import Literal, Self

from pydantic import Field, model_validator

from abm_recourse.studies.schema import ByName, Manifest, Stored, StoredData, Toml, require

Real = float | None
By = Literal["mean", "worst"]
Compared = Literal["chosen", "control", "no_advice", "as_given"]
Ends = Literal["low", "high"]
Spanned = dict[Literal[Ends, "step", "choices"], object]


class _StoredQuestion(Stored):
    objective: str
    direction: Literal["maximise", "minimise"]
    by: By
    limits: dict[str, dict[Ends, float]]
    levers: dict[str, Spanned]
    unknowns: dict[str, Spanned]
    as_given: ByName
    own_metrics: list[str]
    runs: int
    draws: int


class _StoredScenario(Stored):
    data: StoredData
    steps: int
    period: str
    assumptions: list[list[str]]
    notes: list[str]
    assumed: ByName = Field(default_factory=dict)  # older folders lack the keys with defaults
    settings: ByName = Field(default_factory=dict)


class _StoredWinner(Stored):
    values: ByName
    changed: list[str]
    toml: Toml
    policy: int
    no_advice: int | None
    without: ByName | None = None
    resampled_gains: list[Real] = Field(default_factory=list)
    anyone_acted: bool = True


class _StoredPolicy(Stored):
    levers: ByName
    advice: bool
    figures: dict[str, Real]
    meets_limits: bool
    draws: int
    failed: int
    refused: str | None


class _StoredGap(Stored):
    difference: Real
    difference_low: Real
    difference_high: Real
    draws: int


class _StoredFigure(_StoredGap):
    metric: str
    by: By
    value: Real
    low: Real
    high: Real
    missing: int


class _StoredComparison(_StoredFigure):
    policy: Compared


class _StoredLever(_StoredFigure):
    lever: str
    instead: object
    as_given: bool


class _StoredRegion(_StoredGap):
    where: dict[str, Spanned]
    share: float
    losses: int


class _StoredIndex(Stored):
    unknown: str
    total: Real
    total_low: Real
    total_high: Real
    alone: Real
    alone_low: Real
    alone_high: Real


class _StoredDraw(Stored):
    seed: int
    unknowns: ByName


class _StoredFresh(Stored, extra="forbid"):
    draws: list[_StoredDraw]
    values: dict[Compared, dict[str, list[Real]]]
    comparison: list[_StoredComparison]
    levers: list[_StoredLever]
    sensitivity: list[_StoredIndex]
    regions: list[_StoredRegion]
    resampled: bool = False


class DecisionManifest(Manifest):
    question: _StoredQuestion
    scenario: _StoredScenario
    chosen: _StoredWinner | None
    fresh: _StoredFresh | None
    pilot: dict[Literal["until"], int | str | None] | None = None  # if one gave the unknowns
    policies: list[_StoredPolicy]
    runs: int

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        question, chosen, fresh = self.question, self.chosen, self.fresh
        goals = [question.objective, *question.limits]
        require(question.as_given, question.levers)
        for factor in (*question.levers.values(), *question.unknowns.values()):
            require(factor, [] if "choices" in factor else ["low", "high", "step"])
        for policy in self.policies:
            require(policy.figures, goals)
            require(question.levers, policy.levers)
        if chosen and fresh:
            require(range(len(self.policies)), [chosen.policy, chosen.no_advice or 0])
            require(chosen.values, [*question.levers, *chosen.changed])
            require(question.levers, [row.lever for row in fresh.levers])
            require(goals, [row.metric for row in (*fresh.comparison, *fresh.levers)])
            require(question.unknowns, [key for row in fresh.regions for key in row.where])
            if fresh.sensitivity:
                require([row.unknown for row in fresh.sensitivity], [*question.unknowns, "seed"])
            for values in fresh.values.values():
                require([name for name, x in values.items() if len(x) == len(fresh.draws)], goals)
            require([0, len(fresh.draws)], [len(chosen.resampled_gains)])
            for draw in fresh.draws:
                require(draw.unknowns, question.unknowns)
        return self
