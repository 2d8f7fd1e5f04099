"""The items that go into a release, with all that its card says about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from visual_explica.index.evidence import Evidence
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.steps.planning import Sample
from visual_explica.recipes.chronology.tables import LAYOUT, item_rows
from visual_explica.release.content import ModelCredit
from visual_explica.release.tables import Row
from visual_explica.study.findings import Findings
from visual_explica.study.study import Study


@dataclass(frozen=True, kw_only=True)
class ReadyItems:
    """The sampled items. `images` are the rows of images.parquet, and `exclusions` those of exclusions.parquet."""

    sample: Sample
    images: list[Row]
    exclusions: list[Row]
    models: Sequence[ModelCredit]
    status: ChronologyStatus
    config: ChronologyConfig
    evidence: Evidence
    study: Study

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        """The rows of each of the release's tables, by the table's label."""
        rows: dict[str, list[Row]] = {table.label: [] for table in LAYOUT.tables}
        for table in LAYOUT.tables:
            for item in self.sample.items[table.split][Kind(table.name)]:
                pictures = [self.sample.pictures[image_id] for image_id in item.image_ids]
                rows[table.label] += item_rows(item, pictures)
        return rows

    @property
    def unchecked(self) -> int:
        """The number of released pictures that no person checked."""
        return sum(image["checked_by"] != "human" for image in self.images)

    @cached_property
    def findings(self) -> Findings:
        """What people have answered to these items."""
        return self.study.findings(self.rows, self.config.release)
