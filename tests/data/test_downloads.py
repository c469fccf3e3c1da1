"""Public sets are fetched from a real server, which each test starts on this machine."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from refusing import refused

from abm_recourse.data import load
from abm_recourse.data.sets import public

CONTENT = b"amount,risk\n" + b"".join(b"%d,%d\n" % (at * at, at % 2) for at in range(20))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mood = self.server.mood
        self.server.requests += 1
        if mood == "refuses":
            return self.send_error(403)
        if mood != "is silent":
            body = CONTENT.replace(b"16", b"17") if mood == "has another file" else CONTENT
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:30] if mood in ("stalls", "hangs up") else body)
        if mood in ("is silent", "stalls"):
            self.rfile.read(1)  # returns when the client has given up

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """It stands in for the home of `german`. Downloads are kept in `tmp_path`."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mood, server.requests = "answers", 0
        served = replace(
            public.SETS["german"],
            url=f"http://127.0.0.1:{server.server_port}/german.csv",
            sha256=hashlib.sha256(CONTENT).hexdigest(),
            directions={},
            orders={},
        )
        monkeypatch.setitem(public.SETS, "german", served)
        monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path)
        monkeypatch.delenv("ABM_RECOURSE_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def amounts():
    return load("german").build().people.rows[:, 0].tolist()


def test_a_file_is_fetched_once_and_again_if_its_copy_is_damaged(server, tmp_path):
    assert amounts() == amounts() == [at * at for at in range(20)]
    assert server.requests == 1
    (tmp_path / "german_credit.csv").write_bytes(CONTENT[:50])
    assert (len(amounts()), server.requests) == (20, 2)


@pytest.mark.parametrize(
    ("mood", "cause"),
    [
        ("refuses", "403"),
        ("has another file", "SHA-256"),
        ("is silent", "timed out"),
        ("stalls", "timed out"),
        ("hangs up", "IncompleteRead"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(mood, cause, server, tmp_path, monkeypatch):
    server.mood = mood
    with monkeypatch.context() as patch:
        if cause == "timed out":
            patch.setattr(public, "_TIMEOUT", 0.2)
        with refused("name", cause, "ABM_RECOURSE_DATA"):
            load("german")
    assert not list(tmp_path.iterdir())
    server.mood = "answers"
    assert len(amounts()) == 20


def test_a_set_that_may_not_be_passed_on_is_never_fetched(monkeypatch, tmp_path):
    monkeypatch.setenv("ABM_RECOURSE_DATA", str(tmp_path))
    with refused("name", "Kaggle", "ABM_RECOURSE_DATA"):
        load("gmsc")
