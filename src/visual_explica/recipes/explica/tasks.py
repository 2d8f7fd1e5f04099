"""The tasks: what a model is asked about each item, and what the right answer is. `task_scores` has the scoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from visual_explica.core.files import digest
from visual_explica.evaluation.reading.vocabulary import Vocabulary
from visual_explica.evaluation.scores import Choices, Measures
from visual_explica.evaluation.tasks import Answered, EmbedTexts, Question, Task, View
from visual_explica.pictures.records import Vectors
from visual_explica.recipes.explica import zero_shot
from visual_explica.recipes.explica.tables import ITEMS, SHORTCUT
from visual_explica.recipes.explica.task_scores import (
    CONNECTIVES,
    INTERVALS_NOTE,
    RELATIONS,
    REPORT_SECTIONS,
    accuracy_statistics,
    grayscale_statistics,
    measure_ratings,
    pair_resampler,
)
from visual_explica.release.tables import Row, Table

# The parts of the prompts.
_TWO_PHOTOS = "The picture has two photos, left and right. Each stands for an event."
_LETTERED_PHOTOS = f"{_TWO_PHOTOS} The left one is event A, and the right one is event B."
_CAPTIONS = "A: {sentence_a}\nB: {sentence_b}"
_FILL_THE_GAP = 'Which word best fills the gap in "A ___ B"?'
_OPTION_MEANINGS = {
    "causal": "one event brings the other about",
    "temporal": "one event only follows the other",
    "so": "A brings about B",
    "because": "B brings about A",
    "then": "A comes first, and B only follows it",
    "after": "B comes first, and A only follows it",
}

# What a reply may call the first photo, and the second.
_POSITION_NAMES = (
    {"a", "left", "first", "1st", "image 1", "photo 1", "picture 1"},
    {"b", "right", "second", "2nd", "image 2", "photo 2", "picture 2"},
)
# Patterns for the ways in which a reply states its answer in prose. The group captures the text that has the answer.
_CONNECTIVE_CLAIMS = (r"\bconnective(?: [^.:]{0,60}?)?(?: ?:| is\b| would be\b) ?(.*)",)
_RELATION_CLAIMS = (r"\b(?:events?|photos|they|this|it) (?:are|is) (.*)",)
_POSITION_CLAIMS = (
    r"\b((?:left|right|first|second|(?<=event )[ab]|(?:image|photo|picture) [12]))\b"
    r"(?:(?!\b(?:left|right|first|second|not\w*|cannot|no|now|which|whether|[12])\b)[^.;]){0,60}? "
    r"(?:is|happens?|happened|occurs?|occurred|comes?|came|shows) (?:the )?(?:earlier|first|before)\b",
    r"\b(?:earlier (?:one|event|photo)|(?:happens|happened|occurs|comes) (?:earlier|first))(?: is|:) (?:shown )?(.*)",
)
_RATING_CLAIMS = (r"\bplausib\w+(?: [^.:\d]{0,40}?)? (\d.*)",)

_SENTENCE_COLUMNS = ("sentence_a", "sentence_b")


@dataclass(frozen=True, kw_only=True)
class _MultipleChoice:
    """Defines a task in which one of the `options` is right.

    `label_column` has the right answer. If it is `earlier`, the options are the words for the two positions.
    `describe_first` asks for a description of the photos before the answer.
    """

    name: str
    prompt: str
    options: tuple[str, ...]
    label_column: Literal["relation", "earlier", "connective"]
    describe_first: bool = False
    table: Table = ITEMS
    view: View = View.SIDE_BY_SIDE

    def as_task(self) -> Task:
        """Returns the task in the form that the evaluation takes. A task that hides the pictures is a control."""
        vocabulary = self._vocabulary()
        is_control = self.view is View.HIDDEN
        return Task(
            name=self.name,
            table=self.table,
            view=self.view,
            ask=self._ask,
            vocabulary=lambda _options: vocabulary,
            target=self._right_answer,
            measure=self._measure,
            sections=REPORT_SECTIONS,
            note=INTERVALS_NOTE,
            texts=_SENTENCE_COLUMNS if self._shows_captions else (),
            zero_shot=None if is_control else self._guess_zero_shot,
            is_control=is_control,
            in_headline=self._in_headline,
        )

    @property
    def _asks_for_position(self) -> bool:
        return self.label_column == "earlier"

    @property
    def _shows_captions(self) -> bool:
        return _CAPTIONS in self.prompt

    def _vocabulary(self) -> Vocabulary:
        """Returns the words and patterns by which an answer is found in a reply."""
        if self._asks_for_position:
            return Vocabulary("option", dict(zip(self.options, _POSITION_NAMES, strict=True)), _POSITION_CLAIMS)
        claims = _RELATION_CLAIMS if self.label_column == "relation" else _CONNECTIVE_CLAIMS
        return Vocabulary("option", {option: set() for option in self.options}, claims)

    def _ask(self, row: Row, direct: bool) -> Question:
        """Returns the question about a row. If it is `direct`, the answer is wanted at once, with no description."""
        # The item seeds the order of the options, so that it is the same in all three gray conditions.
        shuffled = tuple(sorted(self.options, key=lambda option: digest(row["item_id"], option)))
        lines = [self.prompt.format_map(row)]
        lines += [f"- {option}: {_OPTION_MEANINGS[option]}" for option in shuffled if option in _OPTION_MEANINGS]
        wants_description = self.describe_first and not direct
        opening = "First describe each photo in a sentence. Then end" if wants_description else "Reply"
        instruction = f'{opening} with a line that has "Answer:" and one of these words: {", ".join(shuffled)}.'
        return Question("\n".join(lines), instruction, shuffled)

    def _right_answer(self, row: Row) -> str:
        return self._option_for(row[self.label_column])

    def _option_for(self, label: str) -> str:
        """Returns the option that stands for a value of the label column."""
        if self._asks_for_position:
            first, second = self.options
            return second if label == "b" else first
        return str(label)

    def _in_headline(self, row: Row) -> bool:
        """Returns whether the task's main accuracy counts this row.

        Where a pair's two orders disagree on the earlier event, no consistent model can get both positions right.
        """
        if self._asks_for_position:
            return bool(row["earlier_agrees"])
        return True

    def _measure(self, answers: Sequence[Answered]) -> Measures:
        rows = [row for row, _ in answers]
        choices = Choices(answers, self._right_answer, pair_resampler(rows))
        headline = np.array([self._in_headline(row) for row in rows])
        statistics = list(accuracy_statistics(choices, self.label_column, headline))
        if self.table is SHORTCUT:
            statistics += grayscale_statistics(choices)
        return choices.measures(self.options, headline, statistics)

    def _guess_zero_shot(self, row: Row, pictures: Vectors, embed: EmbedTexts) -> str:
        """Returns an image-text encoder's answer, which follows from the connective that it guesses."""
        if self._shows_captions:
            connective = zero_shot.from_sentences(row, pictures, embed)
        else:
            connective = zero_shot.from_pictures(row, pictures, embed)
        labels = {"relation": connective.relation, "earlier": connective.earlier, "connective": connective.value}
        return self._option_for(labels[self.label_column])


def _ask_rating(row: Row, _direct: bool) -> Question:
    lines = [
        _LETTERED_PHOTOS,
        _CAPTIONS.format_map(row),
        f'How plausible is "A {row["connective"]} B", from 1 (it makes no sense) to 10 (it is entirely natural)?',
    ]
    instruction = 'Reply with a line that has "Answer:" and a whole number from 1 to 10.'
    options = tuple(str(rating) for rating in range(1, 11))
    return Question("\n".join(lines), instruction, options)


TASKS = (
    _MultipleChoice(
        name="relation",
        prompt=f"{_TWO_PHOTOS}\nHow are the two events related?",
        options=RELATIONS,
        label_column="relation",
        describe_first=True,
    ).as_task(),
    _MultipleChoice(
        name="direction",
        prompt=f"{_TWO_PHOTOS}\nWhich of the two events happens earlier?",
        options=("left", "right"),
        label_column="earlier",
        describe_first=True,
    ).as_task(),
    _MultipleChoice(
        name="connective",
        prompt=f"{_LETTERED_PHOTOS}\n{_FILL_THE_GAP}",
        options=CONNECTIVES,
        label_column="connective",
        describe_first=True,
    ).as_task(),
    _MultipleChoice(
        name="captioned",
        prompt=f"{_LETTERED_PHOTOS}\n{_CAPTIONS}\n{_FILL_THE_GAP}",
        options=CONNECTIVES,
        label_column="connective",
    ).as_task(),
    Task(
        name="acceptability",
        table=ITEMS,
        view=View.SIDE_BY_SIDE,
        ask=_ask_rating,
        vocabulary=lambda _options: Vocabulary("number", claims=_RATING_CLAIMS),
        target=None,
        measure=measure_ratings,
        sections=REPORT_SECTIONS,
        note=INTERVALS_NOTE,
        texts=(*_SENTENCE_COLUMNS, "connective"),
        zero_shot=zero_shot.rate,
        # The paper rates each item at five temperatures, and does not say which.
        temperatures=(0.0, 0.25, 0.5, 0.75, 1.0),
    ),
    _MultipleChoice(
        name="shortcut",
        prompt="Each of the two photos stands for an event. Which photo shows the event that happens earlier?",
        options=("first", "second"),
        label_column="earlier",
        table=SHORTCUT,
        view=View.SEPARATE,
    ).as_task(),
    _MultipleChoice(
        name="captioned_text_only",
        prompt=f"Here are two events, A and B.\n{_CAPTIONS}\n{_FILL_THE_GAP}",
        options=CONNECTIVES,
        label_column="connective",
        view=View.HIDDEN,
    ).as_task(),
)
