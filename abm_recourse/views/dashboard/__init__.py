"""A run, live, in Mesa's visualisation server. It needs the `dashboard` extra."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from abm_recourse.simulation.config.scenario import Scenario

__all__ = ["page"]


def page(scenario: "Scenario | None" = None, seed: int = 0) -> Any:
    """The dashboard as a Solara component. Call it `Page` in a script for `solara run`."""
    from abm_recourse.views.dashboard.server import prepare_solara

    prepare_solara()
    from abm_recourse.views.dashboard.layout import make_page

    return make_page(scenario, seed)
