"""The first screen: what was found, how sure it is, and what was assumed."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from abm_recourse.simulation.config.labels import LABEL_RULES
from abm_recourse.studies.findings import FEW_SEEDS
from abm_recourse.views.report.scope import Scope, paired
from abm_recourse.views.style import cell_name, describe
from abm_recourse.views.words import Estimate, count, estimate, number, share

_NAMED = 14  # features in one list; the table further down has them all


class Finding(NamedTuple):
    estimate: Estimate
    text: str
    verdict: str


def first_screen(scope: Scope) -> dict[str, Any]:
    cells = [scope.results.manifest["cells"][at] for at in scope.finished]
    rules = dict.fromkeys(cell["label_rule"] for cell in cells)
    limits = [(cell["data"]["features"], cell["data"]["max_features"]) for cell in cells]
    return {
        "setting": _setting(scope.results.cells[scope.position]),
        "model_changed": scope.focus.curve("twin_disagreement")["effect"][0] > 0,
        "findings": list(_findings(scope)),
        "fewest_seeds": (seeds := min(len(paired(cell)) for cell in cells)),
        "too_few": seeds < FEW_SEEDS,
        "wanted_seeds": FEW_SEEDS,
        "fixed_data": any(cell["data"]["fixed"] for cell in cells),
        "label_rules": {rule: LABEL_RULES[rule].sentence for rule in rules},
        "rules": _rules(scope.cell["data"]["features"]),
        "rules_differ": any(_permits(limit) != _permits(limits[0]) for limit in limits),
        "policy": _policy(scope.cell["settings"]),
        "behaviour": _behaviour(scope.cell["settings"]["behaviour"]),
    }


def _setting(values: dict[str, Any]) -> str:
    uptake = values.get("behaviour.uptake")
    if not isinstance(uptake, int | float):
        return cell_name(values)
    others = cell_name({key: x for key, x in values.items() if key != "behaviour.uptake"})
    return f"{others}{' and ' * bool(others)}{number(100 * uptake)}% of people willing to act"


def _permits(limit: Any) -> Any:
    return [feature | {"span": None} for feature in limit[0]], limit[1]


def _verdict(effect: Estimate) -> str:
    if effect.seeds == 1:
        return "one run only"
    if not effect.value and not effect.interval:
        return "none in any run"
    return "clear" if effect.clear else "may be chance"


def _findings(scope: Scope) -> Iterator[Finding]:
    focus = scope.focus

    def level(metric: str, world: str = "recourse") -> Estimate:
        return estimate(focus.summary(metric, world=world).iloc[0], metric)

    def against(metric: str) -> str:
        return f"{level(metric).text}, against {level(metric, 'control').text} without advice."

    for metric in scope.leads[:4]:
        effect = estimate(focus.curve(metric).iloc[0], metric, digits=2)
        if not effect.seeds:
            continue
        if metric == "twin_disagreement":
            text = "of the original applicants would be decided differently "
            text += "by a model that learnt from those who acted."
        elif metric == "domain_mmd":
            text = "more shift in what people with a good outcome look like. "
            text += "0 is none; about 1 is a wholly different crowd."
        elif metric == "accept_rate":
            text = f"in the share of people accepted: {against(metric)}"
        elif metric == "default_rate":
            text = f"in the share of accepted people who default: {against(metric)}"
        elif metric == "accuracy":
            text = f"in the model's accuracy on people who never act: {against(metric)}"
        else:
            text = f"in “{describe(metric).title}”: {against(metric)}"
        yield Finding(effect, text, _verdict(effect))
    if scope.among(["reliability"]) and (kept := level("reliability")).seeds:
        yield Finding(kept, "of those who did all that was asked were then accepted.", "")


def _rules(features: list[dict[str, Any]]) -> dict[str, str]:
    """Lists of features, by what people may do with them."""
    named: dict[str, list[str]] = {"May change": [], "Follow from others": [], "Cannot change": []}
    for feature in features:
        way = {"up": " (up only)", "down": " (down only)"}.get(feature["direction"], "")
        if feature["mutable"]:
            named["May change"].append(feature["name"] + way)
        else:
            follows = feature["rule"].startswith("follows")
            named["Follow from others" if follows else "Cannot change"].append(feature["name"])
    return {
        heading: (", ".join(names[:_NAMED]) or "nothing")
        + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
        for heading, names in named.items()
        if names or heading != "Follow from others"
    }


def _behaviour(behaviour: dict[str, Any]) -> str:
    request, uptake = behaviour.get("request"), behaviour["uptake"]
    simple = isinstance(request, float) and isinstance(uptake, float)
    if not simple or behaviour["types"] or "halving_cost" in behaviour:
        return ""
    asks = f"At each step {number(100 * request)}% of the rejected ask for advice"  # type: ignore[operator]
    return f"{asks}; {number(100 * uptake)}% of people are willing to act."


def _policy(settings: dict[str, Any]) -> str:
    policy = settings["institution"]
    if "capacity" in policy:
        accepts = f"has {count(policy['capacity'], 'place')}"
    elif "accept_rate" in policy:
        accepts = f"accepts the best {share(policy['accept_rate'])}"
    else:
        accepts = f"accepts above a predicted chance of {number(100 * policy['threshold'])}%"
    every = policy.get("retrain_every")
    retrains = {
        None: "retrains when its monitoring calls for it",
        0: "never retrains",
        1: "retrains at every step",
    }.get(every) or f"retrains every {every} steps"
    text = f"The institution {accepts}, and {retrains}."
    if "agent" in policy or "individual" in settings:
        text += " The study's own code may overrule the settings."
    return text + " Some settings change during the run." * bool(settings["changes"])
