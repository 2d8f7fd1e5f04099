"""Takes each rater from consent to their completion code. The study's log is its only state."""

import math
from collections.abc import Callable, Sequence, Set
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from visual_explica.core.files import digest, stamp
from visual_explica.evaluation.tasks import Task, View
from visual_explica.study.entries import CONSENT_ID, is_consent
from visual_explica.study.link.access import Access, return_url
from visual_explica.study.link.dealing import Dealer, minutes_for
from visual_explica.study.link.opening import Opening
from visual_explica.study.link.roster import Roster, Visit
from visual_explica.study.link.screens import (
    RefusedError,
    Screen,
    Step,
    checked_answer,
    describe_answer,
    practice_feedback,
    show_question,
)
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.records import (
    AGREE,
    DECLINE,
    Asked,
    Finish,
    Outcome,
    Record,
    Share,
    StudyAnswer,
    StudyLog,
)
from visual_explica.workspace.folder import Workspace

# The pictures of this many further questions are loaded ahead.
_AHEAD = 2
# Prolific lets nobody be rejected for fewer failed checks.
_FAILED_CHECKS_FOR_CODE = 2
# Refusals of consent take no place, but must not fill the disk either.
_VISITS_PER_PLACE = 10

FindWithheld = Callable[[Set[str]], Set[str]]
"""Takes the ids of some pictures, and returns those that nobody may be shown as the decision log now stands."""


class Interviewer:
    """Answers the page's requests. It must be called from one thread at a time."""

    def __init__(self, workspace: Workspace, tasks: Sequence[Task], access: Access, withheld: FindWithheld) -> None:
        self._find_withheld = withheld
        self._withheld: set[str] = set()
        self._workspace = workspace
        self._tasks = tasks
        self._joining = {task.name for task in tasks if task.view is View.SIDE_BY_SIDE}
        self._access = access
        self._pictures = ShownPictures(workspace.images)
        self._log = StudyLog(workspace.study)
        self._opening = Opening()
        self._stamp = ""
        self._roster = Roster(self._opening, tasks)
        self._dealer = Dealer({}, self._opening, ())
        self._followed: list[Record] = []
        self._records_followed = 0
        self._address_by_name: dict[str, str] = {}

    def knows(self, address: str) -> bool:
        return address in self._roster.visits

    def take(self, step: Step, address: str, id_parameter: str) -> Screen:
        """Records what a rater has done, and returns their next screen. `id_parameter` is where the link had their id.

        The records are on disk before this returns.
        """
        with self._log.locked():
            self._catch_up()
            visit = self._visit(address)
            records = self._records_of(step, visit, id_parameter) if step.turn == len(visit.answers) else []
            self._store(records)
        screen = self._screen(self._visit(address), id_parameter)
        if step.action == "answer" and 0 <= step.turn < len(visit.answers):
            screen.is_behind = visit.answers[step.turn].given != step.given
        for record in records:
            if isinstance(record, StudyAnswer) and record.kind == "answer":
                asked = self._roster.entries[record.question_id]
                screen.feedback = practice_feedback(asked, record.given) if asked.role == "practice" else ""
        return screen

    def picture(self, rater_name: str, question_name: str, number: int) -> Path | None:
        """Returns the file of a rater's picture, if it is on their screen or is about to be."""
        self._catch_up()
        visit = self._visit(self._address_by_name.get(rater_name, ""))
        if visit.finish:
            return None
        for asked in self._unanswered(visit)[: 1 + _AHEAD]:
            if self._name(visit, asked) == question_name and number < len(asked.pictures):
                return self._pictures.path(asked.pictures[number])
        return None

    # Keeping up with the workspace.

    def _catch_up(self) -> None:
        """Takes in what builds and the lead have written. A build logs its questions before it opens them."""
        current_stamp = stamp([self._workspace.opening, self._workspace.decisions, self._pictures.folder])
        has_changed = current_stamp != self._stamp
        opening = Opening.read(self._workspace.opening) if has_changed else self._opening
        self._log.refresh()
        is_read_afresh = self._log.decisions is not self._followed
        if is_read_afresh:
            self._roster = Roster(opening, self._tasks)
            self._followed = self._log.decisions
            self._records_followed = 0
        self._follow_log()
        if has_changed or is_read_afresh:
            self._open_to(opening)
            self._stamp = current_stamp

    def _open_to(self, opening: Opening) -> None:
        """Goes on with the opening's questions, less those that show a withheld picture or lack a file."""
        entries = self._roster.entries
        questions = [asked for asked in entries.values() if asked.role == "question"]
        withheld = self._find_withheld({image_id for asked in questions for image_id in asked.image_ids})
        self._pictures.withhold(withheld, questions)
        self._withheld = {asked.question_id for asked in questions if not all(map(self._pictures.has, asked.pictures))}
        positions = {name: position for name, position in opening.positions.items() if name not in self._withheld}
        self._opening = opening.model_copy(update={"positions": positions})
        self._roster.open_to(self._opening)
        self._dealer = Dealer(entries, self._opening, self._tasks)

    def _follow_log(self) -> None:
        self._note(self._followed[self._records_followed :])
        self._records_followed = len(self._followed)

    def _note(self, records: Sequence[Record]) -> None:
        self._roster.add(records)
        for record in records:
            if isinstance(record, Share):
                self._address_by_name[self._access.sign("rater", record.rater)] = record.rater

    def _store(self, records: Sequence[Record]) -> None:
        self._log.append_in_place(records)
        self._follow_log()

    # What a step adds to the log.

    def _records_of(self, step: Step, visit: Visit, id_parameter: str) -> list[Record]:
        """Returns nothing for a step that does not fit the rater's present screen."""
        if step.action == "look" or visit.has_declined or visit.finish:
            return []
        if visit.share is None:
            return self._consent_records(step, visit, id_parameter)
        unanswered = self._unanswered(visit)
        if step.action == "finish":
            return [] if unanswered else [Finish(rater=visit.address, outcome=self._outcome(visit), at=_now(visit))]
        if step.action == "back":
            if not self._can_go_back(visit):
                return []
            return [visit.answers[-1].model_copy(update={"kind": "taken_back", "given": None, "at": _now(visit)})]
        if not unanswered or step.question != self._name(visit, unanswered[0]):
            return []
        given = checked_answer(unanswered[0], step.given) if step.action == "answer" else None
        return [_answer(visit, unanswered[0], given, step.seconds)]

    def _consent_records(self, step: Step, visit: Visit, id_parameter: str) -> list[Record]:
        form = self._roster.entries.get(CONSENT_ID)
        if form is None or step.action != "answer" or step.question != self._name(visit, form):
            return []
        if step.given not in (AGREE, DECLINE):
            raise RefusedError("Say whether you agree.")
        answer = _answer(visit, form, step.given, step.seconds)
        if step.given == DECLINE:
            has_room = len(self._roster.visits) < _VISITS_PER_PLACE * self._opening.places
            return [answer] if has_room else []
        share = self._share_for(visit)
        if not share:
            return []
        questions = tuple(asked.question_id for asked in share)
        return [answer, Share(rater=visit.address, questions=questions, id_parameter=id_parameter, at=answer.at)]

    def _share_for(self, visit: Visit) -> list[Asked]:
        if self._is_left_out(visit) or not self._admits_newcomers():
            return []
        missing = self._roster.missing(datetime.now(UTC))
        return self._dealer.deal(missing, self._roster.rater(visit.address), Random())

    def _admits_newcomers(self) -> bool:
        return self._opening.config.link and self._roster.shares_dealt < self._opening.places

    def _outcome(self, visit: Visit) -> Outcome:
        rater = self._roster.rater(visit.address)
        has_failed = rater.failed_checks >= _FAILED_CHECKS_FOR_CODE and not rater.is_trusted
        return Outcome.FAILED_CHECKS if has_failed else Outcome.COMPLETE

    # What a rater sees.

    def _screen(self, visit: Visit, id_parameter: str) -> Screen:
        if visit.has_declined:
            return self._end(visit, Outcome.NO_CONSENT, id_parameter)
        if visit.share is None:
            return self._entrance(visit)
        if visit.finish:
            return self._end(visit, visit.finish.outcome, visit.share.id_parameter)
        unanswered = self._unanswered(visit)
        screen = Screen(
            name="question" if unanswered else "last",
            rater=visit.address,
            turn=len(visit.answers),
            left=len(unanswered),
            total=len(unanswered) + len(visit.answered.intersection(visit.share.questions)),
            can_go_back=self._can_go_back(visit),
            upcoming=[url for asked in unanswered[1 : 1 + _AHEAD] for url in self._picture_urls(visit, asked)],
        )
        if unanswered:
            asked = unanswered[0]
            urls = self._picture_urls(visit, asked)
            screen.question = show_question(
                asked, self._name(visit, asked), urls, is_joined=asked.task in self._joining
            )
        if screen.can_go_back:
            last = visit.answers[-1]
            screen.last_answer = describe_answer(self._roster.entries[last.question_id], last.given)
        return screen

    def _entrance(self, visit: Visit) -> Screen:
        """Returns the consent form, unless there would be nothing to answer after it."""
        if self._is_left_out(visit):
            return Screen(name="left_out", rater=visit.address)
        share = self._share_for(visit)
        if not share:
            may_free_up = self._admits_newcomers() and self._roster.is_being_answered(datetime.now(UTC))
            return Screen(name="full" if may_free_up else "closed", rater=visit.address)
        form = self._roster.entries[CONSENT_ID]
        return Screen(
            name="consent",
            rater=visit.address,
            turn=len(visit.answers),
            minutes=math.ceil(minutes_for(len(share), self._opening.config)),
            consent=form.text,
            consent_name=self._name(visit, form),
        )

    def _end(self, visit: Visit, outcome: Outcome, id_parameter: str) -> Screen:
        config = self._opening.config
        code = self._access.codes(config)[outcome]
        url = return_url(config, id_parameter, code)
        return Screen(name="end", rater=visit.address, outcome=outcome, code=code, return_url=url)

    def _visit(self, address: str) -> Visit:
        return self._roster.visits.get(address) or Visit(address)

    def _unanswered(self, visit: Visit) -> list[Asked]:
        """A share stays as it was dealt, whatever is released since. Only a withheld picture takes a question off."""
        passed = visit.answered.union(self._withheld)
        question_ids = visit.share.questions if visit.share else ()
        return [self._roster.entries[question_id] for question_id in question_ids if question_id not in passed]

    def _can_go_back(self, visit: Visit) -> bool:
        last = visit.answers[-1]
        return last.kind != "taken_back" and not is_consent(last.question_id)

    def _is_left_out(self, visit: Visit) -> bool:
        left_out = {address.casefold() for address in self._opening.config.leave_out}
        return visit.address.casefold() in left_out or visit.ruling == "drop"

    def _name(self, visit: Visit, asked: Asked) -> str:
        """The text is part of the name, so that consent to an outdated wording is not taken for the present one."""
        return self._access.sign("question", visit.address, asked.question_id, asked.text)

    def _picture_urls(self, visit: Visit, asked: Asked) -> list[str]:
        folder = f"pictures/{self._access.sign('rater', visit.address)}/{self._name(visit, asked)}"
        return [f"{folder}/{number}" for number in range(len(asked.pictures))]


class PreviewInterviewer(Interviewer):
    """Lets the lead try the page. It writes nothing, holds no question, and gives no real code."""

    def take(self, step: Step, address: str, id_parameter: str) -> Screen:
        screen = super().take(step, address, id_parameter)
        return screen.model_copy(update={"is_preview": True, "code": screen.code and "PREVIEW", "return_url": None})

    def _follow_log(self) -> None:
        new = self._followed[self._records_followed :]
        self._note([record for record in new if isinstance(record, Asked)])
        self._records_followed = len(self._followed)

    def _store(self, records: Sequence[Record]) -> None:
        self._note(records)

    def _share_for(self, visit: Visit) -> list[Asked]:
        return self._dealer.deal(dict.fromkeys(self._opening.positions, 1), self._roster.rater(visit.address), Random())


def _now(visit: Visit) -> datetime:
    """Answers are counted in the order of their times, so a clock that is set back must not reorder them."""
    return max(datetime.now(UTC), visit.last_at)


def _answer(visit: Visit, asked: Asked, given: str | None, claimed_seconds: float) -> StudyAnswer:
    """The browser's time leaves out the network's, but cannot be longer than the time since the rater's last step."""
    now = _now(visit)
    return StudyAnswer(
        kind="answer" if given else "skip",
        question_id=asked.question_id,
        round=1,
        offered=asked.pictures,
        given=given,
        annotator=visit.address,
        seconds=round(min(claimed_seconds, (now - visit.last_at).total_seconds()), 2),
        at=now,
        answer_id=f"link-{digest(visit.address, asked.question_id)[:20]}",
        task_id="",
    )
