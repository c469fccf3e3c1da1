"""What lies behind a decision's answer, in words: its levers, its unknowns and its losses."""

from functools import cached_property

from abm_recourse.decisions.choice import Choice
from abm_recourse.decisions.question import excess
from abm_recourse.decisions.sensitivity import SEED
from abm_recourse.views.decision.wording import DecisionWording, Row, name, real
from abm_recourse.views.names import listing

_NEGLIGIBLE = 0.05  # of the variance
_ROUGH = 0.3  # the width of such a share's interval


class DecisionReasons(DecisionWording):
    def __init__(self, choice: Choice) -> None:
        super().__init__(choice.manifest)
        self.manifest = manifest = choice.manifest
        self.meets_limits = choice.meets_limits
        self.chosen = manifest["chosen"]
        self.fresh = manifest["fresh"]
        self.objective = self.question["objective"]
        self.unknowns = self.question["unknowns"]
        self.title = self.lower(self.metric(self.objective))
        self.winner = self.chosen and manifest["policies"][self.chosen["policy"]]
        self.found = choice.best is not None

    def row(self, policy: str, metric: str = "", by: str = "") -> Row | None:
        """Of the comparison; by default for the objective, as it was asked."""
        wanted = policy, metric or self.objective, by or ("mean" if metric else self.question["by"])
        rows = self.fresh["comparison"] if self.fresh else []
        return next((x for x in rows if (x["policy"], x["metric"], x["by"]) == wanted), None)

    def verdict(self, policy: str) -> str:
        row = self.row(policy)
        return self.difference(row).verdict if row else "unknown"

    def lever_rows(self) -> list[Row]:
        wanted = self.objective, self.question["by"]
        return [x for x in self.fresh["levers"] if (x["metric"], x["by"]) == wanted]

    def breaks_without(self, lever: str) -> list[str]:
        """The limits that fail when this lever alone is moved."""
        limits = self.question["limits"]
        rows = (x for x in self.fresh["levers"] if (x["lever"], x["by"]) == (lever, "mean"))
        return [
            self.lower(self.metric(row["metric"]))
            for row in rows
            if row["metric"] in limits and excess(real(row["value"]), limits[row["metric"]])
        ]

    @cached_property
    def simpler(self) -> list[str]:
        """Levers whose change is not shown to be worth making, or may not have gone far enough."""
        if not self.fresh:
            return []
        said = []
        idle = [
            name(row["lever"])
            for row in self.lever_rows()
            if row["as_given"]
            and self.difference(row).verdict in ("unclear", "the same", "worse")
            and not self.breaks_without(row["lever"])
        ]
        if idle:
            each = "Each of " * (len(idle) > 1) + listing(idle)
            said.append(f"{each} could stay as it is now, with no clear loss and no limit broken.")
        for key in self.chosen["changed"]:
            lever = self.question["levers"][key]
            value = self.winner["levers"][key]
            if "low" in lever and value and value in (lever["low"], lever["high"]):
                said.append(f"{name(key)} is at an end of its range; a wider one may do better.")
        return said

    @cached_property
    def matters_most(self) -> str:
        rows = self.fresh["sensitivity"] if self.fresh else []
        if not self.unknowns or not self.fresh:
            return ""
        if not rows:
            return f"Nothing can be said of the unknowns: {self.title} is constant, or has gaps."
        first, *others = (row for row in rows if row["unknown"] != SEED)
        seed = next(row for row in rows if row["unknown"] == SEED)
        chance = f"Chance alone, with the unknowns held fixed, has a part in {seed['total']:.0%}."
        if first["total_high"] < _NEGLIGIBLE:
            little = f"under {_NEGLIGIBLE:.0%} of the variance of {self.title}"
            return f"No unknown matters much: each has a part in {little}. {chance}"
        share = (
            f"it has a part in {first['total']:.0%} of the variance of {self.title} "
            f"(95% interval {first['total_low']:.0%} to {first['total_high']:.0%})"
        )
        close = [name(x["unknown"]) for x in others if x["total_high"] > first["total_low"]]
        doubt = f" It is not clearly ahead of {listing(close)}." if close else ""
        if first["total_high"] - first["total_low"] > _ROUGH:
            chance += " These shares are rough; more runs would narrow them."
        most = f"The unknown most worth measuring is {name(first['unknown'])}"
        if first["total"] < _NEGLIGIBLE or not first["total_low"]:
            most = f"No unknown is shown to matter. The likeliest is {name(first['unknown'])}"
        return f"{most}: {share}.{doubt} {chance}"

    @cached_property
    def losses(self) -> str:
        values = self.fresh["values"] if self.fresh else {}
        if "no_advice" not in values or self.verdict("no_advice") == "unknown":
            return ""
        pairs = zip(*(values[x][self.objective] for x in ("chosen", "no_advice")), strict=True)
        lost = [self.sign * (ours - theirs) < 0 for ours, theirs in pairs]
        text = f"It did worse than no advice in {sum(lost) or 'none'} of {len(lost):,} fresh draws."
        regions = self.fresh["regions"]  # the worst first
        losing = [x for x in regions if x["where"] and self.sign * x["difference"] < 0]
        if losing:
            gap = self.difference(losing[0])
            if len(losing) == len(regions) > 1:
                text += " On average it is behind in every region of the unknowns."
            verb = "loses" if gap.verdict == "worse" else "may lose"
            verb += " most" * (len(losing) > 1)
            return f"{text} It {verb} where {self.where(losing[0])}: {gap}."
        scattered = self.unknowns and 0 < sum(lost) < len(lost) / 2
        return (
            f"{text} No region of the unknowns was found where it loses on average."
            if scattered
            else text
        )
