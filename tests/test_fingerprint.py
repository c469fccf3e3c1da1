import subprocess
import sys
import threading
import types

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier

import abm_recourse as ar
from abm_recourse.fingerprint import Fingerprints

CODE = """
import dataclasses, enum, functools
import numpy as np, pandas as pd, torch
import abm_recourse as ar

RATE = 0.11
TABLE = pd.DataFrame({"x": [0.12], "y": ["a"]})
NAMES = {"a", "b", "c13"}

class Mood(enum.Enum):
    calm = 0.14

@dataclasses.dataclass
class Options:
    weight: float = 0.15

OPTIONS = Options()

@functools.lru_cache
def cached():
    return 0.16

def helper(x, scale=0.17, *, shift=0.18):
    return helper(x - 1) if x else sum(RATE * y for y in [scale, shift, cached()])

def make(level):
    return lambda: level

closure, partial = make(0.19), functools.partial(helper, scale=0.20)

@torch.no_grad()
def decorated():
    return 0.21

class Base(ar.Individual):
    floor = 0.22

    @property
    def limit(self):
        return 0.23

class Mine(Base):
    def request(self):
        import my_rules
        used = helper(1), closure(), partial(0), decorated(), TABLE, NAMES, OPTIONS, Mood.calm
        return super().request() and np.min(used[0]) < 0.24 and my_rules.strict()

class Advice(ar.generators.Wachter):
    extra: float = 0.25

    def twist(self):
        return 0.26

def unused():
    return 0.99

scenario = ar.Scenario(individual=Mine, generator=Advice())
"""
RULES = "def strict():\n    return 0.27\n"


@pytest.fixture
def digest(monkeypatch):
    def of(old="", new=""):
        for name, code in (("my_rules", RULES), ("my_study", CODE)):
            monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
            exec(code.replace(old, new), vars(module))
        fingerprints = Fingerprints()
        found = fingerprints(module.scenario)
        assert not fingerprints.opaque and fingerprints.modules == {"my_rules", "my_study"}
        return found

    return of


@pytest.mark.parametrize("number", range(11, 28))
def test_every_edit_that_the_code_can_feel_changes_the_digest(digest, number):
    assert digest(str(number), "98") != digest()


def test_the_same_code_has_the_same_digest_wherever_it_stands(digest):
    assert digest() == digest() == digest("0.99", "0.98") == digest("\nRATE", "\n\n# note\nRATE")


def test_fitted_models_count_by_their_weights():
    rows = np.random.default_rng(0).normal(size=(40, 2))

    def forest(seed):
        return RandomForestClassifier(3, random_state=0).fit(rows + seed, rows[:, 0] > 0)

    def network(seed):
        layer = torch.nn.Linear(2, 1)
        layer.load_state_dict({"weight": torch.ones(1, 2), "bias": torch.tensor([seed])})
        return torch.nn.Sequential(layer, torch.nn.ReLU())

    for make in (forest, network):
        first, same, other = (Fingerprints()(ar.classifiers.parse(make(x))) for x in (0, 0, 1))
        assert first == same != other


def test_a_type_that_restates_a_default_differs_from_one_that_inherits():
    kinds = [{"share": 0.5}, {"share": 0.5, "uptake": 0.5}]
    first, second = (Fingerprints()(ar.Behaviour(uptake=1, types={"a": kind})) for kind in kinds)
    assert first != second


def reads_a_file(model):
    return float(open("rate.txt").read())  # noqa: PTH123


@pytest.mark.parametrize("value", [threading.Lock(), reads_a_file])
def test_what_cannot_be_read_never_matches_another_study(value):
    first, second = Fingerprints(), Fingerprints()
    assert first([value]) == first([value]) != second([value]) and first.opaque


def test_a_held_function_that_cannot_be_read_still_equals_itself():
    parse = ar.classifiers.parse
    assert parse(reads_a_file) == parse(reads_a_file) != parse(lambda model: reads_a_file(model))


def test_a_table_counts_by_its_values_types_and_labels_and_not_by_its_layout():
    table = pd.DataFrame({"x": [1, 2], "y": [3, 4], "z": ["a", "b"], "odd": [[1], "1"]})
    levels = pd.CategoricalDtype
    others = [
        table.assign(x=[2, 1]),
        table.assign(z=["a", None]),
        table.assign(odd=[[1], 1]),
        table.assign(odd=["1", 1]),
        table.assign(odd=[1, "1"]),
        table.astype({"x": "int32"}),
        table.astype({"z": levels(["a", "b"])}),
        table.astype({"z": levels(["b", "a"])}),
        table.astype({"z": levels(["a", "b"], ordered=True)}),
        table.rename(columns={"x": "w"}),
        table.set_axis([5, 6]),
        table.rename_axis("person"),
        table.set_index(["x", "y"]),
        table.assign(x=pd.cut(table.x, 2)),
    ]
    fingerprints = Fingerprints()
    assert len({fingerprints(each) for each in (table, *others)}) == 1 + len(others)
    pieced = pd.concat([pd.concat([table[name]] * 2).iloc[2:] for name in table], axis=1)
    assert fingerprints(pieced) == fingerprints(table) and not fingerprints.opaque


@pytest.mark.slow
def test_a_frame_has_the_same_digest_in_another_process_which_loads_no_torch():
    code = """
import sys, pandas as pd, abm_recourse as ar
frame = pd.DataFrame({"x": [1.5, 2.5, 4, 8] * 5, "y": ["good", "bad"] * 10})
digest = ar.data.from_frame(frame, target="y", favourable="good").digest()
"""
    exec(code, here := {})
    code += "print(digest, 'torch' in sys.modules)"
    there = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert there.stdout.split() == [here["digest"], "False"]
