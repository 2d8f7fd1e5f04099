"""A pair, its sentences and their rounds, as the report shows them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from visual_explica.core.reasons import Reason, explain
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.records import Candidate, Picture
from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.picking.decisions import NONE_FITS, PickAnswer, PickOffer
from visual_explica.recipes.explica.picking.history import History, PickRound
from visual_explica.recipes.explica.picking.plan import Ask
from visual_explica.recipes.explica.reasons import MEANINGS
from visual_explica.recipes.explica.rejects import Reject
from visual_explica.screening.inspector import Inspector

_READ = {Reason.TIME_CUE, Reason.HAS_TEXT, Reason.SENTENCE_LEAK, Reason.MOSTLY_TEXT}
_MEASURED = {Reason.TOO_SMALL, Reason.TOO_LONG}
_SAID = {"none": "none fits", "skip": "skipped", "withdrawn": "deleted their answer"}


@dataclass(frozen=True)
class Tile:
    """`remark` is its votes, its score, or why it was rejected."""

    image_id: str
    remark: str = ""
    is_hidden: bool = False


@dataclass
class RoundView:
    """`offer` is None if screening left nothing to offer."""

    number: int
    outcome: str = "nothing was left to offer"
    offer: PickOffer | None = None
    offered: Sequence[Tile] = ()
    answers: Sequence[str] = ()
    rejected: list[Tile] = field(default_factory=list)


@dataclass(frozen=True)
class SentenceView:
    """`caption` says who picked the picture, or what the sentence waits for."""

    sentence: str
    caption: str
    query: str
    picture: Picture | None
    rounds: Sequence[RoundView]

    def words(self) -> Iterator[str]:
        yield from (self.sentence, self.caption, self.query, self.picture.image_id[:12] if self.picture else "")
        for each in self.rounds:
            yield from each.answers
            yield from (tile.image_id[:12] for tile in (*each.offered, *each.rejected))
            yield from {tile.remark: None for tile in each.rejected}


@dataclass(frozen=True)
class PairView:
    """`cause` is why it is not ready."""

    pair: Pair
    state: str
    cause: str | None
    sentences: Sequence[SentenceView]

    @property
    def words(self) -> str:
        """What a search finds it by."""
        own = f"pair {self.pair.pair_id} {self.state} {explain(self.cause or '', MEANINGS)}"
        return " ".join([own, *(word for each in self.sentences for word in each.words())])

    @property
    def standing(self) -> str:
        """Changes when anything that matters does."""
        sides = (
            f"{each.picture.image_id[:12]}, {each.caption}" if each.picture else each.caption for each in self.sentences
        )
        return "{}. A: {}. B: {}".format(self.state, *sides)


def list_rounds(
    history: History,
    drafted: Sequence[Ask],
    waiting: Ask | None,
    rejects: Sequence[Reject],
    names: Mapping[str, str],
    inspector: Inspector,
) -> list[RoundView]:
    """`drafted` are the offers that a model answered, and `waiting` the one that is before people."""
    rounds = [_answered(each, names, "set aside by the lead") for each in history.set_aside]
    rounds += [_answered(each, names, _verdict(each)) for each in history.rounds]
    rounds += [_unanswered(ask.offer, ask.candidates, "offered to the model") for ask in drafted]
    if waiting and waiting.offer.round > history.last_round:
        rounds.append(_unanswered(waiting.offer, waiting.candidates, "waiting for annotators"))
    for reject in (each for each in rejects if each.reasons):
        if not (view := next((each for each in rounds if each.number == reject.round), None)):
            rounds.append(view := RoundView(reject.round))
        view.rejected.append(Tile(reject.image_id, _evidence(reject, inspector), Reason.UNSAFE in reject.reasons))
    return sorted(rounds, key=lambda each: each.number)


def _verdict(this: PickRound) -> str:
    if this.verdict:
        return "none fits" if this.verdict == NONE_FITS else "a picture won"
    return "tied" if this.is_tied else "waiting for more answers"


def _answered(this: PickRound, names: Mapping[str, str], outcome: str) -> RoundView:
    def tile(image_id: str) -> Tile:
        pickers = [names[vote.annotator] for vote in this.votes if vote.pick == image_id]
        return Tile(image_id, f"picked by {', '.join(pickers)}" if pickers else "")

    offered = dict.fromkeys(image_id for answer in this.answers for image_id in answer.offered)
    answers = [f"{names[each.annotator]}: {_said(each)}" for each in this.answers]
    return RoundView(this.offer.round, outcome, this.offer, list(map(tile, offered)), answers)


def _said(answer: PickAnswer) -> str:
    parts = [f"picked {answer.pick[:12]}" if answer.pick else _SAID.get(answer.kind, "gave no usable answer")]
    parts += [f'typed the search "{answer.better_query}"'] if answer.better_query else []
    return ", ".join(parts + [f"reported {each[:12]} as {answer.reported_as}" for each in answer.reported])


def _unanswered(offer: PickOffer, candidates: Sequence[Candidate], outcome: str) -> RoundView:
    scores = {each.image_id: f"score {each.score:.3f}" for each in candidates if each.score is not None}
    return RoundView(offer.round, outcome, offer, [Tile(each, scores.get(each, "")) for each in offer.offered])


def _evidence(reject: Reject, inspector: Inspector) -> str:
    parts = list(map(explain, reject.reasons))
    with suppress(UnusableImageError):
        if _MEASURED.intersection(reject.reasons):
            parts.append("{} by {} px".format(*inspector.appearance(reject.image_id).size))
        if _READ.intersection(reject.reasons):
            parts.append(f'OCR read "{" / ".join(inspector.ocr_text(reject.image_id).lines)[:200]}"')
    return "; ".join(parts)
