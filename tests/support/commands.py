"""Runs the command line, in this process for speed or in another for servers."""

import io
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from visual_explica.cli import main

PROGRAMS = Path(sys.executable).parent


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def cli(*arguments, expect=0):
    out, err, code = io.StringIO(), io.StringIO(), 0
    with mock.patch("sys.argv", ["visual-explica", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    assert code == expect, out.getvalue() + err.getvalue()
    return Result(code, out.getvalue(), err.getvalue())


def status(workspace):
    return cli("status", workspace, "--json").lines[0]


def settings(**values):
    """`review__annotators=2` becomes `--set review.annotators=2`."""
    texts = {key.replace("__", "."): json.dumps(value, default=str) for key, value in values.items()}
    return [part for key, text in texts.items() for part in ("--set", f"{key}={text}")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=900):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


@contextmanager
def serving(*arguments, ready, log, environment=None):
    """Runs a command until it has printed `ready`, and yields what it printed."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [PROGRAMS / "visual-explica", *map(str, arguments)],
            stdout=output,
            stderr=output,
            env=os.environ | (environment or {}),
        )
    try:
        wait_for(lambda: ready in log.read_text() or process.poll() is not None, ready)
        assert process.poll() is None, log.read_text()
        yield log.read_text()
    finally:
        process.terminate()
        process.wait(90)


# For a table of URLs on loopback, indexed without CLIP, whose weights may be out of reach.
FROM_LOOPBACK = settings(download__allow_private=True, encoder__first_pass="exact")
