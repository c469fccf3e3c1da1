"""What a release promises: its names, arguments, keys, flags and columns.

`public_surface.txt` has one to a line. Running this file adds new ones. None may ever be changed or
removed.
"""

import inspect
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer.main
from pydantic import BaseModel

import abm_recourse as ar
from abm_recourse import cli
from abm_recourse.data.long_table import LongTable
from abm_recourse.generators.base import REASONS
from abm_recourse.generators.terms import Point
from abm_recourse.settings import plain
from abm_recourse.simulation.measures.catalogue import MEASURES
from abm_recourse.simulation.people.individual import STATES
from abm_recourse.simulation.promises.outcomes import Outcome
from abm_recourse.studies import thesis
from abm_recourse.views import dashboard

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = [ar, ar.data, ar.classifiers, ar.generators, ar.plots, ar.testing, thesis, dashboard]
TABLES = "metrics effects features groups calibration timings failures ledger advice".split()  # noqa: SIM905
MADE_BY_THE_FRAMEWORK = "Advice Choice Individual Institution Problem Results Training".split()  # noqa: SIM905
DECISION_TABLES = "policies comparison levers sensitivity regions fresh failures"
CHECKED = "rejected auc asked advised features flags advice rules scenario"
GROUND = "start movable prices favourable encode tensor by_column problem classifier"
# Of these classes only the documented members are public; of the others, all without an underscore.
DOCUMENTED = {
    "Scenario": "updated to_dict",
    "Data": "rows rules",
    "RecourseModel": "step change frame individuals ledger.frame institution.classifier.score "
    "outcomes people.rows now running control seed config datacollector",
    "Institution": "accept should_retrain",
    "Generator": "propose check kinds",
    "GradientGenerator": "recipe",
    **dict.fromkeys(("Roar", "Probe", "Claproar", "Gravitational"), "published"),
    "Recipe": "",
    "Training": "rows labels encoding seed step device",
    "Fitted": "logits score",
    "Differentiable": "forward",
    "Classifier": "fit kinds differentiable linear retrainable",
    "Problem": "rows people step movers margin enforce uniform normal encoding.cost "
    "encoding.encode encoding.scale schema.names schema.mutable schema.box schema.frame "
    "schema.numeric reference.rows reference.favourable reference.once",
}


def arguments(path, function):
    """A line for each argument, with its place, so that one more at the end is an addition."""
    yield path
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        where = place if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "keyword"
        default = "" if parameter.default is parameter.empty else f"={plain(parameter.default)!r}"
        yield f"{path}({where}: {parameter.name}{default})"


def member(path, value):
    return arguments(path, value) if inspect.isroutine(value) and callable(value) else [path]


def names(examples):
    for module in MODULES:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            path = path.replace("abm_recourse", "ar").replace("views.plots", "plots")
            if not inspect.isclass(value) or issubclass(value, Exception):
                yield from member(path, value)
                continue
            if issubclass(value, BaseModel):
                yield path
                for key, field in value.model_fields.items():
                    default = field.get_default(call_default_factory=True)
                    simple = not field.is_required() and not isinstance(default, BaseModel)
                    yield f"{path}: {key}" + (f" = {plain(default)!r}" if simple else "")
            elif name in MADE_BY_THE_FRAMEWORK:
                yield path
            else:
                yield from arguments(path, value)
            own = [] if issubclass(value, BaseModel) else [x for x in vars(value) if x[0] != "_"]
            for dotted in DOCUMENTED.get(name, " ".join(own)).split():
                found = examples.get(name, value)
                for part in dotted.split("."):
                    found = getattr(found, part)
                yield from member(f"{path}.{dotted}", found)


def surface():
    examples = {}

    class Trainee(ar.classifiers.Logistic):
        def fit(self, training, previous=None):
            examples["Training"] = training
            return super().fit(training, previous)

    class Spy(ar.generators.Wachter):
        def propose(self, problem):
            examples["Problem"] = problem
            return super().propose(problem)

        def recipe(self, ground):
            examples["ground"] = ground
            return super().recipe(ground)

    scenario = ar.Scenario(data=ar.data.load("lending", size=100), classifier="logistic", steps=1)
    spies = {"generator": Spy(), "classifier": Trainee()}
    model = ar.RecourseModel(scenario.updated(spies), 0)
    model.run_model()
    yield from names(examples | {"RecourseModel": model})

    ground = examples["ground"]
    point = Point(ground, ground.start)
    for name, given, members in (("ground", ground, GROUND), ("point", point, "x f distance")):
        for part in members.split():
            yield from member(f"{name}.{part}", getattr(given, part))

    for family in (ar.generators.Generator, ar.classifiers.Classifier):
        kinds = family.kinds().items()
        built_in = [kind for kind, part in kinds if part.__module__.startswith("abm_recourse.")]
        yield from (f"{family.__name__.lower()} kind {kind}" for kind in built_in)
    yield from (f"data name {name}" for name in ar.data.source.NAMES)
    yield from (f"outcome {outcome.name}" for outcome in Outcome)
    yield from (f"status {status}" for status in REASONS.values())
    yield from (f"state {state}" for state in STATES)
    for name, command in typer.main.get_command(cli.app).commands.items():
        yield from (f"command {name} {flag}" for option in command.params for flag in option.opts)
    everything = scenario.updated({"truth.chance": "logistic", "money": {"gain": 1, "loss": 1}})
    for measure in MEASURES:
        yield from (f"metric {name}" for name in measure.names(everything, model.dataset))
    results = ar.Study(scenario.updated({"metrics": ["auc"]}), seeds=1).run()
    tables = {name: getattr(results, name) for name in TABLES} | {"panel": results.panel()}
    yield from (f"column {name} {column}" for name, table in tables.items() for column in table)
    yield from (f"manifest {key}" for key in results.manifest)
    yield from answers(everything.updated({"metrics": ["bad_rate"]}), model)


def answers(scenario, model):
    """The documented members of what the functions give back, and the columns of their tables."""
    results = ar.Study(scenario, {"truth.real": [0, 1]}, seeds=2).run()
    question = {"levers": {"institution.margin": [0, 0.1]}, "maximise": "profit"}
    unknowns = {"behaviour.uptake": [0.2, 0.8]}
    choice = ar.Decision(scenario, **question, unknowns=unknowns, runs=60, draws=2).run()
    people = model.frame().assign(repaid=model.outcomes().label)
    months = [people.assign(id=people.index, month=x, debt=people.debt + x) for x in range(5)]
    natural = {"frame": pd.concat(months), "person": "id", "time": "month"}
    backtest = ar.backtest(scenario.updated({"population.natural": natural}))
    given = {
        "ar.Choice": (choice, "best meets_limits " + DECISION_TABLES),
        "check": (ar.check(scenario, 20), CHECKED),
        "backtest": (backtest, "decisions features"),
        "letter": (ar.advise(scenario, 0)[0], "applicant accepted reasons options steps text"),
    }
    tables = {
        "curve": results.curve("bad_rate"),
        "summary": results.summary("bad_rate"),
        "compare": results.compare({"truth.real": 0}, {"truth.real": 1}),
        "break_even": results.break_even("bad_rate"),
        "differences": results.differences,
        "outcomes": model.outcomes(),
        "rules": scenario.data.rules(),
    }
    for name, (answer, members) in given.items():
        for part in members.split():
            yield f"{name}.{part}"
            if isinstance(table := getattr(answer, part), pd.DataFrame):
                tables[f"{name}.{part}"] = table
    yield from (f"column {name} {column}" for name, table in tables.items() for column in table)
    yield from (f"key population.natural.{key}" for key in LongTable.model_fields)


def test_the_public_surface_is_as_pinned():
    pinned, now = set(PINNED.read_text("utf-8").splitlines()), set(surface())
    assert sorted(pinned - now) == [], "a release promised these"
    assert sorted(now - pinned) == [], "pin these, if they are to be kept for good"


@pytest.mark.slow
def test_importing_loads_nothing_heavy():
    code = """
import sys, abm_recourse as ar, abm_recourse.cli
assert not {"torch", "pandas"} & set(sys.modules)
ar.Scenario, ar.Study, ar.RecourseModel
assert not {"solara", "dask", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


if __name__ == "__main__":
    old = PINNED.read_text("utf-8").splitlines() if PINNED.exists() else []
    PINNED.write_text("\n".join(sorted({*old, *surface()})) + "\n", "utf-8")
