"""Makes a release's content of the sampled items, and writes it if it is new."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.files import digest
from visual_explica.core.settings_file import public_config
from visual_explica.index.evidence import Evidence
from visual_explica.index.picture_access import PictureAccess
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.chronology.card import write_card
from visual_explica.recipes.chronology.checking.checks import PictureCheck, State
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.recipes.chronology.reasons import Omission
from visual_explica.recipes.chronology.screening import rules_for
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.steps.planning import Sample
from visual_explica.recipes.chronology.tables import LAYOUT, item_rows
from visual_explica.release.content import Content, Description, ModelCredit
from visual_explica.release.credits import Choice, image_rows
from visual_explica.release.tables import TEST, Row
from visual_explica.release.variants import Rendering
from visual_explica.release.writer import release_for
from visual_explica.report.pages import render_page
from visual_explica.screening.inspector import Inspector
from visual_explica.study.findings import Findings
from visual_explica.study.study import Study

_PACKAGE = "visual_explica.recipes.chronology"
# The gallery holds its thumbnails, so it shows this many items of each task.
_GALLERY_ITEMS = 60


@dataclass(frozen=True)
class ReadyItems:
    """`images` are the rows of images.parquet."""

    sample: Sample
    images: list[Row]
    exclusions: list[Row]
    models: Sequence[ModelCredit]
    status: ChronologyStatus
    config: ChronologyConfig
    evidence: Evidence | None = None
    study: Study | None = None

    def content(self) -> Content:
        return Content(
            layout=LAYOUT,
            rows=self.rows,
            images=self.images,
            exclusions=self.exclusions,
            is_partial=bool(self.status.pictures.pending),
            config=self.config.release,
            settings=public_config(self.config),
            models=self.models,
            description=self._description(),
            card=lambda *arguments: write_card(self, *arguments),
            gallery=self._gallery,
            votes=self.findings.for_release(),
        )

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        return {
            table.label: [
                row
                for item in self.sample.items[table.split][Kind(table.name)]
                for row in item_rows(item, [self.sample.pictures[each] for each in item.image_ids])
            ]
            for table in LAYOUT.tables
        }

    @property
    def unchecked(self) -> int:
        return sum(image["checked_by"] != "human" for image in self.images)

    def _description(self) -> Description:
        return Description(
            summary="Questions about when pictures are from, with answers that follow from their collections' dates.",
            license=self.config.release.license or "unknown",
            uses="Evaluating how well vision-language models date pictures. Train on the train split only.",
            limitations=(
                "The dates are the collections' own. OCR misses some visible dates. "
                f"No person checked {self.unchecked} of the {len(self.images)} pictures."
            ),
            biases="The pictures reflect their collections. README.md says what category and color alone give away.",
            sensitive_information="Pictures may show real people, and works of art may show nudity or violence.",
            social_impact="It exposes models that date a picture by its color or its kind.",
        )

    @cached_property
    def findings(self) -> Findings:
        return self.study.findings(self.rows, self.config.release) if self.study else Findings()

    def _gallery(self, version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> str:
        tasks = {kind: items for kind, items in self.sample.items[TEST].items() if items}
        return render_page(
            _PACKAGE,
            "gallery.html",
            title=f"{self.config.release.name} {version}",
            is_draft=bool(self.unchecked),
            tasks=tasks,
            shown=[each for items in tasks.values() for item in items[:_GALLERY_ITEMS] for each in item.image_ids],
            limit=_GALLERY_ITEMS,
            images={image["image_id"]: image for image in images},
            renderings=renderings,
        )


def gather_items(
    standings: Sequence[PictureCheck],
    sample: Sample,
    status: ChronologyStatus,
    log: CheckLog,
    pictures: PictureAccess,
    inspector: Inspector,
    evidence: Evidence,
    study: Study,
    config: ChronologyConfig,
) -> ReadyItems:
    used = {
        each for tasks in sample.items.values() for items in tasks.values() for item in items for each in item.image_ids
    }
    pictures.keep(used)
    names, images = pseudonyms(log.decisions), []
    for standing in (each for each in standings if each.entry.image_id in used):
        entry, checkers = standing.entry, tuple(names[each] for each in standing.checkers)
        is_read = any(rule.reads_text for rule in rules_for(entry.category, config.screening))
        text = inspector.ocr_text(entry.image_id).text if is_read else ""
        [row] = image_rows(
            [Choice(pictures.provenance(entry.image_id), "human" if checkers else "model", checkers, text)]
        )
        images.append(row | _dated_columns(entry, sample) | {"checked_by": row["selected_by"]})
    exclusions = [
        {"image_id": each.entry.image_id, "reason": str(Omission.PENDING if each.is_pending else each.reason)}
        for each in standings
        if each.state is not State.KEPT
    ]
    models = [ModelCredit("OCR", "RapidOCR", inspector.ocr_version)]
    return ReadyItems(sample, images, exclusions, models, status, config, evidence, study)


def release_items(
    ready: ReadyItems, folder: Path, store: ImageStore, log: CheckLog, *, partial: bool, hold_votes: bool
) -> ChronologyStatus:
    if not (status := ready.status).items or ((status.pictures.pending or status.out_of_reach) and not partial):
        return status
    return release_for(status, folder, ready.content(), store.read, log.is_behind, hold_votes=hold_votes)


def _dated_columns(entry: CollectionPicture, sample: Sample) -> Row:
    """An object's page could be a private address, so objects go by hashes."""
    picture = sample.pictures[entry.image_id]
    era = sample.eras.spans.get(picture.era or "")
    return {
        "date": entry.dating.text,
        "year_from": picture.span.first,
        "year_to": picture.span.last,
        "era": picture.era,
        "era_from": era and era.first,
        "era_to": era and era.last,
        "category": picture.category,
        "split": sample.splits[entry.image_id],
        "monochrome": not picture.is_color,
        "object_ids": sorted({digest(name)[:16] for name in entry.objects}),
    }
