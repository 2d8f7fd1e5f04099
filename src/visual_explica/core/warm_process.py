"""A process that makes one call after another, so that what a call has loaded is there for the next."""

import multiprocessing
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pkgutil import resolve_name
from typing import Any

from visual_explica.core.environment import collect_garbage_less_often
from visual_explica.core.errors import ServiceError
from visual_explica.core.watchdog import GRACE_SECONDS

_WAIT_SECONDS = 1


class ProcessEndedError(ServiceError):
    """The process ended before its call did."""


class WarmProcess:
    """Calls `work` in a process of its own, which is started afresh if it has ended. It is for one thread at a time.

    `warm_up` is called there whenever no call waits. Both are named as "module:function", so that only that
    process has to import them. Both get `context` as their first argument.
    """

    def __init__(self, work: str, warm_up: str, context: object) -> None:
        self._arguments = work, warm_up, context
        self._process, self._pipe = self._start()

    def call(self, argument: object, should_stop: Callable[[], bool] = lambda: False) -> Any:
        """Returns what `work` does. Meanwhile it asks `should_stop` every second, and ends the process if so."""
        if not self._process.is_alive():
            self.close()
            self._process, self._pipe = self._start()
        with suppress(EOFError, OSError):
            self._pipe.send(argument)
            while not self._pipe.poll(_WAIT_SECONDS):
                # Its children may hold the pipe open after it has gone.
                if not self._process.is_alive():
                    break
                if should_stop():
                    self._process.kill()  # If it were asked to end, Prefect's engine would record its run as crashed.
                    break
            else:
                return self._pipe.recv()
        self.close()
        raise ProcessEndedError(
            f"Its process ended with the code {self._process.exitcode}. If that is -9, memory may have run out."
        )

    def close(self) -> None:
        """Ends the process."""
        self._process.terminate()
        self._process.join(GRACE_SECONDS)
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _start(self) -> tuple[BaseProcess, Connection]:
        spawning = multiprocessing.get_context("spawn")
        here, there = spawning.Pipe()
        process = spawning.Process(target=_make_calls, args=(there, *self._arguments))
        process.start()
        there.close()
        return process, here


def _make_calls(pipe: Connection, work: str, warm_up: str, context: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process.
    collect_garbage_less_often()
    while True:
        if not pipe.poll():
            with suppress(Exception):  # The next call meets the same fault, and reports it.
                resolve_name(warm_up)(context)
        try:
            argument = pipe.recv()
        except EOFError:
            return
        pipe.send(resolve_name(work)(context, argument))
