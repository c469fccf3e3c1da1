"""The values worth giving each feature: the nearest permitted one in each of the model's cells."""

from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask, compiled
from abm_recourse.classifiers.reading.leaves import Edges, Leaves
from abm_recourse.data.features.calendar import PassedThrough
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.links import Ratio, RisesWith, Sum
from abm_recourse.data.features.reach import on_grid
from abm_recourse.generators.problem import Problem
from abm_recourse.generators.trees.compiling import compiled_inner

_RATIO, _SUM, _RISE, _PASSED, _JOINT = range(5)
_KINDS = {Ratio: _RATIO, Sum: _SUM, RisesWith: _RISE, PassedThrough: _PASSED}
_FINE = 1e-4  # in scaled units: about how far past a cut point a continuous value goes


class Links(NamedTuple):
    """The features that follow from others: by the schema's links, and as the model's joints."""

    table: Ints  # rows of (feature, kind, whole, where its sources start and end, its first entry)
    sources: Ints  # rows of (feature, what to add to its cell for a place in `digits`)
    most: Floats  # by link: how far an older value of a history follows the newest
    weights: Floats  # by row of `sources`: its weight in a sum, or its ratio's factor
    digits: Ints
    entries: Ints
    of_feature: Ints  # where the links that each feature moves start in `moved`
    moved: Ints
    barred: Mask  # by cell: a missing value, a special code or a level that is not permitted


class Units(NamedTuple):
    price: Floats  # of one of the user's units, or of another level; 0 if nobody acts on it
    is_level: Mask
    step: Floats
    fine: Floats


class Options(NamedTuple):
    """One person's. A feature's lie in rising order around `home`, which is no change."""

    limits: Ints  # where each feature's room starts
    home: Ints
    low: Ints
    high: Ints
    cell: Ints
    value: Floats
    cost: Floats
    nearest: Ints  # by cell: the cheapest option in it, or -1


def finest(encoding: Encoding) -> Floats:
    """Each feature's step, or for a continuous one a small power of ten."""
    step = encoding.schema.rules.step
    return np.where(step > 0, step, 10 ** np.floor(np.log10(_FINE * encoding.scale)))


def prepare(leaves: Leaves, encoding: Encoding) -> tuple[Links, Units, Options]:
    schema, edges = encoding.schema, leaves.edges
    count, first = len(schema.features), edges.first
    table = []
    sources: list[tuple[int, int]] = []
    weights: list[float] = []
    for link in schema.links:
        weights += getattr(link, "weights", [getattr(link, "factor", 1.0)] * len(link.sources))
        ends = len(sources), len(sources) + len(link.sources)
        table.append((link.feature, _KINDS[type(link)], link.whole, *ends, 0))
        sources += [(source, 0) for source in link.sources]
    digits: list[int] = []
    entries: list[int] = []
    for at, joint in enumerate(leaves.joints):
        ends = len(sources), len(sources) + len(joint.sources)
        table.append((count + at, _JOINT, False, *ends, len(entries)))
        entries += (joint.table + first[count + at]).tolist()
        for source, own in zip(joint.sources, joint.digits, strict=True):
            sources.append((source, len(digits) - first[source]))
            digits += own.tolist()

    moved: list[list[int]] = [[] for _ in range(count)]
    causes = {f: {f} for f in range(count)}
    for at, (feature, _, _, start, end, _) in enumerate(table):
        causes[feature] = set().union(*(causes[source] for source, _ in sources[start:end]))
        for f in causes[feature]:
            moved[f].append(at)

    barred = edges.lowest == np.inf
    for f, spec in enumerate(schema.features):
        cells = slice(first[f], first[f + 1] - 2)
        barred[cells] = np.isin(edges.lowest[cells], spec.codes)
        if spec.levels:
            barred[cells] = ~schema.rules.permitted[f, : len(spec.levels)]
    links = Links(
        np.array(table, dtype=int).reshape(-1, 6),
        np.array(sources, dtype=int).reshape(-1, 2),
        np.array([getattr(link, "most", np.inf) for link in schema.links], dtype=float),
        np.array(weights, dtype=float),
        np.array(digits, dtype=int),
        np.array(entries, dtype=int),
        np.cumsum([0, *map(len, moved)]),
        np.array([at for own in moved for at in own], dtype=int),
        barred,
    )

    units = Units(
        encoding.prices / encoding.scale, ~schema.numeric, schema.rules.step, finest(encoding)
    )
    sizes = np.diff(first)
    room = np.array([sizes[f] + sum(sizes[table[at][0]] for at in moved[f]) for f in range(count)])
    limits = np.cumsum([0, *(2 * room)])
    home = limits[:-1] + room
    options = Options(
        limits,
        home,
        low=home.copy(),
        high=home.copy(),
        cell=np.zeros(limits[-1], dtype=int),
        value=np.zeros(limits[-1]),
        cost=np.zeros(limits[-1]),
        nearest=np.full(first[-1], -1),
    )
    return links, units, options


def people_for(
    leaves: Leaves, units: Units, problem: Problem
) -> tuple[Floats, Mask, Ints, Floats, Floats]:
    """A copy of their rows, which values are amounts, their cells, and the ends of their range."""
    rows = problem.rows.copy()
    far = 1e14 * units.fine  # steps are counted in floats
    low, high = np.clip(problem.schema.box(rows), rows - far, rows + far)
    layout = np.ascontiguousarray  # the compiler would start anew for an array of another layout
    return rows, layout(problem.known), layout(leaves.cells(rows)), layout(low), layout(high)


@compiled_inner
def cell_of(first: Ints, lowest: Floats, f: int, value: float) -> int:
    low, high = first[f], first[f + 1] - 2
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if lowest[middle] <= value else (low, middle)
    return int(low)


@compiled_inner
def follow(
    links: Links,
    first: Ints,
    lowest: Floats,
    person: tuple[Floats, Mask],
    row: Floats,
    cells: Ints,
    f: int,
) -> bool:
    """Update what follows from `f` in `row` and `cells`, as `Schema.follow` does. Is it defined?"""
    before, known = person
    defined = True
    for at in range(links.of_feature[f], links.of_feature[f + 1]):
        link = links.moved[at]
        target, kind = links.table[link, 0], links.table[link, 1]
        start, end = links.table[link, 3], links.table[link, 4]
        if kind == _JOINT:
            place = links.table[link, 5]
            for source in range(start, end):
                place += links.digits[cells[links.sources[source, 0]] + links.sources[source, 1]]
            cells[target] = links.entries[place]
            continue
        top, bottom = links.sources[start, 0], links.sources[end - 1, 0]
        applies, is_due = known[target], False
        for source in range(start, end):
            own = links.sources[source, 0]
            applies, is_due = applies and known[own], is_due or row[own] != before[own]
        if not applies:
            continue
        value = before[target]
        if is_due:
            if kind == _RATIO:
                value = links.weights[start] * row[top] / row[bottom]
            elif kind == _SUM:
                for source in range(start, end):
                    own = links.sources[source, 0]
                    value += links.weights[source] * (row[own] - before[own])
            elif kind == _RISE:
                value += max(row[top] - before[top], 0)
            else:
                most = links.most[link]
                value = min(max(row[top], before[top] - most), before[top] + most)
            value = np.rint(value) if links.table[link, 2] else value
        row[target], cells[target] = value, cell_of(first, lowest, target, value)
        defined = defined and np.isfinite(value) and not links.barred[cells[target]]
    return defined


@compiled
def stepped(own: float, step: float, fine: float, steps: float) -> float:
    """The value that many steps away. A continuous one is a round number."""
    if steps == 0:
        return own
    if step > 0:
        return on_grid(own, steps * step)
    value = (steps + (np.floor(own / fine) if steps > 0 else np.ceil(own / fine))) * fine
    return float(np.rint(value / fine) / np.rint(1 / fine) if fine < 1 else value)


@compiled_inner
def list_options(
    edges: Edges,
    links: Links,
    units: Units,
    options: Options,
    person: tuple[Floats, Mask],
    box: tuple[Floats, Floats],
    row: Floats,
    cells: Ints,
) -> None:
    """Fill `options`. A source of a link also stops wherever that enters another cell.

    `row` and `cells` are the person's own. They serve as working space, and are put back.
    """
    first, lowest, before = edges.first, edges.lowest, person[0]
    for cell in range(len(options.nearest)):
        options.nearest[cell] = -1
    for f in range(len(before)):
        own, home, step, fine = before[f], options.home[f], units.step[f], units.fine[f]
        options.cell[home], options.value[home], options.cost[home] = cells[f], own, 0.0
        options.nearest[cells[f]] = home
        linked = links.of_feature[f] < links.of_feature[f + 1]
        linked = linked and links.table[links.moved[links.of_feature[f]], 1] != _JOINT
        for way in (-1, 1):
            end = box[1][f] if way > 0 else box[0][f]
            at, value, cell, steps = home, own, cells[f], 0.0
            while units.price[f] > 0 and (end - value) * way > 0:
                # The first step that leaves the cell, or failing that the end of the range.
                edge = lowest[cell + (way > 0)]
                edge = edge if way > 0 else np.nextafter(edge, -np.inf)
                edge = min(edge, end) if way > 0 else max(edge, end)
                last, steps = steps, max(np.floor(abs(edge - own) / fine) - 1, steps + 1)
                while (edge - stepped(own, step, fine, way * steps)) * way > 0 and steps < 2**52:
                    steps += 1
                if linked:
                    row[f] = value
                    steps = _next_change(
                        edges, links, person, row, cells, f, (step, fine), way * last, way * steps
                    )
                previous, value = value, stepped(own, step, fine, way * steps)
                if (value - edge) * way > 0 and step == 0:
                    beyond = (
                        value >= lowest[cell + 2]
                        if way > 0
                        else value < lowest[max(cell - 1, first[f])]
                    )
                    if beyond or (value - end) * way > 0:  # the cell holds no round number
                        value, steps = edge, steps - 1
                if (value - previous) * way <= 0 or (value - end) * way > 0:
                    break
                while not lowest[cell] <= value < lowest[cell + 1]:
                    cell += way
                if links.barred[cell] or (cell == options.cell[at] and not linked):
                    continue
                at += way
                options.cell[at], options.value[at] = cell, value
                options.cost[at] = units.price[f] * (1 if units.is_level[f] else abs(value - own))
                if options.nearest[cell] < 0:
                    options.nearest[cell] = at
                if at == options.limits[f + (way > 0)] - (way > 0):
                    break
            (options.high if way > 0 else options.low)[f] = at
        if linked:
            row[f] = own
            follow(links, first, lowest, person, row, cells, f)


@compiled_inner
def _next_change(
    edges: Edges,
    links: Links,
    person: tuple[Floats, Mask],
    row: Floats,
    cells: Ints,
    f: int,
    grid: tuple[float, float],
    near: float,
    far: float,
) -> float:
    """The fewest steps past `near`, up to `far`, that take a link of `f` into another cell."""
    follow(links, edges.first, edges.lowest, person, row, cells, f)
    were = _mark(cells)
    while abs(far - near) > 1:
        middle = np.floor((near + far) / 2)
        row[f] = stepped(person[0][f], grid[0], grid[1], middle)
        follow(links, edges.first, edges.lowest, person, row, cells, f)
        near, far = (middle, far) if _mark(cells) == were else (near, middle)
    return abs(far)


@compiled_inner
def _mark(cells: Ints) -> int:
    mark = 0
    for cell in cells:
        mark = mark * 1_000_003 + cell
    return mark
