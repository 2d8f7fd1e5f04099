"""Runs a server on loopback for as long as a command needs it."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.watchdog import GRACE_SECONDS, end_children_with_this_process

LOOPBACK = "127.0.0.1"

# Label Studio's first start migrates its database, which takes 90 s on two cores.
_START_SECONDS = 600
_STOP_SECONDS = 20


def require_free_port(port: int, option: str = "--port") -> None:
    """Label Studio would silently take the next port, and a health check would reach the wrong server."""
    deadline = time.monotonic() + 2 * GRACE_SECONDS  # A killed command's server may be on its way out.
    while True:
        try:
            return socket.create_server((LOOPBACK, port)).close()
        except OSError:
            if time.monotonic() > deadline:
                raise InputError(f"Port {port} is in use. Choose another with {option}.") from None
            time.sleep(0.2)


@contextmanager
def running(
    name: str, command: Sequence[str], variables: dict[str, str], health_url: str, log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    """Yields once the server answers, and stops it on leaving. `variables` are added to the environment."""
    end_children_with_this_process()
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as output:
        # In a session of its own, Ctrl-C does not reach it before those who still need it have stopped.
        quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, env=os.environ | variables, start_new_session=True, **quiet)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not answers(health_url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise ServiceError(f"{name} did not start. Its log is {log}.")
            time.sleep(0.5)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()


def answers(url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False).is_success
    return False
