"""Where a study with people stands. It is part of a build's status."""

from collections.abc import Iterator

from pydantic import BaseModel, computed_field

from visual_explica.core.printed_tables import Figure


class TaskProgress(BaseModel):
    """Counts the answers to one task's questions.

    `votes` is how many of the `needed` answers have come and count. `verified` and `failed` are numbers of questions,
    and `by_guessing` is how many of those pure guessing would verify. `agreement` is Krippendorff's alpha.
    """

    task: str
    questions: int
    needed: int
    votes: int
    verified: int
    failed: int
    by_guessing: float
    agreement: float | None


class ListProgress(BaseModel):
    """Says what one list of questions still needs.

    `open` is the number of its questions that lack answers. `people` are those who have begun it, and `people_needed`
    is how many more it takes.
    """

    number: int
    url: str | None = None
    questions: int
    open: int
    people: list[str]
    people_needed: int
    minutes_each: float


class RaterProgress(BaseModel):
    """Sums up one rater's work.

    `flag` is the reason why their answers are doubted, if they are. `ruling` is the lead's decision: keep or drop.
    """

    name: str
    address: str
    answers: int
    counted: int
    checks: int
    failed_checks: int
    median_seconds: float | None
    flag: str | None
    ruling: str | None


class StudyStatus(BaseModel):
    """Says where the study of one release stands.

    `uncounted` has the number of answers that do not count, by cause. `is_timed` says whether `hours_left` rests on
    the raters' measured pace, and `is_released` whether the release holds every answer that counts. `problem` is why
    the exchange with Label Studio failed, if it did.
    """

    release: str
    tasks: list[TaskProgress]
    lists: list[ListProgress]
    raters: list[RaterProgress]
    uncounted: dict[str, int]
    hours_left: float
    is_timed: bool
    is_released: bool
    problem: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def people_needed(self) -> int:
        """Returns how many more people all the lists need together."""
        return sum(study_list.people_needed for study_list in self.lists)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        """Returns whether every task has all the answers that it needs."""
        return all(task.votes >= task.needed for task in self.tasks)

    def stages(self) -> list[tuple[str, int, str]]:
        """Returns the study's lines in the printed status, each as a label, a count and the text after the count."""
        stages = [("Study", task.votes, _describe_task(task)) for task in self.tasks]
        if self.uncounted:
            causes = ", ".join(f"{count:,} {cause}" for cause, count in self.uncounted.items())
            stages.append(("Not counted", sum(self.uncounted.values()), causes))
        return stages

    def plan(self) -> Iterator[str]:
        """Yields lines that say how many people and how much time the study still needs, in all and for each list."""
        if self.complete:
            yield f"The study of release {self.release} is complete."
            return
        people = _more_people(self.people_needed)
        work = _hours_or_minutes(self.hours_left)
        pace = "at the raters' pace" if self.is_timed else "at a guessed pace"
        yield f"The study of release {self.release} needs {people}, and about {work} of work in all, {pace}."
        if self.people_needed:
            yield "Give each person one list only. They must not have picked for these items or be on another list."
        for study_list in self.lists:
            if study_list.open:
                yield _describe_list(study_list)


def _describe_task(task: TaskProgress) -> str:
    text = f"of {task.needed:,} answers to {task.task}"
    if task.verified or task.failed:
        text += f", {task.verified:,} verified, {task.failed:,} failed"
    if task.agreement is not None:
        text += f", Krippendorff's alpha {Figure(value=task.agreement)}"
    return text


def _describe_list(study_list: ListProgress) -> str:
    size = f"{study_list.open:,} open questions, {_minutes(study_list.minutes_each)} each"
    text = f"List {study_list.number}: {size}; people needed: {study_list.people_needed}"
    if study_list.people:
        text += f", begun by {', '.join(study_list.people)}"
    if study_list.url:
        text += f". {study_list.url}"
    return text


def _more_people(count: int) -> str:
    if count == 0:
        return "no more people"
    if count == 1:
        return "1 more person"
    return f"{count} more people"


def _hours_or_minutes(hours: float) -> str:
    return f"{hours:.1f} hours" if hours >= 1 else _minutes(60 * hours)


def _minutes(count: float) -> str:
    return f"{max(1, round(count))} min"
