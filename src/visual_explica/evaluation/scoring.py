"""Reads a run's replies, and scores them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from visual_explica.evaluation.people import CANNOT_TELL, measure_people, verified_column
from visual_explica.evaluation.reading import read_carefully, read_strictly, words_of
from visual_explica.evaluation.scores import Kind, Measures, Scores
from visual_explica.evaluation.tasks import Answered, Task
from visual_explica.release.tables import Row

_CANNOT_TELL = (CANNOT_TELL, "can t tell", "i cannot tell", "i can t tell")
_FILTERED = re.compile(
    r"content.?(filter|policy|management)|prohibited.content|inappropriate content|usage polic"
    r"|\b(blocked|rejected|flagged|filtered|refused|reason)\b.{0,60}\b(safety|moderation)\b"
    r"|\b(safety|moderation)\b.{0,60}(block|reject|flagged|violat)|\b(prompt|input|content|image)\b.{0,20}flagged",
    re.IGNORECASE,
)
# No filter answers with these, whatever words the error has.
_OTHER_STATUS = re.compile(r"(?<![\w.-])(401|404|429|5\d\d)(?![\w.])")


class Outcome(StrEnum):
    """What became of a request. The first three are scored."""

    READ = auto()
    OUT_OF_FORMAT = auto()
    CANNOT_TELL = auto()
    TRUNCATED = auto()
    BLOCKED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Reply:
    """`key` is the row's in the release. `text` is None if the request failed, and `stop` says if it was cut short."""

    key: str
    text: str | None
    stop: Outcome | None = None
    rater: str | None = None
    error: str | None = None


def failed_reply(key: str, error: str, rater: str | None = None) -> Reply:
    """Some providers block a request with an error."""
    is_blocked = _FILTERED.search(error) and not _OTHER_STATUS.search(error[:60])
    return Reply(key, None, Outcome.BLOCKED if is_blocked else None, rater, error)


@dataclass(frozen=True)
class ParsedReply:
    row: Row
    reply: Reply
    outcome: Outcome
    answer: str | None = None
    strict: str | None = None

    @property
    def is_scored(self) -> bool:
        return self.outcome in (Outcome.READ, Outcome.OUT_OF_FORMAT, Outcome.CANNOT_TELL)


def read_replies(task: Task, rows: Sequence[Row], replies: Sequence[Reply]) -> list[ParsedReply]:
    """Those that are to one of the rows."""
    by_key = {row["key"]: row for row in rows}
    return [_read(task, by_key[reply.key], reply) for reply in replies if reply.key in by_key]


def _read(task: Task, row: Row, reply: Reply) -> ParsedReply:
    if reply.text is None or reply.stop is Outcome.BLOCKED:
        return ParsedReply(row, reply, reply.stop or Outcome.FAILED)
    if reply.rater and words_of(reply.text) in _CANNOT_TELL:
        return ParsedReply(row, reply, Outcome.CANNOT_TELL)
    vocabulary = task.vocabulary(task.ask(row, False).options)
    answer = read_carefully(vocabulary, reply.text, is_cut_off=reply.stop is Outcome.TRUNCATED)
    outcome = Outcome.READ if answer else reply.stop or Outcome.OUT_OF_FORMAT
    return ParsedReply(row, reply, outcome, answer, read_strictly(vocabulary, reply.text))


def scored(readings: Sequence[ParsedReply]) -> list[Answered]:
    return [(each.row, each.answer) for each in readings if each.is_scored]


def score_readings(
    task: Task, model: str, rows: Sequence[Row], readings: Sequence[ParsedReply], kind: Kind = "model"
) -> Scores:
    """`rows` are all that could have been answered. Replies that name their raters are people's."""
    outcomes, answers = [each.outcome for each in readings], scored(readings)
    is_people = any(each.reply.rater for each in readings)
    measures, verified = Measures(), None
    if answers and is_people:
        measures, verified = measure_people(task, answers, [str(e.reply.rater) for e in readings if e.is_scored])
        measures.counts["cannot_tell"] = outcomes.count(Outcome.CANNOT_TELL)
    elif answers:
        measures = _measure_model(task, readings) if kind == "model" else task.measure(answers)
        subset = [(row, answer) for row, answer in answers if row.get(verified_column(task))]
        verified = task.measure(subset) if subset else None
    if verified and "accuracy" in verified.figures:
        measures.figures["accuracy_verified"] = verified.figures["accuracy"]
    strict = measures.figures.get("accuracy_strict")
    fields: dict[str, Any] = dict(measures)
    return Scores(
        task=task.name,
        model=model,
        kind="people" if is_people else kind,
        answered=len(answers),
        **{each.value: outcomes.count(each) for each in Outcome if each.value in Scores.model_fields},
        items=len({row["key"] for row, _ in answers}),
        total=len(rows),
        missing_ids=sorted({row["key"] for row in rows} - {each.reply.key for each in readings}),
        unknown_ids=[],
        accuracy_strict=strict and strict.value,
        verified=verified,
        **fields,
    )


def _measure_model(task: Task, readings: Sequence[ParsedReply]) -> Measures:
    measures = task.measure(answers := scored(readings))
    if task.target:
        variants = {"accuracy_strict": [(each.row, each.strict) for each in readings if each.is_scored]}
        # Hard questions may be the ones that run long or get blocked, so leaving them out could flatter a model.
        if cut_short := [(e.row, None) for e in readings if e.outcome in (Outcome.BLOCKED, Outcome.TRUNCATED)]:
            variants["accuracy_with_unanswered"] = [*answers, *cut_short]
        more = {name: measures if each == answers else task.measure(each) for name, each in variants.items()}
        first = {"accuracy": measures.figures["accuracy"]}
        measures.figures = first | {name: each.figures["accuracy"] for name, each in more.items()} | measures.figures
    return measures
