"""Kills a study or a decision with SIGKILL, at moments from its first write to its last."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name


def killed(maker, home):
    """Folders whose work was killed, each with how many runs had been stored by then."""
    command = [sys.executable, "-m", "studies.kills", maker, home]
    ran = subprocess.run(command, cwd=Path(__file__).parents[1], check=True, stdout=subprocess.PIPE)
    return {
        home / name: int(runs) for name, runs in map(str.split, ran.stdout.decode().splitlines())
    }


def main(make, home):
    """The kill comes when a file has been written, and has not yet taken its place."""
    finals, replace, fatal = [], Path.replace, None

    def counting(partial, final):
        if len(finals) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        finals.append(final)
        return replace(partial, final)

    Path.replace = counting
    make().run(home / "whole")
    order = finals.copy()
    runs = [at for at, final in enumerate(order) if final.suffix == ".zip"]
    for fatal in (0, runs[3], runs[-1] + 2, len(order) - 1):
        finals.clear()
        if (child := os.fork()) == 0:  # which need not import anything again
            make().run(home / str(fatal))
            os._exit(0)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        print(fatal, sum(at < fatal for at in runs), flush=True)


if __name__ == "__main__":
    main(resolve_name(sys.argv[1]), Path(sys.argv[2]))
