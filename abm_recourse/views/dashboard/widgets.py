"""What the controls and the board share."""

# mypy: disable-error-code="attr-defined, no-untyped-call"
from collections.abc import Callable
from typing import Any

import solara
from mesa.visualization.utils import force_update, update_counter

BOX: dict[str, Any] = {"dense": True, "outlined": True, "hide_details": True}


def watch(model: Any) -> None:
    """Draw the calling component again after each step, edit and reset."""
    update_counter.get()
    model.get()


def then_redraw(action: Callable[..., None], *arguments: Any) -> None:
    action(*arguments)
    force_update()


def text(tag: str, content: str) -> None:
    solara.v.Html(tag=tag, children=[content])
