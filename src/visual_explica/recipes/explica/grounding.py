"""The task `grounding`, which tests whether a model sees what the pictures show.

A pair's two orders list the sentences alike, and ask about the left photo. So each picture is matched once, and a model
that does not look gets at most one of the two right.
"""

from collections.abc import Sequence

from visual_explica.core.files import digest
from visual_explica.evaluation.positions import add_both_orders, add_first_position
from visual_explica.evaluation.reading.vocabulary import Vocabulary
from visual_explica.evaluation.scores import Choices, Measures
from visual_explica.evaluation.tasks import Answered, Question, Task, View
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.recipes.explica.task_scores import pair_resampler
from visual_explica.release.tables import Row

_OPTIONS = ("1", "2")
_VOCABULARY = Vocabulary(
    "option",
    {"1": ("first", "sentence 1", "first sentence"), "2": ("second", "sentence 2", "second sentence")},
    claims=(r"\bleft (?:photo|picture|image|one) (?:shows|matches|illustrates) (.*)",),
)


def _listed_sentences(row: Row) -> list[str]:
    """A hash orders them, so that the order says nothing of which is whose, or which is earlier."""
    return sorted((row["sentence_a"], row["sentence_b"]), key=digest)


def _ask(row: Row, _direct: bool) -> Question:
    lines = [
        "The picture has two photos, left and right. Each shows one of these sentences.",
        *(f"{number}. {sentence}" for number, sentence in zip(_OPTIONS, _listed_sentences(row), strict=True)),
        "Which sentence does the left photo show?",
    ]
    return Question("\n".join(lines), 'Reply with a line that has "Answer:" and its number, 1 or 2.', _OPTIONS)


def _right_answer(row: Row) -> str:
    return _OPTIONS[_listed_sentences(row).index(row["sentence_a"])]


def _position_of(_row: Row, answer: str) -> int:
    return _OPTIONS.index(answer)


def _measure(answers: Sequence[Answered]) -> Measures:
    resampler = pair_resampler([row for row, _ in answers])
    choices = Choices(answers, _right_answer, resampler)
    measures = choices.measures(_OPTIONS, choices.all, ())
    add_both_orders(measures, answers, _right_answer, ITEMS, len(_OPTIONS))
    add_first_position(measures, answers, _right_answer, _position_of, resampler)
    return measures


GROUNDING = Task(
    name="grounding",
    table=ITEMS,
    view=View.SIDE_BY_SIDE,
    ask=_ask,
    vocabulary=lambda _options: _VOCABULARY,
    target=_right_answer,
    measure=_measure,
    note="A model grounds a pair if it is right in each of the pair's orders. The first position is sentence 1.",
    is_control=True,
    position_of=_position_of,
    captions=lambda row, _images: (row["sentence_a"], row["sentence_b"]),
    is_grounding=True,
)
