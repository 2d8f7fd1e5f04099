"""Checks and publishes releases."""

import os

from visual_explica.core.errors import DamagedReleaseError
from visual_explica.recipes.registry import recipe_of
from visual_explica_flows.api.arguments import PathLike, as_path
from visual_explica_flows.api.calls import public_call
from visual_explica_flows.api.records import Publication, Verification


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
def publish(release: PathLike, destination: PathLike, *, public: bool = False, dry_run: bool = False) -> Publication:
    """Verifies a release, and copies it to a store or to a private Hugging Face dataset with a version tag.

    Args:
        release: The release's folder.
        destination: hf://datasets/OWNER/NAME, any fsspec address, or a folder.
        public: Make a Hugging Face dataset public.
        dry_run: Only list what would be sent.
    """
    from visual_explica.release.publishing import notes_before_publishing, publish_release

    folder = as_path("release", release)
    sent = publish_release(recipe_of(folder).layout, folder, os.fspath(destination), public=public, dry_run=dry_run)
    return Publication(sent.address, sent.files, dry_run, notes_before_publishing(folder))
