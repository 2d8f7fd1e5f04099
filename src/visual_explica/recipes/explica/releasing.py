"""Gathers what a release needs, and writes one if the content is new."""

import base64
from collections.abc import Mapping, Sequence
from functools import partial

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.models import public_name
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.reporting import picked_caption
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.release.content import Choice, Content, Model
from visual_explica.release.layout import Row
from visual_explica.release.writer import write_release
from visual_explica.report.pages import PairView, SentenceView, gallery_page


def release_pairs(build: Build, plan: Plan, status: ExplicaStatus, *, partial_allowed: bool) -> ExplicaStatus:
    if not status.pairs.ready or (status.pairs.pending and not partial_allowed):
        return status
    content = _gather(build, plan, status)
    written = write_release(build.workspace.releases, content, build.store, partial(_gallery, content))
    return status.model_copy(update={"release": written.version, "release_is_new": written.is_new})


def _gather(build: Build, plan: Plan, status: ExplicaStatus) -> Content:
    ready = [pair for pair in plan.pairs if plan.outcome(pair) is None]
    settled, names = plan.settled(), pseudonyms(build.log.decisions)
    choices = {}
    for sentence in (sentence for pair in ready for sentence in pair.sentences):
        step = settled[sentence]
        picture, pickers = build.library.picture(step.image_id), tuple(names[each] for each in step.pickers)
        choices[sentence] = Choice(picture, step.selected_by, pickers, build.inspector.reading(step.image_id).text)
    return Content(
        pairs=ready,
        choices=choices,
        exclusions={pair.pair_id: reason for pair in plan.pairs if (reason := plan.outcome(pair))},
        is_explica=build.table.is_explica,
        models=_models(build, [choice.picture for choice in choices.values()]),
        status=status,
        config=build.config,
    )


def _models(build: Build, pictures: Sequence[Picture]) -> list[Model]:
    text, encoder = build.config.text, build.embedder.identity
    generators = sorted({(each.model, each.model_revision or "") for each in pictures if each.model})
    return [
        Model("lemmas and parse", public_name(text.pipeline)),
        *([Model("names", public_name(text.name_model))] if text.name_model else []),
        Model("search", encoder.model, encoder.revision),
        Model("OCR", "RapidOCR", build.inspector.ocr_version),
        *(Model("generation", name, revision) for name, revision in generators),
    ]


def _gallery(content: Content, version: str, images: Sequence[Row], thumbnails: Mapping[str, bytes]) -> str:
    """Credits come from the released rows, which have had addresses removed."""
    pictures = {row["image_id"]: Picture.model_validate(row) for row in images}

    def view(sentence: str) -> SentenceView:
        choice = content.choices[sentence]
        src = "data:image/jpeg;base64," + base64.b64encode(thumbnails[choice.picture.image_id]).decode()
        return SentenceView(sentence, picked_caption(choice.pickers), pictures[choice.picture.image_id], src)

    pairs = [PairView(pair, None, [view(sentence) for sentence in pair.sentences]) for pair in content.pairs]
    is_draft = any(row["selected_by"] == "model" for row in images)
    return gallery_page(f"{content.config.release.name} {version}", pairs, is_draft=is_draft)
