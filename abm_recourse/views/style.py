"""What every view shares: colours, and literal text."""

from abm_recourse.simulation.measures.catalogue import describe as describe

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


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]
