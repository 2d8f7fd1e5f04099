"""Copies a release to where others can pull it."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import fsspec

from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.files import sha256
from visual_explica.core.license_ids import require_hub_license
from visual_explica.core.progress import track
from visual_explica.release.croissant import CROISSANT, located_at, web_folder
from visual_explica.release.files import CARD, MANIFEST, QUESTIONS
from visual_explica.release.licensing import license_in_header
from visual_explica.release.listing import VERSION
from visual_explica.release.tables import IMAGES, VOTES, Layout
from visual_explica.release.verify import verify_release

_HUB = re.compile(r"hf://datasets/([\w.-]+/[\w.-]+)/?")
_ONLY_IN_FULL_RELEASES = re.compile(r"manifest\.json|\w+\.parquet|index\.html|shards/|data/default/|data/\w+/train-")
_ONLY_IN_HIDDEN_EDITIONS = re.compile(r"questions\.json|data/\w+/validation-")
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
        """Has the Croissant file name the files by their addresses there."""
        self._replace(CROISSANT, located_at(self._text(CROISSANT), web_address))

    def link_license_at(self, web_address: str) -> None:
        """Has a stored card link to its credits by their address, since the Hub refuses a link by their name."""
        link = "\nlicense_link: {}\n"
        by_address = link.format(f"{web_address}/ATTRIBUTION.md")
        self._replace(CARD, self._text(CARD).replace(link.format("ATTRIBUTION.md"), by_address, 1))

    def _text(self, name: str) -> str:
        return (self._folder / name).read_bytes().decode()

    def _replace(self, name: str, text: str) -> None:
        """Sends other text for a file, and has the listing follow."""
        if text == self._text(name):
            return
        self._replaced.pop(self.listing, None)
        self._replaced[name] = text.encode()
        hashes = {replaced: sha256(data) for replaced, data in self._replaced.items()}
        listed = self._listed | {"files": self._listed["files"] | hashes}
        self._replaced[self.listing] = (json.dumps(listed, indent=2, ensure_ascii=False) + "\n").encode()

    def content(self, name: str) -> Path | bytes:
        return self._replaced.get(name, self._folder / name)

    def is_cut_off(self, published_listing: bytes) -> bool:
        """Says whether that is only the start of this listing, as a full disk leaves it."""
        own = (self._folder / self.listing).read_bytes()
        forms = (own.rstrip(), self._replaced.get(self.listing, own).rstrip())
        return any(form.startswith(published_listing) and form != published_listing for form in forms)

    def require_same(self, published_listing: bytes, address: str) -> None:
        """A copy is the same release wherever its card and its Croissant file say that it lies."""
        try:
            published = json.loads(published_listing)
            for name in (CARD, CROISSANT):
                published["files"][name] = self._listed["files"][name]
        except (ValueError, KeyError, TypeError):
            published = None
        if published != self._listed:
            raise _taken(address)

    def require_own_kind(self, present: Collection[str], address: str) -> None:
        """Keeps full releases and editions with hidden answers apart, even if an upload of one was cut short.

        `present` are the files at the address, each by its path in its version's folder.
        """
        if self.listing == QUESTIONS and any(_ONLY_IN_FULL_RELEASES.match(name) for name in present):
            raise InputError(f"{address} holds a release with all its answers. Publish hidden answers somewhere else.")
        if self.listing == MANIFEST and any(_ONLY_IN_HIDDEN_EDITIONS.match(name) for name in present):
            raise InputError(
                f"{address} holds an edition with hidden answers, and this release has them all. "
                "Add --hide-answers, or publish it somewhere else."
            )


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
    stated = (license_in_header(folder) or "unknown").strip("'\"")
    if require_hub_license(stated) != stated:
        raise InputError(f"Hugging Face does not take this card's license, {stated}. Build again for a corrected card.")


def _to_file_system(upload: _Upload, destination: str, web_address: str | None, dry_run: bool) -> Publication:
    address = f"{destination.rstrip('/')}/{upload.version}"
    system, root = fsspec.url_to_fs(address)
    folder = root.rpartition("/")[0]
    upload.require_own_kind(_files_of_all_versions(system, folder), destination)
    # Whoever is given a hidden edition's folder is given all that lies below it.
    if upload.listing == QUESTIONS:
        for other in _full_releases_below(system, folder):
            upload.require_own_kind([MANIFEST], other)
    else:
        for other in _folders_above(folder):
            with suppress(PermissionError):
                upload.require_own_kind(_listings_of_all_versions(system, other), other)
    if web_address:
        upload.locate_at(web_address)
    if system.exists(f"{root}/{upload.listing}"):
        published = system.cat_file(f"{root}/{upload.listing}")
        if not upload.is_cut_off(published):
            upload.require_same(published, address)
            return Publication(address, [])
    for name in track([] if dry_run else upload.names, "Copying files"):
        system.makedirs(f"{root}/{name}".rpartition("/")[0], exist_ok=True)
        content = upload.content(name)
        if isinstance(content, bytes):
            system.pipe_file(f"{root}/{name}", content)
        else:
            system.put_file(str(content), f"{root}/{name}")
    notes = [] if web_address else [_NO_WEB_ADDRESS]
    return Publication(address, upload.names, notes)


def _files_of_all_versions(system: Any, folder: str) -> list[str]:
    """Returns the files of the versions in a store's folder, each by its path in its version.

    The folder may be a version's own, if the user has taken that for the place to publish at.
    """
    system.invalidate_cache()
    names = [file.removeprefix(f"{version}/") for version in _versions(system, folder) for file in system.find(version)]
    return [*names, *_listings_in(system, folder)]


def _listings_of_all_versions(system: Any, folder: str) -> list[str]:
    """Returns the names of the files that mark a folder's versions as full releases or as hidden editions."""
    return [name for version in _versions(system, folder) for name in _listings_in(system, version)]


def _listings_in(system: Any, folder: str) -> list[str]:
    return [name for name in (MANIFEST, QUESTIONS) if system.exists(f"{folder}/{name}")]


def _versions(system: Any, folder: str) -> list[str]:
    return [child for child in _folders_below(system, folder) if VERSION.fullmatch(child.rpartition("/")[2])]


def _folders_below(system: Any, folder: str) -> list[str]:
    children = system.ls(folder, detail=True) if system.exists(folder) else []
    return [child["name"].rstrip("/") for child in children if child["type"] == "directory"]


def _full_releases_below(system: Any, folder: str) -> list[str]:
    """Returns their folders, at any depth. Other programs have files that are named as our manifest is."""
    files = set(system.find(folder)) if system.exists(folder) else set()
    folders = (name.removesuffix(f"/{MANIFEST}") for name in files if name.endswith(f"/{MANIFEST}"))
    return sorted(release for release in folders if f"{release}/{IMAGES}" in files)


def _folders_above(folder: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(folder).parents if parent.name]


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
    upload.require_own_kind(present, repository)
    if existing and tag in (ref.name for ref in api.list_repo_refs(repository, repo_type="dataset").tags):
        published = api.hf_hub_download(repository, upload.listing, repo_type="dataset", revision=tag)
        upload.require_same(Path(str(published)).read_bytes(), address)
        return Publication(address, [])
    upload.locate_at(f"{api.endpoint}/datasets/{repository}/resolve/{tag}")
    upload.link_license_at(f"https://huggingface.co/datasets/{repository}/blob/{tag}")
    if not dry_run:
        api.create_repo(repository, repo_type="dataset", private=not public, exist_ok=True)
        ours = ("data/", "shards/", "tables/", VOTES)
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
