"""The manual's examples run, its scenario files load, its links hold and its tables are whole."""

import importlib
import inspect
import pkgutil
import re
import runpy
import shlex
import sys
import tomllib
import types
from collections import Counter
from pathlib import Path

import pytest
import tomlkit
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app
from abm_recourse.settings import Settings
from abm_recourse.simulation.measures import catalogue, twin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
ANALYST = ROOT / "docs" / "guides" / "analyst.md"
TABLES = runpy.run_path(ROOT / "docs" / "tables.py")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def name(page):
    return page.stem


@pytest.fixture
def script(tmp_path, monkeypatch):
    """The globals of a user's script in an empty folder. No study of theirs may lose a run."""
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    yield vars(module)
    failed = [x.failures for x in vars(module).values() if isinstance(x, ar.Results)]
    assert all(table.empty for table in failed), failed


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page != ANALYST], ids=name
)
@pytest.mark.slow
def test_examples_run(page, script):
    for code in blocks(page, "python"):
        exec(compile(code, str(page), "exec"), script)


@pytest.mark.slow
def test_the_analysts_guide_runs_from_the_spreadsheet_to_the_letter(script):
    guide = ANALYST.read_text("utf-8")
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", guide, re.S | re.M):
        if language == "python":
            exec(compile(text, str(ANALYST), "exec"), script)
        elif language == "toml":
            draft = tomlkit.parse(Path("loans.toml").read_text("utf-8"))
            for table, edits in tomllib.loads(text).items():
                assert table == "pilot" or edits.keys() <= draft[table].keys()
                draft.setdefault(table, {}).update(edits)
            draft["steps"], draft["decide"]["runs"] = 3, 80  # or the test would take ten minutes
            Path("loans.toml").write_text(tomlkit.dumps(draft), "utf-8")
        else:
            for line in text.splitlines():
                ran = CliRunner().invoke(app, shlex.split(line)[1:])
                assert ran.exit_code == 0, ran.output
    results = ar.load("results/loans")
    assert results.break_even("profit").seeds[0] == 5 and results.funnel().size
    assert not any(cell["placeholders"] for cell in results.manifest["cells"])
    assert ar.load("results/loans-decision").best
    assert len(ar.load("results/loans-pilot/learned").unknowns) == 2


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=name)
def test_scenario_files_load(page, tmp_path):
    for text in blocks(page, "toml"):
        (tmp_path / "study.toml").write_text(text, "utf-8")
        study = ar.Study.from_file(tmp_path / "study.toml")
        assert study.scenario.steps == tomllib.loads(text).get("steps", 20)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]


def package_classes():
    names = [x.name for x in pkgutil.walk_packages(ar.__path__, "abm_recourse.")]
    modules = [importlib.import_module(x) for x in names if not x.endswith("__main__")]
    found = (x for module in modules for x in vars(module).values() if inspect.isclass(x))
    return {x for x in found if x.__module__.startswith("abm_recourse.")}


def requested(kind):
    """What the manual's generated tables of this kind are made from."""
    requests = [x for page in PAGES for x in TABLES["REQUEST"].findall(page.read_text("utf-8"))]
    return [pkgutil.resolve_name(f"abm_recourse.{x[2]}") for x in requests if x[1] == kind]


def test_every_setting_is_described_in_a_generated_table():
    tabled = requested("settings")
    tabled += [part for family in requested("kinds") for part in family.kinds().values()]
    every = {x for x in package_classes() if issubclass(x, Settings) and x.model_fields}
    # A base class is shown through its children, which may be the ones to describe its keys.
    bases = {base for x in every for base in x.__mro__[1:]}
    # These wrap a user's function, share another's keys, or are no user's to set.
    inner = {"AdviceFunction", "ScoringFunction", "PersonType", "ShallowTrees"}
    shown = {x for x in every - bases if x.__name__ not in inner} | (every & set(tabled))
    undescribed = {
        f"{x.__name__}.{k}" for x in shown for k in x.model_fields.keys() - x.descriptions()
    }
    assert sorted(undescribed | {x.__name__ for x in shown - set(tabled)}) == []


def test_every_metric_is_in_a_generated_table():
    every = [*twin.METRICS, *(x for measure in catalogue.MEASURES for x in measure.metrics)]
    tabled = {x.name for module in requested("metrics") for x in TABLES["metrics_of"](module)}
    assert [x.name for x in every if x.name not in tabled or not x.meaning] == []


def test_the_reference_tables_are_those_that_make_docs_writes():
    texts = {page: page.read_text("utf-8") for page in PAGES}
    assert [name(page) for page, text in texts.items() if TABLES["filled"](text) != text] == []


def test_no_two_classes_share_a_name():
    names = Counter(x.__name__ for x in package_classes())
    assert sorted(name for name, count in names.items() if count > 1) == []
