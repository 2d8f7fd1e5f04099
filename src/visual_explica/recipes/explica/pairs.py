"""Sentence pairs and their labels."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

PairId = int | str


def normalize_sentence(text: str) -> str:
    """The form by which a sentence is identified. Decision logs depend on it, so it must never change."""
    return " ".join(unicodedata.normalize("NFC", text).split())


class Connective(StrEnum):
    SO = "so"
    BECAUSE = "because"
    THEN = "then"
    AFTER = "after"

    @property
    def relation(self) -> Literal["causal", "temporal"]:
        return "causal" if self in (Connective.SO, Connective.BECAUSE) else "temporal"

    @property
    def direction(self) -> Literal["iconic", "anti_iconic"]:
        """Iconic means that the sentences stand in the order of their events."""
        return "iconic" if self in (Connective.SO, Connective.THEN) else "anti_iconic"

    @property
    def earlier(self) -> Literal["a", "b"]:
        return "a" if self.direction == "iconic" else "b"


@dataclass(frozen=True)
class Item:
    """A pair in one order. `extras` are the cells of the table's other columns."""

    sentence_a: str
    sentence_b: str
    connective: Connective
    ratings: Mapping[Connective, float] = field(default_factory=dict)
    extras: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def earlier_sentence(self) -> str:
        return self.sentence_a if self.connective.earlier == "a" else self.sentence_b


@dataclass(frozen=True)
class Pair:
    """Two sentences, in the one or two orders that the table gives."""

    pair_id: PairId
    items: tuple[Item, ...]
    socially_challenging: bool = False

    @property
    def sentences(self) -> tuple[str, str]:
        return self.items[0].sentence_a, self.items[0].sentence_b

    @property
    def earlier_agrees(self) -> bool:
        return len({item.earlier_sentence for item in self.items}) == 1

    @property
    def orders_agree(self) -> bool:
        return self.earlier_agrees and len({item.connective.relation for item in self.items}) == 1


@dataclass(frozen=True)
class Query:
    """A sentence in the forms that later stages need."""

    sentence: str
    masked: str
    lemmatized: str
    natural: str
