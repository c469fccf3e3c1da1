"""The cheapest advice from an XGBoost model, by a mixed-integer programme after Mišić (2020).

It reads the booster's own dump, and shares no code with the generator `trees`.
"""

import json
from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from abm_recourse.generators.problem import SAFE


class Programme:
    """One person's. Leaves that cost more than `ceiling` to reach are left out.

    There is a variable for each leaf, for passing each cut point, and for taking each level.
    """

    def __init__(self, problem, row, ceiling):
        self.problem, self.row, self.ceiling = problem, row, ceiling
        self.low, self.high = (ends[0] for ends in problem.schema.box(row[None]))
        self.variables, self.rules, self.gains = {}, [], {}
        self.own = 0.0  # the sum of the person's own leaves
        booster = problem.classifier.model.get_booster()
        self.sign = 1 if problem.classifier.favourable[1] else -1
        if not hasattr(booster, "dumped"):
            booster.dumped = [json.loads(tree) for tree in booster.get_dump(dump_format="json")]
        for tree in booster.dumped:
            self.rules.append((dict.fromkeys(self.leaves(tree, {}, True), 1), 1, 1))

    def variable(self, *key):
        return self.variables.setdefault(key, len(self.variables))

    def crossing(self, f, cut):
        """The cost of reaching the other side of `value < cut`."""
        own, step = self.row[f], self.problem.schema.rules.step[f]
        up = np.float32(own) < cut
        change = abs(cut - own)
        if step:
            change = step * (np.ceil(change / step) if up else np.floor(change / step) + 1)
        goal = own + change if up else own - change
        while step and goal in self.problem.schema.features[f].codes:
            goal += step if up else -step
        if self.low[f] == self.high[f] or not self.low[f] <= goal <= self.high[f]:
            return np.inf
        return abs(goal - own) * self.problem.encoding.prices[f] / self.problem.encoding.scale[f]

    def leaves(self, node, spent, is_own):
        """The variables of the leaves below a node. `spent` is by feature, on the way here."""
        if "leaf" in node:
            leaf = self.variable("leaf", len(self.variables))
            self.gains[leaf] = self.sign * node["leaf"]
            self.own += self.sign * node["leaf"] * is_own
            return [leaf]
        f, cut = self.problem.schema.index(node["split"]), node["split_condition"]
        own, children = self.row[f], {child["nodeid"]: child for child in node["children"]}
        if np.isnan(own):
            return self.leaves(children[node["missing"]], spent, is_own)
        if isinstance(cut, list):
            yes = own in cut
            levels = np.flatnonzero(self.problem.schema.rules.permitted[f])
            across = [x for x in levels if self.low[f] <= x <= self.high[f] and (x in cut) != yes]
            cost = self.problem.encoding.prices[f] if across else np.inf
            keys = [("level", f, level) for level in across]
        else:
            cut = float(np.float32(cut))
            yes, cost = np.float32(own) < cut, self.crossing(f, cut)
            keys = [("cut", f, yes, cost)]
        stay, leave = (children[node[key]] for key in (("yes", "no") if yes else ("no", "yes")))
        near = self.leaves(stay, spent, is_own)
        further = spent | {f: max(spent.get(f, 0), cost)}
        if cost == np.inf or sum(further.values()) > self.ceiling:
            far, keys = [], keys if cost < np.inf and cost <= self.ceiling else []
        else:
            far = self.leaves(leave, further, False)
        crossed = [self.variable(*key) for key in keys]
        if crossed:
            self.rules.append((dict.fromkeys(near + crossed, 1), -np.inf, 1))
        if far:
            self.rules.append((dict.fromkeys(far, 1) | dict.fromkeys(crossed, -1), -np.inf, 0))
        return near + far

    def solve(self, seconds):
        """The best cost found and a lower bound. Both are infinite if there is no advice."""
        costs, whole = np.zeros((2, len(self.variables)))
        chains, firsts = defaultdict(list), defaultdict(list)
        for (kind, *key), at in self.variables.items():
            whole[at] = kind != "leaf"
            if kind == "level":
                costs[at] = self.problem.encoding.prices[key[0]]
                firsts[key[0]].append(at)
            elif kind == "cut":
                chains[key[0], key[1]].append((key[2], at))
        rules = list(self.rules)
        for (f, _), chain in chains.items():  # to pass a cut point is to pass all nearer ones
            sizes, order = zip(*sorted(chain), strict=True)
            costs[list(order)] = np.diff(sizes, prepend=0)
            rules += [({near: -1, far: 1}, -np.inf, 0) for near, far in pairwise(order)]
            firsts[f].append(order[0])
        rules += [(dict.fromkeys(ways, 1), -np.inf, 1) for ways in firsts.values()]
        need = self.own + SAFE - self.problem.margin(self.row[None])[0]
        rules.append(({at: 1e3 * gain for at, gain in self.gains.items()}, 1e3 * need, np.inf))
        terms, lower, upper = zip(*rules, strict=True)
        entries = [(i, at, x) for i, own in enumerate(terms) for at, x in own.items()]
        i, at, x = zip(*entries, strict=True)
        matrix = coo_array((x, (i, at)), shape=(len(rules), len(costs)))
        result = milp(
            costs,
            constraints=LinearConstraint(matrix, lower, upper),
            integrality=whole,
            bounds=Bounds(0, 1),
            options={"time_limit": seconds, "mip_rel_gap": 1e-3},
        )
        if result.status == 2:
            return np.inf, np.inf
        bound = result.mip_dual_bound if result.mip_dual_bound is not None else 0.0
        return (np.inf if result.fun is None else result.fun), max(bound, 0.0)
