"""What the figures rest on: every setting that shapes the worlds and is not at its default."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from abm_recourse.classifiers import Classifier
from abm_recourse.generators import Generator
from abm_recourse.settings import Part, plain
from abm_recourse.simulation.config.labels import LABEL_RULES
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.studies.grid import as_text
from abm_recourse.studies.results import Results
from abm_recourse.views.names import listing, setting
from abm_recourse.views.period import Period
from abm_recourse.views.words import number, percent

_ASSUMED = ("labels", "behaviour", "population", "individual", "truth")
_MOST_FEATURES = 14  # in one list; the report has them all further down
_MOST_VALUES = 5  # of one setting
_ALWAYS = ("threshold", "retrain_every", "request", "uptake")
_THRESHOLDS = {"model": "its model's own cut-off", "break_even": "the chance that breaks even"}
_FROM_THE_HELD_OUT = " The bad rate and any money come from the held-out people."


def _phrases(period: Period) -> dict[str, tuple[str, Callable[[Any], str]]]:
    """A phrase for a setting, and the form of its value. Any other is given as `key = value`."""

    def schedule(every: int) -> str:
        special = {0: "never retrains", 1: f"retrains every {period.one}"}
        return special.get(every, f"retrains every {period.span(every)}")

    return {
        "threshold": ("accepts above a predicted chance of VALUE", percent),
        "accept_rate": ("accepts the best VALUE", percent),
        "capacity": ("has places for VALUE", as_text),
        "retrain_every": ("VALUE", schedule),
        "offer_within": ("offers advice only within VALUE of the threshold", percent),
        "offer_share": ("offers advice to a random VALUE", percent),
        "reapply": (f"VALUE of the declined apply again unaided each {period.one}", percent),
        "margin": ("advises with a margin of VALUE", as_text),
        "guarantee": ("honours advice for a guarantee of VALUE", period.span),
        "horizon": ("gives advice that takes at most VALUE", period.span),
        "disclose": ("names only VALUE in its advice", as_text),
        "label_delay": ("learns an outcome after VALUE", period.span),
        "request": (f"VALUE of the rejected ask for advice each {period.one}", percent),
        "uptake": ("VALUE are willing to act", percent),
        "budget": ("their budget is VALUE", as_text),
        "effort": ("their effort takes them VALUE of the way", percent),
        "noise": ("they miss with a noise of VALUE", as_text),
    }


def is_assumption(key: str) -> bool:
    """Whether the lender cannot set this dotted key."""
    parts = key.split(".")
    return (parts[2] if parts[0] == "changes" and len(parts) > 2 else parts[0]) in _ASSUMED


def _written(value: Any, form: Callable[[Any], str] = as_text) -> str:
    if isinstance(value, dict):  # by group, feature or type
        return "(" + ", ".join(f"{key}: {_written(x, form)}" for key, x in value.items()) + ")"
    if isinstance(value, list):
        return listing([_written(x, form) for x in value], "to" if form is percent else "and")
    return form(value) if type(value) in (int, float) else setting(value)


def _any_of(texts: Iterable[str]) -> str:
    """What the cells have for one setting."""
    distinct = list(dict.fromkeys(texts))
    if len(distinct) > _MOST_VALUES:
        distinct[_MOST_VALUES - 2 : -1] = ["..."]
    return listing(distinct, "or")


def _clauses(cells: list[Results], part: str) -> Iterator[str]:
    defaults = Scenario().to_dict()[part]
    tables = [cell.settings[part] for cell in cells]
    phrases = _phrases(Period.of(cells))
    for key in dict.fromkeys(key for table in tables for key in table):
        values = [table.get(key, defaults.get(key)) for table in tables]
        if key == "threshold" and any(value in _THRESHOLDS for value in values):
            chances = [percent(value) for value in values if isinstance(value, float)]
            named = [name for value, name in _THRESHOLDS.items() if value in values]
            yield "accepts above " + _any_of([*named, *chances])
        elif key == "natural" and any(values):
            yield "people also change on their own, in both worlds, " + _any_of(
                map(_natural, values)
            )
        elif key in _ALWAYS or any(value != defaults.get(key) for value in values):
            has_phrase = key in phrases and not any(isinstance(x, str | None) for x in values)
            phrase, form = phrases[key] if has_phrase else (f"{key} = VALUE", as_text)
            yield phrase.replace("VALUE", _any_of(_written(value, form) for value in values), 1)


def _natural(source: Any) -> str:
    if not source:
        return "not at all"
    return f"as in {'their history columns' if source == 'history' else 'a panel of people'}"


def _part(family: type[Part], settings: dict[str, Any]) -> str:
    """Its kind, with the settings that differ from that kind's defaults."""
    kind = family.kinds().get(settings["kind"])
    fields = kind.model_fields if kind else {}
    defaults = {key: plain(field.default) for key, field in fields.items()}
    own = {key: x for key, x in settings.items() if x != defaults.get(key, {})}
    own = {key: x for key, x in own.items() if key not in ("kind", "settings_lost")}
    return f"{settings['kind']} {_written(own)}" if own else str(settings["kind"])


def _lender(cells: list[Results]) -> str:
    classifiers = _any_of(_part(Classifier, cell.settings["classifier"]) for cell in cells)
    generators = _any_of(_part(Generator, cell.settings["generator"]) for cell in cells)
    policy = "; ".join(_clauses(cells, "institution"))
    text = f"Its classifier is {classifiers}, and its generator {generators}. It {policy}."
    if any(cell.settings["classifier"].get("settings_lost") for cell in cells):
        text += " The model's file does not hold all its training settings, so it is not retrained."
    if any(cell.entry.get("saw_held_out") for cell in cells):
        text += (
            " The model came fitted, perhaps on the held-out people, so it is not scored on them. "
            "data.holdout can name a column that says whom it has not seen."
        )
    return text


def _people(cells: list[Results]) -> str:
    text = "; ".join(_clauses(cells, "behaviour"))
    tables = [cell.settings["data"] for cell in cells]
    if all(data.get("holdout") and not data.get("holdout_acts") for data in tables):
        text = f"Of those who are not held out, {text}"
    if own := [cell.settings["individual"] for cell in cells if "individual" in cell.settings]:
        text += f". The class {_any_of(own)} may overrule this"
    return f"{text}."


def _truth(cells: list[Results]) -> str:
    """Of cells whose labels follow a true chance."""
    fitted = [cell for cell in cells if cell.entry.get("fits_truth")]
    sources = ["the data's own equation"] * (len(fitted) < len(cells))
    if fitted:
        sources.append(f"an outcome model ({_fit(fitted)})")
    text = f"True chances come from {listing(sources, 'or')}."
    if with_table := [cell for cell in cells if cell.settings.get("truth")]:
        shares = _any_of(map(_real, with_table))
        text += f" The real share of a change is {shares}. That is an assumption, not a finding"
        swept = any(key.startswith("truth") for key in cells[0].values)
        text += "." if swept else ": vary truth.real."
    return text


def _real(cell: Results) -> str:
    usual = percent(cell.entry.get("usual_real_share", 1))
    share = cell.settings["truth"].get("real")
    if share is None or share == {}:
        return usual
    return _written(share, percent) + f", and {usual} for other features" * isinstance(share, dict)


def _fit(cells: list[Results]) -> str:
    def mean(metric: str, form: str) -> str:
        means = sorted(cell.level(metric)["mean"] for cell in cells if cell.measured(metric))
        return " to ".join(dict.fromkeys(format(x, form) for x in means[:1] + means[-1:]))

    figures = {
        "AUC": mean("truth_auc", ".2f"),
        "calibration error": mean("truth_calibration_error", ".3f"),
    }
    told = ", ".join(f"{name} {figure}" for name, figure in figures.items() if figure)
    if not told and any("truth_auc" in cell.entry["metrics"] for cell in cells):
        return "your own, whose bad rates are too low if it was fitted on these very people"
    return told or "record truth_auc to see how well it fits"


def _labels(cells: list[Results]) -> Iterator[tuple[str, str]]:
    rules = list(dict.fromkeys(cell.entry["label_rule"] for cell in cells))
    for rule in rules:
        text = LABEL_RULES[rule].sentence
        if rule == "truth":
            text += " " + _truth([cell for cell in cells if cell.entry["label_rule"] == rule])
        else:
            text += _FROM_THE_HELD_OUT * any("saw_held_out" in cell.entry for cell in cells)
        yield f'Labels "{rule}"', text


def _causes(cell: Results) -> str:
    data = cell.settings["data"]
    causes = {x["name"]: x.get("responds_to") for x in cell.data["features"]}
    for name, parents in (data.get("causes") or {}).items():
        named = "the outcome" if name == data.get("target") else name
        causes[named] = causes.get(named) or ([parents] if isinstance(parents, str) else parents)
    told = [
        f"{name} responds to {', '.join(parents)}" for name, parents in causes.items() if parents
    ]
    return _shortened(told, "; ")


def rates(cell: Results) -> dict[str, float]:
    """By feature that people can change, the most that it changes in a step."""
    rated = (x for x in cell.data["features"] if x["mutable"] and x.get("max_change_per_step"))
    return {x["name"]: x["max_change_per_step"] for x in rated}


def _rates(cell: Results) -> str:
    return _shortened([f"{name} {number(rate)}" for name, rate in rates(cell).items()])


def _histories(cell: Results) -> str:
    histories = cell.settings["data"].get("history") or {}
    return _shortened([f"{name} ({len(columns)} columns)" for name, columns in histories.items()])


def _money(cells: list[Results]) -> Iterator[tuple[str, str]]:
    if not (tables := [cell.settings["money"] for cell in cells if cell.settings.get("money")]):
        return

    def term(key: str, form: Callable[[float], str]) -> str:
        return _any_of(_written(table.get(key, 0), form) for table in tables)

    step, exact = Period.of(cells).one, partial(number, digits=10)
    text = f"A piece of advice costs {term('advice_cost', exact)}."
    if any(table.get("fixed_cost") for table in tables):
        text += f" The programme also costs {term('fixed_cost', exact)} each {step}."
    if all("gain" in table for table in tables):
        gain, loss = (term(key, percent) for key in ("gain", "loss"))
        text = (
            f"Each acceptance, in each {step}, puts {term('amount', exact)} at stake. It earns "
            f"{gain} of that if the outcome is good, and loses {loss} if not. {text}"
        )
    yield "Money", text


def _loans(cells: list[Results]) -> str:
    def term(key: str, form: Callable[[float], str] = percent) -> str:
        values = (cell.settings["loans"].get(key, "as at Lending Club") for cell in cells)
        return _any_of(_written(value, form) for value in values)

    exact = partial(number, digits=10)
    return (
        f"The amount is {term('amount', exact)}, the term {term('term', exact)} and the yearly "
        f"rate {term('rate')}. Profit is a present value at {term('funding')}. Defaulters pay "
        f"{term('default_timing')} of their instalments, and {term('recovery')} of the rest is "
        f"recovered. Early repayment is {term('early_repayment')}."
    )


def _lending(cells: list[Results]) -> Iterator[tuple[str, str]]:
    if lending := [cell for cell in cells if cell.settings.get("loans")]:
        yield "Loans", _loans(lending)
    if any(not cell.settings["population"].get("natural") for cell in lending):
        yield "Natural change", "None. Nobody recovers unaided, which overstates the extra loans."
    if unknown := [cell for cell in cells if cell.data.get("unknown_outcomes")]:
        odds = _any_of(_written(cell.settings["truth"]["unknown_odds"]) for cell in unknown)
        text = f"Those with no outcome have {odds} times the odds of default that they seem to."
        yield "The declined", text
    elif any(cell.data["fixed"] for cell in lending):
        text = 'The data has only booked loans, so "declined" means those below the cut-off.'
        yield "The declined", text


def _shortened(items: list[str], joint: str = ", ") -> str:
    more = len(items) - _MOST_FEATURES
    return joint.join(items[:_MOST_FEATURES]) + f" and {more:,} more" * (more > 0)


def _changes(cell: Results) -> str:
    steps = [
        f"from {Period.of([cell]).one} {change['step']}, "
        + listing([f"{key} = {_written(x)}" for key, x in change.items() if key != "step"])
        for change in cell.settings["changes"]
    ]
    return "; ".join(steps) or "none"


def _features(cells: list[Results]) -> Iterator[tuple[str, str]]:
    """Lists of features, by what people may do with them."""
    named: dict[str, list[str]] = {"May change": [], "Follow from others": [], "Cannot change": []}
    data = cells[0].data
    for feature in data["features"]:
        way = {"up": " (up only)", "down": " (down only)"}.get(feature["direction"], "")
        if feature["mutable"]:
            named["May change"].append(feature["name"] + way)
        else:
            follows = feature.get("follows") or feature.get("responds_to")
            frozen = "Cannot change" if "follows" in feature else "Not acted on"  # in older folders
            named.setdefault("Follow from others" if follows else frozen, []).append(
                feature["name"]
            )
    for heading, names in named.items():
        text = _shortened(names)
        if heading == "May change" and data["max_features"]:
            text += f"; at most {data['max_features']} at once"
        if names or heading == "May change":
            yield heading, f"{text or 'nothing'}."
    if any(_rules(cell) != _rules(cells[0]) for cell in cells):
        yield "Other settings", "have other features or rules."


def _rules(cell: Results) -> Any:
    return [x | {"span": None} for x in cell.data["features"]], cell.data["max_features"]


def assumptions(cells: list[Results], with_labels: bool = True) -> list[tuple[str, str]]:
    found = [*_labels(cells)] if with_labels else []
    found += [("The lender", _lender(cells)), ("People", _people(cells))]
    if population := "; ".join(_clauses(cells, "population")):
        found.append(("The population", f"{population}."))
    if any(cell.settings["changes"] for cell in cells):
        found.append(("Changes", f"{_any_of(map(_changes, cells))}."))
    found += [*_lending(cells), *_money(cells), *_features(cells)]
    rules = {
        f"The most change in one {Period.of(cells).one}": _rates,
        "History": _histories,
        "Causes": _causes,
    }
    for heading, describe in rules.items():
        if any(texts := [describe(cell) for cell in cells]):
            found.append((heading, f"{_any_of(text or 'none' for text in texts)}."))
    return found
