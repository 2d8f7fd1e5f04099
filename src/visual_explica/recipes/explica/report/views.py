"""A pair, its sentences and their rounds, as the report shows them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from visual_explica.core.reasons import Reason, explain
from visual_explica.pictures.records import Candidate, Picture
from visual_explica.recipes.explica.findings import Reject
from visual_explica.recipes.explica.pairs import Pair, Scene
from visual_explica.recipes.explica.picking.decisions import NONE_FITS, PickAnswer, PickOffer
from visual_explica.recipes.explica.picking.history import History, PickRound
from visual_explica.recipes.explica.picking.plan import Ask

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
class Remark:
    """Says something more of a sentence. `undoes` is the time of a ruling that a button beside it takes back."""

    text: str
    undoes: str | None = None


@dataclass(frozen=True)
class SentenceView:
    """Describes a sentence on its pair's card. `caption` says who picked its picture, or what it waits for."""

    sentence: str
    caption: str
    picture: Picture | None
    scene: Scene | None
    remarks: Sequence[Remark]


@dataclass(frozen=True)
class PairView:
    """Describes a pair and its two sentences. `cause` is why it is not ready, and `dropped_at` when the lead did so."""

    pair: Pair
    state: str
    cause: str | None
    sentences: Sequence[SentenceView]
    dropped_at: str | None
    remark: str


def _short_id(image_id: str) -> str:
    return image_id[:12]


def list_rounds(
    history: History,
    *,
    picture_id: str | None,
    asks: Sequence[Ask],
    is_draft: bool,
    rejects: Sequence[Reject],
    names: Mapping[str, str],
    scores: Mapping[str, str],
    why_lost: Callable[[str], str],
) -> list[RoundView]:
    """Returns a sentence's rounds in order, each with the pictures that were offered and rejected in it.

    `picture_id` is the picture that it has now, and `why_lost` says why it has not another that won. `asks` are its
    offers that are open, or that a model has answered. `names` has the name to show for each annotator, and `scores`
    what to say of each picture.
    """
    outcomes = [(pick_round, "set aside by the lead") for pick_round in history.set_aside]
    outcomes += history.superseded
    outcomes += [(pick_round, _describe_outcome(pick_round, picture_id, why_lost)) for pick_round in history.rounds]
    views = [_answered_round(pick_round, outcome, names, scores) for pick_round, outcome in outcomes]

    answered = {view.number for view in views}
    for ask in asks:
        if is_draft or ask.offer.round not in answered:
            tiles = [Tile(one.image_id, score_remark(one)) for one in ask.candidates]
            outcome = "offered to the model" if is_draft else "waiting for annotators"
            views.append(RoundView(ask.offer.round, outcome, ask.offer, tiles or list(map(Tile, ask.offer.offered))))

    for reject in rejects:
        remark = "; ".join(filter(None, [*map(explain, reject.reasons), reject.evidence]))
        tile = Tile(reject.image_id, remark, is_hidden=Reason.UNSAFE in reject.reasons)
        _find_or_add_round(views, reject.round).rejected.append(tile)
    return sorted(views, key=lambda view: view.number)


def score_remark(candidate: Candidate) -> str:
    """Returns a candidate's score, with the judge's if it has one."""
    remarks = [] if candidate.score is None else [f"score {candidate.score:.3f}"]
    if Reason.JUDGE_REFUSED in candidate.reasons:
        remarks.append("refused by the judge")
    elif candidate.judged is not None:
        remarks += [f"judge {candidate.judged:.2f}", *(["too low"] if candidate.reasons else [])]
    return ", ".join(remarks)


def _find_or_add_round(views: list[RoundView], number: int) -> RoundView:
    for view in views:
        if view.number == number:
            return view
    added = RoundView(number)
    views.append(added)
    return added


def _describe_outcome(pick_round: PickRound, picture_id: str | None, why_lost: Callable[[str], str]) -> str:
    if pick_round.verdict == NONE_FITS:
        return "none fits"
    if pick_round.verdict:
        return (
            "a picture won"
            if pick_round.verdict == picture_id
            else f"a picture won, but {why_lost(pick_round.verdict)}"
        )
    if pick_round.is_tied:
        return "tied"
    return "waiting for more answers"


def _answered_round(
    pick_round: PickRound, outcome: str, names: Mapping[str, str], scores: Mapping[str, str]
) -> RoundView:
    """Returns the view of a round that people have answered, with who picked each picture."""
    offered = dict.fromkeys(image_id for answer in pick_round.answers for image_id in answer.offered)
    tiles = []
    for image_id in offered:
        pickers = [names[vote.annotator] for vote in pick_round.votes if vote.pick == image_id]
        remarks = [f"picked by {', '.join(pickers)}" if pickers else "", scores.get(image_id, "")]
        tiles.append(Tile(image_id, ", ".join(filter(None, remarks))))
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
