"""A results folder of format 1 opens, whole, in every version. Never rewrite the two here.

The settings of `format_1_preset/` name a generator's preset, and it has the metric `default_rate`.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import abm_recourse as ar

STORED = Path(__file__).with_name("format_1")
BOTH = [STORED, STORED.with_name("format_1_preset")]


@pytest.fixture
def results(tmp_path):
    return ar.load(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize(
    "name", ["metrics", "effects", "features", "groups", "calibration", "timings"]
)
@pytest.mark.parametrize("folder", BOTH, ids=lambda path: path.name)
def test_each_table_holds_what_was_written(folder, name):
    results = ar.load(folder)
    written = pd.read_csv(folder / f"{name}.csv", dtype={"class": str})
    assert len(written) > 0
    read = getattr(results, name)[list(written)]
    pd.testing.assert_frame_equal(read.astype(written.dtypes), written)


@pytest.mark.parametrize("folder", BOTH, ids=lambda path: path.name)
def test_the_ledger_holds_what_was_written(folder):
    results = ar.load(folder)
    written = pd.read_parquet(folder / "ledger.parquet")
    order = [*results.varied, "seed", "step", "person"]
    ours, theirs = (x.sort_values(order, ignore_index=True) for x in (results.ledger, written))
    assert len(written) > 0
    pd.testing.assert_frame_equal(ours[list(written)], theirs, check_categorical=False)


def test_answers_panel_and_report_need_nothing_else(results, tmp_path):
    written = pd.read_csv(STORED / "effects.csv").query("step == 2 and metric == 'domain_mmd'")
    assert results.curve("domain_mmd").effect.tolist() == pytest.approx(written.effect.tolist())
    assert len(results.panel({"behaviour.uptake": 1})) == 3 * 40
    assert results.verdict.kind == "too_few_runs" and "%" in results.findings()
    assert "<svg" in results.report(tmp_path / "report.html").read_text("utf-8")


def test_its_study_can_be_run_again(results, tmp_path):
    (tmp_path / "study.toml").write_text(results.manifest["toml"], "utf-8")
    again = ar.Study.from_file(tmp_path / "study.toml").run(results.path)
    assert again.failures.empty and again.cells == results.cells


def test_a_folder_whose_settings_name_a_preset_gives_its_answers_and_report(tmp_path):
    results = ar.load(BOTH[1])
    assert results.cells == [{"generator.preset": x} for x in ("default", "published")]
    written = pd.read_csv(BOTH[1] / "effects.csv").query("step == 1 and metric == 'default_rate'")
    columns = ["effect", "low", "high"]
    assert results.curve("default_rate")[columns].to_numpy() == pytest.approx(
        written[columns].values
    )
    assert results.table(["default_rate"]).iloc[:, 1].str.contains("%").all()
    page = results.report(tmp_path / "report.html").read_text("utf-8")
    assert "%" in results.findings() and "<svg" in page and "preset published" in page
    assert ar.load(results.save(tmp_path / "copy")).metrics.equals(results.metrics)
