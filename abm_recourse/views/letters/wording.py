"""The words of a letter."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.data.features.schema import Schema, changed
from abm_recourse.generators.reasons import Explanation
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.trial import needs_trial
from abm_recourse.views import words
from abm_recourse.views.level_titles import titles_of_levels
from abm_recourse.views.period import Period
from abm_recourse.views.terminal import printable

_WIDTH = 88
_TRIFLE = 0.1  # of the gravest reason's weight. A lighter one is no principal reason
_FLAGS = {"0": "no", "1": "yes", "N": "no", "Y": "yes", "False": "no", "True": "yes"}


@dataclass(frozen=True, repr=False)
class Letter:
    """What one applicant is told.

    Attributes:
        applicant: Who it is for.
        accepted: The decision.
        reasons: The features behind a rejection, the gravest first.
        options: For each piece of advice, the value to reach in each feature that is to change.
        steps: How long each takes.
        text: The letter itself, as plain text.
        withheld: If it should not be sent, the feature whose part in the decision is at fault.
            The text then says why.
    """

    applicant: str
    accepted: bool
    reasons: tuple[str, ...]
    options: tuple[dict[str, Any], ...]
    steps: tuple[int, ...]
    text: str
    withheld: str | None = None

    def __repr__(self) -> str:
        return self.text


class Letters(tuple[Letter, ...]):
    """In the order of the applicants."""

    def __repr__(self) -> str:
        return f"\n\n{'-' * _WIDTH}\n\n".join(letter.text for letter in self)


class Option(NamedTuple):
    row: Floats
    steps: int
    enough: bool  # to be accepted, which only reasons may not be


class Writer:
    """`record` is a sentence on how often such advice held, or nothing."""

    def __init__(self, scenario: Scenario, schema: Schema, record: str) -> None:
        self._scenario = scenario
        self._policy = scenario.institution
        self._schema = schema
        self._record = record
        self._histories = {history[0]: history for history in schema.histories}
        self._names = list(schema.names)
        for name, history in zip(schema.history_names, schema.histories, strict=True):
            self._names[history[0]] = name
        self._titles = [x.title or y for x, y in zip(schema.features, self._names, strict=True)]

    def acceptance(self, name: str) -> Letter:
        text = _laid_out([f"To {name}", "", "Your application is accepted."])
        return Letter(name, True, (), (), (), text)

    def rejection(
        self, name: str, row: Floats, explanation: Explanation, at: int, options: list[Option]
    ) -> Letter:
        """`at` is the person's place in `explanation`."""
        ranked = [f for f in explanation.ranked[at].tolist() if f >= 0]
        if ranked and self._scenario.generator.promises:  # otherwise the advice follows them all
            weights = explanation.weights[at]
            ranked = [f for f in ranked if weights[f] >= _TRIFLE * weights.max()]
        faults = [f for f in ranked if self._schema.protected[f]]
        if needs_trial(self._scenario.classifier) and explanation.perverse[at] >= 0:
            faults.append(int(explanation.perverse[at]))
        if faults:
            return self._withheld(name, faults[0], self._contrast(row, explanation, faults[0]))
        lines = [f"To {name}", "", "We cannot accept your application at present.", ""]
        lines += [*self._reasons(row, explanation, at, ranked), ""]
        lines += self._advice(row, options) if options else [self._no_advice()]
        schema = self._schema
        changes = tuple(
            {schema.names[f]: self._value(f, option.row[f]) for f in self._moved(row, option)}
            for option in options
        )
        reasons = tuple(self._names[f] for f in ranked)
        steps = tuple(option.steps for option in options)
        return Letter(name, False, reasons, changes, steps, _laid_out(lines))

    def _withheld(self, name: str, f: int, contrast: str) -> Letter:
        if self._schema.protected[f]:
            fault = "is a protected trait. Fit the model without it, or overrule data.protected"
        else:
            fault = "cannot be bettered. Make the model monotone in it"
        lines = [f"The letter to {name} is withheld.", ""]
        lines += ["The model declines them, and this would be a principal reason:"]
        lines += [f"  {self._titles[f]}: {contrast}", f"That {fault}."]
        return Letter(name, False, (), (), (), _laid_out(lines), self._names[f])

    def _reasons(
        self, row: Floats, explanation: Explanation, at: int, ranked: list[int]
    ) -> Iterator[str]:
        if ranked:
            yield "The principal reasons, beside people who were only just accepted:"
        for number, f in enumerate(ranked, start=1):
            yield f"  {number}. {self._titles[f]}: {self._contrast(row, explanation, f)}"
        if explanation.withheld[at]:
            yield f"It {'also ' * bool(ranked)}rests on things that we do not disclose."
        elif not ranked:
            yield "No one thing stands out as the reason."

    def _contrast(self, row: Floats, explanation: Explanation, f: int) -> str:
        periods = self._histories.get(f, (f,))
        yours = "yours is" if len(periods) == 1 else "yours, newest first, is"
        known = self._schema.known(row)
        if not known[list(periods)].any():
            return "we have no record of this for you."
        feature = self._schema.features[f]
        if feature.levels:  # the commonest level of others need not be a better one
            own = " / ".join(f'"{self._text(x, row[x])}"' for x in periods)
            return f"{yours} {own}, which counts against you."
        mean = float(np.nanmean([explanation.typical[x].mean for x in periods]))
        if feature.ages < 0 and feature.span[1] <= 0:  # days that are counted backwards
            row, mean = np.abs(row), abs(mean)
        own = " / ".join(_about(row[x], mean)[0] if known[x] else words.NONE for x in periods)
        theirs = _about(next(row[x] for x in periods if known[x]), mean)[1]
        return f"{yours} {own}; their average is {theirs}."

    def _advice(self, row: Floats, options: list[Option]) -> Iterator[str]:
        promises = self._scenario.generator.promises
        for number, option in enumerate(options, start=1):
            moved = self._moved(row, option)
            time = self._time(option.steps)
            if not moved:
                start = f"Option {number}: keep" if len(options) > 1 else "Keep"
                yield f"{start} things as they are now, and apply again in {time}."
                continue
            heading = f"Option {number}" if len(options) > 1 else "What to change"
            untimed = option.steps == 1 and self._scenario.period == "step"
            when = "by the next decision" if untimed else f"within {time}"
            yield f"{heading if promises else 'What you could work on'}, {when}:"
            for f in moved:
                counts_all_along = option.steps > 1 and f in self._histories
                pace = self._pace(f, abs(option.row[f] - row[f])) if counts_all_along else ""
                yield f"  - {self._change(f, row[f], option.row[f])}{pace}"
            if promises and 0 < self._policy.guarantee < option.steps:
                yield "  This takes longer than our guarantee lasts."
        yield ""
        yield " ".join(filter(None, (self._assurance(options), self._record)))

    def _assurance(self, options: list[Option]) -> str:
        if not self._scenario.generator.promises:
            today = "would" if options[0].enough else "would not yet"
            return f"This is no promise. By today's standards, it {today} be enough."
        what = "any one of these" if len(options) > 1 else "this"
        spare = ", with room to spare" * bool(self._policy.margin)
        text = f"If you do {what} and nothing else changes, you meet today's standard{spare}."
        if any(option.steps <= self._policy.guarantee for option in options):
            time = self._time(self._policy.guarantee)
            return f"{text} We guarantee to hold to it for {time} from today."
        return f"{text} That is no guarantee, as the standard may change."

    def _no_advice(self) -> str:
        if not self._scenario.generator.promises:
            return "These reasons point to nothing that you can change."
        timed = self._schema.histories or np.isfinite(self._schema.rates).any()
        within = f" within {self._time(self._policy.horizon)}" if timed else ""
        return f"We found no change that would get you accepted{within}."

    def _moved(self, row: Floats, option: Option) -> list[int]:
        return list(np.flatnonzero(changed(row, option.row) & self._schema.mutable))

    def _change(self, f: int, old: float, new: float) -> str:
        feature, name = self._schema.features[f], self._titles[f]
        name = f"your {name}" if feature.title else name
        if feature.levels:
            return f"Change {name} from {self._text(f, old)} to {self._text(f, new)}."
        verb = "Raise" if new > old else "Lower"
        before, after = words.values(float(old), float(new))
        comma = "," if "," in before + after else ""
        step = self._schema.rules.step[f]
        if step and round(new / step, 9) % 1:  # it is the amount that is round
            amount = words.number(abs(new - old), 10).replace(",", comma)
            return f"{verb} {name} by {amount}, from {before} to {after}."
        return f"{verb} {name} from {before} to {words.number(new, 15).replace(',', comma)}."

    def _pace(self, f: int, size: float) -> str:
        """A history's advice counts on every period, so it cannot be left until the last."""
        feature = self._schema.features[f]
        if size <= feature.rate:
            return " Do so now, and keep it there."
        rate = words.number(feature.rate, 10) + " level(s)" * bool(feature.levels)
        if feature.kind != "numeric" and feature.rate < 1:
            return (
                f" Do so by 1 every {self._time(math.ceil(1 / feature.rate))}, then keep it there."
            )
        return f" Do so by {rate} each {self._scenario.period} from now, then keep it there."

    def _value(self, f: int, stored: float) -> Any:
        """Someone new may have a fraction where the data has whole numbers."""
        return float(stored) if stored % 1 else self._schema.value(f, stored)

    def _text(self, f: int, stored: float) -> str:
        if np.isnan(stored):
            return "missing"
        feature, level = self._schema.features[f], str(self._schema.value(f, stored))
        if not feature.level_titles:
            if feature.dummies:  # home_own is "own"
                return level.removeprefix(feature.name).lstrip("_=.: ") or level
            if len(feature.levels) == 2 and all(str(x) in _FLAGS for x in feature.levels):
                return _FLAGS[level]
        return titles_of_levels(feature, self._scenario.data.name).get(level, level)

    def _time(self, steps: int) -> str:
        return Period(self._scenario.period).span(steps)


def _about(own: float, mean: float) -> list[str]:
    """A person's value, and a mean in as few digits as keep it on its side of theirs."""
    for digits in range(2, 15):
        rough = float(f"{mean:.{digits}g}")
        if np.isnan(own) or abs(rough - mean) <= abs(own - mean) / 4:
            break
    return words.values(float(own), rough)


def _laid_out(lines: list[str]) -> str:
    return "\n".join(
        textwrap.fill(
            line,
            _WIDTH,
            subsequent_indent="     " * line.startswith(" "),
            break_long_words=False,
            break_on_hyphens=False,
        )
        for line in map(printable, lines)
    )
