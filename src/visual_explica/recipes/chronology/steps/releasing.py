"""Gathers the sampled items' pictures, and makes a release's content of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.files import digest
from visual_explica.index.evidence import Evidence
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.chronology.card import write_card
from visual_explica.recipes.chronology.checking.checks import State
from visual_explica.recipes.chronology.checking.decisions import CheckLog
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.ready_items import ReadyItems
from visual_explica.recipes.chronology.reasons import Omission
from visual_explica.recipes.chronology.screening import rules_for
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.chronology.status import ChronologyStatus
from visual_explica.recipes.chronology.steps.planning import Plan, Sample
from visual_explica.recipes.chronology.tables import LAYOUT
from visual_explica.release.allowlist import public_settings
from visual_explica.release.content import Content, Description, ModelCredit
from visual_explica.release.credits import Choice, image_rows
from visual_explica.release.tables import TEST, Row
from visual_explica.release.variants import Rendering
from visual_explica.report.pages import render_page
from visual_explica.screening.inspector import Inspector
from visual_explica.study.study import Study

# The gallery holds its thumbnails, so it has those of only this many items of each task. It lists all items.
_GALLERY_ITEMS = 300


def _picture_rows(
    plan: Plan, log: CheckLog, pictures: PictureAccess, inspector: Inspector, config: ChronologyConfig
) -> tuple[list[Row], list[Row]]:
    """Copies the sampled pictures into the workspace. Returns their rows, and those of the pictures left out."""
    sample = plan.sample
    used = sample.used_image_ids()
    pictures.keep(used)
    names = pseudonyms(log.decisions)
    images = []
    exclusions: list[Row] = []
    for check in plan.checks:
        image_id = check.picture.image_id
        if check.state is not State.KEPT:
            reason = Omission.PENDING if check.is_pending else check.reason
            exclusions.append({"image_id": image_id, "reason": str(reason)})
        if image_id not in used:
            continue
        checkers = tuple(names[checker] for checker in check.checkers)
        has_had_ocr = any(rule.reads_text for rule in rules_for(check.picture.category, config.screening))
        text = inspector.ocr_text(image_id).text if has_had_ocr else ""
        choice = Choice(pictures.provenance(image_id), "human" if checkers else "model", checkers, text)
        [row] = image_rows([choice])
        images.append(row | _dated_columns(check.picture, sample) | {"checked_by": row["selected_by"]})
    return images, exclusions


@dataclass(frozen=True)
class ItemGatherer:
    log: CheckLog
    pictures: PictureAccess
    inspector: Inspector
    evidence: Evidence
    config: ChronologyConfig

    def gather(self, plan: Plan, status: ChronologyStatus, study: Study) -> Content:
        """Returns a release's content: the items, with their pictures' credits and dates."""
        images, exclusions = _picture_rows(plan, self.log, self.pictures, self.inspector, self.config)
        ready = ReadyItems(
            sample=plan.sample,
            images=images,
            exclusions=exclusions,
            models=[ModelCredit("OCR", "RapidOCR", self.inspector.ocr_version)],
            status=status,
            config=self.config,
            evidence=self.evidence,
            study=study,
        )
        return release_content(ready)


def release_content(ready: ReadyItems) -> Content:
    """Returns all that a release of the items holds."""
    return Content(
        layout=LAYOUT,
        rows=ready.rows,
        images=ready.images,
        exclusions=ready.exclusions,
        is_partial=bool(ready.status.pending),
        config=ready.config.release,
        license=ready.config.release.license,
        settings=public_settings(ready.config),
        models=ready.models,
        description=_description(ready),
        card=partial(write_card, ready),
        gallery=partial(_gallery, ready),
        votes=ready.findings.for_release(),
    )


def _dated_columns(picture: CollectionPicture, sample: Sample) -> Row:
    """Returns the columns that this recipe adds to images.parquet."""
    dated = sample.pictures[picture.image_id]
    era = sample.eras.spans.get(dated.era or "")
    return {
        "date": picture.dating.text,
        "year_from": dated.span.first,
        "year_to": dated.span.last,
        "era": dated.era,
        "era_from": era and era.first,
        "era_to": era and era.last,
        "category": dated.category,
        "split": sample.splits[picture.image_id],
        "monochrome": not dated.is_color,
        # An object's page could be a private address, so objects go by hashes.
        "object_ids": sorted({digest(name)[:16] for name in picture.objects}),
    }


def _description(ready: ReadyItems) -> Description:
    return Description(
        summary="Questions about when pictures are from, with answers that follow from their collections' dates.",
        license=ready.config.release.license or "unknown",
        uses="Evaluating how well vision-language models date pictures. Train on the train split only.",
        limitations=(
            "The dates are the collections' own. OCR misses some visible dates. "
            f"No person checked {ready.unchecked} of the {len(ready.images)} pictures."
        ),
        biases="The pictures reflect their collections. README.md says what category and color alone give away.",
        sensitive_information="Pictures may show real people, and works of art may show nudity or violence.",
        social_impact="It exposes models that date a picture by its color or its kind.",
    )


def _gallery(ready: ReadyItems, version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> str:
    """Returns the release's index.html."""
    tasks = {kind: items for kind, items in ready.sample.items[TEST].items() if items}
    shown_items = [item for items in tasks.values() for item in items[:_GALLERY_ITEMS]]
    return render_page(
        "visual_explica.recipes.chronology",
        "gallery.html",
        title=f"{ready.config.release.name} {version}",
        is_draft=bool(ready.unchecked),
        tasks=tasks,
        shown=dict.fromkeys(image_id for item in shown_items for image_id in item.image_ids),
        images={image["image_id"]: image for image in images},
        renderings=renderings,
    )
