"""The counts that every recipe's status has."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from visual_explica.annotation.label_studio.exchange import StudioState
from visual_explica.annotation.log import Answer
from visual_explica.annotation.votes import krippendorff_alpha, median_seconds, total_hours
from visual_explica.index.picture_access import Awaited
from visual_explica.workspace.status import CorpusCounts, ReviewCounts, RoundCounts, Status

StatusT = TypeVar("StatusT", bound=Status)


def count_review(
    answers: Collection[Answer],
    *,
    mode: str,
    by_kind: Mapping[str, int],
    choices: Iterable[Mapping[str, Hashable]],
    rounds: Sequence[RoundCounts] = (),
) -> ReviewCounts:
    """Sums up the annotators' work. `choices` has each annotator's choice, for each thing that they voted on."""
    return ReviewCounts(
        mode=mode,
        answers=dict(by_kind),
        rounds=list(rounds),
        annotators=len({answer.annotator for answer in answers if answer.is_vote}),
        agreement=krippendorff_alpha(choices),
        median_seconds=median_seconds(answers),
        hours=total_hours(answers),
    )


def complete_status(
    status: StatusT, *, corpus: CorpusCounts, studio: StudioState, awaited: Awaited, log_size: int
) -> StatusT:
    """Returns a recipe's own counts, together with the state of the corpus and of Label Studio."""
    answers = status.review.answers | {"draft": studio.drafts}
    return status.model_copy(
        update={
            "built": True,
            "corpus": corpus,
            "review": status.review.model_copy(update={"answers": answers}),
            "label_studio_url": studio.url,
            "label_studio_problem": studio.problem,
            "notices": [*studio.notices, *status.notices],
            "out_of_reach": dict(awaited.counts),
            "missing_from": awaited.folders,
            "decisions": log_size,
        }
    )
