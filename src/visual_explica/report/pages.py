"""The workspace's report and a release's gallery. Each is one file that needs no server and no network."""

from collections.abc import Sequence
from dataclasses import dataclass

from visual_explica.core.pairs import Connective, Pair
from visual_explica.core.reasons import Reason
from visual_explica.core.templates import templates
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.explica.status import ExplicaStatus

_TEMPLATES = templates("visual_explica.report")


@dataclass(frozen=True)
class Rejection:
    """`src` is None for a picture that should not be shown."""

    src: str | None
    reasons: Sequence[Reason]


@dataclass(frozen=True)
class SentenceView:
    """`caption` says who picked the picture, or what the sentence waits for."""

    sentence: str
    caption: str
    picture: Picture | None = None
    src: str | None = None
    rejected: Sequence[Rejection] = ()


@dataclass(frozen=True)
class PairView:
    pair: Pair
    outcome: Exclusion | None
    sentences: Sequence[SentenceView]

    @property
    def state(self) -> str:
        return {None: "ready", Exclusion.PENDING: "pending"}.get(self.outcome, "excluded")


def report_page(title: str, status: ExplicaStatus, next_steps: Sequence[str], pairs: Sequence[PairView]) -> str:
    order = ("ready", "pending", "excluded")
    return _TEMPLATES.get_template("report.html").render(
        title=title,
        status=status,
        next_steps=next_steps,
        pairs=sorted(pairs, key=lambda view: order.index(view.state)),
        connectives=list(Connective),
        states=order,
    )


def gallery_page(title: str, pairs: Sequence[PairView], *, is_draft: bool) -> str:
    return _TEMPLATES.get_template("gallery.html").render(
        title=title, pairs=pairs, is_draft=is_draft, connectives=list(Connective), states=()
    )
