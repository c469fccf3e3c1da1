"""The manual's examples run, its scenario files load, and its links lead somewhere."""

import re
import runpy
import shlex
import sys
import tomllib
import types
from pathlib import Path

import pytest
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def name(page):
    return page.stem


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
@pytest.mark.slow
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    for code in blocks(page, "python"):
        exec(compile(code, str(page), "exec"), vars(script))
    failed = [x.failures for x in vars(script).values() if isinstance(x, ar.Results)]
    assert all(table.empty for table in failed), failed


@pytest.mark.slow
def test_the_analysts_guide_runs_from_the_spreadsheet_to_the_letter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide = (ROOT / "docs" / "guides" / "analyst.md").read_text("utf-8")
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", guide, re.S | re.M):
        if language == "python":
            exec(text, {})
        elif language == "toml":
            Path("loans.toml").write_text(text, "utf-8")
        else:
            for line in text.splitlines():
                ran = CliRunner().invoke(app, shlex.split(line)[1:])
                assert ran.exit_code == 0, ran.output
    assert ar.load("results/loans").break_even("profit").seeds[0] == 5
    assert ar.load("results/loans-decision").best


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


def test_every_setting_and_metric_is_documented():
    manual = " ".join(page.read_text("utf-8") for page in PAGES)
    kinds = ar.generators.Generator.kinds() | ar.classifiers.Classifier.kinds()
    parts = [kind for kind in kinds.values() if kind.__module__.startswith("abm_recourse.")]
    tables = [ar.Scenario, ar.Behaviour, ar.Policy, ar.Population, ar.Metrics, ar.data.Data]
    keys = {key for settings in (*tables, *parts) for key in settings.model_fields}
    model = ar.RecourseModel(ar.Scenario(data=ar.data.load("lending", size=50)), 0)
    columns = model.datacollector.get_model_vars_dataframe().columns
    keys |= {column.partition(".")[0].removesuffix("_unfavourable") for column in columns}
    assert sorted(key for key in keys if not re.search(rf"[`\[(]{key}\b", manual)) == []


def test_the_reference_tables_are_those_that_make_docs_writes():
    filled = runpy.run_path(ROOT / "docs" / "tables.py")["filled"]
    texts = {page: page.read_text("utf-8") for page in PAGES}
    assert [name(page) for page, text in texts.items() if filled(text) != text] == []
