"""Who has come by the link, how far each has got, and which answers the study therefore still lacks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from visual_explica.core.settings import StudyConfig
from visual_explica.evaluation.tasks import Task
from visual_explica.study.counting import Count, Rater, count_these
from visual_explica.study.entries import is_consent
from visual_explica.study.link.opening import Opening
from visual_explica.study.records import DECLINE, Asked, Finish, RaterRuling, Record, Share, StudyAnswer

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass
class Visit:
    """Holds the log's records about one person. `answered` has the ids of what stands answered or skipped."""

    address: str
    answers: list[StudyAnswer] = field(default_factory=list)
    answered: set[str] = field(default_factory=set)
    has_declined: bool = False
    share: Share | None = None
    finish: Finish | None = None
    ruling: str | None = None
    last_at: datetime = _LONG_AGO

    def add(self, record: StudyAnswer | Share | Finish | RaterRuling) -> None:
        if isinstance(record, RaterRuling):
            self.ruling = record.kind
            return
        self.last_at = record.at
        if isinstance(record, Share):
            self.share = record
        elif isinstance(record, Finish):
            self.finish = record
        elif record.kind == "taken_back":
            self.answers.append(record)
            self.answered.discard(record.question_id)
        else:
            self.answers.append(record)
            self.answered.add(record.question_id)
            if is_consent(record.question_id):
                self.has_declined = record.given == DECLINE

    def state(self, config: StudyConfig, now: datetime) -> str:
        """Returns "declined", "finished", "answering" or "abandoned". It is "" for someone who has no share."""
        if self.has_declined:
            return "declined"
        if self.share is None:
            return ""
        if self.finish:
            return "finished"
        if now - self.last_at < timedelta(minutes=config.idle_minutes):
            return "answering"
        # Someone may close the page on its last screen, with all their work done.
        return "finished" if self.answered.issuperset(self.share.questions) else "abandoned"


class Roster:
    """Follows a log record by record, so that a new answer does not have all the others counted again."""

    def __init__(self, opening: Opening, tasks: Sequence[Task]) -> None:
        self.entries: dict[str, Asked] = {}
        self.visits: dict[str, Visit] = {}
        self._opening = opening
        self._tasks = tasks
        self._counts: dict[str, Count] = {}

    def add(self, records: Sequence[Record]) -> None:
        for record in records:
            if isinstance(record, Asked):
                self.entries[record.question_id] = record
            elif isinstance(record, StudyAnswer | Share | Finish | RaterRuling):
                address = record.annotator if isinstance(record, StudyAnswer) else record.rater
                self.visits.setdefault(address, Visit(address)).add(record)
                self._counts.pop(address, None)

    def open_to(self, opening: Opening) -> None:
        """Goes on under the opening of a later build."""
        if (opening.pickers, opening.config) != (self._opening.pickers, self._opening.config):
            self._counts.clear()
        self._opening = opening

    @property
    def shares_dealt(self) -> int:
        return sum(visit.share is not None for visit in self.visits.values())

    def is_being_answered(self, now: datetime) -> bool:
        """Returns whether anyone is working through a share, whose questions might yet come free."""
        return any(visit.state(self._opening.config, now) == "answering" for visit in self.visits.values())

    def rater(self, address: str) -> Rater:
        """Returns what the counting knows of someone, who need not have answered anything yet."""
        visit = self.visits.get(address)
        if visit and visit.answers:
            return self._count(visit).raters[address]
        return Rater(address, set(self._opening.pickers.get(address, ())))

    def missing(self, now: datetime) -> dict[str, int]:
        """Returns how many more people each wanted question is to be dealt to.

        Someone who is answering holds their whole share. Anyone else holds only the answers that count.
        """
        config = self._opening.config
        held: Counter[str] = Counter()
        for visit in self.visits.values():
            if visit.share and visit.state(config, now) == "answering" and visit.ruling != "drop":
                held.update(visit.share.questions)
            else:
                held.update(self._count(visit).votes.keys())
        return {question_id: max(0, config.raters - held[question_id]) for question_id in self._opening.positions}

    def _count(self, visit: Visit) -> Count:
        if visit.address not in self._counts:
            self._counts[visit.address] = count_these(
                visit.answers,
                entries=self.entries,
                rulings={visit.address: visit.ruling} if visit.ruling else {},
                tasks=self._tasks,
                pickers=self._opening.pickers,
                config=self._opening.config,
            )
        return self._counts[visit.address]
