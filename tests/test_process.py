"""The package in a process of its own, as a container or a batch system runs it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import abm_recourse as ar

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
