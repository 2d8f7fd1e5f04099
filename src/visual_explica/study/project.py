"""One list as a project in Label Studio, which gives everyone its tasks in the same order."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from visual_explica.annotation.label_studio.answers import AnswerReader
from visual_explica.annotation.label_studio.forms import StudioTask
from visual_explica.annotation.label_studio.project_settings import form_settings, list_readably, update_project
from visual_explica.annotation.label_studio.remote import RemoteProject
from visual_explica.core.progress import track
from visual_explica.study.form import task_data
from visual_explica.study.records import Asked, StudyAnswer, StudyLog, StudyOffer

# The consent, the practice and the checks are for everyone who comes.
EVERYONE = 1000

# Label Studio cannot assign tasks, but gives nobody one that they have skipped. So we skip for them, and mark it thus.
_BAR = {"was_cancelled": True, "result": [], "lead_time": -1}
# Each is a request. Beyond this many, only those who have begun the list get theirs.
_MAX_BARS_AHEAD = 200


@dataclass(frozen=True)
class Due:
    """What is to be on a list, and how many more answers it needs."""

    asked: Asked
    missing: int


class ListProject(RemoteProject[StudyOffer, StudyAnswer]):
    def pull(self, log: StudyLog) -> Sequence[str]:
        """Returns notices for the lead. An answer that is deleted on the server stays in the log, and counts."""
        if self._id is None:
            return ()
        tasks = [
            task.model_copy(update={"annotations": [a for a in task.annotations if a.lead_time != _BAR["lead_time"]]})
            for task in self._tasks()
        ]
        reader = AnswerReader(self._form, tasks, log.answers(), self._connection.emails)
        log.append(
            each.model_copy(update={"is_lead": each.annotator == self._connection.own_email}) for each in reader.new
        )
        return reader.notices

    def send(
        self,
        due: Sequence[Due],
        barred: Callable[[Asked], Collection[str]],
        members: Collection[str],
        logged: Mapping[str, StudyAnswer],
        withheld: Collection[str],
    ) -> None:
        """`barred` gives the addresses of those whose answers would not count. `members` have begun this list."""
        if self._id is None and not any(each.missing for each in due):
            return
        # With more than one annotator for the project, Label Studio would serve the tasks in a random order.
        settings = form_settings(self._workspace, self._form, 1)
        project_id, wanted = self._open(settings), {each.asked.question_id: each for each in due}
        update_project(self._connection, project_id, settings)
        users = {address: number for number, address in self._connection.emails.items()}

        def bars(asked: Asked) -> dict[str, dict[str, Any]]:
            return {address: _BAR | {"completed_by": users[address]} for address in barred(asked) if address in users}

        ours = self._offers(self._tasks())
        self._delete_unanswered(project_id, [t.id for t, o in ours if o.question_id not in wanted and _is_untouched(t)])
        present = {offer.question_id for _, offer in ours}
        if new := [each.asked for each in due if each.missing and each.asked.question_id not in present]:
            urls = self._host.urls({name for asked in new for name in asked.pictures})
            self._import(project_id, [{"data": task_data(a, urls), "annotations": [*bars(a).values()]} for a in new], 1)
        if new or present - wanted.keys():
            ours = self._offers(self._tasks())
        if withheld:
            self._host.remove(withheld)

        lacking, changes = [], []
        for task, offer in ours:
            this = wanted.pop(offer.question_id, None)  # Of two tasks for one question, the second is closed.
            if this and this.asked.role == "consent" and task.data["question"] != this.asked.text:
                self._connection.api.tasks.update(str(task.id), data=task_data(this.asked, {}))
            if this and this.missing:
                authors = [each.completed_by for each in task.annotations]
                lacking += [(task, who, bar) for who, bar in bars(this.asked).items() if users[who] not in authors]
            # An answer that has come since the pull is not yet among those that `missing` allows for.
            known = sum(not each.was_cancelled and each.latest_id in logged for each in task.annotations)
            overlap = EVERYONE if this and this.missing == EVERYONE else known + (this.missing if this else 0)
            changes += [(task, overlap)] * (not task.has_overlap(overlap))
        for task, overlap in track(changes, f"Opening {self._form.role.lower()}"):
            self._set_overlap(task, overlap)
        for task, who, bar in lacking:
            if who in members or len(lacking) <= _MAX_BARS_AHEAD:
                self._connection.request("POST", f"/api/tasks/{task.id}/annotations/", json=bar).raise_for_status()
        list_readably(self._connection, project_id, self._form)


def _is_untouched(task: StudioTask) -> bool:
    return not task.draft_exists and all(each.lead_time == _BAR["lead_time"] for each in task.annotations)
