"""Readable names for features and their levels, from the user's table of titles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from abm_recourse.data.features.schema import Feature
from abm_recourse.settings import unknown


def titled(
    features: Sequence[Feature], titles: Mapping[str, str], histories: Mapping[str, Sequence[str]]
) -> list[Feature]:
    """The title of a history is that of its newest column. A level goes by `feature.level`."""
    if not titles:
        return list(features)
    own = {histories.get(name, [name])[0]: title for name, title in titles.items()}
    found = []
    names: dict[str, None] = {}
    for feature in features:
        levels = {f"{feature.name}.{level}": str(level) for level in feature.levels}
        names |= dict.fromkeys([feature.name, *levels])
        shown = tuple(map(own.get, levels, levels.values())) if levels.keys() & own else ()
        found.append(replace(feature, title=own.get(feature.name, ""), level_titles=shown))
    for name in own:
        if name not in names:
            raise unknown("feature or level", name, names, "titles")
    return found
