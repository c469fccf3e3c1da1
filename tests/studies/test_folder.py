import shutil
import zipfile

import pytest
from studies import tiny

import abm_recourse as ar

STUDY = tiny.study([1], seeds=1, steps=1)


@pytest.fixture(scope="module")
def sound():
    return STUDY.run()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: None,
        lambda text: b"",
        lambda text: text[: len(text) // 2],
        lambda text: bytes(len(text)),
        lambda text: text.replace(b'"format": 1', b'"format": 0'),
        lambda text: text.replace(b'"format"', b'"formau"'),
        lambda text: text.replace(b"abm-recourse", b"abm-recourSe"),
    ],
)
def test_a_damaged_manifest_is_named_and_costs_no_run(tmp_path, sound, damage):
    manifest = shutil.copytree(sound.path, tmp_path / "out") / "manifest.json"
    content = damage(manifest.read_bytes())
    manifest.unlink() if content is None else manifest.write_bytes(content)
    with pytest.raises(ar.InputError, match=r"manifest\.json is missing or damaged"):
        ar.load(manifest.parent)
    results, jobs = tiny.run_counting(STUDY, manifest.parent)
    assert jobs == 0 and results.manifest == ar.load(manifest.parent).manifest == sound.manifest


def test_the_runs_of_another_program_do_not_make_a_folder_ours(tmp_path):
    (tmp_path / "runs").mkdir()
    for name in ("first", "0" * 32):
        with zipfile.ZipFile(tmp_path / "runs" / f"{name}.zip", "w") as archive:
            archive.writestr("weights.txt", "1")
    with pytest.raises(ar.InputError, match="holds other files"):
        STUDY.run(tmp_path)
