"""A pair, its sentences and their rounds, as the report shows them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from visual_explica.core.reasons import Reason, explain
from visual_explica.core.templates import license_name
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.records import Candidate, Picture
from visual_explica.recipes.explica.pairs import Pair, Scene
from visual_explica.recipes.explica.picking.decisions import NONE_FITS, PickAnswer, PickOffer, Ruling
from visual_explica.recipes.explica.picking.history import History, PickRound
from visual_explica.recipes.explica.reasons import MEANINGS
from visual_explica.recipes.explica.rejects import Reject
from visual_explica.recipes.explica.report.past_offers import PastOffer
from visual_explica.screening.inspector import Inspector

# A picture that is rejected for one of these reasons is shown with the text that OCR read, or with its size.
_TEXT_REASONS = {Reason.TIME_CUE, Reason.HAS_TEXT, Reason.SENTENCE_LEAK, Reason.MOSTLY_TEXT}
_SIZE_REASONS = {Reason.TOO_SMALL, Reason.TOO_LONG}
_MAX_OCR_CHARACTERS = 200
_WORDS_FOR_ANSWER_KIND = {"none": "none fits", "skip": "skipped", "withdrawn": "deleted their answer"}


@dataclass(frozen=True)
class Tile:
    """Describes one picture of a round. `remark` is its votes, its score, or why it was rejected."""

    image_id: str
    remark: str = ""
    is_hidden: bool = False


@dataclass
class RoundView:
    """Describes one round of a sentence. `offer` is None if screening left nothing to offer."""

    number: int
    outcome: str = "nothing was left to offer"
    offer: PickOffer | None = None
    offered: Sequence[Tile] = ()
    answers: Sequence[str] = ()
    rejected: list[Tile] = field(default_factory=list)


@dataclass(frozen=True)
class RulingView:
    """Describes a ruling, which may have been taken back."""

    ruling: Ruling
    stands: bool


@dataclass(frozen=True)
class SentenceView:
    """Describes a sentence and its rounds. `caption` says who picked the picture, or what the sentence waits for.

    `rulings` are all of the lead's on it, and `undoable` is the latest that stands. `lost_to` is the sentence to which
    a ruling has given its picture. `replacing` is what it would cost to have its picture replaced. `in_vain` are the
    typed searches that found no new picture.
    """

    sentence: str
    caption: str
    query: str
    picture: Picture | None
    rounds: Sequence[RoundView]
    scene: Scene | None = None
    rulings: Sequence[RulingView] = ()
    undoable: Ruling | None = None
    lost_to: str | None = None
    replacing: str = ""
    in_vain: Sequence[str] = ()

    def words(self) -> Iterator[str]:
        """Yields the texts by which a search in the report finds this sentence."""
        yield self.sentence
        yield self.caption
        yield self.query
        yield from (each.ruling.in_words() for each in self.rulings if each.stands)
        if self.picture:
            yield f"{_short_id(self.picture.image_id)} {self.picture.author or ''} {license_name(self.picture.license)}"
        for round_view in self.rounds:
            yield from round_view.answers
            for tile in (*round_view.offered, *round_view.rejected):
                yield _short_id(tile.image_id)
            distinct_remarks = dict.fromkeys(tile.remark for tile in round_view.rejected)
            yield from distinct_remarks


@dataclass(frozen=True)
class PairView:
    """Describes a pair and its two sentences. `cause` is why it is not ready."""

    pair: Pair
    state: str
    cause: str | None
    sentences: Sequence[SentenceView]

    @property
    def words(self) -> str:
        """Returns the text by which a search in the report finds this pair."""
        cause = explain(self.cause or "", MEANINGS)
        texts = [f"pair {self.pair.pair_id} {self.state} {cause}"]
        for sentence in self.sentences:
            texts += sentence.words()
        return " ".join(texts)

    @property
    def summary(self) -> str:
        """Returns a summary of the pair that changes whenever its state, a picture or a caption does."""
        first, second = self.sentences
        return f"{self.state}. A: {_sentence_standing(first)}. B: {_sentence_standing(second)}"


def _sentence_standing(sentence: SentenceView) -> str:
    if sentence.picture:
        return f"{_short_id(sentence.picture.image_id)}, {sentence.caption}"
    return sentence.caption


def _short_id(image_id: str) -> str:
    return image_id[:12]


def list_rounds(
    history: History,
    *,
    picture_id: str | None,
    offers: Sequence[PastOffer],
    is_draft: bool,
    rejects: Sequence[Reject],
    names: Mapping[str, str],
    judged: Mapping[str, Candidate],
    inspector: Inspector,
) -> list[RoundView]:
    """Returns a sentence's rounds in order, each with the pictures that were offered and rejected in it.

    `picture_id` is the picture that it has now. `offers` are those that no person has answered. `names` has the name to
    show for each annotator, and `judged` the pictures that a judge has scored.
    """
    views = []
    for pick_round in history.set_aside:
        views.append(_answered_round(pick_round, names, "set aside by the lead"))
    for pick_round in history.rounds:
        views.append(_answered_round(pick_round, names, _describe_outcome(pick_round, picture_id)))
    answered = {view.number for view in views}
    for past in sorted(offers, key=lambda past: not past.is_current):
        if past.is_current and is_draft:
            views.append(_unanswered_round(past, "offered to the model"))
        elif past.offer.round not in answered:
            views.append(_unanswered_round(past, "waiting for annotators" if past.is_current else "offered earlier"))

    for view in views:
        view.offered = [_with_judges_score(tile, judged.get(tile.image_id)) for tile in view.offered]

    for reject in rejects:
        if reject.reasons:
            tile = Tile(reject.image_id, _explain_reject(reject, inspector), is_hidden=Reason.UNSAFE in reject.reasons)
            _find_or_add_round(views, reject.round).rejected.append(tile)
    return sorted(views, key=lambda view: view.number)


def _with_judges_score(tile: Tile, candidate: Candidate | None) -> Tile:
    if not candidate or candidate.judged is None:
        return tile
    remarks = [tile.remark, f"judge {candidate.judged:.2f}", "too low" if candidate.reasons else ""]
    if Reason.JUDGE_REFUSED in candidate.reasons:
        remarks = [tile.remark, "refused by the judge"]
    return replace(tile, remark=", ".join(filter(None, remarks)))


def _find_or_add_round(views: list[RoundView], number: int) -> RoundView:
    for view in views:
        if view.number == number:
            return view
    added = RoundView(number)
    views.append(added)
    return added


def _describe_outcome(pick_round: PickRound, picture_id: str | None) -> str:
    if pick_round.verdict == NONE_FITS:
        return "none fits"
    if pick_round.verdict:
        return "a picture won" if pick_round.verdict == picture_id else "a picture won, which it does not have now"
    if pick_round.is_tied:
        return "tied"
    return "waiting for more answers"


def _answered_round(pick_round: PickRound, names: Mapping[str, str], outcome: str) -> RoundView:
    """Returns the view of a round that people have answered, with who picked each picture."""
    offered = dict.fromkeys(image_id for answer in pick_round.answers for image_id in answer.offered)
    tiles = []
    for image_id in offered:
        pickers = [names[vote.annotator] for vote in pick_round.votes if vote.pick == image_id]
        remark = f"picked by {', '.join(pickers)}" if pickers else ""
        tiles.append(Tile(image_id, remark))
    answers = [f"{names[answer.annotator]}: {_describe_answer(answer)}" for answer in pick_round.answers]
    return RoundView(pick_round.offer.round, outcome, pick_round.offer, tiles, answers)


def _describe_answer(answer: PickAnswer) -> str:
    parts = []
    if answer.pick:
        parts.append(f"picked {_short_id(answer.pick)}")
    else:
        parts.append(_WORDS_FOR_ANSWER_KIND.get(answer.kind, "gave no usable answer"))
    if answer.better_query:
        parts.append(f'typed the search "{answer.better_query}"')
    for image_id in answer.reported:
        parts.append(f"reported {_short_id(image_id)} as {answer.reported_as}")
    return ", ".join(parts)


def _unanswered_round(past: PastOffer, outcome: str) -> RoundView:
    """Returns the view of a round that no person has answered, with each picture's score."""
    remarks = {image_id: f"score {score:.3f}" for image_id, score in past.scores.items()}
    tiles = [Tile(image_id, remarks.get(image_id, "")) for image_id in past.offer.offered]
    return RoundView(past.offer.round, outcome, past.offer, tiles)


def _explain_reject(reject: Reject, inspector: Inspector) -> str:
    """Returns the reasons for which a picture was rejected, with its size or its text where they are the evidence."""
    parts = [explain(reason) for reason in reject.reasons]
    with suppress(UnusableImageError):
        if _SIZE_REASONS.intersection(reject.reasons):
            width, height = inspector.appearance(reject.image_id).size
            parts.append(f"{width} by {height} px")
        if _TEXT_REASONS.intersection(reject.reasons):
            text = " / ".join(inspector.ocr_text(reject.image_id).lines)
            parts.append(f'OCR read "{text[:_MAX_OCR_CHARACTERS]}"')
    return "; ".join(parts)
