"""Where each picture stands: a pure function of the screened entries, the settings and the decision log."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum, auto

from visual_explica.annotation.votes import LEAD, Round
from visual_explica.core.reasons import OUT_OF_REACH, Reason
from visual_explica.recipes.chronology.checking.decisions import CheckAnswer, CheckLog, CheckOffer
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dates.spans import DateError, Span
from visual_explica.recipes.chronology.dating import Dating
from visual_explica.recipes.chronology.reasons import REJECTIONS, Omission
from visual_explica.recipes.chronology.settings import CheckingConfig


class State(StrEnum):
    KEPT = auto()
    WAITING = auto()
    NEEDS_LEAD = auto()
    BLOCKED = auto()
    EXCLUDED = auto()


@dataclass(frozen=True, slots=True)
class PictureCheck:
    """`entry` has the date as people have corrected it. `note` says why it is back, or why it needs the lead."""

    entry: CollectionPicture
    state: State
    reason: Reason | Omission | None = None
    checkers: tuple[str, ...] = ()
    offer: CheckOffer | None = None
    votes: Sequence[CheckAnswer] = ()
    note: str = ""

    @property
    def is_pending(self) -> bool:
        return self.state not in (State.KEPT, State.EXCLUDED)

    @property
    def is_reported(self) -> bool:
        return any(vote.reason is Omission.UNFIT for vote in self.votes)


def check_pictures(
    entries: Sequence[CollectionPicture], log: CheckLog, awaited: Container[str], config: CheckingConfig
) -> list[PictureCheck]:
    """`awaited` pictures are out of reach for now."""
    answers, rulings = defaultdict(list), {each.image_id: each for each in log.rulings()}
    for answer in log.answers().values():
        answers[answer.image_id].append(answer)

    def standing(entry: CollectionPicture) -> PictureCheck:
        ruling = rulings.get(entry.image_id)
        if ruling and ruling.kind in ("ban", "exclude"):
            return PictureCheck(
                entry, State.EXCLUDED, Omission.BANNED if ruling.kind == "ban" else Omission.EXCLUDED_BY_LEAD
            )
        if entry.fault:
            is_awaited = entry.fault in OUT_OF_REACH and entry.image_id in awaited
            return PictureCheck(entry, State.BLOCKED if is_awaited else State.EXCLUDED, entry.fault)
        if ruling and ruling.years:
            return PictureCheck(_redated(entry, ruling.date or "", ruling.years), State.KEPT, checkers=(LEAD,))
        number = (ruling.round if ruling else 0) + 1
        return _by_votes(entry, number, [each for each in answers[entry.image_id] if each.round == number], config)

    return list(map(standing, entries))


def _by_votes(
    entry: CollectionPicture, number: int, answers: Sequence[CheckAnswer], config: CheckingConfig
) -> PictureCheck:
    offer, by_subject = _offer(entry, number, config.annotators), defaultdict(list)
    for answer in answers:
        by_subject[answer.subject].append(answer)
    # A round that has begun needs no more votes than it asked for.
    rounds = {
        subject: Round(given, min(config.annotators, *(each.annotators for each in given)))
        for subject, given in by_subject.items()
    }
    this = rounds.get(offer.subject) or Round([], config.annotators)
    for each in (each for each in rounds.values() if each.verdict == "reject"):
        reason = max(REJECTIONS, key=Counter(vote.reason for vote in each.majority).__getitem__)
        if each is this or reason is not Omission.WRONG_DATE:  # What is wrong with a picture outlasts its date.
            return PictureCheck(entry, State.EXCLUDED, reason, _names(each.majority), votes=each.votes)
    if any(vote.reason is Omission.UNFIT for each in rounds.values() for vote in each.votes):
        votes = [vote for each in rounds.values() for vote in each.votes]
        return PictureCheck(entry, State.NEEDS_LEAD, votes=votes, note="it was reported as unsafe, private or unfit")
    if this.majority:
        first = min(this.majority, key=lambda vote: vote.typed or "")  # One who keeps it has typed nothing.
        kept = _redated(entry, first.typed or "", first.corrected) if first.corrected else entry
        return PictureCheck(kept, State.KEPT, checkers=_names(this.majority), votes=this.votes)
    if this.is_tied:
        return PictureCheck(entry, State.NEEDS_LEAD, votes=this.votes, note="the annotators disagree")
    if config.is_automatic:
        return (
            PictureCheck(entry, State.EXCLUDED, Omission.DOUBTFUL_DATE)
            if entry.dating.doubt
            else PictureCheck(entry, State.KEPT)
        )
    if this.skips >= config.max_skips:
        return PictureCheck(
            entry,
            State.NEEDS_LEAD,
            offer=offer,
            votes=this.votes,
            note="it got only skips, or answers without a clear date",
        )
    return PictureCheck(entry, State.WAITING, offer=offer, votes=this.votes, note=_why_back(this.answers, number))


def _offer(entry: CollectionPicture, number: int, annotators: int) -> CheckOffer:
    dating = entry.dating
    return CheckOffer(
        round=number,
        offered=(entry.image_id,),
        annotators=annotators,
        date=dating.text,
        years=(dating.span.first, dating.span.last) if dating.span else None,
        doubt=dating.doubt,
        title=entry.title,
        source=entry.source,
    )


def _redated(entry: CollectionPicture, text: str, years: tuple[int, int]) -> CollectionPicture:
    """The years are as they were logged. The text, or else the collection's, tells whether they are a dynasty's."""
    realm = entry.dating.span.realm if entry.dating.span else None
    for each in (entry.dating.text, text):
        with suppress(DateError):
            realm = read_date(each).realm or realm
    return replace(entry, dating=Dating.given(text, Span(*years, realm)))


def _names(votes: Sequence[CheckAnswer]) -> tuple[str, ...]:
    return tuple(vote.annotator for vote in votes)


def _why_back(answers: Sequence[CheckAnswer], number: int) -> str:
    unusable = (each for each in answers if each.is_unusable and each.kind != "skip")
    for last in sorted(unusable, key=lambda each: each.at)[-1:]:
        if last.corrected:
            return f"Back because Keep was chosen, and {last.typed!r} typed. Choose Correct, or type nothing."
        if last.kind == "undated":
            unread = f"{last.typed!r} was not understood" if last.typed else "no date was typed"
            return f"Back because {unread}. Type one such as 1938, 1930s, 1850-1875 or Qing dynasty."
        return "Back because its answer was empty."
    return "The lead has reopened this picture." if number > 1 else ""
