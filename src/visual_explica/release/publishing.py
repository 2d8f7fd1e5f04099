"""Copies a release to where others can pull it."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec

from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.files import sha256
from visual_explica.core.license_ids import require_hub_license
from visual_explica.core.progress import track
from visual_explica.release.credits import uncredited_notice
from visual_explica.release.croissant import CROISSANT, located_at, web_folder
from visual_explica.release.files import MANIFEST, QUESTIONS, read_images, read_manifest
from visual_explica.release.licensing import limits_beyond, promises_too_much
from visual_explica.release.tables import VOTES, Layout
from visual_explica.release.verify import verify_release

_HUB = re.compile(r"hf://datasets/([\w.-]+/[\w.-]+)/?")
_NO_WEB_ADDRESS = f"{CROISSANT} loads only from beside its files. For it to load alone, give --url or set release.url."


@dataclass(frozen=True)
class Publication:
    """`files` is empty if the release is there already."""

    address: str
    files: list[str]
    notes: Sequence[str] = ()


class _Upload:
    """The files of a release, or of its edition with hidden answers, as they are sent.

    The file `listing` has the hashes of the others, and goes last, so a copy that has it is whole.
    """

    def __init__(self, folder: Path) -> None:
        self.listing = MANIFEST if (folder / MANIFEST).exists() else QUESTIONS
        self._folder = folder
        self._listed = json.loads((folder / self.listing).read_bytes())
        self.version: str = self._listed["version"]
        self.names = [*self._listed["files"], self.listing]
        self._replaced: dict[str, bytes] = {}

    def locate_at(self, web_address: str) -> None:
        """Has the Croissant file name the files by their addresses there, and the listing follow."""
        own = (self._folder / CROISSANT).read_text(encoding="utf-8")
        located = located_at(own, web_address)
        if located != own:
            listed = self._listed | {"files": self._listed["files"] | {CROISSANT: sha256(located.encode())}}
            listing = json.dumps(listed, indent=2, ensure_ascii=False) + "\n"
            self._replaced = {CROISSANT: located.encode(), self.listing: listing.encode()}

    def content(self, name: str) -> Path | bytes:
        return self._replaced.get(name, self._folder / name)

    def require_same(self, published_listing: bytes, address: str) -> None:
        """A copy is the same release wherever its Croissant file says that it lies."""
        try:
            published = json.loads(published_listing)
            published["files"][CROISSANT] = self._listed["files"][CROISSANT]
        except (ValueError, KeyError, TypeError):
            published = None
        if published != self._listed:
            raise _taken(address)

    def require_no_answers_beside(self, present: Iterable[str], address: str) -> None:
        if self.listing == QUESTIONS and any(name.rpartition("/")[2] == MANIFEST for name in present):
            raise InputError(f"{address} holds a release with all its answers. Publish hidden answers somewhere else.")


def require_sound(layout: Layout, release: Path) -> None:
    """Raises InputError if the release is not fit to be published."""
    if problems := verify_release(layout, release):
        raise InputError(f"{release} is damaged, so it was not published. {problems[0].file}: {problems[0].cause}.")


def publish_folder(folder: Path, destination: str, *, url: str | None, public: bool, dry_run: bool) -> Publication:
    """Sends a sound release, or an edition of it. `url` is the destination's address on the web, if it is a store."""
    upload = _Upload(folder)
    hub = _HUB.fullmatch(destination)
    if destination.startswith("hf:") and not hub:
        raise InputError("Write a Hugging Face dataset as hf://datasets/OWNER/NAME.")
    if public and not hub:
        raise InputError("--public is for Hugging Face. Elsewhere, the storage's own rules decide who can read.")
    if hub:
        _require_hub_license(folder)
    try:
        if hub:
            return _to_hub(upload, hub[1], public, dry_run)
        return _to_file_system(upload, destination, web_folder(url, upload.version), dry_run)
    except ExplainedError:
        raise
    except Exception as error:  # Each store has errors of its own.
        raise ServiceError(f"Could not publish to {destination}: {error}\nRunning this again is safe.") from error


def _require_hub_license(folder: Path) -> None:
    """The Hub checks the license only at the commit, when it has already made the repository."""
    stated = (_license_in_header(folder) or "unknown").strip("'\"")
    if require_hub_license(stated) != stated:
        raise InputError(f"Hugging Face does not take this card's license, {stated}. Build again for a corrected card.")


def notes_before_publishing(release: Path) -> list[str]:
    """Returns what a publisher should know first: of a draft, of the pictures' terms, and of missing authors."""
    images = list(read_images(release).values())
    notes = []
    if read_manifest(release).draft:
        notes.append("This release is a draft: no person has picked or checked some of its pictures.")
    promised = _license_in_header(release)
    limits = "; ".join(limits_beyond(promised, images))
    if promises_too_much(promised, images):
        notes.append(f"The card's header says {promised}, but {limits}. Build again for a corrected card.")
    elif limits:
        notes.append(f"Each picture keeps its own license: {limits}.")
    if any("nc" in image["license"].split("-") for image in images):
        notes.append("To leave out NonCommercial pictures, build with --set corpus.allow_non_commercial=false.")
    return [*notes, *uncredited_notice(images)]


def _license_in_header(release: Path) -> str | None:
    found = re.search(r"^license: (.+)$", (release / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    return found[1] if found else None


def _to_file_system(upload: _Upload, destination: str, web_address: str | None, dry_run: bool) -> Publication:
    address = f"{destination.rstrip('/')}/{upload.version}"
    system, root = fsspec.url_to_fs(address)
    upload.require_no_answers_beside(system.glob(f"{root.rpartition('/')[0]}/*/{MANIFEST}"), destination)
    if system.exists(f"{root}/{upload.listing}"):
        upload.require_same(system.cat_file(f"{root}/{upload.listing}"), address)
        return Publication(address, [])
    if system.exists(f"{root}/{QUESTIONS}"):
        raise _taken(address)
    if web_address:
        upload.locate_at(web_address)
    for name in track([] if dry_run else upload.names, "Copying files"):
        system.makedirs(f"{root}/{name}".rpartition("/")[0], exist_ok=True)
        content = upload.content(name)
        if isinstance(content, bytes):
            system.pipe_file(f"{root}/{name}", content)
        else:
            system.put_file(str(content), f"{root}/{name}")
    notes = [] if web_address else [_NO_WEB_ADDRESS]
    return Publication(address, upload.names, notes)


def _to_hub(upload: _Upload, repository: str, public: bool, dry_run: bool) -> Publication:
    """One commit replaces the previous version's files, which stay reachable under their own tag."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
    from huggingface_hub.errors import RepositoryNotFoundError

    api, tag, files = HfApi(), f"v{upload.version}", upload.names
    address = f"hf://datasets/{repository}@{tag}"
    try:
        existing = api.dataset_info(repository)
    except RepositoryNotFoundError:
        existing = None
    if existing and bool(existing.private) == public:
        state, fix = (
            ("private", "Make it public on the hub first") if public else ("public", "Add --public if you mean that")
        )
        raise InputError(f"{repository} exists and is {state}. {fix}.")
    present = [each.rfilename for each in (existing and existing.siblings) or ()]
    upload.require_no_answers_beside(present, repository)
    if existing and tag in (ref.name for ref in api.list_repo_refs(repository, repo_type="dataset").tags):
        if QUESTIONS in present and upload.listing not in present:
            raise _taken(address)
        published = api.hf_hub_download(repository, upload.listing, repo_type="dataset", revision=tag)
        upload.require_same(Path(str(published)).read_bytes(), address)
        return Publication(address, [])
    upload.locate_at(f"{api.endpoint}/datasets/{repository}/resolve/{tag}")
    if not dry_run:
        api.create_repo(repository, repo_type="dataset", private=not public, exist_ok=True)
        ours = ("data/", "shards/", "tables/", VOTES, QUESTIONS)
        stale = [name for name in present if name.startswith(ours) and name not in files]
        changes: list[Any] = [
            *map(CommitOperationDelete, stale),
            *(CommitOperationAdd(name, upload.content(name)) for name in files),
        ]
        commit = api.create_commit(repository, changes, commit_message=f"Release {upload.version}", repo_type="dataset")
        api.create_tag(repository, tag=tag, revision=commit.oid, repo_type="dataset")
    return Publication(address, files)


def _taken(address: str) -> InputError:
    return InputError(f"{address} holds another release with this version, and a release is never overwritten.")
