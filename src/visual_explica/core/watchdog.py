"""Ends every process that a command has started once it has gone, even if it was killed outright.

The command marks its environment, which its descendants inherit, and holds a pipe to a small process that waits for
that pipe to close.
"""

import os
import subprocess
import sys
import uuid
from contextlib import suppress
from functools import cache

GRACE_SECONDS = 3


@cache  # Which also keeps the pipe open.
def end_children_with_this_process() -> subprocess.Popen[bytes]:
    mark = f"VISUAL_EXPLICA_RUN_{uuid.uuid4().hex}"
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-m", __name__, mark]
    watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
    os.environ[mark] = "1"
    return watchdog


def _end_marked(mark: str) -> None:
    import psutil

    marked = [each for each in psutil.process_iter(["environ"]) if mark in (each.info["environ"] or ())]
    for process in marked:
        with suppress(psutil.Error):
            process.terminate()
    for process in psutil.wait_procs(marked, GRACE_SECONDS)[1]:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    sys.stdin.buffer.read()
    _end_marked(sys.argv[1])
