"""Reads Label Studio's tasks and annotations, as a form says, into answers."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Generic

from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError

from visual_explica.annotation.log import Answer, AnswerT, DecisionLog, OfferT
from visual_explica.core.errors import InputError

log = logging.getLogger(__name__)


class Annotation(BaseModel):
    id: int
    completed_by: int | dict[str, Any] | None = None
    was_cancelled: bool = False
    result: list[dict[str, Any]] | None = None
    lead_time: float | None = None
    created_at: AwareDatetime
    updated_at: AwareDatetime

    @property
    def answer_id(self) -> str:
        return _lasting_id(self.id, self.created_at)

    def values(self, control: str, field: str) -> list[str]:
        """The screen has other controls too, so results are chosen by name."""
        found = (result.get("value") for result in self.result or () if result.get("from_name") == control)
        held = (value.get(field) or [] for value in found if isinstance(value, dict))
        return [str(each) for values in held for each in (values if isinstance(values, list) else [values])]


class StudioTask(BaseModel):
    """The task list and the JSON export share this form."""

    id: int
    created_at: AwareDatetime
    data: dict[str, Any]
    annotations: list[Annotation] = []
    drafts: list[Any] = []
    overlap: int = 1

    @property
    def task_id(self) -> str:
        return _lasting_id(self.id, self.created_at)

    @property
    def is_touched(self) -> bool:
        return bool(self.annotations or self.drafts)


@dataclass(frozen=True)
class Form(Generic[OfferT, AnswerT]):
    """A screen, and what its answers mean.

    `role` titles the project, and is part of the mark by which it is found again. `show` gives the data that `config`
    displays, from an offer and its pictures' addresses. `read` gives the fields of an answer that the annotator fills:
    `kind`, and those that the recipe adds.
    """

    role: str
    config: str
    guidelines: str
    offer: type[OfferT]
    answer: type[AnswerT]
    show: Callable[[OfferT, Mapping[str, str]], dict[str, Any]]
    read: Callable[[OfferT, Annotation], dict[str, Any]]

    def offer_in(self, task: StudioTask) -> OfferT | None:
        """None for a task that someone else put in the project."""
        try:
            return self.offer.model_validate(task.data.get("offer"))
        except ValidationError:
            return None


def read_export(form: Form[OfferT, AnswerT], path: Path) -> list[StudioTask]:
    try:
        tasks = TypeAdapter(list[StudioTask]).validate_python(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError:
        raise InputError(
            f"{path} is not a Label Studio export in the format JSON. JSON-MIN and CSV lack skips."
        ) from None
    if tasks and not any(map(form.offer_in, tasks)):
        raise InputError(f"{path} is an export of some other project: visual-explica made none of its tasks.")
    return tasks


def new_answers(
    form: Form[OfferT, AnswerT], tasks: Sequence[StudioTask], logged: Mapping[str, AnswerT], emails: Mapping[int, str]
) -> list[AnswerT]:
    """The annotations that the log lacks, or that were edited to say something else, oldest first."""
    annotations = (annotation for task in tasks for annotation in task.annotations)
    # An export has user numbers only, and the answers that were pulled before say whose they are.
    known = {
        each.completed_by: logged[each.answer_id].annotator
        for each in annotations
        if isinstance(each.completed_by, int) and each.answer_id in logged
    }
    emails = {**emails, **known}
    new = []
    for task in tasks:
        if offer := form.offer_in(task):
            for annotation in task.annotations:
                said = form.read(offer, annotation)
                answer = form.answer.model_validate(offer.model_dump() | said | _origin(task, annotation, emails))
                if (old := logged.get(answer.answer_id)) is None:
                    new.append(answer)
                elif answer.at > old.at and (answer.is_unusable or said != old.model_dump(include=set(said))):
                    new.append(answer.model_copy(update={"annotator": old.annotator}))
    return sorted(new, key=lambda answer: answer.at)


def withdrawn_answers(
    form: Form[OfferT, AnswerT], tasks: Sequence[StudioTask], logged: Mapping[str, AnswerT]
) -> list[AnswerT]:
    """Votes deleted from a task that still exists. A lost task or project withdraws nothing."""
    present = {task.task_id: {annotation.answer_id for annotation in task.annotations} for task in tasks}
    unsaid = {*form.offer.model_fields, *Answer.model_fields}
    return [
        form.answer.model_validate(answer.model_dump(include=unsaid) | {"kind": "withdrawn"})
        for answer in logged.values()
        if answer.is_vote and answer.task_id in present and answer.answer_id not in present[answer.task_id]
    ]


def _origin(task: StudioTask, annotation: Annotation, emails: Mapping[int, str]) -> dict[str, Any]:
    return {
        "annotator": _annotator(annotation.completed_by, emails),
        "seconds": annotation.lead_time,
        "at": annotation.updated_at,
        "answer_id": annotation.answer_id,
        "task_id": task.task_id,
    }


def _annotator(user: int | dict[str, Any] | None, emails: Mapping[int, str]) -> str:
    """An address outlasts the server, and a user number does not."""
    if isinstance(user, dict):
        return str(user.get("email") or f"user-{user.get('id')}")
    return emails.get(user or 0, f"user-{user}")


def _lasting_id(number: int, created_at: datetime) -> str:
    """A new server starts counting from 1 again."""
    return f"{number}@{int(created_at.timestamp())}"


def import_answers(form: Form[OfferT, AnswerT], decisions: DecisionLog[AnswerT, Any], export: Path) -> int:
    """Returns how many were new."""
    answers = new_answers(form, read_export(form, export), decisions.answers(), {})
    decisions.append(answers)
    if unnamed := sorted({answer.annotator for answer in answers if "@" not in answer.annotator}):
        log.warning(
            "The export gives no address for %s. On another server they would count as other people.",
            ", ".join(unnamed),
        )
    return len(answers)
