"""The pairs that go into a release, with all that its card says about them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from visual_explica.core.reasons import Reason
from visual_explica.core.settings import ReleaseConfig
from visual_explica.index.evidence import Evidence
from visual_explica.recipes.explica.pairs import EXPLICA_LICENSE, Pair, PairId
from visual_explica.recipes.explica.parent import Parent
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.tables import ITEMS, SHORTCUT, item_rows, shortcut_rows
from visual_explica.release.content import ModelCredit
from visual_explica.release.credits import Choice
from visual_explica.release.tables import Row
from visual_explica.study.findings import Findings
from visual_explica.study.study import Study


@dataclass(frozen=True, kw_only=True)
class ReadyPairs:
    """The pairs whose two sentences have their pictures.

    Attributes:
        choices: The picture of each of their sentences, and who picked it.
        is_explica: Whether the sentences are ExpliCa's.
        named_columns: The user's own columns that they have named for release.
        with_partner: Counts the pictures by whether their pickers saw the pair's other sentence.
        kept_pairs: How many of them the lead has looked over and kept, with these pictures.
        gray: The user's own pictures that have no color to take away.
        queries: Each sentence as it was searched for.
        sent_back: The reason, for each pair that a study sent back to picking.
        parent: The release that they are built on.
        inherited: The sentences that have the parent's picture, as it was picked there.
        corrected: The ids, as text, of the parent's pairs that a table has corrected.
        overruled: What screening holds against each picture that people have kept all the same.
    """

    pairs: Sequence[Pair]
    choices: Mapping[str, Choice]
    status: ExplicaStatus
    config: ExplicaConfig
    exclusions: Mapping[PairId, Exclusion] = field(default_factory=dict)
    models: Sequence[ModelCredit] = ()
    is_explica: bool = False
    named_columns: Collection[str] = ()
    with_partner: Counter[bool | None] = field(default_factory=Counter)
    kept_pairs: int = 0
    gray: Collection[str] = ()
    queries: Mapping[str, str] = field(default_factory=dict)
    evidence: Evidence | None = None
    study: Study | None = None
    sent_back: Mapping[PairId, str] = field(default_factory=dict)
    parent: Parent | None = None
    inherited: Collection[str] = ()
    corrected: Collection[str] = ()
    overruled: Mapping[str, Sequence[Reason]] = field(default_factory=dict)

    @cached_property
    def items(self) -> list[Row]:
        """A row for each pair in each of its orders."""
        image_ids = {sentence: choice.picture.image_id for sentence, choice in self.choices.items()}
        return item_rows(self.pairs, image_ids, self.extra_columns, self.gray)

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        """The rows of each of the release's tables."""
        return {ITEMS.name: self.items, SHORTCUT.name: shortcut_rows(self.items)}

    @property
    def extra_columns(self) -> list[str]:
        """The user's own columns that go into the release."""
        names = dict.fromkeys(name for pair in self.pairs for item in pair.items for name in item.extras)
        return [name for name in names if name in self.named_columns]

    @property
    def release(self) -> ReleaseConfig:
        """The release's settings, with a name even if the user has given none, and with what the parent hands down."""
        name = self.config.release.name or ("Visual-ExpliCa" if self.is_explica else "Untitled benchmark")
        settings: dict[str, object] = {"name": name}
        if self.parent:
            settings["name"] = self.config.release.name or f"Derived from {self.parent.manifest.name}"
            settings |= self.parent.handed_down(self.config.release)
        return self.config.release.model_copy(update=settings)

    @property
    def has_searched(self) -> bool:
        """Whether any pictures were searched for, rather than all being the publisher's own."""
        return bool(self.status.corpus.indexed or self.status.sources or self.config.search.service)

    @cached_property
    def findings(self) -> Findings:
        """What people have answered to these items."""
        return self.study.findings(self.rows, self.release) if self.study else Findings()

    @property
    def license(self) -> str | None:
        """The license of the sentences, and so of the collection."""
        return EXPLICA_LICENSE if self.is_explica else self.release.license
