"""What a decision found, in words. The report's first screen says the same."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from abm_recourse.decisions.question import excess
from abm_recourse.simulation.measures.measure import Metric
from abm_recourse.views import words
from abm_recourse.views.decision.reasons import DecisionReasons
from abm_recourse.views.decision.wording import POLICIES, Figure, Row, name, real
from abm_recourse.views.findings.text import block, paragraphs
from abm_recourse.views.names import listing, setting

_MOST_CAUSES = 5


class _Headlined(NamedTuple):
    figure: Figure
    subject: str
    remark: str = ""

    def __str__(self) -> str:
        verdict = f", {self.figure.verdict}" if self.figure.verdict else ""
        return f"{self.subject}: {self.figure}{verdict}. {self.remark}".strip()


class Limit(NamedTuple):
    metric: Metric
    rule: str
    figure: Figure
    verdict: str
    broken: bool  # without advice, a limit on what advice does has no value, and is not broken


class DecisionFindings(DecisionReasons):
    """Every figure here is from fresh runs."""

    def limits(self, policy: str = "chosen") -> list[Limit]:
        found = []
        for metric, limit in self.question["limits"].items():
            if row := self.row(policy, metric):
                value, *ends = (excess(real(row[x]), limit) for x in ("value", "low", "high"))
                holds = value == 0
                sure = holds and ends == [0, 0]
                verdict = "holds" if sure else "holds, but not clearly" if holds else "fails"
                if math.isnan(value):
                    verdict = f"fails: no value in {row['missing']:,} of {row['draws']:,} runs"
                applies = policy in ("chosen", "as_given") or row["missing"] < row["draws"]
                verdict = verdict if applies else "does not apply"
                about = self.metric(metric), self.limit(metric), self.own(row)
                found.append(Limit(*about, verdict, broken=applies and not holds))
        return found

    def _broken(self, policy: str) -> list[str]:
        return [self.lower(x.metric) for x in self.limits(policy) if x.broken]

    @cached_property
    def headline(self) -> str:
        if not (row := self.row("chosen")):
            return "No policy could be scored"
        if not self.found:
            return "No policy that was tried meets the limits"
        if row["missing"]:
            return "The search's best policy could not be scored on all fresh runs"
        if not self.meets_limits:
            return "The search's best policy breaks a limit on fresh runs"
        if not self.chosen["changed"]:
            loses = self.verdict("no_advice") == "worse" and not self._broken("no_advice")
            if not loses:
                return "The search found nothing better than the scenario as given"
            return "The scenario as given is the best with advice, and does worse than no advice"
        # A rival that breaks a limit is no alternative.
        rivals = {"as_given": POLICIES["as_given"], "no_advice": "giving no advice"}
        verdicts = {text: self.verdict(x) for x, text in rivals.items() if not self._broken(x)}
        for kinds, phrase in (
            (["worse"], "The best policy with advice does worse than"),
            (["unclear", "the same"], "The best policy cannot be told from"),
            (["better"], "The chosen policy beats"),
        ):
            if named := [text for text, verdict in verdicts.items() if verdict in kinds]:
                return f"{phrase} {listing(named, 'or' if 'unclear' in kinds else 'and')}"
        return "The chosen policy meets the limits" if self.limits() else "The chosen policy"

    @cached_property
    def aim(self) -> str:
        steps = self.period.span(self.manifest["scenario"]["steps"])
        when = (
            "at the end"
            if "steps" in {*self.question["levers"], *self.unknowns}
            else f"after {steps}"
        )
        how = "on average" if self.question["by"] == "mean" else "in the worst tenth of runs"
        text = f"The aim is to {self.question['direction']} {self.title} {when}, {how}."
        ranges = [f"{name(key)} ({self.span(x)})" for key, x in self.unknowns.items()]
        return f"{text} Unknown: {listing(ranges)}." if ranges else text

    @cached_property
    def policies(self) -> dict[str, list[tuple[str, str]]]:
        """By heading: the winner, and the best without advice if that may be the wiser course."""
        if not self.winner:
            return {}
        ours = self._steps(self.winner["levers"])
        if not self.found:
            return {"The nearest policy": ours}
        if self.verdict("no_advice") in ("better", "unknown") or self._broken("no_advice"):
            return {"The policy": ours}
        rival = self.manifest["policies"][self.chosen["no_advice"]]
        theirs = self._steps(rival["levers"]) or [("Give no advice", "no lever matters then")]
        return {"The best policy with advice": ours, "The best policy without advice": theirs}

    def _steps(self, levers: Row) -> list[tuple[str, str]]:
        """What to do with each lever, and how that differs from the scenario as given."""
        steps = []
        for key, value in levers.items():
            given = self.question["as_given"][key]
            now = "as now" if value == given else f"now {setting(given)}"
            if key == "institution.disclose" and value != given == "none":
                now = "now not set"  # "none" would read as no feature
            steps.append((self.instruction(key, value), f"{key} = {setting(value)}; {now}"))
        return steps

    @cached_property
    def leads(self) -> list[_Headlined]:
        if not self.fresh:
            return []
        what = f"{'mean' if self.question['by'] == 'mean' else 'worst-case'} {self.title}"
        leads = []
        for policy in ("no_advice", "as_given"):
            if row := self.row(policy):
                remark = f"That one gives {self.own(row).text}"
                if broken := self._broken(policy):
                    remark += f", and breaks the limit on {listing(broken)}"
                leads.append(
                    _Headlined(
                        self.difference(row), f"{what}, against {POLICIES[policy]}", f"{remark}."
                    )
                )
        for by, subject in (
            ("mean", f"mean {self.title}"),
            ("worst", f"worst-case {self.title} (the mean of the worst tenth of runs)"),
        ):
            if row := self.row("chosen", self.objective, by):
                few = row["value"] is not None and row["low"] is None
                leads.append(
                    _Headlined(self.own(row), subject, "Too few runs for an interval." * few)
                )
        return leads

    @cached_property
    def cautions(self) -> list[str]:
        return list(self._cautions())

    def _cautions(self) -> Iterator[str]:
        policies = self.manifest["policies"]
        if failures := self.manifest["failures"]:
            yield (
                f"{words.count(len(failures), 'run')} failed. A policy with a failed run cannot "
                "win the search, and a figure that needs one is left out. "
                f"First: {failures[0]['cause']}"
            )
        elif not self.chosen:
            refusals = [x["refused"] for x in policies if x["advice"]]
            missing = f"Every policy had a run without a value of {self.objective}."
            yield f"Every policy was refused: {refusals[0]}" if all(refusals) else missing
        if self.chosen and not self.found:
            yield "What follows is the policy that came nearest. It is not a recommendation."
        if self.found and any(limit.broken for limit in self.limits()):
            yield "It met the limits in the search. Tighten them a little, or raise draws and runs."
        if self.chosen and self.chosen["no_advice"] is None:
            yield f"Without advice, {self.title} has no value, so there is no comparison with that."
        yield from self.manifest["scenario"]["notes"]

    @cached_property
    def certainty(self) -> str:
        tried = Counter(x["advice"] for x in self.manifest["policies"] if not x["refused"])
        without = f", and {tried[False]:,} without advice" if tried[False] > 1 else ""
        text = (
            f"The search tried {tried[True]:,} {'policy' if tried[True] == 1 else 'policies'}"
            f"{without}, each on the same {words.count(self.question['draws'], 'draw')} of the "
            "unknowns and the seed."
        )
        if self.fresh:
            table = ", the data being a sample," * self.fresh.get("resampled", False)
            text += (
                f" Every figure here comes from {len(self.fresh['draws']):,} other draws, made "
                f"after the choice. The intervals cover chance{table} and the stated ranges, in "
                "which every value counts as equally likely. They do not cover a mistake in those "
                "ranges or in the scenario, and a longer search may find a better policy."
            )
        return text

    def text(self) -> str:
        assumed = self.manifest["scenario"]["assumptions"]
        causes = Counter(failure["cause"] for failure in self.manifest["failures"])
        blocks = [
            f"{self.headline}.\n{self.aim}",
            block("Take care:", self.cautions),
            *(
                block(f"{heading}:", (f"{what} ({how})" for what, how in steps))
                for heading, steps in self.policies.items()
            ),
            block("On fresh runs:", map(str, self.leads)),
            block(
                "Limits:",
                (f"{x.metric.title} {x.rule}: {x.figure}, {x.verdict}" for x in self.limits()),
            ),
            block("Levers and unknowns:", (*self.simpler, self.matters_most, self.losses)),
            block("How sure it is:", [self.certainty]),
            block("What was assumed:", (f"{head}: {text}" for head, text in assumed)),
            block(
                "Runs that failed:", (f"{n:,}: {x}" for x, n in causes.most_common(_MOST_CAUSES))
            ),
        ]
        return paragraphs(blocks)
