"""Names for a study's cells and varied keys, as a reader would say them."""

from collections.abc import Mapping, Sequence

from abm_recourse.studies.grid import as_text

_AXES = {
    "behaviour.uptake": "uptake: the share willing to act",
    "behaviour.request": "request: the chance of asking",
    "institution.retrain_every": "{steps} between retrainings",
    "truth.real": "real share of a change",
}


def _phrase(key: str) -> tuple[str, str]:
    """The words that go before and after a value of this dotted key."""
    part, _, rest = key.partition(".")
    setting, _, whose = rest.partition(".")
    if part == "changes" and whose:
        change = "change" if setting == "0" else f"change {int(setting) + 1}"
        if whose == "step":
            return f"{change} at step", ""
        before, after = _phrase(whose)
        return before, f"{after} after {'the ' * (setting == '0')}{change}"
    if rest in ("", "kind", "name", "path"):
        return part, ""
    if part == "truth" and setting == "real":
        return "real share", f" for {whose}" if whose else ""
    if part in ("generator", "classifier"):
        return f"{part} {rest}", ""
    if setting == "types" and "." in whose:
        kind, _, inner = whose.partition(".")
        before, after = _phrase(f"{part}.{inner}")
        return before, f"{after} of type {kind}"
    return setting, f" for {whose}" if whose else ""


def setting_name(key: str) -> str:
    """A varied key, such as `uptake for A`."""
    return "the " * key.startswith("truth.real") + "".join(_phrase(key))


def axis_name(key: str, steps: str = "steps") -> str:
    return _AXES[key].format(steps=steps) if key in _AXES else setting_name(key)


def cell_name(cell: Mapping[str, object]) -> str:
    """A short name for some varied values, such as `uptake 0.5 for A, generator dice`."""
    phrases = [_phrase(key) for key in cell]
    if len(set(phrases)) < len(phrases):
        phrases = [(key, "") for key in cell]
    named = zip(phrases, cell.values(), strict=True)
    return ", ".join(f"{before} {as_text(value)}{after}" for (before, after), value in named)


def setting(value: object) -> str:
    """A setting's value, with true and false as a file has them."""
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "not set"}[value]
    return as_text(value)


def listing(items: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)
