"""What every view shares: colours, names for settings, and literal text."""

from collections.abc import Mapping

from abm_recourse.simulation.measures.catalogue import describe as describe

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, YELLOW = "#CC79A7", "#56B4E9", "#F0E442"
INK, GREY, FAINT = "#1F2933", "#7B8794", "#E4E7EB"

PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PINK, SKY, INK, YELLOW)
STATES = {"accepted": BLUE, "rejected": ORANGE, "moving": GREEN, "broken": INK}
WORLDS = {"recourse": BLUE, "control": GREY}
OUTCOMES = {"kept": BLUE, "model_changed": VERMILION, "bar_raised": ORANGE, "fell_short": GREY}


_SETTINGS = {
    "behaviour.uptake": "uptake: the share willing to act",
    "behaviour.request": "request: the chance of asking",
    "institution.retrain_every": "steps between retrainings",
}


def is_share(metric: str) -> bool:
    """Whether it reads best as a percentage."""
    return describe(metric).unit == "share"


def _phrase(key: str) -> tuple[str, str]:
    """The words that go before and after a value of this dotted key."""
    part, _, rest = key.partition(".")
    setting, _, whose = rest.partition(".")
    if part == "changes" and whose:
        change = "change" if setting == "0" else f"change {int(setting) + 1}"
        if whose == "step":
            return f"{change} at step", ""
        before, after = _phrase(whose)
        return (
            before,
            f"{after} after the {change}" if setting == "0" else f"{after} after {change}",
        )
    if rest in ("", "kind", "name", "path"):
        return part, ""
    if part in ("generator", "classifier"):
        return f"{part} {rest}", ""
    if setting == "types" and "." in whose:
        kind, _, inner = whose.partition(".")
        before, after = _phrase(f"{part}.{inner}")
        return before, f"{after} of type {kind}"
    return setting, f" for {whose}" if whose else ""


def setting_name(key: str) -> str:
    """A varied key, for an axis."""
    return _SETTINGS.get(key) or "".join(_phrase(key))


def cell_name(cell: Mapping[str, object]) -> str:
    """A short name for some varied values, such as `uptake 0.5 for A, generator dice`."""
    phrases = [_phrase(key) for key in cell]
    if len(set(phrases)) < len(phrases):
        phrases = [(key, "") for key in cell]
    named = zip(phrases, cell.values(), strict=True)
    return ", ".join(f"{before} {label(value)}{after}" for (before, after), value in named)


def label(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def literal(text: object) -> str:
    """Text that matplotlib shows as it is: never as mathematics, never left out of a legend."""
    escaped = str(text).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def unescaped(text: str) -> str:
    """What `literal` was given."""
    return text.removeprefix("\N{ZERO WIDTH SPACE}").replace(r"\$", "$")


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]
