"""The package in a process of its own, as a container or a batch system runs it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import abm_recourse as ar
from abm_recourse.studies.manifest import STUDY
from abm_recourse.studies.temporary import temporary_folder

pytestmark = pytest.mark.slow


def test_it_works_where_neither_the_install_nor_the_home_can_be_written_to(tmp_path):
    """Root ignores permissions, so a file stands wherever a cache would need a folder."""
    package = tmp_path / "abm_recourse"
    shutil.copytree(Path(ar.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {file.parent for file in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "NUMBA_"))}
    environment |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    code = "import abm_recourse as ar; print(ar.__file__, ar.data.load('lending').build().people)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert printed == f"{package / '__init__.py'} {ar.data.load('lending').build().people}\n"


TERMINATED = """
import os, signal
from studies import tiny

def stop(done, total):
    if done == 1:
        os.kill(os.getpid(), signal.SIGTERM)

finished = tiny.study([1], seeds=1, steps=0).run()
if (child := os.fork()) == 0:
    stop(1, 1)
os.waitpid(child, 0)
print(finished.path, len(finished.metrics), flush=True)
tiny.study(steps=0).run(progress=stop)
"""


def test_sigterm_removes_the_temporary_folders_of_its_own_process(tmp_path):
    ended = subprocess.run(
        [sys.executable, "-c", TERMINATED],
        cwd=Path(__file__).parent,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
    )
    folder, rows = ended.stdout.split()
    assert (Path(folder).parent, rows, ended.returncode) == (tmp_path, "2", -signal.SIGTERM)
    assert not list(tmp_path.glob("abm-recourse-*"))


def test_a_programs_own_handler_of_sigterm_stays():
    before = signal.signal(signal.SIGTERM, print)
    temporary_folder(STUDY)
    assert signal.signal(signal.SIGTERM, before) is print


@pytest.mark.slow
def test_importing_loads_nothing_heavy():
    code = """
import sys, abm_recourse as ar, abm_recourse.cli
assert not {"torch", "pandas"} & set(sys.modules)
ar.Scenario, ar.Study, ar.RecourseModel
assert not {"solara", "dask", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
