"""Where a study with people stands. It is part of a build's status."""

from collections import Counter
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
    `state` is "declined", or for someone who came by the link "answering", "abandoned" or "finished". `outcome` names
    the code that they were given. `pay_ruling` is whether the lead has decided to pay them, if the lead has decided.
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
    state: str = ""
    outcome: str | None = None
    pay_ruling: bool | None = None

    @property
    def is_to_be_paid(self) -> bool:
        """Whoever has finished is paid, also if their answers do not count, unless the lead decides otherwise."""
        return self.state == "finished" if self.pay_ruling is None else self.pay_ruling


class LinkProgress(BaseModel):
    """Says how raters get to the page, and what the study still costs.

    `places_needed` leaves out those who are answering now, and `places_left` is what the cap still allows.
    `median_minutes` is what those who have finished took. `is_public` says whether the lead has set an address.
    """

    url: str
    prolific_url: str
    preview_url: str
    is_public: bool
    codes: dict[str, str]
    places_needed: int
    places_left: int
    minutes_each: int
    hourly_rate: float
    platform_fee: float
    median_minutes: float | None

    @property
    def pay_each(self) -> float:
        return round(self.hourly_rate * self.minutes_each / 60, 2)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cost(self) -> float:
        """Returns what the needed places cost, with the platform's fee."""
        return round(self.places_needed * self.pay_each * (1 + self.platform_fee), 2)

    def plan(self) -> Iterator[str]:
        """Yields lines that say what to buy."""
        if self.places_needed:
            yield (
                f"Places to buy: {self.places_needed:,}, of {self.minutes_each} min each. At {self.hourly_rate:g} an "
                f"hour, each pays {self.pay_each:.2f}. "
                f"With a fee of {self.platform_fee:.0%}, all cost {self.cost:,.2f}."
            )
        if self.median_minutes is not None:
            yield f"Those who finished took a median of {self.median_minutes:g} min."
        if self.places_needed > self.places_left:
            yield f"The link admits only {self.places_left:,} more. Raise study.places."

    def addresses(self) -> dict[str, str]:
        """Returns the links and codes, by what they are for."""
        return {
            "The link for everyone": self.url,
            "The same, to paste into Prolific": self.prolific_url,
            "Your preview, which counts nothing": self.preview_url,
            "The completion code": self.codes["complete"],
            "The code for no consent": self.codes["no_consent"],
            "The code for failed checks": self.codes["failed_checks"],
        }


class StudyStatus(BaseModel):
    """Says where the study of one release stands.

    `uncounted` has the number of answers that do not count, by cause. `is_timed` says whether `hours_left` rests on
    the raters' measured pace, and `is_released` whether the release holds every answer that counts. `problem` is why
    the exchange with Label Studio failed, if it did.
    """

    release: str
    tasks: list[TaskProgress]
    lists: list[ListProgress]
    link: LinkProgress | None = None
    raters: list[RaterProgress]
    uncounted: dict[str, int]
    hours_left: float
    is_timed: bool
    is_released: bool
    problem: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def people_needed(self) -> int:
        """Returns how many more people the link needs, or all the lists together."""
        if self.link:
            return self.link.places_needed
        return sum(study_list.people_needed for study_list in self.lists)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        """Returns whether every task has all the answers that it needs."""
        return all(task.votes >= task.needed for task in self.tasks)

    @property
    def is_being_answered(self) -> bool:
        """Returns whether anyone is working through a share."""
        return any(rater.state == "answering" for rater in self.raters)

    def stages(self) -> list[tuple[str, int, str]]:
        """Returns the study's lines in the printed status, each as a label, a count and the text after the count."""
        stages = [("Study", task.votes, _describe_task(task)) for task in self.tasks]
        states = Counter(rater.state for rater in self.raters if rater.state)
        if states:
            stages.append(("Raters", states.total(), ", ".join(f"{count:,} {name}" for name, count in states.items())))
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
        if self.link:
            yield from self.link.plan()
            yield from (f"{purpose}: {address}" for purpose, address in self.link.addresses().items())
            if not self.link.is_public:
                yield "Only this machine can open those links. For others, run a tunnel or a proxy, and set study.url."
        elif self.people_needed:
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
