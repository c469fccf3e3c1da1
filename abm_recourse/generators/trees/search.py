"""An iterated local search, which zigzags along the cost of the best advice so far.

While the sum is too low, buy the change that gains most for its cost. While the row costs too much,
sell the one that loses least. Every step also prices each single change that would finish. After a
few steps, start again from a disturbed copy of the best row, since trees reward changes together.
"""

from typing import Any, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers.reading.leaves import Edges
from abm_recourse.generators.trees.compiling import compiled_entry, compiled_inner
from abm_recourse.generators.trees.options import (
    Links,
    Options,
    Units,
    cell_of,
    follow,
    list_options,
    stepped,
)
from abm_recourse.generators.trees.position import FIXED, ONE, Position, keep_reachable, move

_STEPS = 12  # from each start
_LEAVES = 24  # drawn for a start, of which the most promising is entered
_LESS = 1 - 1e-9  # a cost must be this much of the best to count as lower


class Board(NamedTuple):
    """What is the same for everyone, and working space."""

    edges: Edges  # of the leaves that the person can reach
    links: Links
    units: Units
    options: Options
    position: Position
    lifts: Floats  # by leaf: how far it lies above the mean of its tree
    most: int  # features that may change


class State(NamedTuple):
    """One person's search."""

    person: tuple[Floats, Mask]  # their row, and which values are amounts
    row: Floats
    cells: Ints  # where the position is to go
    picks: Ints  # each feature's option
    best: Ints  # the picks of the cheapest advice; while there is none, of the highest sum
    plans: Ints  # room for two more sets of picks
    held: Ints  # the last step in which a feature may not be bought (column 0), or sold (1)
    levels: Ints  # by cell of a linked feature: the gain, if only that feature moved there
    good: Ints  # how many leaves with a lift can be reached, and then those
    luck: Ints


def blank(board: Board) -> State:
    count, edges = len(board.options.home), board.edges
    person = np.zeros(count), np.zeros(count, dtype=bool)
    shapes = (len(edges.first) - 1, count, count, (2, count), (count, 2), len(edges.owner))
    whole = (np.zeros(shape, dtype=np.int64) for shape in (*shapes, len(board.lifts) + 1, 1))
    return State(person, np.zeros(count), *whole)


@compiled_entry
def search_each(
    board: Board,
    state: State,
    all_edges: Edges,
    people: tuple[Floats, Mask, Ints, Floats, Floats],
    needs: Ints,
    seeds: Ints,
    patience: int,
) -> None:
    """Change each row, in place, to a cheap one whose sum meets its need.

    `people` has the rows, which values are known, their cells, and how low and high each may go.
    """
    rows, known, cells, low, high = people
    options, position = board.options, board.position
    for i in range(len(rows)):
        for f in range(rows.shape[1]):
            state.row[f] = state.person[0][f] = rows[i, f]
            state.person[1][f], state.picks[f] = known[i, f], options.home[f]
        for f in range(cells.shape[1]):
            state.cells[f] = cells[i, f]
            move(all_edges, position, f, cells[i, f])
        keep_reachable(all_edges, position, board.edges)
        count = 0
        for leaf in range(len(board.lifts)):
            state.good[count + 1] = leaf
            count += (board.lifts[leaf] > 0) & (position.counts[leaf] < FIXED)
        state.good[0], state.luck[0] = count, seeds[i]
        box = low[i], high[i]
        list_options(
            all_edges,
            board.links,
            board.units,
            options,
            state.person,
            box,
            state.row,
            state.cells,
        )
        if _search_one(board, state, needs[i], patience):
            _go_to(board, state, state.best)
            _tighten(board, state, needs[i])
            _copy(state.row, rows[i])
        for f in range(cells.shape[1]):
            move(board.edges, position, f, cells[i, f])


@compiled_inner
def _copy(source: Ints | Floats, target: Any) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@compiled_inner
def _draw(luck: Ints) -> float:
    """The next number from 0 to 1, by a linear congruential generator."""
    luck[0] = luck[0] * 6364136223846793005 + 1442695040888963407
    return float((luck[0] >> 33) & (2**31 - 1)) / 2**31


@compiled_inner
def _search_one(board: Board, state: State, need: int, patience: int) -> bool:
    """Says whether `state.best` is advice."""
    home, costs, total = board.options.home, board.options.cost, board.position.total
    picks, held, luck = state.picks, state.held, state.luck
    best_cost, peak = np.inf, -(2**62)
    _copy(home, state.best)
    starts = idle = 0
    while idle < patience * (1 if best_cost < np.inf else 5):
        for f in range(len(home)):
            held[f, 0] = held[f, 1] = -1
        if starts:
            _disturb(board, state, best_cost)
        # Small changes are favoured more or less from one start to the next.
        size = best_cost if best_cost < np.inf else 4.0 ** (8 * _draw(luck) - 2)
        friction = size * _draw(luck) ** 3 if starts else 1e-3
        starts, idle, left, step = starts + 1, idle + 1, _STEPS + len(home) * (not starts), 0
        while True:
            cost, used = 0.0, 0
            for f in range(len(home)):
                cost, used = cost + costs[picks[f]], used + (picks[f] != home[f])
            if 0 < used <= board.most and cost < best_cost * _LESS:
                if total[0] >= need:
                    idle = 0 if cost < 0.999 * best_cost else idle
                    best_cost, left = cost, _STEPS
                    _copy(picks, state.best)
                elif best_cost == np.inf and total[0] > peak:
                    peak, left, idle = total[0], _STEPS, 0
                    _copy(picks, state.best)
            if not left:
                break
            limit = best_cost * _LESS
            f, pick = _choose(board, state, (cost, limit, friction), used, need - total[0], step)
            if f < 0:
                break
            bought = costs[pick] >= costs[picks[f]]
            held[f, int(bought)] = step + 1 + int(3 * _draw(luck))
            _pick(board, state, f, pick)
            left, step = left - 1, step + 1
    return bool(best_cost < np.inf)


@compiled_inner
def _choose(
    board: Board, state: State, money: tuple[float, float, float], used: int, lack: int, step: int
) -> tuple[int, int]:
    """The next feature and option, or -1. `money` is the cost, its limit, and the friction."""
    cost, limit, friction = money
    edges, links, options, rises = board.edges, board.links, board.options, board.position.rises
    _, home, low, high, cell, value, costs, _ = options
    person, row, cells, picks, _, _, held, levels, _, _ = state
    at, first = board.position.cells, edges.first
    for link in range(len(links.table)):
        target = links.table[link, 0]
        for c in range(first[target] + 1, first[target + 1]):
            levels[c] = levels[c - 1] + rises[c]
        levels[first[target]] = levels[first[target] + 1] - rises[first[target] + 1]
        base = levels[at[target]]
        for c in range(first[target], first[target + 1]):
            levels[c] -= base
    crowded = used > board.most
    selling = crowded or cost >= limit
    lack = lack if used else max(lack, 1)
    chosen, merit = (-1, -1), -np.inf
    finish, cheapest = (-1, -1), limit
    for f in range(len(home)):
        now, own = picks[f], home[f]
        if low[f] == high[f] or (selling and now == own):
            continue
        spent, free = costs[now], held[f, int(selling)] < step
        ceiling = spent if selling else limit
        moved_start, moved_end = links.of_feature[f], links.of_feature[f + 1]
        for way in (-1, 1):
            pick, c, direct = now + way, cell[now], 0
            while low[f] <= pick <= high[f]:
                if costs[pick] >= ceiling and (pick - own) * way > 0:
                    break
                while c != cell[pick]:
                    direct += rises[c + 1] if way > 0 else -rises[c]
                    c += way
                gain, extra, defined = direct, costs[pick] - spent, True
                if moved_start < moved_end:
                    row[f], cells[f] = value[pick], c
                    defined = follow(links, first, edges.lowest, person, row, cells, f)
                    for place in range(moved_start, moved_end):
                        gain += levels[cells[links.table[links.moved[place], 0]]]
                if defined and gain >= lack and cost + extra < cheapest:
                    count = used + (now == own) - (pick == own)
                    if 0 < count <= board.most:
                        finish, cheapest = (f, pick), cost + extra
                worth = -np.inf
                if not selling and gain > 0:
                    worth = min(gain, lack) / (max(extra, 0.0) + friction)
                elif selling and extra < 0 and (pick == own or not crowded):
                    worth = gain / (1.0 if crowded else min(-extra, cost - limit + friction))
                if worth > merit and free and defined:
                    chosen, merit = (f, pick), worth
                pick += way
        if moved_start < moved_end:
            row[f], cells[f] = value[now], cell[now]
            follow(links, first, edges.lowest, person, row, cells, f)
    return finish if finish[0] >= 0 else chosen


@compiled_inner
def _put(board: Board, state: State, f: int, value: float, cell: int) -> bool:
    """Give a feature a value. Says whether all that follows from it is defined."""
    edges, links, cells = board.edges, board.links, state.cells
    state.row[f], cells[f] = value, cell
    move(edges, board.position, f, cell)
    if links.of_feature[f] == links.of_feature[f + 1]:
        return True
    defined = follow(links, edges.first, edges.lowest, state.person, state.row, cells, f)
    for place in range(links.of_feature[f], links.of_feature[f + 1]):
        target = links.table[links.moved[place], 0]
        if cells[target] != board.position.cells[target]:
            move(edges, board.position, target, cells[target])
    return defined


@compiled_inner
def _pick(board: Board, state: State, f: int, pick: int) -> bool:
    state.picks[f] = pick
    return _put(board, state, f, board.options.value[pick], board.options.cell[pick])


@compiled_inner
def _try(board: Board, state: State, f: int, pick: int) -> None:
    """Take an option and hold it for some steps, unless it leaves a link undefined."""
    now = state.picks[f]
    if not _pick(board, state, f, pick):
        _pick(board, state, f, now)
    state.held[f, int(pick != board.options.home[f])] = 1 + int(4 * _draw(state.luck))


@compiled_inner
def _go_to(board: Board, state: State, picks: Ints) -> None:
    for f in range(len(picks)):
        if state.picks[f] != picks[f]:
            _pick(board, state, f, picks[f])


@compiled_inner
def _disturb(board: Board, state: State, limit: float) -> None:
    """From the best row, take back some changes or all, and force others."""
    options, luck, plan = board.options, state.luck, state.plans[0]
    home, style = options.home, _draw(luck)
    _copy(home if style < 0.25 else state.best, plan)
    for _ in range((1 + int(2 * _draw(luck))) * (style < 0.6)):
        f = _any_that_differs(state.best, home, luck)
        if f >= 0:
            plan[f], state.held[f, 0] = home[f], 1 + int(4 * _draw(luck))
    _go_to(board, state, plan)
    if _draw(luck) < 0.7 and _enter_leaf(board, state, limit):
        return
    f = _any_that_differs(options.low, options.high, luck)
    if f >= 0:
        low = high = home[f]
        while low > options.low[f] and options.cost[low - 1] < limit:
            low -= 1
        while high < options.high[f] and options.cost[high + 1] < limit:
            high += 1
        _try(board, state, f, low + int((high - low + 1) * _draw(luck)))


@compiled_inner
def _any_that_differs(some: Ints, others: Ints, luck: Ints) -> int:
    chosen, count = -1, 0
    for at in range(len(some)):
        if some[at] != others[at]:
            count += 1
            chosen = at if _draw(luck) * count < 1 else chosen
    return chosen


@compiled_inner
def _enter_leaf(board: Board, state: State, limit: float) -> bool:
    """Of some good leaves that the row is not in, go to the one with most lift for its cost."""
    edges, options = board.edges, board.options
    of_leaf, by_leaf, nearest, costs = edges.of_leaf, edges.by_leaf, options.nearest, options.cost
    at, counts = board.position.cells, board.position.counts
    plan, best, merit = state.plans[0], state.plans[1], 0.0
    _copy(state.picks, best)
    for _ in range(min(_LEAVES, state.good[0])):
        leaf = state.good[1 + int(state.good[0] * _draw(state.luck))]
        edge, end, cost, left = of_leaf[leaf], of_leaf[leaf + 1], 0.0, counts[leaf] // ONE
        _copy(state.picks, plan)
        while edge < end and cost < limit:
            f, pick, outside = by_leaf[edge, 2], -1, by_leaf[edge, 1] < 0
            while edge < end and by_leaf[edge, 2] == f:
                cell, sign = by_leaf[edge, 0], by_leaf[edge, 1]
                outside = sign > 0 if cell <= at[f] else outside
                way_in = nearest[cell - (sign > 0)]
                if way_in >= 0 and (pick < 0 or costs[way_in] < costs[pick]):
                    pick = way_in
                edge += 1
            if outside and pick >= 0:
                plan[f], cost, left = pick, cost + costs[pick], left - 1
        worth = board.lifts[leaf] / (cost + 0.1 * min(limit, 10.0))
        if counts[leaf] and not left and cost < limit and worth > merit:
            _copy(plan, best)
            merit = worth
    for f in range(len(best)):
        if best[f] != state.picks[f]:
            _try(board, state, f, best[f])
    return merit > 0


@compiled_inner
def _tighten(board: Board, state: State, need: int) -> None:
    """Shorten the moves of links' sources, whose options were listed with the others at rest."""
    edges, links, units = board.edges, board.links, board.units
    for f in range(len(state.row)):
        own, value = state.person[0][f], state.row[f]
        linked = links.of_feature[f] < links.of_feature[f + 1]
        if not linked or units.is_level[f] or state.picks[f] == board.options.home[f]:
            continue
        near, far = 0.0, np.rint((value - own) / units.fine[f])
        while abs(far - near) > 1:
            middle = np.floor((near + far) / 2)
            trial = stepped(own, units.step[f], units.fine[f], middle)
            cell = cell_of(edges.first, edges.lowest, f, trial)
            defined = _put(board, state, f, trial, cell) and not links.barred[cell]
            if defined and board.position.total[0] >= need:
                far, value = middle, trial
            else:
                near = middle
        _put(board, state, f, value, cell_of(edges.first, edges.lowest, f, value))
