"""The lead's commands. Each adds to the decision log, and the next build acts on it."""

import difflib
import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from visual_explica.annotation.label_studio.answers import new_answers, read_export
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.core.pairs import normalize_sentence
from visual_explica.corpus.licenses import license_objection, parse_license
from visual_explica.pictures.decoder import UnusableImageError, decode, read_image_file
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.loose_files import screen_files
from visual_explica.recipes.explica.picking.claims import list_claims
from visual_explica.recipes.explica.picking.decisions import Ruling
from visual_explica.recipes.explica.picking.form import PICK_FORM
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.plan import partners
from visual_explica.recipes.explica.text.queries import is_sexual
from visual_explica.release.layout import read_images
from visual_explica.release.versions import list_releases

log = logging.getLogger(__name__)

_MIN_ID_LENGTH = 8


def rule(build: Build, kind: Literal["exclude", "reopen", "approve"], text: str) -> None:
    sentence = _find_sentence(build, text)
    if kind == "approve" and is_sexual(sentence):
        raise InputError("Sexual content is never generated. Use `supply` or `settle --exclude` for this sentence.")
    _log(build, kind, sentence)


def settle(build: Build, text: str, image: str) -> None:
    _settle(build, _find_sentence(build, text), _find_image(build, image))


def supply(build: Build, text: str, file: Path, license_text: str, credits: dict[str, str | None]) -> str:
    """Settles a sentence with the lead's own picture, which is screened like any other. Returns its image id."""
    sentence, licensed = _find_sentence(build, text), parse_license(license_text)
    if objection := license_objection(licensed.code, build.config.corpus):
        raise InputError(f"The license {license_text!r} is not allowed ({objection}). Give one such as 'CC BY 4.0'.")
    try:
        data = read_image_file(file)
        decode(data)
    except UnusableImageError as error:
        raise InputError(f"{file} cannot be used: {error.reason}.") from None
    # Only the lead can say what is a photo, and judging it would load the encoder.
    screening = build.config.screening.model_copy(update={"not_a_photo": False, "unsafe": False})
    [verdict] = screen_files([file], sentence, build.config.model_copy(update={"screening": screening}), build.cache)
    if verdict.reasons:
        raise InputError(f"{file} fails screening: {', '.join(verdict.reasons)}. Choose another, or relax that rule.")
    picture = {"image_id": sha256(data), "origin": "supplied", "license": licensed.code, "license_url": licensed.url}
    build.store.add(Picture.model_validate(picture | credits), data)
    _settle(build, sentence, sha256(data))
    return sha256(data)


def ban(build: Build, image: str) -> list[Path]:
    """Returns the releases that hold the picture or a near duplicate of it. They are left as they are."""
    released = {release: set(read_images(release)) for release in list_releases(build.workspace.releases)}
    everything = {image_id for image_ids in released.values() for image_id in image_ids}
    image_id = _find_image(build, image, also=everything | _picked(build))
    _log(build, "ban", image_id=image_id)
    build.store.hide(image_id)
    copies = build.copies({image_id, *everything})
    return [release for release, held in released.items() if any(copies[each] == copies[image_id] for each in held)]


def import_answers(build: Build, export: Path) -> int:
    """Returns how many were new."""
    answers = new_answers(PICK_FORM, read_export(PICK_FORM, export), build.log.answers(), {})
    build.log.append(answers)
    if unnamed := sorted({answer.annotator for answer in answers if "@" not in answer.annotator}):
        log.warning(
            "The export gives no address for %s. On another server they would count as other people.",
            ", ".join(unnamed),
        )
    return len(answers)


def _settle(build: Build, sentence: str, image_id: str) -> None:
    """The lead outranks annotators, whose sentence returns to them, but not an earlier ruling."""
    if image_id in build.log.banned():
        raise InputError(f"The picture {image_id[:12]} is banned.")
    histories, paired = read_histories(build.log, 1), partners(build.selection.pairs)
    rivals = paired[sentence] if build.config.review.reuse_pictures else paired.keys() - {sentence}
    given = {each: ruling.image_id for each in rivals if (ruling := histories[each].ruling) and ruling.image_id}
    copies = build.copies([image_id, *given.values()])
    for other, held in given.items():
        if copies[held] == copies[image_id]:
            raise InputError(f"You gave that picture, or a copy of it, to {other!r}. Reopen that one first.")
    _log(build, "settle", sentence, image_id)


def _log(build: Build, kind: str, sentence: str | None = None, image_id: str | None = None) -> None:
    last_round = read_histories(build.log, 1)[sentence].last_round if sentence else 0
    fields = {"kind": kind, "sentence": sentence, "round": last_round, "image_id": image_id, "at": datetime.now(UTC)}
    build.log.append([Ruling.model_validate(fields)])


def _picked(build: Build) -> set[str]:
    return {claim.image_id for claim in list_claims(read_histories(build.log, build.config.review.annotators))}


def _find_sentence(build: Build, text: str) -> str:
    sentence, sentences = normalize_sentence(text), build.selection.sentences
    if sentence not in sentences:
        close = difflib.get_close_matches(sentence, sentences, n=1)
        raise InputError(
            f"No selected pair has the sentence {text!r}." + (f" Did you mean {close[0]!r}?" if close else "")
        )
    return sentence


def _find_image(build: Build, prefix: str, also: set[str] | None = None) -> str:
    prefix = prefix.strip().lower()
    if len(prefix) < _MIN_ID_LENGTH:
        raise InputError(f"Give at least {_MIN_ID_LENGTH} characters of the image id, which the report shows.")
    found = {image_id for image_id in (*build.store.ids(), *(also or ())) if image_id.startswith(prefix)}
    if len(found) != 1:
        raise InputError(f"{len(found) or 'No'} pictures in this workspace have an id that starts with {prefix}.")
    return found.pop()
