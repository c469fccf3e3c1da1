"""Starting the server. Solara and torch load only once the quick checks have passed."""

import errno
import gc
import os
import socket
import sys
import warnings
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from abm_recourse.settings import InputError

# Without solara-assets the page would fetch its scripts from the internet, or stay blank.
_NEEDED = ("solara-server", "solara-assets", "altair", "uvicorn")

Page: Any = None  # what Solara looks for in the module that it serves


def serve(file: Path | None = None, host: str = "127.0.0.1", port: int = 8765) -> None:
    """Serve the dashboard until interrupted. Port 0 picks a free one."""
    global Page
    _require_extra()
    with _listen(host, port) as listener:
        Page = _checked_page(file)
        _warm_up()
        import uvicorn
        from solara.server import settings

        os.environ["SOLARA_APP"] = __name__
        settings.main.mode = "production"  # in development, the page calls Solara's makers
        config = uvicorn.Config(
            "solara.server.starlette:app", log_level="warning", timeout_graceful_shutdown=2
        )
        name = f"[{host}]" if ":" in host else host
        address = f"http://{name}:{listener.getsockname()[1]}"
        print(f"The dashboard is at {address} (Ctrl+C stops it).", file=sys.stderr, flush=True)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run(sockets=[listener])


def prepare_solara() -> None:
    _require_extra()
    from solara.server import settings

    settings.telemetry.mixpanel_enable = False
    settings.theme.show_banner, settings.theme.loader = False, "plain"
    # Neither is for the user: one is about Mesa's source, the other about serving in an iframe.
    warnings.filterwarnings("ignore", r"(?s).*ComponentsView: `use_state` found despite")
    warnings.filterwarnings("ignore", "Cookies with samesite=none require https")


def _require_extra() -> None:
    try:
        for name in _NEEDED:
            metadata.version(name)
    except metadata.PackageNotFoundError:
        raise InputError(
            'The dashboard is not installed. Run: pip install "abm-recourse[dashboard]"'
        ) from None


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65_535:
        raise InputError(f"There is no port {port}. Choose one from 1 to 65535 with --port.")
    if not host:  # to a socket, that would mean every interface
        raise InputError("The host is empty. Give an address with --host, or leave that out.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use. Choose another with --port.") from None
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from None


def _checked_page(file: Path | None) -> Any:
    from abm_recourse.drafting.doubts import doubts
    from abm_recourse.simulation.start import check
    from abm_recourse.studies.study import Study
    from abm_recourse.views.dashboard import page

    if file is None:
        return page()
    study = Study.from_file(file)
    scenario, seed = study.scenario, study.seeds[0]
    check(scenario, dataset := scenario.data.build(seed))
    for note in (*dataset.notes, *doubts(scenario.data, dataset)):
        print(note, file=sys.stderr)
    if study.vary:
        print("The dashboard shows one run, so it leaves out [vary].", file=sys.stderr)
    return page(scenario, seed)


def _warm_up() -> None:
    """Load the compiled loops now, or the first step on the page would take seconds."""
    from abm_recourse.views import demo
    from abm_recourse.views.dashboard.run import Run

    for scenario in (demo.scenario(), demo.credit_line()):
        Run(scenario.updated({"data.size": 100, "population.entrants": 50}), seed=0).step()
    # Old runs are reference cycles. Python collects them sooner if the libraries do not count.
    gc.collect()
    gc.freeze()
