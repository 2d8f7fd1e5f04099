"""The `visual-explica` command. Each command imports what it needs when it runs, so that the light ones start fast."""

import atexit
import errno
import gc
import io
import logging
import os
import sqlite3
import sys

import typer

from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.core.progress import stderr
from visual_explica_flows.cli import building, evaluating, inspecting, leading, releases, serving, studying

# At Python's own 700, importing Prefect or a model library spends a tenth of its time collecting nothing.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Build a benchmark of causal and temporal reasoning for vision-language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)

_COMMANDS = {
    "Build": (building.demo, building.init, building.build, building.status, building.index),
    "Serve": (serving.serve, serving.label_studio),
    "Lead the review": (
        leading.settle,
        leading.supply,
        leading.reopen,
        leading.reword,
        leading.approve,
        leading.allow,
        leading.ban,
        leading.import_answers,
    ),
    "Study a release with people": (studying.study, studying.rater, studying.repick),
    "Try one stage": (inspecting.pairs, inspecting.queries, inspecting.dates, inspecting.search, inspecting.screen),
    "Use a release": (
        releases.verify,
        releases.diff,
        releases.publish,
        evaluating.evaluate,
        evaluating.score,
        evaluating.results,
        evaluating.export,
    ),
}
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        # An EDTF date may begin with a minus.
        _parsing = {"ignore_unknown_options": _command is inspecting.dates}
        app.command(rich_help_panel=_panel, context_settings=_parsing)(_command)


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def main() -> None:
    _use_utf8()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Or Python spends half a second collecting what the system is about to free.
    log = logging.getLogger("visual_explica")
    log.handlers, log.propagate = [_AboveProgressBars()], False
    log.setLevel(logging.INFO)
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # It would remark on every camera's odd EXIF text.
    try:
        app(prog_name="visual-explica")
    except ExplainedError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except sqlite3.DatabaseError as error:
        _fail(f"Could not sort the rows in the workspace's cache folder: {error}. Free some disk space.", 1)
    except OSError as error:
        full = " Free some space and run this again: nothing is lost." if error.errno == errno.ENOSPC else ""
        _fail(f"{error.filename}: {error.strerror}.{full}" if error.filename else f"{error}.{full}", 1)


def _use_utf8() -> None:
    """In an ASCII locale, Python could neither open nor print a name with an accent."""
    if sys.getfilesystemencoding() == "ascii":
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _fail(message: str, status: int) -> None:
    stderr.print(f"Error: {message}")
    sys.exit(status)
