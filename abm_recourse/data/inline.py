"""Settings as text for the user to paste into a scenario file."""

from typing import Any

import tomlkit

from abm_recourse.settings import plain


def inline(value: Any) -> str:
    """A value as TOML on one line, whatever it holds, so that it is safe in a comment too."""
    value = plain(value)
    if isinstance(value, dict):
        entries = (f"{inline(key)} = {inline(item)}" for key, item in value.items())
        return f"{{ {', '.join(entries)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return str(tomlkit.item(int(value) if whole else value).as_string())
