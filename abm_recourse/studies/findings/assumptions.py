"""What the figures rest on: every setting that shapes the worlds and is not at its default."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from abm_recourse.classifiers import Classifier
from abm_recourse.generators import Generator
from abm_recourse.settings import Part, plain
from abm_recourse.simulation.config.labels import LABEL_RULES
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.studies.names import label, listing
from abm_recourse.studies.stored import StoredCell
from abm_recourse.studies.words import percent

_ASSUMED = ("labels", "behaviour", "population", "individual", "truth")
_MOST_FEATURES = 14  # in one list; the report has them all further down
_MOST_VALUES = 5  # of one setting


def _schedule(every: int) -> str:
    special = {0: "never retrains", 1: "retrains at every step"}
    return special.get(every, f"retrains every {every} steps")


# Any other setting is given as `key = value`.
_PHRASES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "threshold": ("accepts above a predicted chance of {}", percent),
    "accept_rate": ("accepts the best {}", percent),
    "capacity": ("has places for {}", label),
    "retrain_every": ("{}", _schedule),
    "margin": ("advises with a margin of {}", label),
    "guarantee": ("honours advice for a guarantee of {} step(s)", label),
    "request": ("{} of the rejected ask for advice at each step", percent),
    "uptake": ("{} are willing to act", percent),
    "budget": ("their budget is {}", label),
    "effort": ("their effort takes them {} of the way", percent),
    "noise": ("they miss with a noise of {}", label),
}
_ALWAYS = ("threshold", "retrain_every", "request", "uptake")


def is_assumption(key: str) -> bool:
    """Whether the lender cannot set this dotted key."""
    parts = key.split(".")
    return (parts[2] if parts[0] == "changes" and len(parts) > 2 else parts[0]) in _ASSUMED


def _written(value: Any, form: Callable[[Any], str] = label) -> str:
    if isinstance(value, dict):  # by group, feature or type
        return "(" + ", ".join(f"{key}: {_written(x, form)}" for key, x in value.items()) + ")"
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "not set"}[value]
    return form(value) if isinstance(value, int | float) else str(value)


def _any_of(texts: Iterable[str]) -> str:
    """What the cells have for one setting."""
    distinct = list(dict.fromkeys(texts))
    if len(distinct) > _MOST_VALUES:
        distinct[_MOST_VALUES - 2 : -1] = ["..."]
    return listing(distinct, "or")


def _clauses(cells: list[StoredCell], part: str) -> Iterator[str]:
    defaults = Scenario().to_dict()[part]
    tables = [cell.settings[part] for cell in cells]
    for key in dict.fromkeys(key for table in tables for key in table):
        values = [table.get(key) for table in tables]
        if key == "threshold" and "model" in values:
            chances = [percent(value) for value in values if isinstance(value, float)]
            yield "accepts above " + _any_of(["its model's own cut-off", *chances])
        elif key in _ALWAYS or any(value != defaults.get(key) for value in values):
            has_phrase = key in _PHRASES and not any(isinstance(x, str | None) for x in values)
            phrase, form = _PHRASES[key] if has_phrase else (f"{key} = {{}}", label)
            yield phrase.format(_any_of(_written(value, form) for value in values))


def _part(family: type[Part], settings: dict[str, Any]) -> str:
    """Its kind, with the settings that differ from that kind's defaults."""
    kind = family.kinds().get(settings["kind"])
    fields = kind.model_fields if kind else {}
    defaults = {key: plain(field.default) for key, field in fields.items()}
    own = {key: x for key, x in settings.items() if key != "kind" and x != defaults.get(key, {})}
    return f"{settings['kind']} {_written(own)}" if own else str(settings["kind"])


def _lender(cells: list[StoredCell]) -> str:
    classifiers = _any_of(_part(Classifier, cell.settings["classifier"]) for cell in cells)
    generators = _any_of(_part(Generator, cell.settings["generator"]) for cell in cells)
    policy = "; ".join(_clauses(cells, "institution"))
    return f"Its classifier is {classifiers}, and its generator {generators}. It {policy}."


def _people(cells: list[StoredCell]) -> str:
    text = "; ".join(_clauses(cells, "behaviour"))
    if all(cell.share_barred_from_acting for cell in cells):
        text = f"Of those who are not held out, {text}"
    if own := [cell.settings["individual"] for cell in cells if "individual" in cell.settings]:
        text += f". The class {_any_of(own)} may overrule this"
    return f"{text}."


def _changes(cell: StoredCell) -> str:
    steps = [
        f"from step {change['step']}, "
        + listing([f"{key} = {_written(x)}" for key, x in change.items() if key != "step"])
        for change in cell.settings["changes"]
    ]
    return "; ".join(steps) or "none"


def _features(cells: list[StoredCell]) -> Iterator[tuple[str, str]]:
    """Lists of features, by what people may do with them."""
    named: dict[str, list[str]] = {"May change": [], "Follow from others": [], "Cannot change": []}
    data = cells[0].data
    for feature in data["features"]:
        way = {"up": " (up only)", "down": " (down only)"}.get(feature["direction"], "")
        if feature["mutable"]:
            named["May change"].append(feature["name"] + way)
        else:
            follows = feature["rule"].startswith("follows")
            named["Follow from others" if follows else "Cannot change"].append(feature["name"])
    for heading, names in named.items():
        more = len(names) - _MOST_FEATURES
        text = ", ".join(names[:_MOST_FEATURES]) + f" and {more:,} more" * (more > 0)
        if heading == "May change" and data["max_features"]:
            text += f"; at most {data['max_features']} at once"
        if names or heading != "Follow from others":
            yield heading, f"{text or 'nothing'}."
    if any(_rules(cell) != _rules(cells[0]) for cell in cells):
        yield "Other settings", "have other features or rules."


def _rules(cell: StoredCell) -> Any:
    return [x | {"span": None} for x in cell.data["features"]], cell.data["max_features"]


def assumptions(cells: list[StoredCell]) -> list[tuple[str, str]]:
    rules = dict.fromkeys(cell.entry["label_rule"] for cell in cells)
    found = [(f'Labels "{rule}"', LABEL_RULES[rule].sentence) for rule in rules]
    found += [("The lender", _lender(cells)), ("People", _people(cells))]
    if population := "; ".join(_clauses(cells, "population")):
        found.append(("The population", f"{population}."))
    if any(cell.settings["changes"] for cell in cells):
        found.append(("Changes", f"{_any_of(map(_changes, cells))}."))
    return [*found, *_features(cells)]
