"""How well annotators agree, and how long they take."""

from collections.abc import Iterable
from statistics import median

from visual_explica.review.decisions import Answer
from visual_explica.review.history import Round


def krippendorff_alpha(rounds: Iterable[Round]) -> float | None:
    """Nominal alpha over the rounds with two votes or more, tie-breaks aside. None where it is undefined.

    A vote's category is the position picked, or "none fits". Image ids differ from sentence to sentence, so as
    categories they would make chance agreement look like zero.
    """
    shared = [each for each in rounds if len(each.votes) > 1 and not each.offer.tie_break]
    data = [
        (vote.annotator, unit, vote.offered.index(vote.pick) if vote.pick else -1)
        for unit, each in enumerate(shared)
        for vote in each.votes
    ]
    if len({category for _, _, category in data}) < 2:
        return None
    from nltk.metrics.agreement import AnnotationTask

    return round(float(AnnotationTask(data).alpha()), 3)


def median_seconds(answers: Iterable[Answer]) -> float | None:
    seconds = [answer.seconds for answer in answers if answer.is_vote and answer.seconds]
    return round(median(seconds), 1) if seconds else None
