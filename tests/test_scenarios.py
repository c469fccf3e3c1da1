"""Every scenario script runs, says something, and leaves the pictures that it names."""

import re
import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parents[1] / "scenarios"
NEED_DATA = {"german_credit", "survey", "thesis", "thesis_pictures"}
# The dashboard's script is served, not run; the dashboard's tests open it.
SCRIPTS = sorted({path.stem for path in FOLDER.glob("[!_]*.py")} - {"dashboard"})


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(name, tmp_path, monkeypatch, capsys, request):
    if name in NEED_DATA:
        request.getfixturevalue("public_data")
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "argv", [name, "--quick", "--out", str(tmp_path)])
    runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    said = [line for line in printed.splitlines() if not line.startswith("Saved ")]
    assert not re.search(r"\bnan\b", printed)
    saved = re.findall(r"^Saved (.+)$", printed, re.MULTILINE)
    assert saved or re.search(r"\d", " ".join(said))
    assert all(Path(path).stat().st_size > 200 for path in saved)
