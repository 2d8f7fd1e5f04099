"""What builds have found for the pairs, as the store keeps it. The plan follows from this, the log and the settings.

A finding's `basis` is a hash of all that it depends on. It is out of date once its sentence has another basis. A
finding with no basis holds only until the next build, as does the news that a service fails.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

from pydantic import TypeAdapter

from visual_explica.core.reasons import Reason
from visual_explica.pictures.records import Candidate, Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.pairs import Pair, Query
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.workspace.store import Store


@dataclass(frozen=True, slots=True)
class SentenceFacts:
    """What the last build read of a sentence.

    Attributes:
        own_picture: The picture that the table gives it.
        is_inherited: Whether that picture comes from the parent release instead.
        own_refusal: Why screening drops that picture.
        frames: The frames from which its picture is picked, if the table gives it a stretch of a video.
        is_step: Whether it is a step of a sequence, which goes on without it if its picture is dropped.
        awaits_scene: Why a model has not written its scene yet.
        was: Its old wording, if it seems to be an edit of a sentence that has decisions.
    """

    query: Query
    is_sexual: bool = False
    own_picture: str | None = None
    is_inherited: bool = False
    own_refusal: str | None = None
    frames: tuple[str, ...] | None = None
    is_step: bool = False
    awaits_scene: str | None = None
    was: str | None = None
    search_basis: str | None = None
    generation_basis: str | None = None
    judging_basis: str | None = None

    @property
    def is_given(self) -> bool:
        """Says whether the table gives it a picture, or a stretch of a video."""
        return self.own_picture is not None or self.frames is not None


@dataclass(frozen=True, slots=True)
class Request:
    """Says how pictures are looked for: by the sentence's query, by typed `searches`, or by generating them.

    With a `parent_id`, they are to be edits of that picture. If it `is_leads`, no offer is made from it.
    """

    sentence: str
    source: Supply
    searches: tuple[str, ...] = ()
    parent_id: str | None = None
    is_leads: bool = False

    @property
    def key(self) -> str:
        """Returns its key in the store. A sentence and a typed search have no line breaks."""
        return "\n".join(
            [self.sentence, "lead" if self.is_leads else self.source, self.parent_id or "", *self.searches]
        )


class Obstacle(StrEnum):
    """Says why a request has given no pictures."""

    POSTPONED = auto()
    NO_GPU = auto()
    REFUSED = auto()
    SEXUAL = auto()


@dataclass(frozen=True, slots=True)
class Ranking:
    """What a request has given: its `candidates`, best first, each with what screening holds against it.

    Attributes:
        reach: How many hits of each search have all been screened. It is None if there are no more.
        awaited: The candidates that cannot be had for now.
        are_one_scene: Whether they are edits of one picture or frames of one video, which are alike and no copies.
        cause: Why it was postponed.
        best_too_low: The best score, if every hit was under a draft's threshold.
    """

    request: Request
    basis: str | None = None
    candidates: tuple[Candidate, ...] = ()
    reach: int | None = None
    awaited: tuple[str, ...] = ()
    are_one_scene: bool = False
    obstacle: Obstacle | None = None
    cause: str = ""
    best_too_low: float | None = None


@dataclass(frozen=True, slots=True)
class Judgement:
    """The judge's probability that a picture shows a sentence's event, beside the encoder's `score`.

    There is no `agreement` if the judge could not be asked, for this `cause`.
    """

    basis: str | None = None
    agreement: float | None = None
    score: float | None = None
    is_refused: bool = False
    cause: str = ""


@dataclass(frozen=True, slots=True)
class ModelPick:
    """A picture that a draft has given to a sentence of a ready pair.

    `after` is the time of the lead's latest ruling by then. If that is undone, so is the pick.
    """

    sentence: str
    image_id: str
    source: Supply = Supply.SEARCH
    after: str | None = None


@dataclass(frozen=True, slots=True)
class Reject:
    """A candidate that screening dropped, first in this `round`. `evidence` is its size, or what OCR read."""

    image_id: str
    reasons: tuple[Reason, ...]
    round: int = 1
    evidence: str = ""


@dataclass(frozen=True, slots=True)
class Comparison:
    """What the encoder makes of a pair's two pictures: their cosine, and whether they fit better when swapped."""

    likeness: float
    seem_swapped: bool


@dataclass(frozen=True)
class Findings:
    """All of the store that the plan depends on. `rankings` are by their requests' keys.

    `waits_for_photos` says that the last build was to generate nothing in a draft until all photos were in.
    """

    pairs: Sequence[Pair] = ()
    sentences: Mapping[str, SentenceFacts] = field(default_factory=dict)
    pictures: Mapping[str, Picture] = field(default_factory=dict)
    rankings: Mapping[str, Ranking] = field(default_factory=dict)
    judgements: Mapping[str, Mapping[str, Judgement]] = field(default_factory=dict)
    model_picks: Sequence[ModelPick] = ()
    drawn_first: Collection[str] = ()
    waits_for_photos: bool = True


_PAIR = TypeAdapter(Pair)
_FACTS = TypeAdapter(SentenceFacts)
_RANKING = TypeAdapter(Ranking)
_REJECTS = TypeAdapter(list[Reject])
_JUDGEMENTS = TypeAdapter(dict[str, Judgement])
_PICK = TypeAdapter(ModelPick)
_COMPARISON = TypeAdapter(Comparison)
_YES_OR_NO = TypeAdapter(bool)


class ExplicaStore:
    """This recipe's tables in the workspace's store."""

    def __init__(self, store: Store, images: ImageStore) -> None:
        self.pairs = store.table("pairs", _PAIR)
        self.sentences = store.table("sentences", _FACTS)
        self.rankings = store.table("rankings", _RANKING)
        self.rejects = store.table("rejects", _REJECTS)
        self.judgements = store.table("judgements", _JUDGEMENTS)
        self.model_picks = store.table("model_picks", _PICK)
        self.drawn_first = store.table("drawn_first", _YES_OR_NO)
        self.comparisons = store.table("comparisons", _COMPARISON)
        self.last_build = store.table("last_build", _YES_OR_NO)
        self._pictures = images.records
        self._store = store
        self.all_at_once = store.all_at_once

    def read(self) -> Findings:
        """Returns the findings as they are at one moment. Only the rows that have changed are parsed again."""
        with self._store.at_one_moment():
            return Findings(
                pairs=list(self.pairs.all().values()),
                sentences=self.sentences.all(),
                pictures=self._pictures.all(),
                rankings=self.rankings.all(),
                judgements=self.judgements.all(),
                model_picks=list(self.model_picks.all().values()),
                drawn_first=self.drawn_first.all(),
                waits_for_photos=self.last_build.get("waits_for_photos") is not False,
            )
