import errno
import json
import shutil
import threading
from pathlib import Path

import pytest
from studies import kills, tiny
from studies.tiny import UPTAKE

import abm_recourse as ar
from abm_recourse.studies import manifest
from abm_recourse.studies.runner import FailedRunsWarning

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def undisturbed():
    return tiny.study().run()


def test_running_again_does_only_what_is_missing(tmp_path, undisturbed):
    first, jobs = tiny.run_counting(tiny.study([1.0], seeds=[1]), tmp_path)
    assert jobs == 2
    assert tiny.run_counting(tiny.study(seeds=[1]), tmp_path)[1] == 1
    assert tiny.run_counting(tiny.study(), tmp_path)[1] == 3
    last, jobs = tiny.run_counting(tiny.study(), tmp_path)
    assert jobs == 0
    tiny.assert_same(last, undisturbed)
    assert set(first.metrics["seed"]) == {1}  # read only now, and still of its own study


def test_a_change_of_settings_data_version_or_code_is_never_reused(tmp_path, monkeypatch):
    def jobs(path, value=1, **changes):
        def metric(model):
            return value

        data = ar.data.read_csv(path, target="repaid", favourable=1)
        study = tiny.study([1], seeds=1, steps=0, data=data, metrics=[metric], **changes)
        return tiny.run_counting(study, tmp_path / "out")[1]

    path = tiny.write_loans(tmp_path / "loans.csv")
    (tmp_path / "moved").mkdir()
    assert [jobs(path), jobs(path), jobs(shutil.copy(path, tmp_path / "moved"))] == [2, 0, 0]
    assert jobs(path, value=2) == jobs(path, labels="unchanged") == 2
    assert jobs(tiny.write_loans(path, size=121)) == 2
    monkeypatch.setattr(ar, "__version__", "99")
    assert jobs(path) == 2
    monkeypatch.setattr(manifest, "package_digest", lambda: "edited")
    assert jobs(path) == 2


def test_what_has_no_fingerprint_runs_but_is_never_reused(tmp_path):
    lock = threading.Lock()
    study = tiny.study(seeds=1, metrics=ar.Metrics(custom={"x": lambda _: lock.locked()}, names=[]))
    assert [tiny.run_counting(study, tmp_path)[1] for _ in range(2)] == [3, 3]
    assert ar.load(tmp_path).manifest["not_fingerprinted"] == ["lock"]
    with tiny.refused("", "lock"):
        study.run(workers=2)


def test_a_file_that_changes_under_a_study_fails_its_later_runs(tmp_path):
    path = tiny.write_loans(tmp_path / "loans.csv")
    study = tiny.study([1], steps=0, data=ar.data.read_csv(path, target="repaid", favourable=1))
    with pytest.warns(FailedRunsWarning, match="data.path"):
        results = study.run(progress=lambda done, _: done == 4 and tiny.write_loans(path, 130))
    assert set(results.failures["seed"]) == {1}  # the first has two worlds, and two on a resample


def test_a_failed_run_is_listed_and_stops_no_other(tmp_path, undisturbed):
    class Fragile(ar.Individual):
        def request(self):
            if self.model.seed == 1 and self.behaviour.uptake == 1:
                raise KeyError("mood")
            return super().request()

    with pytest.warns(FailedRunsWarning):
        results = tiny.study(individual=Fragile).run(tmp_path)
    (failure,) = ar.load(tmp_path).failures.to_dict("records")
    assert (failure[UPTAKE], failure["seed"], failure["cause"]) == (1, 1, "KeyError: 'mood'")
    assert "in request" in failure["traceback"]
    assert results.curve("domain_mmd")["seeds"].tolist() == [2, 1]
    assert results.curve("domain_mmd").iloc[0].equals(undisturbed.curve("domain_mmd").iloc[0])
    with pytest.warns(FailedRunsWarning):
        assert tiny.run_counting(tiny.study(individual=Fragile), tmp_path)[1] == 1


@pytest.mark.parametrize("failing", [1, 4, 8, 11, 17])
def test_a_failed_write_loses_nothing(tmp_path, monkeypatch, undisturbed, failing):
    """From the first write of all, through the runs, effects and tables, to the last."""
    writes, replace = [], Path.replace

    def full_disk(partial, final):
        writes.append(final)
        if len(writes) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(partial, final)

    monkeypatch.setattr(Path, "replace", full_disk)
    with pytest.raises(OSError, match="No space"):
        tiny.study().run(tmp_path)
    stored = min(max(failing - 2, 0), 6)
    results, jobs = tiny.run_counting(tiny.study(), tmp_path)
    assert jobs == 6 - stored
    tiny.assert_same(results, undisturbed)


def test_a_damaged_run_is_named_and_done_again(tmp_path, undisturbed):
    key, _ = ar.load(undisturbed.save(tmp_path)).manifest["cells"][0]["runs"][0]["recourse"]
    path = tmp_path / "runs" / f"{key}.zip"
    path.write_bytes(path.read_bytes()[:300] + b"damage" + path.read_bytes()[306:])
    with tiny.folder_is("damaged", path.name):
        _ = ar.load(tmp_path).metrics
    results, jobs = tiny.run_counting(tiny.study(), tmp_path)
    assert jobs == 1
    tiny.assert_same(results, undisturbed)


def test_a_kill_at_any_moment_loses_no_finished_run(tmp_path, undisturbed):
    finished = kills.killed("studies.tiny:study", tmp_path)
    assert 0 < min(x for x in finished.values() if x) < 6  # some were cut short part of the way
    for folder, count in finished.items():
        results, jobs = tiny.run_counting(tiny.study(), folder)
        assert jobs == max(6 - count, 0) and not list(folder.glob("*partial*"))
        tiny.assert_same(results, undisturbed)


def test_a_second_study_cannot_enter_a_folder_in_use(tmp_path, undisturbed):
    def intrude(done, total):
        if done == 1:
            with tiny.folder_is("busy"):
                tiny.study([0.1]).run(tmp_path)
            with tiny.folder_is("unfinished"):
                ar.load(tmp_path)

    tiny.assert_same(tiny.study().run(tmp_path, progress=intrude), undisturbed)


@pytest.mark.parametrize("name", ["metrics.csv", "manifest.json", ".notes"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, undisturbed, name):
    (tmp_path / name).write_text('{"format": 1}')
    for write in (tiny.study().run, undisturbed.save):
        with tiny.folder_is("foreign", name):
            write(tmp_path)
        with tiny.folder_is("foreign", name):
            write(tmp_path / name)
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [(name, '{"format": 1}')]


def test_a_newer_format_is_refused(tmp_path, undisturbed):
    (undisturbed.save(tmp_path) / "manifest.json").write_text(
        json.dumps(undisturbed.manifest | {"format": 2})
    )
    for use in (ar.load, tiny.study().run):
        with tiny.folder_is("newer"):
            use(tmp_path)


def test_the_report_of_another_study_does_not_linger(tmp_path, undisturbed):
    (report := undisturbed.save(tmp_path) / "report.html").touch()
    (notes := tmp_path / "notes.txt").touch()
    tiny.study().run(tmp_path)
    assert report.exists()
    tiny.study(seeds=1).run(tmp_path)
    assert notes.exists() and not report.exists()
