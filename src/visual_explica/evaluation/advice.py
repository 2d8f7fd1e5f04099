"""Warns of what a run's scores leave out, and says what to change."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from visual_explica.core.printable import printable
from visual_explica.evaluation.items import tasks_left_out
from visual_explica.evaluation.positions import favorite_answer, favorite_position
from visual_explica.evaluation.results.folder import ScoredRun
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.scoring import Outcome, scored_answers
from visual_explica.evaluation.tasks import Task
from visual_explica.release.files import Manifest

log = logging.getLogger(__name__)

_IDS_SHOWN = 10
_REPLIES_SHOWN = 3
_CHARACTERS_SHOWN = 160
_WHAT_BECOMES_OF = {
    Outcome.OUT_OF_FORMAT: "give no answer that can be read, and count as wrong",
    Outcome.TRUNCATED: "ran into the token limit before any answer, and are not scored",
    Outcome.BLOCKED: "were blocked by the provider's content filter, and are not scored",
}
_ADVICE = {
    Outcome.OUT_OF_FORMAT: "Ask more plainly with --prompt, or use --likelihood for a local model",
    Outcome.TRUNCATED: "Raise --max-tokens",
    Outcome.BLOCKED: (
        "Lower the filter's level in your account with the provider, or compare models by the report's paired "
        "differences"
    ),
}
_FOR_PEOPLE = (
    "are none of the task's options, and count as wrong. Write each answer as the question's option is written"
)


def warn_of_missing_ratings(task: Task, *, is_asked: bool) -> None:
    """Warns that a task is scored against people's ratings, and that the release lacks those."""
    outcome = "can give no correlation" if is_asked else "is not asked"
    log.warning(
        "%s %s, since the release lacks people's ratings to compare with. `study --task %s` gathers some.",
        task.name,
        outcome,
        task.name,
    )


def warn_of_tasks_left_out(release: Path, tasks: Sequence[Task]) -> None:
    """Says why the release does not offer some of these tasks."""
    for reason in tasks_left_out(release, tasks):
        log.warning("%s", printable(reason))


def warn_of_unmatched_ids(scores: Scores) -> None:
    """Warns of the release's items that a table leaves out, and of the table's ids that the release lacks."""
    for problem, ids in (("have no answer", scores.missing_ids), ("are not in the release", scores.unknown_ids)):
        if not ids:
            continue
        listed = ", ".join(ids[:_IDS_SHOWN])
        if len(ids) > _IDS_SHOWN:
            listed += f", and {len(ids) - _IDS_SHOWN:,} more that --json lists"
        log.warning("these ids %s, and are not scored: %s", problem, printable(listed))


def warn_of_unscored(run: ScoredRun, *, was_asked_here: bool) -> None:
    """Warns if many replies gave no answer, with examples. It also warns of any requests that failed."""
    if run.scores.has_many_unread:
        for outcome, fate in _WHAT_BECOMES_OF.items():
            words = f"{fate}. {_ADVICE[outcome]}" if was_asked_here else fate
            _warn_of_outcome(run, outcome, _FOR_PEOPLE if run.scores.kind == "people" else words)
    if was_asked_here and run.scores.temperature_applied is False:
        log.warning(
            "%s takes no temperature. Each %s question was asked once, at the server's default.",
            printable(run.scores.model),
            run.scores.task,
        )
    if run.scores.failed:
        errors = [parsed.reply.error or "" for parsed in run.parsed_replies if parsed.outcome is Outcome.FAILED]
        log.warning(
            "%d requests failed and are not scored.%s %s",
            run.scores.failed,
            " Run this again to retry them." if was_asked_here else "",
            printable(errors[-1]),
        )


def _warn_of_outcome(run: ScoredRun, outcome: Outcome, advice: str) -> None:
    texts = [
        parsed.reply.text or parsed.reply.error or "" for parsed in run.parsed_replies if parsed.outcome is outcome
    ]
    if not texts:
        return
    lines = [
        f"{len(texts):,} of the {len(run.parsed_replies):,} {run.scores.task} replies {advice}. Some end like this:"
    ]
    for text in list(dict.fromkeys(texts))[:_REPLIES_SHOWN]:
        lines.append(f"    {text[-_CHARACTERS_SHOWN:]!r}" if text else "    (empty)")
    log.warning("%s", "\n".join(lines))


def warn_of_position(task: Task, run: ScoredRun) -> None:
    """Warns if the answers mostly go by position, or are mostly the same."""
    answers = scored_answers(run.parsed_replies)
    habits = {
        f"mostly answers {task.name} by position": favorite_position(task, answers),
        f"mostly gives one answer to {task.name}": favorite_answer(task, answers),
    }
    for habit, favorite in habits.items():
        if favorite:
            log.warning(
                "%s", printable(f"{run.scores.model} {habit}. {favorite} That distorts its accuracy and its gaps.")
            )


def warn_of_snapshots(run: ScoredRun) -> None:
    """Warns if a run mixes the replies of several snapshots of a model."""
    snapshots = sorted({parsed.reply.snapshot for parsed in run.parsed_replies if parsed.reply.snapshot})
    if len(snapshots) > 1:
        log.warning(
            "These %s replies come from several snapshots: %s. To ask all of them of one, use another --out.",
            run.scores.task,
            printable(", ".join(snapshots)),
        )


def warn_of_judge(manifest: Manifest, models: Iterable[str]) -> None:
    """Warns if a model under test also judged the release's pictures. It may be served under another prefix."""
    judges = {str(model["name"]).rpartition("/")[2].casefold() for model in manifest.models if model["role"] == "judge"}
    for name in dict.fromkeys(models):
        if name.partition(" ")[0].rpartition("/")[2].casefold() in judges:
            log.warning(
                "%s judged this release's pictures, so they may suit it better than they suit other models.", name
            )
