"""The cheapest way across the boundary, on the grid of permitted rows.

As λ falls, the minimiser of hinge + λ d for a linear score takes up features in order of gain per
cost. The walk follows that path directly: it linearises the score, buys the missing gain (a
covering knapsack, since integers and categories come whole), sells back any surplus, and repeats.
"""

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask, compiled
from abm_recourse.data.features.reach import Rules, on_grid, reach
from abm_recourse.data.features.schema import changed
from abm_recourse.generators.problem import SAFE, Problem
from abm_recourse.generators.terms import Ground, Term, tangent

_AIM = 0.01  # above SAFE, so that a slightly curved score is still crossed in one stride
_STRIDE = 0.5  # how far, in scaled units, a linearisation is trusted at first
_ROUNDS = 40
_RESTARTS = (0.0, 0.3, 0.6, 1.0, 1.0)  # how far towards a random favourable person each one begins
_NO_ENDS = np.empty((0, 0, 0))
_EASY_ROUNDS = 6  # most walks are over by then, so only the rest are watched for circling
_FEE = 0.02  # for touching one more feature, so that nobody is told to earn 2 more a year
_FREE = 1e-9  # the price of a change that undoes or replaces an earlier one

# The rows of one person's table of possible changes, by feature. Amounts are in the user's units.
# _FRESH is the fee, or 0 for a feature that has already changed.
_GAIN, _PRICE, _ROOM, _STEP, _FRESH, _GOAL, _LEFT, _AMOUNT = range(8)


def cross(
    problem: Problem,
    rows: Floats,
    goal: Term,
    trim: bool,
    extra: Floats | float = 0.0,
    curved: bool = False,
) -> Floats:
    """Walk to `goal > extra`. Whoever stalls or circles starts again elsewhere.

    A walk stalls where all ReLUs are off, and circles where each of two tangents favours the other.
    """
    extra = np.broadcast_to(extra, len(rows))
    ends, arrived = walk(problem, rows, goal, extra, trim, curved)
    anchors = problem.schema.without_codes(problem.reference.rows[problem.reference.favourable])
    for attempt, share in enumerate(_RESTARTS):
        if arrived.all() or not len(anchors):
            break
        stuck = np.flatnonzero(~arrived & (share > 0 or changed(problem.rows, rows).any(axis=1)))
        if not len(stuck):
            continue
        rest = problem.subset(stuck)
        anchor = anchors[(rest.uniform(f"restart {attempt}") * len(anchors)).astype(int)]
        between = rest.rows + share * (anchor - rest.rows)
        start = np.where(problem.schema.numeric, between, anchor if share == 1 else rest.rows)
        start = rest.enforce(start)
        ends[stuck], arrived[stuck] = walk(rest, start, goal, extra[stuck], curved=curved)
    return ends


def walk(
    problem: Problem,
    rows: Floats,
    goal: Term,
    extra: Floats | float = 0.0,
    trim: bool = True,
    curved: bool = False,
) -> tuple[Floats, Mask]:
    """From permitted `rows`, reach `goal > extra`. Gives the rows, and who got there.

    With `trim`, go on to undo whatever is not needed; otherwise stop on arrival. A `curved` goal
    is one that may not be linear even though the classifier is.
    """
    encoding, count = problem.encoding, len(rows)
    curved = curved or bool(encoding.schema.links or encoding.schema.orders)
    best, best_cost = problem.rows.copy(), np.full(count, np.inf)
    idle, active = np.zeros(count, dtype=np.int64), np.arange(count)
    rows, extra = rows.copy(), np.broadcast_to(extra, count)
    trail, held = np.zeros((2, *rows.shape)), np.zeros(rows.shape, dtype=bool)
    for turn in range(_ROUNDS):
        ground = Ground(problem)
        slack, slope = tangent(ground, goal, rows)
        if turn >= _EASY_ROUNDS + 2:
            # Two tangents can each favour the other's point. Hold a feature that has come back.
            last, before_last = trail[(turn - 1) % 2, active], trail[turn % 2, active]
            back = changed(rows, last) & ~changed(rows, before_last)
            held[active] |= back & (best_cost[active] == np.inf)[:, None]
            slope[:, : len(encoding.owner)] *= ~held[active][:, encoding.owner]
        if turn >= _EASY_ROUNDS:
            trail[turn % 2, active] = rows
        # An order narrows a range by the person's other values, which the rules cannot see.
        ends = np.array(encoding.schema.box(problem.rows)) if encoding.schema.orders else _NO_ENDS
        going = _advance(
            (encoding.schema.rules, encoding.scale, encoding.prices, encoding.first),
            (problem.rows, rows, slack - extra[active], ends),
            np.ascontiguousarray(slope),
            (active, best, best_cost, idle),
            np.inf if ground.classifier.linear and not curved else _STRIDE,
            _FEE * encoding.spread,
            trim,
        )
        if not len(going):
            break
        if len(going) < len(active):
            rows = rows.take(going, axis=0)
            problem, active = problem.subset(going), active[going]
        rows = encoding.schema.in_order(problem.rows, rows)
        rows = encoding.schema.spare_codes(problem.rows, rows)
        if encoding.schema.links:
            encoding.schema.follow(problem.rows, rows)
    return best, best_cost < np.inf


@compiled
def _advance(
    units: tuple[Rules, Floats, Floats, Ints],
    state: tuple[Floats, Floats, Floats, Floats],
    slopes: Floats,
    record: tuple[Ints, Floats, Floats, Ints],
    stride: float,
    fee: float,
    trim: bool,
) -> Ints:
    """Note each person's best valid row and move them once, in place. Gives who goes on."""
    rules, scale, prices, first = units
    before, rows, slacks, ends = state
    person, best, best_cost, idle = record
    features = rows.shape[1]
    table, order = np.zeros((8, features)), np.zeros(features + 1, dtype=np.int64)
    going = np.zeros(len(rows), dtype=np.bool_)
    for i in range(len(rows)):
        cost, distance, used = 0.0, 0.0, 0
        for f in range(features):
            if prices[f] > 0 and abs(rows[i, f] - before[i, f]) > 0:
                size = 1.0 if rules.levels[f] else abs(rows[i, f] - before[i, f]) / scale[f]
                cost, distance, used = cost + prices[f] * size, distance + size, used + 1
        p, valid = person[i], slacks[i] >= SAFE and used > 0
        idle[p] += best_cost[p] < np.inf
        if valid and cost < best_cost[p]:
            if cost < 0.99 * best_cost[p]:
                idle[p] = 0
            best_cost[p] = cost
            for f in range(features):
                best[p, f] = rows[i, f]
        if idle[p] >= 4 or (valid and (not trim or slacks[i] <= 2 * _AIM)):
            continue

        if valid:
            _list_sales(rules, scale, prices, first, before, rows, slopes, i, table)
            length = _plan_sales(table, order, slacks[i] - _AIM)
        else:
            _list_purchases(rules, scale, prices, first, before, rows, slopes, i, table, fee, ends)
            need, slots = max(_AIM - slacks[i], _AIM), rules.max_features - used
            length, enough = _plan_purchases(table, order, need, slots, True)
            if not enough and rules.max_features < features:
                length, enough = _plan_purchases(table, order, need, slots, False)

        # Carry out the plan as far as the linearisation can be trusted.
        trust = max(stride, distance / 2)
        for stage in range(length):
            f = order[stage]
            amount, step = table[_AMOUNT, f], table[_STEP, f]
            if amount > trust * scale[f]:
                amount = trust * scale[f]
                if step > 0:
                    amount = max(np.floor(amount / step), 1.0) * step
            if amount >= table[_ROOM, f] * (1 - 1e-12):
                rows[i, f] = table[_GOAL, f]
            else:
                change = amount if table[_GOAL, f] > rows[i, f] else -amount
                rows[i, f] = on_grid(rows[i, f], change) if step > 0 else rows[i, f] + change
            going[i] = True
            trust -= amount / scale[f]
            if trust <= 1e-9 or amount < table[_AMOUNT, f]:
                break
    return np.flatnonzero(going)


@compiled
def _list_purchases(
    rules: Rules,
    scale: Floats,
    prices: Floats,
    first: Ints,
    before: Floats,
    rows: Floats,
    slopes: Floats,
    i: int,
    table: Floats,
    fee: float,
    ends: Floats,
) -> None:
    for f in range(len(scale)):
        table[_ROOM, f] = 0.0
        old, now = before[i, f], rows[i, f]
        if prices[f] == 0 or np.isnan(old):
            continue
        low, high = (ends[0, i, f], ends[1, i, f]) if len(ends) else reach(rules, f, old)
        gain, goal, price = 0.0, now, prices[f] / scale[f]
        if rules.levels[f]:
            for level in range(int(low), int(high) + 1):
                more = slopes[i, first[f] + level] - slopes[i, first[f] + int(now)]
                if more > gain and (rules.permitted[f, level] or level == old):
                    gain, goal = more, float(level)
            room, price = 1.0, price if now == old else _FREE
        else:
            slope = slopes[i, first[f]]
            gain, goal = abs(slope) / scale[f], high if slope > 0 else low
            if (now - old) * slope < 0:
                goal, price = old, _FREE
            room = abs(goal - now)
        if gain * scale[f] > 1e-9:
            table[_GAIN, f], table[_PRICE, f], table[_ROOM, f] = gain, price, room
            table[_STEP, f], table[_GOAL, f] = rules.step[f], goal
            table[_FRESH, f] = fee * prices[f] if now == old else 0.0


@compiled
def _plan_purchases(
    table: Floats, order: Ints, need: float, slots: int, by_ratio: bool
) -> tuple[int, bool]:
    """Fill `order` and the amounts. Gives the plan's length, and whether it covers the need.

    Take features greedily without overshooting, and at each stage price every way of finishing
    with one more feature. When `slots` are few, the largest gains may be needed, not the cheapest.
    """
    features = table.shape[1]
    for f in range(features):
        table[_LEFT, f] = table[_ROOM, f]
    total, best_total, best_stage, best_feature, best_amount = 0.0, np.inf, -1, -1, 0.0
    stage = 0
    while need > 1e-12 and total < best_total:
        pick, pick_amount, pick_merit = -1, 0.0, 0.0
        for f in range(features):
            if table[_LEFT, f] <= 0 or (slots <= 0 and table[_FRESH, f]):
                continue
            step = table[_STEP, f]
            over = under = need / table[_GAIN, f]
            if step > 0:
                over, under = np.ceil(over / step) * step, np.floor(under / step) * step
            finished = total + over * table[_PRICE, f] + table[_FRESH, f]
            if over <= table[_LEFT, f] + 1e-9 and finished < best_total:
                best_total, best_stage, best_feature, best_amount = finished, stage, f, over
            under = min(under, table[_LEFT, f])
            merit = table[_GAIN, f] * (1 / table[_PRICE, f] if by_ratio else under)
            if under > 0 and merit > pick_merit:
                pick, pick_amount, pick_merit = f, under, merit
        if pick < 0:
            break
        order[stage], table[_AMOUNT, pick], table[_LEFT, pick] = pick, pick_amount, 0.0
        total += pick_amount * table[_PRICE, pick] + table[_FRESH, pick]
        need -= pick_amount * table[_GAIN, pick]
        slots -= int(table[_FRESH, pick] > 0)
        stage += 1
    if best_stage < 0:
        return stage, False
    order[best_stage], table[_AMOUNT, best_feature] = best_feature, best_amount
    return best_stage + 1, True


@compiled
def _list_sales(
    rules: Rules,
    scale: Floats,
    prices: Floats,
    first: Ints,
    before: Floats,
    rows: Floats,
    slopes: Floats,
    i: int,
    table: Floats,
) -> None:
    """As for purchases, but the gain is what undoing a change would lose."""
    for f in range(len(scale)):
        table[_ROOM, f] = 0.0
        old, now = before[i, f], rows[i, f]
        if prices[f] > 0 and abs(now - old) > 0:
            if rules.levels[f]:
                loss = slopes[i, first[f] + int(now)] - slopes[i, first[f] + int(old)]
                table[_GAIN, f], table[_ROOM, f] = loss, 1.0
            else:
                loss = slopes[i, first[f]] * np.sign(now - old) / scale[f]
                table[_GAIN, f], table[_ROOM, f] = loss, abs(now - old)
            table[_PRICE, f], table[_STEP, f] = prices[f] / scale[f], rules.step[f]
            table[_GOAL, f] = old


@compiled
def _plan_sales(table: Floats, order: Ints, spare: float) -> int:
    """Undo the changes that gain least for their cost, as far as `spare` allows."""
    features, stage = table.shape[1], 0
    for f in range(features):
        table[_LEFT, f] = table[_ROOM, f]
    while spare > 1e-12:
        pick = -1
        for f in range(features):
            if table[_LEFT, f] > 0 and (
                pick < 0
                or table[_GAIN, f] * table[_PRICE, pick] < table[_GAIN, pick] * table[_PRICE, f]
            ):
                pick = f
        if pick < 0:
            break
        amount, loss, step = table[_LEFT, pick], table[_GAIN, pick], table[_STEP, pick]
        if amount * loss > spare:
            amount = np.floor(spare / loss / step) * step if step > 0 else spare / loss
        table[_LEFT, pick] = 0.0
        if amount > 0:
            order[stage], table[_AMOUNT, pick] = pick, amount
            spare, stage = spare - amount * loss, stage + 1
    return stage
