import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import wait
from pathlib import Path

import pytest
import torch
from distributed import Client, LocalCluster
from studies import tiny
from threadpoolctl import threadpool_info

import abm_recourse as ar
from abm_recourse.studies import manifest, workers
from abm_recourse.studies.runner import FailedRunsWarning

pytestmark = pytest.mark.slow

EAGERNESS = 0.9


class Eager(ar.Individual):
    """No worker can import this module, so the class has to travel."""

    def request(self):
        return self.draw("request") < EAGERNESS


class OwnLogistic(ar.classifiers.Logistic):
    def fit(self, training, previous=None):
        fitted = super().fit(training, previous)
        fitted.made_by = self
        return fitted


def threads(model):
    return max(torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info()))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def study(home, monkeypatch):
    """Its file has a relative path, which leads nowhere from a Dask worker's folder."""
    monkeypatch.chdir(home)
    data = ar.data.read_csv(tiny.write_loans(Path("loans.csv")), target="repaid", favourable=1)
    metrics = ["domain_mmd", "disagreement", threads]
    return tiny.study(
        seeds=3, data=data, individual=Eager, classifier=OwnLogistic(), metrics=metrics
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    file, processes = folder / "scheduler.json", []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", file]
        quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen([*command, *quiet], cwd=folder))

    try:
        start("scheduler", "--port", "0")
        for count in ("1", "2"):
            start("worker", "--no-nanny", "--nthreads", count, "--local-directory", folder)
        deadline = time.monotonic() + 60
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_two_workers_give_the_same_tables_as_one(study):
    fit = OwnLogistic.fit
    results = study.run(workers=2)
    tiny.assert_same(results, study.run())
    assert set(results.metrics["threads"]) == {1} and len(results.ledger)
    assert OwnLogistic.fit is fit  # unpickling a worker's answer would have replaced it


def test_workers_that_are_used_again_run_the_code_as_it_now_stands(monkeypatch):
    study = tiny.study([1], individual=Eager, metrics=["requested"])
    assert study.run(workers=2).metrics["requested"].any()
    monkeypatch.setitem(globals(), "EAGERNESS", 0)
    assert not study.run(workers=2).metrics["requested"].any()


def test_a_worker_that_dies_fails_only_its_own_run():
    def fatal(model):
        if model.seed == 2 and model.config.behaviour.uptake == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return os.getpid()

    with pytest.warns(FailedRunsWarning):
        results = tiny.study([0.2, 1], seeds=3, metrics=[fatal]).run(workers=2)
    assert results.failures.iloc[:, :3].to_numpy().tolist() == [[1, 2, "recourse"]]
    assert results.metrics["fatal"].nunique() >= 2 and os.getpid() not in set(
        results.metrics["fatal"]
    )


def test_a_cluster_gives_the_same_tables_even_if_it_loses_a_worker(study, cluster):
    address, (_, first, second) = cluster
    alone = study.run()
    tiny.assert_same(study.run(scheduler=address), alone)
    results = study.run(scheduler=address, progress=lambda done, _: done == 1 and first.kill())
    tiny.assert_same(results, alone)
    assert first.wait() == -signal.SIGKILL and second.poll() is None


def test_a_job_that_kills_its_dask_worker_fails_no_job_that_is_queued_behind_it():
    def dies():
        time.sleep(0.5)
        os._exit(1)

    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, scheduler_kwargs={"allowed_failures": 0}, **local
        ) as own,
        workers.pool(1, own.scheduler_address, {__name__}, None) as pool,
    ):
        jobs = [pool.submit(dies), pool.submit(bytes, 1)]
        wait(jobs)
        assert all(map(workers.was_lost, jobs))
        fatal, sound = map(pool.result, jobs)
    assert isinstance(fatal, workers.Failure) and sound == bytes(1)


def test_a_worker_with_another_version_gives_no_results(cluster, monkeypatch):
    monkeypatch.setattr(manifest, "package_digest", lambda: "another")
    with pytest.warns(FailedRunsWarning):
        results = tiny.study(seeds=1).run(scheduler=cluster[0])
    assert results.metrics.empty and len(results.failures) == 4
    assert results.curve("domain_mmd")["seeds"].tolist() == [0, 0]


def test_a_study_whose_scheduler_dies_ends_and_can_be_resumed(
    study, cluster, tmp_path, monkeypatch
):
    address, (scheduler, *_) = cluster
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 1)
    with pytest.raises(ConnectionError, match="scheduler"):
        study.run(tmp_path, scheduler=address, progress=lambda done, _: done and scheduler.kill())
    results, jobs = tiny.run_counting(study, tmp_path)
    afresh, all_jobs = tiny.run_counting(study, None)
    assert jobs < all_jobs
    tiny.assert_same(results, afresh)


def test_a_scheduler_that_is_not_there_is_one_message(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with tiny.refused("scheduler", address):
            tiny.study().run(tmp_path / "out", scheduler=address)
        with tiny.refused("", "workers"):
            tiny.study().run(workers=2, scheduler=address)
    assert not (tmp_path / "out").exists()
