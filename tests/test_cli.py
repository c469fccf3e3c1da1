import errno
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import psutil
import pytest
from studies import tiny
from typer.testing import CliRunner

import abm_recourse as ar
from abm_recourse.classifiers import Logistic
from abm_recourse.cli import app
from abm_recourse.views import demo

DATA = '[data]\npath = "loans.csv"\ntarget = "repaid"\nfavourable = 1\n'


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.write_loans(tmp_path / "loans.csv")
    return tmp_path


@pytest.fixture
def brief_report(monkeypatch):
    """Drawing takes seconds, and has tests of its own."""

    def write(page, path):
        path.write_text(page.as_text())
        return path

    monkeypatch.setattr("abm_recourse.views.page.render.Page.write", write)


def test_help_loads_nothing_heavy():
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
    script += "from abm_recourse.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True)
    assert done.returncode == 0 and "dashboard" in done.stdout
    heavy = {"torch", "numpy", "pandas", "pydantic", "solara", "dask", "matplotlib"}
    assert "typer" in done.stderr.split() and not heavy & set(done.stderr.split())
    assert command("--version").stdout == f"abm-recourse {ar.__version__}\n"


@pytest.mark.parametrize(("kind", "generator"), [("forest", "trees"), ("logistic", "wachter")])
def test_init_chooses_the_generator_for_the_classifier(kind, generator):
    command("init", "loans.csv", "--target", "repaid", "--favourable", 1, "--classifier", kind)
    scenario = ar.Study.from_file("loans.toml").scenario
    assert (scenario.classifier.kind, scenario.generator.kind) == (kind, generator)


def test_init_then_run_then_report(folder, brief_report):
    path = folder / "loans.csv"
    path.write_text(path.read_text().replace(",", "\t").replace("savings", "[bold]:smile:[/x]"))
    init = ("init", "loans.csv", "--target", "repaid", "--favourable", 1, "--separator", r"\t")
    started = command(*init, "--mutable", "debt", "--closed")
    assert started.exit_code == 0 and "[bold]:smile:[/x]" in started.stdout
    assert ar.Study.from_file("loans.toml").scenario.data.mutable == ("debt",)

    edited = (folder / "loans.toml").read_text().replace("steps = 12", "steps = 1")
    (folder / "loans.toml").write_text(edited)
    again = command(*init)
    assert again.exit_code == 2 and "loans.toml" in again.stderr
    assert (folder / "loans.toml").read_text() == edited

    ran, report = command("run", "loans.toml", "--seeds", 1), folder / "results/loans/report.html"
    findings = ar.load("results/loans").findings()
    assert ran.exit_code == 0 and ran.stdout.startswith(findings) and "7/7" in ran.stderr
    report.unlink()
    assert command("report", "results/loans").exit_code == 0 and report.read_text() == findings
    assert "7 of 7" in command("run", "loans.toml", "--seeds", 1).stderr


def test_the_demo_ends_in_findings_a_plot_and_a_report(folder, monkeypatch, brief_report):
    metrics = ["profit", "domain_excess"]
    smaller = {"data.size": 100, "population.entrants": 50, "steps": 1, "metrics": metrics}
    small = demo.scenario().updated(smaller)
    monkeypatch.setattr(demo, "scenario", lambda: small)
    ran = command("demo", "--seeds", 2, "--workers", 1)
    assert ran.exit_code == 0 and ran.stdout.startswith(ar.load("results/demo").findings())
    assert (folder / "results/demo/uptake.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "results/demo/report.html").exists()


def test_a_setting_without_effect_gets_one_plain_warning(folder, brief_report):
    sweep = '[vary]\n"generator.distance" = [5, 50]\n'
    (folder / "study.toml").write_text(f'steps = 0\nclassifier = "logistic"\n{DATA}{sweep}')
    with warnings.catch_warnings(action="default"):
        ran = command("run", "study.toml", "--seeds", 1)
    (said,) = [line for line in ran.stderr.splitlines() if "distance" in line]
    assert said.startswith("Warning: wachter: distance") and "optimiser" in said
    assert ran.exit_code == 0


def test_a_failed_run_exits_1_with_its_cause(folder, monkeypatch, brief_report):
    fit = Logistic.fit

    def fragile(self, training, previous=None):
        if len(training.dataset.people.rows) == 50:
            raise MemoryError("[red]too much")
        return fit(self, training, previous)

    monkeypatch.setattr(Logistic, "fit", fragile)
    study = ar.Study(tiny.scenario(), {"data.size": [50, 60]}, seeds=1)
    (folder / "study.toml").write_text(study.to_toml())
    ran = command("run", "study.toml", "--out", "out")
    assert ran.exit_code == 1 and "seed 0: MemoryError: [red]too much" in " ".join(
        ran.stdout.split()
    )
    assert (folder / "out/report.html").exists()


@pytest.mark.parametrize("arguments", ["report out", "run study.toml --out out"])
def test_a_report_that_cannot_be_written_exits_1(folder, monkeypatch, arguments):
    study = tiny.study([1], seeds=1, steps=0)
    (folder / "study.toml").write_text(study.to_toml())
    study.run("out")
    replace = Path.replace

    def full_disk(partial, final):
        if final.name == "report.html":
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(partial, final)

    monkeypatch.setattr(Path, "replace", full_disk)
    ran = command(*arguments.split())
    assert ran.exit_code == 1 and "report.html: No space left on device" in ran.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "study.toml"),
        ("steps = = 1", "TOML"),
        (DATA.replace("loans", "lost"), "lost.csv"),
        (DATA + 'immutable = ["agee"]', "'age'"),
        ("seed = 3", "'seeds'"),
        ("[behaviour]\nuptak = 1", "'uptake'"),
        (DATA.replace("loans", "same"), "repaid"),
        (DATA.replace("= 1", '= "yes"'), "'yes'"),
        ("[behaviour]\nuptake = 1.5", "behaviour.uptake"),
        ("[vary]\nbehaviour.uptake = [0, 1.5]", "1.5"),
        (DATA.replace("loans", "one") + 'immutable = ["x"]', "immutable"),
        ("seeds = 30_000", "30,000"),
    ],
)
def test_a_mistake_exits_2_with_one_message_before_any_work(folder, text, message):
    for name, classes in (("same.csv", 1), ("one.csv", 2)):
        rows = (f"{x % 7 / 2},{int(x % classes == 0)}\n" for x in range(40))
        (folder / name).write_text("x,repaid\n" + "".join(rows))
    if text:
        (folder / "study.toml").write_text(text)
    ran = command("run", "study.toml")
    assert ran.exit_code == 2 and message in ran.stderr
    assert len(ran.stderr.splitlines()) == 1 and not ran.stdout
    assert not (folder / "results").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report .", "Error"),
        ("demo --out . --workers 1", "loans.csv"),
        ("demo --workers 999", "256"),
        ("run loans.csv", "abm-recourse init loans.csv"),
        ("init loans.csv --target repayd --favourable 1", "'repaid'"),
        ("init loans.csv --target repaid --favourable 1 --classifier boost", "'boosting'"),
        ("dashboard lost.toml --port 0", "lost.toml"),
    ],
)
def test_the_other_commands_refuse_mistakes_alike(folder, arguments, message):
    ran = command(*arguments.split())
    assert ran.exit_code == 2 and message in ran.stderr and len(ran.stderr.splitlines()) == 1
    assert [path.name for path in folder.iterdir()] == ["loans.csv"]


@pytest.mark.slow
def test_ctrl_c_stops_the_workers_cleanly_and_the_study_resumes(folder):
    (folder / "study.toml").write_text(tiny.study(seeds=5_000).to_toml())
    arguments = [sys.executable, "-m", "abm_recourse.cli", "run", "study.toml", "--workers", "2"]
    process = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        while len(list(folder.glob("results/study/runs/*.zip"))) < 4:
            assert process.poll() is None
            time.sleep(0.02)
        second = command("run", "study.toml")
        children = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        errors = process.communicate(timeout=60)[1]  # ends once no child holds the pipe
    finally:
        process.kill()
    assert second.exit_code == 2 and "results/study" in second.stderr
    assert process.returncode == 130 and "Traceback" not in errors
    assert len(children) >= 2 and "Warning" not in errors

    results, jobs = tiny.run_counting(tiny.study(), folder / "results/study")
    assert jobs < 6
    tiny.assert_same(results, tiny.study().run())
