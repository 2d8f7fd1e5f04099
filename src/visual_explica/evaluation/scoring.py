"""Reads a run's replies, and scores them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from visual_explica.core.printable import whole_characters
from visual_explica.evaluation.fit_tasks import worth_asking
from visual_explica.evaluation.people import CANNOT_TELL, measure_people, verified_column
from visual_explica.evaluation.reading.rules import read_carefully, read_strictly
from visual_explica.evaluation.reading.vocabulary import Vocabulary, words_of
from visual_explica.evaluation.scores import Kind, Measures, Scores
from visual_explica.evaluation.tasks import Answered, Task
from visual_explica.release.tables import Row
from visual_explica.services.completions import Completion, served_completion
from visual_explica.services.failures import FailureError, RefusedError, reads_like_a_filter

# The finish reason of a reply that was stored without one, and has since been found to be sound.
UNRECORDED = "unrecorded"

# These are spelled as `words_of` returns them.
_CANNOT_TELL_PHRASES = (CANNOT_TELL, "can t tell", "i cannot tell", "i can t tell")
# No filter answers with these HTTP statuses, whatever words the error has.
_NON_FILTER_STATUS = re.compile(r"(?<![\w.-])(401|404|429|5\d\d)(?![\w.])")


class Outcome(StrEnum):
    """An outcome is what became of a request. The first three are scored."""

    READ = auto()
    OUT_OF_FORMAT = auto()
    CANNOT_TELL = auto()
    TRUNCATED = auto()
    BLOCKED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Reply:
    """A reply is what a model or a person returned for one request.

    The fields from `finish_reason` on say how it came about, and play no part when replies are compared.

    Attributes:
        key: The key of the row in the release.
        text: None if the request ended in an error.
        stop: TRUNCATED or BLOCKED, if the reply was cut short.
        finish_reason: Why it ended. If that is known, the text is all that was said, even if it is empty.
        temperature: The temperature that was really sent, if one was.
        request: The key under which `evaluate` stores it.
        snapshot: The model that the server says it ran, or a local model with its revision.
        date: The day on which it was asked, in UTC.
    """

    key: str
    text: str | None
    stop: Outcome | None = None
    rater: str | None = None
    error: str | None = None
    finish_reason: str | None = field(default=None, compare=False)
    temperature: float | None = field(default=None, compare=False)
    request: str | None = field(default=None, compare=False)
    snapshot: str | None = field(default=None, compare=False)
    date: str | None = field(default=None, compare=False)

    @property
    def is_failure(self) -> bool:
        """Returns whether the request failed or came back with nothing, for another reason than a filter or a limit."""
        if self.stop:
            return False
        return self.text is None or not (self.text.strip() or self.finish_reason)


def vote_as_reply(key: str, answer: str, rater: str) -> Reply:
    """Returns a study's vote as a reply. An empty one stands for an answer that could not be read, and is wrong."""
    return Reply(key, answer, rater=rater, finish_reason="stop")


def served_reply(key: str, text: str, finish_reason: str) -> Reply:
    """Returns what a server sent with status 200. That is a failure if the reason says so, or if it holds nothing."""
    return reply_or_failure(key, lambda: served_completion(text, finish_reason))


def reply_or_failure(key: str, read: Callable[[], Completion]) -> Reply:
    """Returns the completion that `read` returns as a reply, or else the failure that it raises."""
    try:
        return reply_of(key, read())
    except FailureError as failure:
        stop = Outcome.BLOCKED if isinstance(failure, RefusedError) else None
        return Reply(key, None, stop, error=whole_characters(str(failure)))


def reply_of(key: str, completion: Completion) -> Reply:
    return Reply(
        key,
        completion.text,
        stop=None if completion.ending == "complete" else Outcome(completion.ending),
        finish_reason=completion.finish_reason,
        temperature=completion.temperature,
        snapshot=completion.snapshot,
    )


def failed_reply(key: str, error: str, rater: str | None = None) -> Reply:
    """Returns the reply for a request that ended in an error.

    Some providers block a request with an error, so the reply counts as blocked if the error reads like a filter's.
    """
    is_blocked = reads_like_a_filter(error) and not _NON_FILTER_STATUS.search(error[:60])
    return Reply(key, text=None, stop=Outcome.BLOCKED if is_blocked else None, rater=rater, error=error)


@dataclass(frozen=True)
class ParsedReply:
    """A parsed reply is a reply together with its row and what was read from it.

    `answer` comes from `read_carefully`, and `strict` from `read_strictly`.
    """

    row: Row
    reply: Reply
    outcome: Outcome
    answer: str | None = None
    strict: str | None = None

    @property
    def is_scored(self) -> bool:
        """Returns whether the reply counts towards the scores, as right or as wrong."""
        return self.outcome in (Outcome.READ, Outcome.OUT_OF_FORMAT, Outcome.CANNOT_TELL)


def read_replies(task: Task, rows: Sequence[Row], replies: Sequence[Reply]) -> list[ParsedReply]:
    """Parses the replies that belong to one of the rows, and leaves out the others."""
    rows_by_key = {row["key"]: row for row in rows}
    parsed_replies = []
    for reply in replies:
        row = rows_by_key.get(reply.key)
        if row is not None:
            parsed_replies.append(parse_reply(task.vocabulary(task.ask(row, False).options), row, reply))
    return parsed_replies


def parse_reply(vocabulary: Vocabulary, row: Row, reply: Reply) -> ParsedReply:
    """Returns what became of one request, and the answer that its reply gives."""
    if reply.text is None or reply.is_failure or reply.stop is Outcome.BLOCKED:
        return ParsedReply(row, reply, reply.stop or Outcome.FAILED)
    if reply.rater and words_of(reply.text) in _CANNOT_TELL_PHRASES:
        return ParsedReply(row, reply, Outcome.CANNOT_TELL)
    answer = read_carefully(vocabulary, reply.text, is_cut_off=reply.stop is Outcome.TRUNCATED)
    outcome = Outcome.READ if answer else (reply.stop or Outcome.OUT_OF_FORMAT)
    return ParsedReply(row, reply, outcome, answer, strict=read_strictly(vocabulary, reply.text))


def scored_answers(parsed_replies: Sequence[ParsedReply]) -> list[Answered]:
    """Returns the row and the answer of each reply that is scored."""
    return [(parsed.row, parsed.answer) for parsed in parsed_replies if parsed.is_scored]


def score_parsed_replies(
    task: Task, model: str, rows: Sequence[Row], parsed_replies: Sequence[ParsedReply], kind: Kind = "model"
) -> Scores:
    """Returns the scores of one run's parsed replies.

    `rows` are all the rows that could have been answered. If the replies name their raters, they are scored as
    people's, whatever `kind` is.
    """
    outcomes = Counter(parsed.outcome for parsed in parsed_replies)
    answers = scored_answers(parsed_replies)
    is_people = any(parsed.reply.rater for parsed in parsed_replies)

    measures = Measures()
    verified = None
    if answers and is_people:
        raters = [str(parsed.reply.rater) for parsed in parsed_replies if parsed.is_scored]
        measures, verified = measure_people(task, answers, raters)
        measures.counts["cannot_tell"] = outcomes[Outcome.CANNOT_TELL]
    elif answers:
        measures = _measure_model(task, parsed_replies) if kind == "model" else task.measure(answers)
        verified = _measure_verified(task, answers)
    if verified and "accuracy" in verified.figures:
        measures.figures["accuracy_verified"] = verified.figures["accuracy"]

    strict = measures.figures.get("accuracy_strict")
    replied_keys = {parsed.reply.key for parsed in parsed_replies}
    missing_keys = {row["key"] for row in worth_asking(task, rows)} - replied_keys
    measure_fields: dict[str, Any] = dict(measures)
    return Scores(
        task=task.name,
        model=model,
        kind="people" if is_people else kind,
        answered=len(answers),
        out_of_format=outcomes[Outcome.OUT_OF_FORMAT],
        truncated=outcomes[Outcome.TRUNCATED],
        blocked=outcomes[Outcome.BLOCKED],
        failed=outcomes[Outcome.FAILED],
        items=len({row["key"] for row, _ in answers}),
        total=len(replied_keys | missing_keys),
        missing_ids=sorted(missing_keys),
        unknown_ids=[],
        accuracy_strict=strict.value if strict else None,
        verified=verified,
        temperature_applied=_temperature_applied(parsed_replies),
        **measure_fields,
    )


def _temperature_applied(parsed_replies: Sequence[ParsedReply]) -> bool | None:
    """Returns whether every request carried its temperature, or None if that was not recorded."""
    recorded = [parsed.reply for parsed in parsed_replies if parsed.reply.request and parsed.reply.finish_reason]
    recorded = [reply for reply in recorded if reply.finish_reason != UNRECORDED]
    return all(reply.temperature is not None for reply in recorded) if recorded else None


def _measure_verified(task: Task, answers: Sequence[Answered]) -> Measures | None:
    """Returns the measures on the rows that people verified, or None if none of those was answered."""
    verified = [(row, answer) for row, answer in answers if row.get(verified_column(task))]
    return task.measure(verified) if verified else None


def _measure_model(task: Task, parsed_replies: Sequence[ParsedReply]) -> Measures:
    """Returns the task's measures, with the stricter variants of accuracy placed right after accuracy."""
    answers = scored_answers(parsed_replies)
    measures = task.measure(answers)
    if not task.target:
        return measures

    accuracies = {"accuracy": measures.figures["accuracy"]}
    strict_answers = [(parsed.row, parsed.strict) for parsed in parsed_replies if parsed.is_scored]
    strict_measures = measures if strict_answers == answers else task.measure(strict_answers)
    accuracies["accuracy_strict"] = strict_measures.figures["accuracy"]

    # Hard questions may be the ones that run long or get blocked, so leaving them out could flatter a model.
    cut_short = [parsed.row for parsed in parsed_replies if parsed.outcome in (Outcome.BLOCKED, Outcome.TRUNCATED)]
    if cut_short:
        with_unanswered = answers + [(row, None) for row in cut_short]
        accuracies["accuracy_with_unanswered"] = task.measure(with_unanswered).figures["accuracy"]

    measures.figures = accuracies | measures.figures
    return measures
