"""Fill the manual's reference tables from the definitions that they describe. `make docs` runs it.

A page asks for a table with one of these lines, and closes it with `<!-- end -->`:

    <!-- settings: simulation.config.behaviour.Behaviour -->    a class's keys
    <!-- arguments: studies.study.Study -->                     a constructor's arguments
    <!-- kinds: generators.Generator -->                        a family's parts, with their keys
    <!-- metrics: simulation.measures.domain -->                a module's metrics
"""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import tomlkit

from abm_recourse.data import Data
from abm_recourse.data.reading.files import FileOptions
from abm_recourse.settings import Settings, plain

PAGES = sorted(Path(__file__).parent.rglob("*.md"))
REQUEST = re.compile(r"(<!-- (\w+): ([\w.]+) -->\n).*?(<!-- end -->)", re.S)


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join("|" + "|".join(x.replace("|", r"\|") for x in line) + "|\n" for line in lines)


def default(owner, key):
    """As in a scenario file. One that is empty, or a whole table, is left to the description."""
    field = owner.model_fields[key]
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or value in ((), {}) or isinstance(value, Settings):
        return ""
    return f"`{tomlkit.item(plain(value)).as_string()}`"


def settings(owner):
    described = owner.descriptions()
    if issubclass(owner, FileOptions) and owner is not Data:  # whose table has those keys
        described = {key: x for key, x in described.items() if key not in FileOptions.model_fields}
    rows = [[f"`{key}`", default(owner, key), text] for key, text in described.items()]
    return table(["key", "default", "meaning"], rows)


def arguments(owner):
    """For a class that is no Settings. Its docstring has the same form."""
    section = inspect.getdoc(owner).partition("Args:\n")[2]
    parameters, rows = inspect.signature(owner).parameters, []
    for key, text in re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", section, re.M):
        value = parameters[key].default
        shown = "" if value is None else f"`{tomlkit.item(value).as_string()}`"
        rows.append([f"`{key}`", shown, " ".join(text.split())])
    return table(["key", "default", "meaning"], rows)


def kinds(family):
    """A key is described with the part that adds it. One that comes from an abstract parent has a
    table of its own, and is listed only where its default differs."""
    rows = []
    for name, part in family.kinds().items():
        if not part.__module__.startswith("abm_recourse."):
            continue
        keys = []
        for key in part.model_fields:
            first = [x for x in part.__mro__ if key in getattr(x, "model_fields", ())][-1]
            text, value = part.descriptions()[key], default(part, key)
            entry = f"`{key}`" + (f" ({value})" if value else "")
            if text != part.__base__.descriptions().get(key):
                keys.append(f"{entry}: {text}")
            elif not inspect.isabstract(first) or value != default(first, key):
                keys.append(entry)
        summary = " ".join(inspect.getdoc(part).partition("\n\n")[0].split())
        rows.append([f"`{name}`", summary, "<br>".join(keys)])
    return table(["kind", "what it does", "keys"], rows)


def metrics_of(module):
    return getattr(module, "METRICS", None) or [x for m in module.MEASURES for x in m.metrics]


def metrics(module):
    return table(
        ["column", "meaning"],
        [[f"`{x.name}`", x.meaning] for x in dict.fromkeys(metrics_of(module))],
    )


def filled(text):
    def fill(request):
        opening, kind, name, closing = request.groups()
        make = {"settings": settings, "arguments": arguments, "kinds": kinds, "metrics": metrics}[
            kind
        ]
        return opening + make(resolve_name(f"abm_recourse.{name}")) + closing

    return REQUEST.sub(fill, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8")), "utf-8")
