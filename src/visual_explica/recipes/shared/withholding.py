"""Keeps banned and reported pictures from raters and from the public, from the moment that they are in the log.

Nothing here waits for a build, and nothing reads the settings, since those may be why builds fail.
"""

from collections.abc import Mapping, Set
from contextlib import closing
from pathlib import Path
from typing import Any

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.reasons import Reason
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.records import Picture
from visual_explica.pictures.store import ImageFiles, ImageStore
from visual_explica.recipes.shared.recipe import Recipe
from visual_explica.release.files import read_images, read_votes
from visual_explica.screening.duplicates import with_copies
from visual_explica.screening.inspector import Inspector
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.records import StudyLog
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.inventory import require_no_loss
from visual_explica.workspace.status import typed
from visual_explica.workspace.store import Store


class Withholding:
    """Follows a workspace's decision log."""

    def __init__(self, workspace: Workspace, recipe: Recipe[Any]) -> None:
        self._workspace = workspace
        self._recipe = recipe
        self._store = ImageFiles(workspace.images)
        self._last_compared: tuple[Set[str], Set[str]] | None = None
        self._last_found: set[str] = set()

    def among(self, image_ids: Set[str]) -> set[str]:
        """Returns those of the pictures that are banned or reported, or are copies of one that is."""
        withheld = self._recipe.open_log(self._workspace).withheld()
        if not withheld:
            return set()
        if self._last_compared != (withheld, image_ids):
            with closing(Cache(self._workspace.cache)) as cache:
                inspector = Inspector(self._read, cache)
                copies = inspector.copies({*withheld, *image_ids}, closely=self._recipe.has_look_alikes)
            self._last_found = with_copies(withheld, copies, self._pictures()).intersection(image_ids)
            self._last_compared = (withheld, image_ids)
        return self._last_found

    def delete_shown_copies(self) -> None:
        """Deletes the files in which a study shows such pictures."""
        entries = StudyLog(self._workspace.study).asked().values()
        image_ids = {image_id for asked in entries for image_id in asked.image_ids}
        if image_ids:
            ShownPictures(self._workspace.images).withhold(self.among(image_ids), entries)

    def _pictures(self) -> Mapping[str, Picture]:
        if not self._workspace.store.exists():
            return {}
        with closing(Store(self._workspace.store)) as store:
            return ImageStore(self._workspace.images, store).records.all()

    def _read(self, image_id: str) -> bytes:
        if image_id not in self._store:
            raise UnusableImageError(Reason.MISSING_FILE)
        return self._store.read(image_id)


def workspace_of(release: Path) -> Workspace | None:
    """Returns the workspace in which a release lies, or None if it lies in none."""
    folder = release.resolve().parent
    workspace = Workspace(folder.parent)
    return workspace if folder == workspace.releases and workspace.config_file.exists() else None


def require_no_withheld_picture(release: Path, recipe: Recipe[Any]) -> None:
    """Raises InputError if the release's workspace has since banned or reported one of its pictures."""
    workspace = workspace_of(release)
    if workspace is None:
        return
    require_no_loss(workspace)  # A ban may be among what is lost.
    withheld = sorted(Withholding(workspace, recipe).among(set(read_images(release))))
    if withheld:
        raise InputError(
            f"{release} holds a picture that is banned or reported, so it cannot go out: "
            f"{', '.join(image_id[:12] for image_id in withheld)}. For a release without it, run:\n"
            f"    {typed('build', workspace)}"
        )


def require_no_dropped_rater(release: Path) -> None:
    """Raises InputError if the release has the votes of someone whom the lead has since dropped, as on withdrawing."""
    workspace = workspace_of(release)
    if workspace is None:
        return
    log = StudyLog(workspace.study)
    rulings = log.rulings()
    dropped = {name for address, name in log.pseudonyms().items() if rulings.get(address) == "drop"}
    voters = sorted(dropped & {vote["rater"] for vote in read_votes(release)})
    if voters:
        raise InputError(
            f"{release} holds the answers of {', '.join(voters)}, whom you have dropped, so it cannot go out. "
            f"For a release without them, run:\n    {typed('build', workspace)}"
        )
