"""Everything that goes into a release, as the pipeline hands it over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from visual_explica.core.pairs import Pair, PairId
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus


@dataclass(frozen=True)
class Choice:
    """A sentence's picture. `pickers` are pseudonyms."""

    picture: Picture
    selected_by: Literal["human", "model"]
    pickers: tuple[str, ...]
    ocr_text: str


@dataclass(frozen=True)
class Model:
    role: str
    name: str
    revision: str | None = None


@dataclass(frozen=True)
class Content:
    """`pairs` are the ready ones, and `choices` has each of their sentences."""

    pairs: Sequence[Pair]
    choices: Mapping[str, Choice]
    exclusions: Mapping[PairId, Exclusion]
    is_explica: bool
    models: Sequence[Model]
    status: ExplicaStatus
    config: ExplicaConfig

    @property
    def license(self) -> str | None:
        """Of the sentences, and so of the collection."""
        return "cc-by-nc-sa-4.0" if self.is_explica else self.config.release.license
