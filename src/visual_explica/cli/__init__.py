"""The `visual-explica` command. Each command imports what it needs when it runs, so that the light ones start fast."""

import atexit
import gc
import io
import logging
import os
import sys

import typer

from visual_explica.api.calls import explained_errors
from visual_explica.cli import building, evaluating, inspecting, leading, releases, serving, studying
from visual_explica.core.environment import collect_garbage_less_often, prepare_environment
from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.core.progress import stderr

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
        leading.keep,
        leading.drop,
        leading.supply,
        leading.reopen,
        leading.undo,
        leading.reword,
        leading.approve,
        leading.allow,
        leading.ban,
        leading.import_answers,
    ),
    "Study a release with people": (studying.study, studying.rater, studying.payments, studying.repick),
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
    """Prints the log's lines so that they do not tear through a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        stderr.print(prefix + record.getMessage())


def main() -> None:
    """Runs the command. It exits with 2 if an input is wrong, and with 1 for any other failure."""
    _use_utf8()
    prepare_environment()
    collect_garbage_less_often()
    atexit.register(gc.freeze)  # Or Python spends half a second collecting what the system is about to free.
    run(sys.argv[1:])


def run(arguments: list[str]) -> None:
    """Runs one command in this process, and ends by raising `SystemExit`."""
    log = logging.getLogger("visual_explica")
    log.handlers = [_AboveProgressBars()]
    log.propagate = False
    log.setLevel(logging.INFO)
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # It would remark on every camera's odd EXIF text.
    try:
        with explained_errors():
            app(arguments, prog_name="visual-explica")
    except ExplainedError as error:
        stderr.print(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)


def _use_utf8() -> None:
    """Restarts in UTF-8 mode if the locale is ASCII, where Python could not open a name with an accent."""
    if sys.getfilesystemencoding() == "ascii":
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
