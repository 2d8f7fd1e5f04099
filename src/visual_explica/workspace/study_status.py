"""Where a study with people stands. It is part of a build's status."""

from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel, computed_field

from visual_explica.core.printed_tables import Figure

_NOBODY_ELSE = "no more people, if those who are answering finish"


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


class RaterProgress(BaseModel):
    """Sums up one rater's work.

    `flag` is the reason why their answers are doubted, if they are. `ruling` is the lead's decision: keep or drop.
    `state` is "declined", "answering", "abandoned" or "finished", or "" for someone without a share. `outcome` names
    the code that they were given. `pay_ruling` is whether the lead has decided to pay them, if the lead has decided.
    """

    name: str
    address: str
    answers: int
    skipped: int = 0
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
    def remark(self) -> str:
        """Returns what the lead should know before paying them, besides their flag."""
        remarks = []
        if 2 * self.skipped > self.answers:
            remarks.append(f"skipped {self.skipped:,} of {self.answers:,} questions")
        if self.outcome == "failed_checks":
            remarks.append("got the code for failed checks")
        if self.state == "finished" and self.outcome is None:
            remarks.append("answered everything, but has not fetched their code")
        return "; ".join(remarks)

    @property
    def is_to_be_paid(self) -> bool:
        """Whoever has finished is paid, also if their answers do not count, unless the lead decides otherwise."""
        return self.state == "finished" if self.pay_ruling is None else self.pay_ruling


class LinkProgress(BaseModel):
    """Says how raters get to the page, and what the study still costs.

    `places_needed` leaves out those who are answering now, and `places_left` is what the cap still allows.
    `median_minutes` is what those who have finished took. `is_public` says whether the lead has set an address,
    and `is_open` whether newcomers get a share.
    """

    url: str
    prolific_url: str
    preview_url: str
    is_public: bool
    is_open: bool = True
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
        if not self.is_open:
            yield "The link is closed to newcomers, and those who have begun can finish. `study --link` opens it."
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

    `uncounted` has the number of answers that do not count, by cause. `is_released` says whether the release holds
    every answer that counts. Only a status of format 1 can lack the `link`.
    """

    release: str
    tasks: list[TaskProgress]
    link: LinkProgress | None = None
    raters: list[RaterProgress]
    uncounted: dict[str, int]
    hours_left: float
    is_released: bool

    @computed_field  # type: ignore[prop-decorator]
    @property
    def people_needed(self) -> int:
        return self.link.places_needed if self.link else 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        """Returns whether every task has all the answers that it needs, and nobody is still on their way to a code."""
        return self.has_all_answers and not self.is_being_answered

    @property
    def has_all_answers(self) -> bool:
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
        """Yields lines that say how many people and how much time the study still needs, and how they get to it."""
        if self.complete:
            yield f"The study of release {self.release} is complete."
            return
        if self.has_all_answers:
            yield f"The study of release {self.release} has all its answers, but not every rater has their code yet."
            return
        work = _hours_or_minutes(self.hours_left)
        needs = f"{_more_people(self.people_needed)}, and about {work} of work in all, at a guessed pace"
        yield f"The study of release {self.release} needs {needs if self.people_needed else _NOBODY_ELSE}."
        if self.link:
            yield from self.link.plan()
            yield from (f"{purpose}: {address}" for purpose, address in self.link.addresses().items())
            if not self.link.is_public:
                yield "Only this machine can open those links. For others, run a tunnel or a proxy, and set study.url."


def _describe_task(task: TaskProgress) -> str:
    text = f"of {task.needed:,} answers to {task.task}"
    if task.verified or task.failed:
        text += f", {task.verified:,} verified, {task.failed:,} failed"
    if task.agreement is not None:
        text += f", Krippendorff's alpha {Figure(value=task.agreement)}"
    return text


def _more_people(count: int) -> str:
    return "1 more person" if count == 1 else f"{count} more people"


def _hours_or_minutes(hours: float) -> str:
    return f"{hours:.1f} hours" if hours >= 1 else f"{max(1, round(60 * hours))} min"
