"""What surrounds every call of the interface and every command."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from visual_explica.core.environment import prepared_environment
from visual_explica.core.errors import ExplainedError


@contextmanager
def explained_errors() -> Iterator[None]:
    """Turns the system's errors, such as a full disk, into our own."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise ExplainedError(
            f"Could not sort the rows in the workspace's cache folder: {error}. Free some disk space."
        ) from error
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
        if error.errno == errno.ENOSPC:
            message += " Free some space and run this again: nothing is lost."
        raise ExplainedError(message) from error


@contextmanager
def public_call() -> Iterator[None]:
    """Decorates a function of the interface: telemetry is off while it runs, and its errors are our own."""
    with prepared_environment(), explained_errors():
        yield
