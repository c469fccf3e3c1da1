"""Random schemas, and the rules in plain Python, written from their documentation."""

import math

import numpy as np
import pandas as pd

from abm_recourse import data

GRADES = ["d", "c", "b", "a"]


def random_case(seed, ratio=True, size=150):
    """A table with every kind of column, and settings with a random choice of rules."""
    random = np.random.default_rng(seed)

    def maybe(chance=0.5):
        return random.random() < chance

    frame = pd.DataFrame(
        {
            "pay": np.exp(random.normal(1, 1, size)) * 10.0 ** random.integers(-2, 5),
            "owed": random.normal(5, 2, size).round(2),
            "years": random.integers(0, 12, size),
            "age": random.integers(20, 60, size),
            "late": random.poisson(3, size) * (random.random(size) < 0.25),  # its MAD is 0
            "grade": random.choice(GRADES, size),
            "town": random.choice(["x", "y", "z", "w"], size),
            "phone": random.choice(["no", "yes"], size),
            "flag": random.integers(0, 2, size),
            "same": 7.0,
        }
    )
    signal = pd.get_dummies(frame.drop(columns="same"), dtype=float).rank(pct=True) - 0.5
    signal = signal.to_numpy() @ random.normal(0, 1, signal.shape[1])
    frame["good"] = signal + random.normal(0, 0.3, size) > np.median(signal)
    rules = {key: [] for key in ("immutable", "increase_only", "decrease_only")}
    rules |= {key: {} for key in ("bounds", "step", "max_change", "permitted", "cost")}
    rules |= {"ordered": {"grade": GRADES, "phone": ["no", "yes"]}, "ratio": {}, "rises_with": {}}
    if ratio and maybe():
        frame["burden"] = frame.owed / frame.pay
        rules["ratio"]["burden"] = ("owed", "pay")
    if maybe():
        rules["rises_with"]["age"] = random.choice(["years", "owed"]).item()
        if seed % 2:
            rules["rises_with"]["late"] = "age"
    freezing = random.choice([0, 0.25])  # so the list of immutable features is often empty
    for name in frame.columns[:9].drop(list(rules["rises_with"])):
        column = frame[name]
        if name != "owed" and maybe(freezing):
            rules["immutable"].append(name)
            continue
        if name != "town" and maybe(0.4):
            rules[random.choice(["increase_only", "decrease_only"])].append(name)
        if maybe(0.3):
            rules["cost"][name] = random.uniform(0.2, 5)
        if name in ("grade", "town") and maybe():
            rules["permitted"][name] = random.choice(column.unique(), 2, replace=False).tolist()
        if name == "grade" and maybe():
            rules["max_change"][name] = 1
        if name in ("pay", "owed", "years", "age", "late"):
            unit = 1 if column.dtype.kind == "i" else float(f"{column.std() / 5:.1g}")
            if maybe():  # some people start outside these
                rules["bounds"][name] = (column.quantile(0.2), column.quantile(0.9) + unit)
            if maybe():
                rules["step"][name] = unit * int(random.integers(1, 3))
            if maybe(0.4):
                rules["max_change"][name] = unit * random.uniform(2, 8)
    rules["max_features"] = int(random.integers(1, 4)) if maybe() else None
    for name in frame.columns.drop(["good", "same"]):
        if maybe(0.4):
            frame[name] = frame[name].mask(random.random(size) < 0.15)
    rules |= {"codes": {}, "one_hot": {}}
    if seed % 3:
        # One below all amounts, and two among them, which advice must step over.
        rules["codes"] = {"owed": [-9], "years": [4, 5, 99], "pay": [-1], "grade": ["c"]}
        for name, codes in rules["codes"].items():
            frame[name] = frame[name].mask(random.random(size) < 0.1, codes[-1])
    table = frame
    if seed % 4:
        table = _one_hot_town(frame, rules, dropped=["x"] * (seed % 2))
    return frame, rules, data.Data(frame=table, target="good", favourable=True, **rules)


def _one_hot_town(frame, rules, dropped):
    """The table with a column for each town. `frame` and `rules` get our names for them."""
    names = {town: "(other)" if town in dropped else f"in {town}" for town in "wxyz"}
    rules["one_hot"]["town"] = [name for name in names.values() if name != "(other)"]
    if "town" in rules["permitted"]:
        rules["permitted"]["town"] = [names[town] for town in rules["permitted"]["town"]]
    frame["town"] = frame.town.map(names)
    table = frame.drop(columns="town")
    for place, name in enumerate(rules["one_hot"]["town"]):
        table.insert(2 * place, name, (frame.town == name).astype(float).mask(frame.town.isna()))
    return table


def as_person(schema, row):
    return {name: schema.value(f, row[f]) for f, name in enumerate(schema.names)} | {
        name: row[f] for f, name in enumerate(schema.names) if abs(row[f] % 1) > 0
    }


def is_amount(rules, name, value):
    return value is not None and value not in rules.get("codes", {}).get(name, ())


def followed(frame, rules, before, after):
    """What the linked features must be."""
    values = {}
    for _ in range(3):  # once for each link of the longest chain
        now = after | values
        for name, (top, bottom) in rules["ratio"].items():
            known = all(is_amount(rules, x, before[x]) for x in (name, top, bottom))
            moved = (before[top], before[bottom]) != (now[top], now[bottom])
            values[name] = now[top] / now[bottom] if known and moved else before[name]
        for name, source in rules["rises_with"].items():
            known = all(is_amount(rules, x, before[x]) for x in (name, source))
            rise = max(now[source] - before[source], 0) if known else 0
            values[name] = round(before[name] + rise) if known else before[name]
    return values


def faults(frame, rules, before, after):
    """Each rule that the move from `before` to `after` breaks."""
    linked = followed(frame, rules, before, after)
    for name, value in linked.items():
        if after[name] != value and not math.isclose(after[name], value):
            yield f"{name} does not follow"
    moved = [name for name in before if after[name] != before[name] and name not in linked]
    if len(moved) > (rules["max_features"] or math.inf):
        yield "too many features change"
    for name in moved:
        old, new, seen = before[name], after[name], frame[name].dropna()
        seen = seen[~seen.isin(rules.get("codes", {}).get(name, ()))]
        amounts = is_amount(rules, name, old) and is_amount(rules, name, new)
        if not amounts or name in [*rules["immutable"], "same"]:
            yield f"{name} may not change"
            continue
        if isinstance(old, str):
            if new not in rules["permitted"].get(name, set(seen)):
                yield f"{name} takes a level that is not permitted"
            order = rules["ordered"].get(name)
            change = order.index(new) - order.index(old) if order else 0
        else:
            change, (low, high) = new - old, rules["bounds"].get(name, (seen.min(), seen.max()))
            if not min(low, old) - 1e-9 <= new <= max(high, old) + 1e-9:
                yield f"{name} leaves its bounds"
            if (seen % 1 == 0).all() and new % 1:
                yield f"{name} is not whole"
            steps = change / rules["step"].get(name, change)
            if abs(steps - round(steps)) > 1e-6:
                yield f"{name} is off its steps"
        if abs(change) > rules["max_change"].get(name, math.inf) + 1e-9:
            yield f"{name} changes too much"
        if name in rules["increase_only" if change < 0 else "decrease_only"]:
            yield f"{name} goes the wrong way"
