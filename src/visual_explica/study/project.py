"""One list as a project in Label Studio, which gives everyone its tasks in the same order.

Here a task is Label Studio's: one entry of the list. Its overlap is the number of answers at which it leaves the queue.

Label Studio cannot assign tasks to people, but it gives nobody a task that they have skipped. So if a person's answer
could not count, we skip the task in their name. Such a skip is called a bar.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from visual_explica.annotation.label_studio.answers import AnswerReader
from visual_explica.annotation.label_studio.forms import Annotation, StudioTask
from visual_explica.annotation.label_studio.project_settings import form_settings, list_readably, update_project
from visual_explica.annotation.label_studio.remote import RemoteProject
from visual_explica.core.progress import track
from visual_explica.study.counting import Rater
from visual_explica.study.due import EVERYONE, Due
from visual_explica.study.form import task_data
from visual_explica.study.records import Asked, StudyAnswer, StudyLog, StudyOffer

# No real skip takes this time, so it marks a bar.
_BAR_LEAD_TIME = -1
# Each bar on an existing task is a request. Beyond this many, only those who have begun the list get theirs.
_MAX_BARS_AHEAD = 200

# A task on the server, with what is due for it. That is None if the task is no longer wanted.
_Match = tuple[StudioTask, Due | None]


class ListProject(RemoteProject[StudyOffer, StudyAnswer]):
    """Pulls the answers from one list's project, and keeps its tasks up to date."""

    def pull(self, log: StudyLog) -> Sequence[str]:
        """Adds the new answers to the log, and returns notices for the lead.

        An answer that is deleted on the server stays in the log, and counts.
        """
        if self._id is None:
            return ()
        tasks = [_without_bars(task) for task in self._tasks()]
        reader = AnswerReader(self._form, tasks, log.answers(), self._connection.emails)
        log.append(
            answer.model_copy(update={"is_lead": answer.annotator == self._connection.own_email})
            for answer in reader.new
        )
        return reader.notices

    def send(
        self,
        entries: Sequence[Due],
        people: Sequence[Rater],
        *,
        logged: Mapping[str, StudyAnswer],
        withheld: Collection[str],
    ) -> None:
        """Brings the project in line with the list's `entries`, of which there is at least one.

        The project is made once an entry needs answers. Each of the `people` is barred from the questions that they may
        not answer. `logged` has the answers that were pulled, by their id. `withheld` names pictures to take down.
        """
        if self._id is None and not any(due.missing for due in entries):
            return
        # With more than one annotator for the project, Label Studio would serve the tasks in a random order.
        settings = form_settings(self._workspace, self._form, 1)
        project_id = self._open(settings)
        update_project(self._connection, project_id, settings)

        tasks = self._add_and_delete_tasks(project_id, entries, people)
        if withheld:
            self._host.remove(withheld)

        matches = _match(tasks, entries)
        self._reword_consent(matches)
        self._set_overlaps(matches, logged)
        self._add_bars(matches, people, list_number=entries[0].asked.list_number)
        list_readably(self._connection, project_id, self._form)

    def _add_and_delete_tasks(
        self, project_id: int, entries: Sequence[Due], people: Sequence[Rater]
    ) -> list[tuple[StudioTask, StudyOffer]]:
        """Deletes the unwanted tasks that nobody has touched, and adds open entries that have no task.

        Returns the tasks that the project has afterwards.
        """
        tasks = self._offers(self._tasks())
        wanted = {due.asked.question_id for due in entries}
        unwanted = [task for task, offer in tasks if offer.question_id not in wanted]
        self._delete_unanswered(project_id, [task.id for task in unwanted if _is_untouched(task)])

        present = {offer.question_id for _, offer in tasks}
        new = [due.asked for due in entries if due.missing and due.asked.question_id not in present]
        if new:
            urls = self._host.urls({name for asked in new for name in asked.pictures})
            new_tasks = []
            for asked in new:
                bars = [_bar(user_id) for user_id in self._barred(asked, people)]
                new_tasks.append({"data": task_data(asked, urls), "annotations": bars})
            self._import(project_id, new_tasks, 1)

        if new or unwanted:
            return self._offers(self._tasks())
        return tasks

    def _reword_consent(self, matches: Sequence[_Match]) -> None:
        """Puts the current text on the consent form, if the lead has edited it."""
        for task, due in matches:
            if due and due.asked.role == "consent" and task.data["question"] != due.asked.text:
                self._connection.api.tasks.update(str(task.id), data=task_data(due.asked, {}))

    def _set_overlaps(self, matches: Sequence[_Match], logged: Mapping[str, StudyAnswer]) -> None:
        """Has each task stay in the queue until it has the answers that it lacks."""
        changes = []
        for task, due in matches:
            overlap = _overlap(task, due.missing if due else 0, logged)
            if not task.has_overlap(overlap):
                changes.append((task, overlap))
        for task, overlap in track(changes, f"Opening {self._form.role.lower()}"):
            self._set_overlap(task, overlap)

    def _add_bars(self, matches: Sequence[_Match], people: Sequence[Rater], *, list_number: int) -> None:
        """Bars people from the open tasks that they may not answer, and have neither answered nor skipped."""
        lacking = []
        for task, due in matches:
            if due is None or not due.missing:
                continue
            authors = [annotation.completed_by for annotation in task.annotations]
            for user_id, person in self._barred(due.asked, people).items():
                if user_id not in authors:
                    lacking.append((task, user_id, person))

        for task, user_id, person in lacking:
            if list_number in person.lists or len(lacking) <= _MAX_BARS_AHEAD:
                path = f"/api/tasks/{task.id}/annotations/"
                self._connection.request("POST", path, json=_bar(user_id)).raise_for_status()

    def _barred(self, asked: Asked, people: Sequence[Rater]) -> dict[int, Rater]:
        """Returns the people with an account on the server who may not answer the entry, by their user id."""
        if asked.role == "consent":
            return {}
        if asked.role != "question":
            people = [person for person in people if person.has_agreed is False]
        user_ids = {address: user_id for user_id, address in self._connection.emails.items()}
        with_account = [person for person in people if person.address in user_ids]
        return {user_ids[person.address]: person for person in with_account if not person.may_answer(asked)}


def _match(tasks: Sequence[tuple[StudioTask, StudyOffer]], entries: Sequence[Due]) -> list[_Match]:
    """Pairs each task with what is due for it. Of two tasks for one question, the second gets None, and is closed."""
    unmatched = {due.asked.question_id: due for due in entries}
    return [(task, unmatched.pop(offer.question_id, None)) for task, offer in tasks]


def _overlap(task: StudioTask, missing: int, logged: Mapping[str, StudyAnswer]) -> int:
    """Returns the number of answers at which a task that lacks `missing` ones is to leave the queue."""
    if missing == EVERYONE:
        return EVERYONE
    # `missing` does not allow for an answer that has come since the pull, so only logged answers are added to it.
    answers = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    pulled = sum(annotation.latest_id in logged for annotation in answers)
    return pulled + missing


def _bar(user_id: int) -> dict[str, Any]:
    """Returns the annotation that skips a task in a user's name."""
    return {"was_cancelled": True, "result": [], "lead_time": _BAR_LEAD_TIME, "completed_by": user_id}


def _is_bar(annotation: Annotation) -> bool:
    return annotation.lead_time == _BAR_LEAD_TIME


def _without_bars(task: StudioTask) -> StudioTask:
    annotations = [annotation for annotation in task.annotations if not _is_bar(annotation)]
    return task.model_copy(update={"annotations": annotations})


def _is_untouched(task: StudioTask) -> bool:
    """Returns whether no person has begun, answered or skipped the task. Bars do not count."""
    return not task.draft_exists and all(_is_bar(annotation) for annotation in task.annotations)
