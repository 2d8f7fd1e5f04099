"""Reads annotations into answers: each for what was on its screen, and under its author's own name."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Generic

from pydantic import TypeAdapter

from visual_explica.annotation.label_studio.forms import Annotation, Form, SavedDraft, StudioTask, User
from visual_explica.annotation.log import Answer, AnswerT, DecisionLog, OfferT
from visual_explica.core.errors import InputError

log = logging.getLogger(__name__)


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


class AnswerReader(Generic[OfferT, AnswerT]):
    """Finds what the log lacks. `new` is oldest first, and `notices` are for the lead."""

    def __init__(
        self,
        form: Form[OfferT, AnswerT],
        tasks: Sequence[StudioTask],
        logged: Mapping[str, AnswerT],
        emails: Mapping[int, str],
    ) -> None:
        annotations = (annotation for task in tasks for annotation in task.annotations)
        # An export has user numbers only, and the answers that were pulled before say whose they are.
        self._emails = dict(emails) | {
            each.completed_by: logged[each.answer_id].annotator
            for each in annotations
            if isinstance(each.completed_by, int) and each.answer_id in logged
        }
        self._form = form
        self._logged = logged
        self.new: list[AnswerT] = []
        self.notices: list[str] = []
        for task in tasks:
            if offer := form.offer_in(task):
                for annotation in task.annotations:
                    self._read(offer, task, annotation)
        self.new.sort(key=lambda answer: answer.at)

    def _read(self, offer: OfferT, task: StudioTask, annotation: Annotation) -> None:
        first, old = self._logged.get(annotation.answer_id), self._logged.get(annotation.latest_id)
        owner, is_own = _annotator(annotation.completed_by, self._emails), annotation.latest_id == annotation.answer_id
        author = old.annotator if old else owner if is_own else _annotator(annotation.updated_by, self._emails)
        answer = self._answer(offer, task, annotation, author)
        whose = f"{owner}'s answer for {offer.subject!r}"

        if any(each and each.is_vote for each in (first, old)) and answer.is_unusable:
            # Skip on an answered task takes nothing back, so a report that comes with it is a record of its own.
            report = answer.model_copy(update={"answer_id": f"{annotation.latest_id}/report"})
            if report.has_report and not self._agree(report, self._logged.get(report.answer_id)):
                self.new.append(report)
            return
        if first and first.is_vote and not is_own and not old and self._agree(answer, first):
            return
        if annotation.is_edited and annotation.updated_by is None and not self._agree(answer, old):
            kept = "The first answer stands." if first else "It does not count, so have it asked again with `reopen`."
            self.notices.append(f"{whose} was edited, and Label Studio does not say by whom. {kept}")
            return
        if not is_own:
            kept = "Each counts under its own name." if first else f"{owner}'s own had not been pulled, and is lost."
            self.notices.append(f"{author} edited {whose}. {kept}")
        elif annotation.was_cancelled and annotation.is_edited and not old:
            # Only an answered task can be skipped afterwards, and it keeps what was selected.
            vote = self._answer(offer, task, annotation.model_copy(update={"was_cancelled": False}), author)
            answer = vote if vote.is_vote else answer
        if not old or (answer.at > old.at and (answer.is_unusable or not self._agree(answer, old))):
            self.new.append(answer)

    def _answer(self, offer: OfferT, task: StudioTask, annotation: Annotation, author: str) -> AnswerT:
        origin = {
            "annotator": author,
            "seconds": annotation.lead_time,
            "at": annotation.updated_at,
            "answer_id": annotation.latest_id,
            "task_id": task.task_id,
        }
        return self._form.answer.model_validate(offer.model_dump() | self._form.read(offer, annotation) | origin)

    def _agree(self, one: AnswerT, other: AnswerT | None) -> bool:
        unsaid = {*self._form.offer.model_fields, *Answer.model_fields} - {"kind"}
        return other is not None and one.model_dump(exclude=unsaid) == other.model_dump(exclude=unsaid)


def withdrawn_answers(
    form: Form[OfferT, AnswerT], tasks: Sequence[StudioTask], logged: Mapping[str, AnswerT]
) -> list[AnswerT]:
    """Votes deleted from a task that still exists. A lost task or project withdraws nothing."""
    present = {task.task_id: {annotation.answer_id for annotation in task.annotations} for task in tasks}
    unsaid = {*form.offer.model_fields, *Answer.model_fields}
    return [
        form.answer.model_validate(answer.model_dump(include=unsaid) | {"kind": "withdrawn"})
        for answer in logged.values()
        if answer.is_vote
        and answer.task_id in present
        and answer.answer_id.partition("/")[0] not in present[answer.task_id]
    ]


def unsaved_corrections(form: Form[OfferT, AnswerT], drafts: Sequence[tuple[StudioTask, SavedDraft]]) -> list[str]:
    """Returns a notice for each answer that someone has changed without pressing Update.

    Merely enlarging a picture saves a draft too, so a draft counts only if it would be read as another answer.
    """
    notices = []
    for task, draft in drafts:
        offer = form.offer_in(task)
        saved = next((each for each in task.annotations if each.id == draft.annotation), None)
        if not offer or not saved or draft.updated_at < saved.updated_at:
            continue
        if form.read(offer, saved.model_copy(update={"result": draft.result})) != form.read(offer, saved):
            notices.append(
                f"{draft.user} changed the answer for {offer.subject!r} without pressing Update, so the earlier "
                f"answer counts. Ask them to open task {task.id}, and press Update."
            )
    return notices


def _annotator(user: User, emails: Mapping[int, str]) -> str:
    """An address outlasts the server, and a user number does not."""
    if isinstance(user, dict):
        return str(user.get("email") or f"user-{user.get('id')}")
    return emails.get(user or 0, f"user-{user}")


def import_answers(form: Form[OfferT, AnswerT], decisions: DecisionLog[AnswerT, Any], export: Path) -> int:
    """Returns how many were new."""
    reader = AnswerReader(form, read_export(form, export), decisions.answers(), {})
    decisions.append(answers := reader.new)
    for notice in reader.notices:
        log.warning("%s", notice)
    if unnamed := sorted({answer.annotator for answer in answers if "@" not in answer.annotator}):
        log.warning(
            "The export gives no address for %s. On another server they would count as other people.",
            ", ".join(unnamed),
        )
    return len(answers)
