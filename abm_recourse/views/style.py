"""What every view shares: colours, and literal text."""

import os
from collections import defaultdict
from collections.abc import Sequence

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, YELLOW = "#CC79A7", "#56B4E9", "#F0E442"
INK, GREY, FAINT = "#1F2933", "#7B8794", "#E4E7EB"

PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PINK, SKY, INK, YELLOW)
STATES = {"accepted": BLUE, "rejected": ORANGE, "moving": GREEN, "broken": INK}
WORLDS = {"recourse": BLUE, "control": GREY}
OUTCOMES = {
    "kept": BLUE,
    "model_changed": VERMILION,
    "bar_raised": ORANGE,
    "fell_short": GREY,
    "circumstances_changed": PINK,
    "reasons_followed": GREEN,
}


def literal(text: object) -> str:
    """Text that matplotlib shows as it is: never as mathematics, never left out of a legend."""
    escaped = str(text).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def unescaped(text: str) -> str:
    """What `literal` was given."""
    return text.removeprefix("\N{ZERO WIDTH SPACE}").replace(r"\$", "$")


def shortened(texts: Sequence[str], most: int) -> list[str]:
    """Labels of at most `most` letters, cut so that they can still be told apart."""
    alike = defaultdict(list)
    for text in dict.fromkeys(texts):
        alike[_cut(text, most)].append(text)
    short = {}
    for cut, members in alike.items():
        shared = os.path.commonprefix(members)  # noqa: RUF071
        word = len(shared) - len(shared.rpartition(" ")[2])
        for text in members:  # a little of the start, and then from where they part
            start = word if len(shared) - word < most // 4 else len(shared) - 2
            rest = f"{text[: most // 4]}…{text[start:]}"
            short[text] = cut if len(members) == 1 else _cut(rest, most)
    labels = [short[text] for text in texts]
    return [
        label if labels.count(label) == 1 else f"{_cut(label, most - 5)} #{at}"
        for at, label in enumerate(labels, start=1)
    ]


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]
