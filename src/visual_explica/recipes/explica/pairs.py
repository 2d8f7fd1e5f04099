"""Sentence pairs and their labels.

What gets a picture is an event. Mostly its name is its sentence. Where the table gives a sentence a picture of its own,
the same words may stand for several events, and a tag tells their names apart: "The cook stirred the pot. [in: soup]".
Items, the plan and the log hold such names. Annotators, models and releases get only the sentence.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

PairId = int | str

_TAG = re.compile(r" \[in: [^\[\]]*\]$")


def normalize_sentence(text: str) -> str:
    """Returns the form by which a sentence is identified. Decision logs depend on it, so it must never change."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def event_name(sentence: str, tag: str) -> str:
    """Returns the name of one of the events that a sentence may stand for."""
    return normalize_sentence(f"{sentence} [in: {tag.replace('[', '(').replace(']', ')')}]")


def sentence_of(event: str) -> str:
    return _TAG.sub("", event)


# A release of ExpliCa's sentences names this as its source, and is under this license.
EXPLICA_URL = "https://github.com/martinadh/ExpliCa"
EXPLICA_LICENSE = "cc-by-nc-sa-4.0"


class Connective(StrEnum):
    """Names the word that joins sentence A to sentence B. An item's other labels follow from it."""

    SO = "so"
    BECAUSE = "because"
    THEN = "then"
    AFTER = "after"

    @property
    def relation(self) -> Literal["causal", "temporal"]:
        """Returns "causal" if one event brings the other about, and "temporal" if it only comes before it."""
        return "causal" if self in (Connective.SO, Connective.BECAUSE) else "temporal"

    @property
    def direction(self) -> Literal["iconic", "anti_iconic"]:
        """Returns "iconic" if the sentences stand in the order of their events, and "anti_iconic" if not."""
        return "iconic" if self in (Connective.SO, Connective.THEN) else "anti_iconic"

    @property
    def earlier(self) -> Literal["a", "b"]:
        """Returns which of the two sentences has the earlier event."""
        return "a" if self.direction == "iconic" else "b"

    @property
    def mirrored(self) -> "Connective":
        """Returns the connective that says the same with the sentences in the other order."""
        return next(other for other in Connective if other.relation == self.relation and other is not self)


@dataclass(frozen=True)
class Item:
    """Holds a pair's sentences in one order, with their labels.

    `extras` are the cells of the table's other columns as a release has them, and `cells` as the table has them.
    `files` are the bytes of the cells that hold a whole file. An item that `is_added` is not in the table, which has
    only the other order. One that comes from a release keeps its `item_id`.
    """

    sentence_a: str
    sentence_b: str
    connective: Connective
    ratings: Mapping[Connective, float] = field(default_factory=dict)
    extras: Mapping[str, str] = field(default_factory=dict, compare=False)
    cells: Mapping[str, str] = field(default_factory=dict, compare=False)
    files: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    is_added: bool = False
    item_id: str | None = None

    @property
    def earlier_sentence(self) -> str:
        """Returns the sentence whose event comes first, according to the connective."""
        return self.sentence_a if self.connective.earlier == "a" else self.sentence_b


@dataclass(frozen=True)
class Pair:
    """Holds two sentences, as one item for each of their one or two orders.

    If they are steps of a sequence, `sequence` is a hash of its name.
    """

    pair_id: PairId
    items: tuple[Item, ...]
    socially_challenging: bool = False
    sequence: str | None = None

    @property
    def sentences(self) -> tuple[str, str]:
        """Returns the two sentences, in the order of the first item."""
        return self.items[0].sentence_a, self.items[0].sentence_b

    @property
    def earlier_agrees(self) -> bool:
        """Returns whether the orders agree on which event is the earlier."""
        earlier_sentences = {item.earlier_sentence for item in self.items}
        return len(earlier_sentences) == 1

    @property
    def orders_agree(self) -> bool:
        """Returns whether the orders agree on both the earlier event and the relation."""
        relations = {item.connective.relation for item in self.items}
        return self.earlier_agrees and len(relations) == 1


@dataclass(frozen=True)
class Scene:
    """Describes the photo that would show a sentence: its `moment`, who is in it, and where it is.

    `note` says why a model's scene was not used in full.
    """

    moment: str
    cast: str = ""
    setting: str = ""
    keywords: tuple[str, ...] = ()
    can_be_shown: bool = True
    note: str = ""


@dataclass(frozen=True)
class Query:
    """Holds a sentence in the forms that later stages need.

    `masked` has [PERSON] in place of each name, and `lemmatized` is that with each word's lemma. `natural` has plain
    English in place of each name, such as "a person". `keywords` are lemmas, from the most telling to the least.
    A sentence that is not `is_english` stays as it is in every form. Search and generation prefer its `scene`.
    """

    sentence: str
    masked: str
    lemmatized: str
    natural: str
    keywords: tuple[str, ...] = ()
    is_english: bool = True
    scene: Scene | None = None
