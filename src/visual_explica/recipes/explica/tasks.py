"""The tasks: what a model is asked about each item, and what the right answer is. `task_scores` has the scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from visual_explica.core.files import digest
from visual_explica.evaluation.positions import add_both_orders, add_first_position
from visual_explica.evaluation.reading.vocabulary import Vocabulary
from visual_explica.evaluation.scores import Choices, Measures
from visual_explica.evaluation.tasks import OPTIONS_SEED, Answered, Control, EmbedTexts, Question, Task, View
from visual_explica.pictures.records import Vectors
from visual_explica.recipes.explica import zero_shot
from visual_explica.recipes.explica.pairs import Connective
from visual_explica.recipes.explica.tables import ITEMS, SHORTCUT
from visual_explica.recipes.explica.task_scores import (
    CONNECTIVES,
    INTERVALS_NOTE,
    RELATIONS,
    REPORT_SECTIONS,
    accuracy_statistics,
    grayscale_statistics,
    human_rating,
    measure_ratings,
    pair_resampler,
)
from visual_explica.release.tables import Row, Table

# The parts of the prompts.
_TWO_PHOTOS = "The picture has two photos, left and right. Each stands for an event."
_LETTERED_PHOTOS = f"{_TWO_PHOTOS} The left one is event A, and the right one is event B."
_STACKED_PHOTOS = "The picture has two photos, top and bottom. Each stands for an event."
_SEPARATE_PHOTOS = "Each of the two photos stands for an event."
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

# How each view introduces the photos, and its words for their two positions.
_LAYOUTS = {
    View.SIDE_BY_SIDE: (_TWO_PHOTOS, ("left", "right")),
    View.STACKED: (_STACKED_PHOTOS, ("top", "bottom")),
    View.SEPARATE: (_SEPARATE_PHOTOS, ("first", "second")),
}

# What a reply may call the first photo, and the second.
_POSITION_NAMES = (
    {"a", "left", "first", "1st", "image 1", "photo 1", "picture 1"},
    {"b", "right", "second", "2nd", "image 2", "photo 2", "picture 2"},
)
_STACKED_NAMES = ({"top", "upper"}, {"bottom", "lower"})
# Patterns for the ways in which a reply states its answer in prose. The group captures the text that has the answer.
_CONNECTIVE_CLAIMS = (r"\bconnective(?: [^.:]{0,60}?)?(?: ?:| is\b| would be\b) ?(.*)",)
_RELATION_CLAIMS = (r"\b(?:events?|photos|they|this|it) (?:are|is) (.*)",)
_POSITION_CLAIMS = (
    r"\b((?:left|right|first|second|(?<=event )[ab]|(?:image|photo|picture) [12]))\b"
    r"(?:(?!\b(?:left|right|first|second|not\w*|cannot|no|now|which|whether|[12])\b)[^.;]){0,60}? "
    r"(?:is|happens?|happened|occurs?|occurred|comes?|came|shows) (?:the )?(?:earlier|first|before)\b",
    r"\b(?:earlier (?:one|event|photo)|(?:happens|happened|occurs|comes) (?:earlier|first))(?: is|:) (?:shown )?(.*)",
)
# What the claims above say of the earlier event, and their words for the later one.
_LATER_WORDS = {"earlier|first|before": "later|last|after", "earlier|first": "later|last", "earlier (?:": "later (?:"}
_RATING_CLAIMS = (r"\bplausib\w+(?: [^.:\d]{0,40}?)? (\d.*)",)

_SENTENCE_COLUMNS = ("sentence_a", "sentence_b")


@dataclass(frozen=True, kw_only=True)
class _MultipleChoice:
    """Defines a task in which one of the `options` is right.

    `label_column` has the right answer. If it is `earlier`, the options are the words for the two positions.
    `describe_first` asks for a description of the photos before the answer. With `asks_later`, the right position is
    that of the later event.
    """

    name: str
    prompt: str
    options: tuple[str, ...]
    label_column: Literal["relation", "earlier", "connective"]
    describe_first: bool = False
    asks_later: bool = False
    table: Table = ITEMS
    view: View = View.SIDE_BY_SIDE

    def as_task(self) -> Task:
        """Returns the task in the form that the evaluation takes, with its rewordings for the controls."""
        task = self._plain_task()
        if self.view is View.HIDDEN:
            return task
        reworded = {control: changed._plain_task() for control, changed in self._rewordings().items()}
        return replace(task, reworded=reworded, pictures_are_related=True)

    def _rewordings(self) -> dict[Control, "_MultipleChoice"]:
        rewordings = {Control.STACKED: self._in_view(View.STACKED)}
        if self.view is not View.SEPARATE:
            rewordings[Control.SEPARATE] = self._in_view(View.SEPARATE)
        if self._asks_for_position:
            prompt = self.prompt.replace("earlier", "later")
            rewordings[Control.ASK_LATER] = replace(self, prompt=prompt, asks_later=True)
        return rewordings

    def _in_view(self, view: View) -> "_MultipleChoice":
        old_opening, old_positions = _LAYOUTS[self.view]
        opening, positions = _LAYOUTS[view]
        prompt = self.prompt.replace(old_opening, opening)
        for old, new in zip(old_positions, positions, strict=True):
            prompt = prompt.replace(f"{old} one", f"{new} one")
        return replace(self, view=view, prompt=prompt, options=positions if self._asks_for_position else self.options)

    def _plain_task(self) -> Task:
        """A task that hides the pictures is not run by default."""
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
            position_of=None if self.label_column == "relation" else self._position_of,
            captions=_sentences,
            reshuffled=lambda _row, seed: {OPTIONS_SEED: seed},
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
            return self._position_vocabulary()
        claims = _RELATION_CLAIMS if self.label_column == "relation" else _CONNECTIVE_CLAIMS
        return Vocabulary("option", {option: set() for option in self.options}, claims)

    def _position_vocabulary(self) -> Vocabulary:
        names = list(_POSITION_NAMES)
        claims = list(_POSITION_CLAIMS)
        if self.view is View.STACKED:
            names = [(usual - {"left", "right"}) | own for usual, own in zip(names, _STACKED_NAMES, strict=True)]
            claims = [claim.replace("left|right", "top|bottom|upper|lower") for claim in claims]
        if self.asks_later:
            for earlier, later in _LATER_WORDS.items():
                claims = [claim.replace(earlier, later) for claim in claims]
        return Vocabulary("option", dict(zip(self.options, names, strict=True)), tuple(claims))

    def _position_of(self, _row: Row, answer: str) -> int:
        """A connective chooses the position of the event that it puts first."""
        if self._asks_for_position:
            return self.options.index(answer)
        return "ab".index(Connective(answer).earlier)

    def _ask(self, row: Row, direct: bool) -> Question:
        """Returns the question about a row. If it is `direct`, the answer is wanted at once, with no description."""
        # The item seeds the order of the options, so that it is the same in all three gray conditions.
        seed = row.get(OPTIONS_SEED, row["item_id"])
        shuffled = tuple(sorted(self.options, key=lambda option: digest(seed, option)))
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
            first, second = reversed(self.options) if self.asks_later else self.options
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
        resampler = pair_resampler(rows)
        choices = Choices(answers, self._right_answer, resampler)
        headline = np.array([self._in_headline(row) for row in rows])
        statistics = list(accuracy_statistics(choices, self.label_column, headline))
        if self.table is SHORTCUT:
            statistics += grayscale_statistics(choices)
        measures = choices.measures(self.options, headline, statistics)
        counted = [(row, answer) for row, answer in answers if self._in_headline(row)]
        add_both_orders(measures, counted, self._right_answer, self.table, len(self.options))
        if self.label_column != "relation":
            add_first_position(measures, answers, self._right_answer, self._position_of, resampler)
        return measures

    def _guess_zero_shot(self, row: Row, pictures: Vectors, embed: EmbedTexts) -> str:
        """Returns an image-text encoder's answer, which follows from the connective that it guesses."""
        if self._shows_captions:
            connective = zero_shot.from_sentences(row, pictures, embed)
        else:
            connective = zero_shot.from_pictures(row, pictures, embed)
        labels = {"relation": connective.relation, "earlier": connective.earlier, "connective": connective.value}
        return self._option_for(labels[self.label_column])


def _sentences(row: Row, _images: Mapping[str, Row]) -> list[str]:
    return [row[column] for column in _SENTENCE_COLUMNS]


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
        peoples_rating=human_rating,
        sections=REPORT_SECTIONS,
        note=INTERVALS_NOTE,
        texts=(*_SENTENCE_COLUMNS, "connective"),
        zero_shot=zero_shot.rate,
        captions=_sentences,
        # The paper rates each item at five temperatures, and does not say which.
        temperatures=(0.0, 0.25, 0.5, 0.75, 1.0),
    ),
    _MultipleChoice(
        name="shortcut",
        prompt=f"{_SEPARATE_PHOTOS} Which photo shows the event that happens earlier?",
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
