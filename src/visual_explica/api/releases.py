"""Checks and publishes releases."""

import os
import tempfile
from pathlib import Path

from visual_explica.api.arguments import PathLike, as_path
from visual_explica.api.calls import public_call
from visual_explica.api.records import Publication, Verification
from visual_explica.core.errors import DamagedReleaseError, InputError
from visual_explica.core.templates import web_link
from visual_explica.recipes.registry import recipe_of


@public_call()
def verify(release: PathLike) -> Verification:
    """Checks a release's hashes, schemas, labels, gray pictures, licenses and counts of votes.

    Raises:
        DamagedReleaseError: A check has failed. The error's `problems` name every fault that was found.
    """
    from visual_explica.evaluation.people import check_votes
    from visual_explica.release.files import read_manifest
    from visual_explica.release.verify import verify_release

    folder = as_path("release", release)
    recipe = recipe_of(folder)
    problems = verify_release(recipe.layout, folder) or list(check_votes(folder, recipe.tasks))
    if problems:
        raise DamagedReleaseError(f"{folder} is damaged.", [f"{problem.file}: {problem.cause}" for problem in problems])
    return Verification(folder, read_manifest(folder).version)


@public_call()
def publish(
    release: PathLike,
    destination: PathLike,
    *,
    public: bool = False,
    dry_run: bool = False,
    hide_answers: bool = False,
    url: str | None = None,
) -> Publication:
    """Verifies a release, and copies it to a store or to a private Hugging Face dataset with a version tag.

    Args:
        release: The release's folder.
        destination: hf://datasets/OWNER/NAME, any fsspec address, or a folder.
        public: Make a Hugging Face dataset public.
        dry_run: Only list what would be sent.
        hide_answers: Publish the questions and pictures, with the answers of only a small part.
        url: The web address of a store or folder, for the Croissant file. The default is `release.url`.
    """
    from visual_explica.evaluation.items import tasks_left_out
    from visual_explica.evaluation.questions_edition import demanded_credits, write_questions_edition
    from visual_explica.recipes.shared.withholding import require_no_dropped_rater, require_no_withheld_picture
    from visual_explica.release import publishers_notes
    from visual_explica.release.files import read_images, read_manifest
    from visual_explica.release.publishing import publish_folder, require_sound

    if url and not web_link(url):
        raise InputError(f"url cannot be {url!r}. Give a web address that starts with https:// or http://.")
    folder = as_path("release", release)
    recipe = recipe_of(folder)
    require_sound(recipe.layout, folder)
    require_no_withheld_picture(folder, recipe)
    images = read_images(folder).values()
    notes = publishers_notes.notes_on_terms(folder)
    with tempfile.TemporaryDirectory() as scratch:
        if hide_answers:
            edition = Path(scratch)
            notes += write_questions_edition(folder, edition, recipe.layout, recipe.tasks)
            notes += publishers_notes.notes_on_columns(edition)
            notes += publishers_notes.notes_on_names(folder, demanded_credits(images), with_files=False)
        else:
            edition = folder
            require_no_dropped_rater(folder)
            notes += tasks_left_out(folder, recipe.tasks)
            notes += publishers_notes.notes_on_columns(folder)
            notes += publishers_notes.notes_on_own_columns(folder, recipe.layout)
            notes += publishers_notes.notes_on_names(folder, images, with_files=True)
        address = url or read_manifest(folder).url
        sent = publish_folder(edition, os.fspath(destination), url=address, public=public, dry_run=dry_run)
    return Publication(sent.address, sent.files, dry_run, [*notes, *sent.notes], hides_answers=hide_answers)
