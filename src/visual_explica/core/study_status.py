"""Where a study with people stands. It is part of a build's status."""

from collections.abc import Iterator

from pydantic import BaseModel, computed_field

from visual_explica.core.printed_tables import Figure


class TaskProgress(BaseModel):
    """`votes` are the answers that count, of the `needed` ones. `verified` and `failed` are numbers of questions."""

    task: str
    questions: int
    needed: int
    votes: int
    verified: int
    failed: int
    by_guessing: float
    agreement: float | None


class ListProgress(BaseModel):
    """`open` questions lack answers. `people` are those who have begun it, and `people_needed` come on top."""

    number: int
    url: str | None = None
    questions: int
    open: int
    people: list[str]
    people_needed: int
    minutes_each: float


class RaterProgress(BaseModel):
    """`flag` is why their answers are doubted. `ruling` is the lead's: keep or drop."""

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
    """`uncounted` has the answers that do not count, by cause. `is_released` if the release has all that do."""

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
        return sum(each.people_needed for each in self.lists)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        return all(each.votes >= each.needed for each in self.tasks)

    def stages(self) -> list[tuple[str, int, str]]:
        def line(each: TaskProgress) -> str:
            decided = f", {each.verified:,} verified, {each.failed:,} failed" * bool(each.verified or each.failed)
            alpha = "" if each.agreement is None else f", Krippendorff's alpha {Figure(value=each.agreement)}"
            return f"of {each.needed:,} answers to {each.task}{decided}{alpha}"

        uncounted = ", ".join(f"{count:,} {cause}" for cause, count in self.uncounted.items())
        return [
            *(("Study", each.votes, line(each)) for each in self.tasks),
            *[("Not counted", sum(self.uncounted.values()), uncounted)] * bool(uncounted),
        ]

    def plan(self) -> Iterator[str]:
        """Who and what it still takes."""
        if self.complete:
            yield f"The study of release {self.release} is complete."
            return
        people = {0: "no more people", 1: "1 more person"}.get(self.people_needed, f"{self.people_needed} more people")
        pace = "at the raters' pace" if self.is_timed else "at a guessed pace"
        left = f"{self.hours_left:.1f} hours" if self.hours_left >= 1 else _minutes(60 * self.hours_left)
        yield f"The study of release {self.release} needs {people}, and about {left} of work in all, {pace}."
        if self.people_needed:
            yield "Give each person one list only. They must not have picked for these items or be on another list."
        for each in (each for each in self.lists if each.open):
            begun = f", begun by {', '.join(each.people)}" * bool(each.people)
            size = f"{each.open:,} open questions, {_minutes(each.minutes_each)} each"
            link = f". {each.url}" * bool(each.url)
            yield f"List {each.number}: {size}; people needed: {each.people_needed}{begun}{link}"


def _minutes(count: float) -> str:
    return f"{max(1, round(count))} min"
