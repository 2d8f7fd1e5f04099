"""Works out the state of each picture's check, from only the screened pictures, the settings and the decision log."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum, auto

from visual_explica.annotation.votes import LEAD, Round
from visual_explica.core.reasons import OUT_OF_REACH, Reason
from visual_explica.core.settings import ReviewSettings
from visual_explica.recipes.chronology.checking.decisions import CheckAnswer, CheckLog, CheckOffer, CheckRuling
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dates.spans import DEFAULT_CIRCA_YEARS, DateError, Span
from visual_explica.recipes.chronology.dating import Dating
from visual_explica.recipes.chronology.reasons import REJECTIONS, Omission

# A correction goes to the lead if it moves a date by more than this many years, and by more than this share of its age.
_LARGE_MOVE_YEARS = 50
_LARGE_MOVE_SHARE = 0.1


class State(StrEnum):
    """A state says how far a picture's check has come.

    A `WAITING` picture needs annotators, and a `BLOCKED` one is out of reach for now.
    """

    KEPT = auto()
    WAITING = auto()
    NEEDS_LEAD = auto()
    BLOCKED = auto()
    EXCLUDED = auto()


@dataclass(frozen=True, slots=True)
class PictureCheck:
    """This is the state of one picture's check, with the reason, the people and the votes behind it.

    `picture` is the picture, with its date as people have corrected it. `note` says why it is back with the annotators,
    or why it needs the lead.
    """

    picture: CollectionPicture
    state: State
    reason: Reason | Omission | None = None
    checkers: tuple[str, ...] = ()
    offer: CheckOffer | None = None
    votes: Sequence[CheckAnswer] = ()
    note: str = ""

    @property
    def is_pending(self) -> bool:
        """Returns whether the picture is neither kept nor excluded yet."""
        return self.state not in (State.KEPT, State.EXCLUDED)

    @property
    def is_reported(self) -> bool:
        """Returns whether any vote reports the picture as unsafe, private or unfit."""
        return any(vote.reason is Omission.UNFIT for vote in self.votes)


def check_pictures(
    pictures: Sequence[CollectionPicture],
    log: CheckLog,
    awaited: Container[str],
    config: ReviewSettings,
    circa: int = DEFAULT_CIRCA_YEARS,
) -> list[PictureCheck]:
    """Returns the check of each picture, in the same order. The `awaited` pictures are out of reach for now.

    `circa` is how many years "ca." means either way.
    """
    latest_rulings = log.latest_rulings()
    keeps = log.keeps()
    answers_by_round = defaultdict(list)
    for answer in log.answers().values():
        answers_by_round[answer.image_id, answer.round].append(answer)

    def check(picture: CollectionPicture) -> PictureCheck:
        ruling = latest_rulings.get(picture.image_id)
        if ruling and ruling.kind == "ban":
            return PictureCheck(picture, State.EXCLUDED, Omission.BANNED)
        if ruling and ruling.kind == "exclude":
            return PictureCheck(picture, State.EXCLUDED, Omission.EXCLUDED_BY_LEAD)
        if picture.fault in OUT_OF_REACH and picture.image_id in awaited:
            return PictureCheck(picture, State.BLOCKED, picture.fault)
        if picture.fault:
            return PictureCheck(picture, State.EXCLUDED, picture.fault)
        if ruling and ruling.years:
            settled = _redated(picture, ruling.date or "", ruling.years)
            return PictureCheck(settled, State.KEPT, checkers=(LEAD,))
        round_number = ruling.round + 1 if ruling else 1  # Reopening a picture begins a new round.
        offer = _offer(picture, round_number, config.annotators)
        return _check_by_answers(picture, offer, answers_by_round[picture.image_id, round_number], config)

    checks = (_with_circa(check(picture), before=picture, circa=circa) for picture in pictures)
    return [_as_kept(check) if is_as_kept(keeps.get(check.picture.image_id), check) else check for check in checks]


def is_as_kept(keep: CheckRuling | None, check: PictureCheck) -> bool:
    """Says whether the lead has looked a picture over and kept it, and it still has the date that they saw."""
    span = check.picture.dating.span
    return bool(keep and span and keep.years == (span.first, span.last))


def _as_kept(check: PictureCheck) -> PictureCheck:
    """The lead's look counts as the check of a picture that nobody else has checked, rejected or reported."""
    is_unchecked = check.state is State.WAITING or (check.state is State.KEPT and not check.checkers)
    return PictureCheck(check.picture, State.KEPT, checkers=(LEAD,), votes=check.votes) if is_unchecked else check


def _check_by_answers(
    picture: CollectionPicture, offer: CheckOffer, answers: Sequence[CheckAnswer], config: ReviewSettings
) -> PictureCheck:
    """Returns the check that the answers give. Some may be about another date than the one that `offer` shows."""
    rounds = _rounds_by_subject(answers, config.annotators)
    for subject, round_ in rounds.items():
        if round_.verdict != "reject":
            continue
        reason = _commonest_reason(round_.majority)
        # A rejection of a date that the picture no longer has lapses. What is wrong with the picture itself does not.
        if subject == offer.subject or reason is not Omission.WRONG_DATE:
            return PictureCheck(picture, State.EXCLUDED, reason, checkers=_names(round_.majority), votes=round_.votes)

    all_votes = [vote for round_ in rounds.values() for vote in round_.votes]
    if any(vote.reason is Omission.UNFIT for vote in all_votes):
        note = "it was reported as unsafe, private or unfit"
        return PictureCheck(picture, State.NEEDS_LEAD, votes=all_votes, note=note)

    current = rounds.get(offer.subject) or Round([], config.annotators)
    return _check_by_current_round(picture, offer, current, config)


def _check_by_current_round(
    picture: CollectionPicture, offer: CheckOffer, current: Round[CheckAnswer], config: ReviewSettings
) -> PictureCheck:
    """Returns the check of a picture that is neither rejected nor reported, from the round about its present date."""
    if current.majority:
        # The votes agree on the years. One that keeps the date has typed nothing, and so sorts first.
        first = min(current.majority, key=lambda vote: vote.typed or "")
        if len(current.majority) == 1 and _may_be_a_slip(first, picture.dating.span):
            note = f"one annotator moved its date a long way, to {first.typed!r}"
            return PictureCheck(picture, State.NEEDS_LEAD, votes=current.votes, note=note)
        kept = _redated(picture, first.typed or "", first.corrected) if first.corrected else picture
        return PictureCheck(kept, State.KEPT, checkers=_names(current.majority), votes=current.votes)
    if current.is_tied:
        return PictureCheck(picture, State.NEEDS_LEAD, votes=current.votes, note="the annotators disagree")
    if config.is_automatic:
        if picture.dating.doubt:
            return PictureCheck(picture, State.EXCLUDED, Omission.DOUBTFUL_DATE)
        return PictureCheck(picture, State.KEPT)
    if current.skips >= config.max_skips:
        note = "it got only skips, or answers without a clear date"
        return PictureCheck(picture, State.NEEDS_LEAD, offer=offer, votes=current.votes, note=note)
    note = _why_back(current.answers, offer.round)
    return PictureCheck(picture, State.WAITING, offer=offer, votes=current.votes, note=note)


def _may_be_a_slip(vote: CheckAnswer, shown: Span | None) -> bool:
    """Returns whether a correction is so far from the date that was shown that a key may have been missed."""
    if not vote.corrected:
        return False
    corrected = Span(*vote.corrected)
    return lacks_a_digit(vote.typed or "", corrected, shown) or is_a_long_way(corrected, shown)


def lacks_a_digit(typed: str, corrected: Span, shown: Span | None) -> bool:
    """Returns whether a date such as "190" or "185-1860" is more likely short of a digit than ancient.

    It is not if the picture was ancient already.
    """
    is_bare_number = not re.search(r"[^\W\d]{2}", typed.replace("ca", ""))
    return is_bare_number and 0 < corrected.first < 1000 and (shown is None or shown.first >= 1000)


def is_a_long_way(corrected: Span, shown: Span | None) -> bool:
    """Returns whether a correction moves a date by much of its age."""
    if shown is None:
        return False
    age = datetime.now(UTC).year - shown.first
    return corrected.gap(shown) > max(_LARGE_MOVE_YEARS, _LARGE_MOVE_SHARE * age)


def _with_circa(check: PictureCheck, *, before: CollectionPicture, circa: int) -> PictureCheck:
    """Widens or narrows a date that a person typed with "ca.". The log has its years for the default width."""
    dating = check.picture.dating
    if dating is before.dating or not dating.span or circa == DEFAULT_CIRCA_YEARS:
        return check
    with suppress(DateError):
        if read_date(dating.text) == dating.span:
            span = replace(read_date(dating.text, circa), realm=dating.span.realm)
            return replace(check, picture=replace(check.picture, dating=Dating.given(dating.text, span)))
    return check


def _rounds_by_subject(answers: Sequence[CheckAnswer], annotators: int) -> dict[str, Round[CheckAnswer]]:
    """Returns a round for each date that the picture has been shown with."""
    by_subject = defaultdict(list)
    for answer in answers:
        by_subject[answer.subject].append(answer)
    rounds = {}
    for subject, own_answers in by_subject.items():
        # A round that has begun needs no more votes than it asked for.
        asked_for = min(answer.annotators for answer in own_answers)
        rounds[subject] = Round(own_answers, min(annotators, asked_for))
    return rounds


def _commonest_reason(rejections: Sequence[CheckAnswer]) -> Omission:
    counts = Counter(vote.reason for vote in rejections)
    return max(REJECTIONS, key=lambda reason: counts[reason])


def _offer(picture: CollectionPicture, round_number: int, annotators: int) -> CheckOffer:
    dating = picture.dating
    return CheckOffer(
        round=round_number,
        offered=(picture.image_id,),
        annotators=annotators,
        date=dating.text,
        years=(dating.span.first, dating.span.last) if dating.span else None,
        doubt=dating.doubt,
        title=picture.title,
        source=picture.source,
    )


def _redated(picture: CollectionPicture, text: str, years: tuple[int, int]) -> CollectionPicture:
    """Returns the picture with a date that a person gave, and with its years as they were logged.

    The person's text, or else the collection's, tells whether those years are a dynasty's.
    """
    realm = picture.dating.span.realm if picture.dating.span else None
    for date in (picture.dating.text, text):
        with suppress(DateError):
            realm = read_date(date).realm or realm
    first, last = years
    return replace(picture, dating=Dating.given(text, Span(first, last, realm)))


def _names(votes: Sequence[CheckAnswer]) -> tuple[str, ...]:
    return tuple(vote.annotator for vote in votes)


def _why_back(answers: Sequence[CheckAnswer], round_number: int) -> str:
    """Returns the note that tells annotators why they see a picture again, or "" if none is needed."""
    unusable = [answer for answer in answers if answer.is_unusable and answer.kind != "skip"]
    if not unusable:
        return "The lead has reopened this picture." if round_number > 1 else ""
    latest = sorted(unusable, key=lambda answer: answer.at)[-1]
    if latest.corrected:
        return f"Back because Keep was chosen, and {latest.typed!r} typed. Choose Correct, or type nothing."
    if latest.kind == "undated":
        cause = f"{latest.typed!r} was not understood" if latest.typed else "no date was typed"
        return f"Back because {cause}. Type one such as 1938, 1930s, 1850-1875 or Qing dynasty."
    return "Back because its answer was empty."
