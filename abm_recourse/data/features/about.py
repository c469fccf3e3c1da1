"""Each feature and its rules, as plain data."""

import math
from typing import Any

from abm_recourse.data.features.links import Ratio
from abm_recourse.data.features.schema import Schema

_RULES = {"any": "may change", "up": "may only rise", "down": "may only fall", "none": "frozen"}


def about_features(schema: Schema) -> list[dict[str, Any]]:
    """Each feature and its rules."""
    sources = {link.feature: [schema.names[at] for at in link.sources] for link in schema.links}
    sources |= {at: [schema.names[newest]] for newest, *older in schema.histories for at in older}
    sign = {link.feature: " / " for link in schema.links if isinstance(link, Ratio)}
    rules = [_RULES[feature.direction] for feature in schema.features]
    parents: dict[int, list[str]] = {}
    for link in schema.causes.children if schema.causes else ():
        parents[link.feature] = [(*schema.names, "the outcome")[at] for at in link.sources]
        acted_on = rules[link.feature] if schema.mutable[link.feature] else "never acted on"
        rules[link.feature] = f"{acted_on}; responds to {', '.join(parents[link.feature])}"
    return [
        {
            "name": feature.name,
            "title": feature.title or feature.name,
            "kind": feature.kind,
            "levels": feature.levels,
            "level_titles": feature.level_titles,
            "span": None if feature.levels else feature.span,
            "protected": feature.protected,
            "mutable": schema.mutable[at],
            "direction": feature.direction,
            "rule": f"follows {sign.get(at, ', ').join(sources[at])}"
            if at in sources
            else rules[at],
            "follows": sources.get(at, []),
            "responds_to": parents.get(at, []),
            "bounds": feature.bounds,
            "step": feature.step or None,
            "max_change": feature.max_change if math.isfinite(feature.max_change) else None,
            "max_change_per_step": feature.rate if math.isfinite(feature.rate) else None,
            "permitted": feature.permitted,
            "cost": feature.cost,
            "codes": [schema.value(at, code) for code in feature.codes],
        }
        for at, feature in enumerate(schema.features)
    ]
