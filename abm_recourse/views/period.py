"""What a step is called. The word is the user's, in any language."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from abm_recourse.simulation.measures.measure import Metric
from abm_recourse.studies.results import Results

# Only these are sure to take an s, also at the end of a phrase such as "billing cycle".
_ENGLISH = re.compile(
    r"(.*\b(?:step|hour|day|week|fortnight|month|quarter|semester|season|year|decade|term"
    r"|period|round|cycle|wave|review|tick))s?",
    re.IGNORECASE,
)


class Period(NamedTuple):
    word: str = "step"

    @classmethod
    def of(cls, cells: Iterable[Results]) -> "Period":
        """Of a study's cells, if they agree."""
        words = {cell.settings.get("period", "step") for cell in cells}
        return cls(*words) if len(words) == 1 else cls()

    @property
    def one(self) -> str:
        """As in "month 6"."""
        english = _ENGLISH.fullmatch(self.word)
        return english[1] if english else self.word

    @property
    def heading(self) -> str:
        return capital(self.one)

    @property
    def plural(self) -> str:
        return f"{self.one}s" if _ENGLISH.fullmatch(self.word) else "steps"

    def span(self, many: int) -> str:
        """Such as "6 months", or "6 × Monat" for a word whose plural we cannot know."""
        if many == 1:
            return f"1 {self.one}"
        return f"{many:,} {self.plural if _ENGLISH.fullmatch(self.word) else '× ' + self.word}"

    def reworded(self, metric: Metric) -> Metric:
        """A metric's words, in this period."""
        if self.one == "step":
            return metric
        meaning = re.sub(r"at this step\b(?!')", lambda _: f"in this {self.one}", metric.meaning)
        if metric.unit != "steps" or self.plural == "steps":
            return metric._replace(meaning=meaning)
        meaning = meaning.replace("steps", self.plural)
        return metric._replace(title=f"{metric.title}, in {self.plural}", meaning=meaning)


def capital(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the capitals of a user's words."""
    return text[:1].upper() + text[1:]
