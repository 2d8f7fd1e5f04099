"""Copies a release to where others can pull it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec

from visual_explica.core.errors import ExplainedError, InputError, ServiceError
from visual_explica.core.progress import track
from visual_explica.release.credits import uncredited_notice
from visual_explica.release.files import MANIFEST, Manifest, read_images, read_manifest
from visual_explica.release.licensing import limits_beyond, promises_too_much
from visual_explica.release.tables import VOTES, Layout
from visual_explica.release.verify import verify_release

_HUB = re.compile(r"hf://datasets/([\w.-]+/[\w.-]+)/?")


@dataclass(frozen=True)
class Publication:
    """`files` is empty if the release is there already."""

    address: str
    files: list[str]


def publish_release(layout: Layout, release: Path, destination: str, *, public: bool, dry_run: bool) -> Publication:
    if problems := verify_release(layout, release):
        raise InputError(f"{release} is damaged, so it was not published. {problems[0].file}: {problems[0].cause}.")
    manifest = read_manifest(release)
    hub = _HUB.fullmatch(destination)
    if destination.startswith("hf:") and not hub:
        raise InputError("Write a Hugging Face dataset as hf://datasets/OWNER/NAME.")
    if public and not hub:
        raise InputError("--public is for Hugging Face. Elsewhere, the storage's own rules decide who can read.")
    try:
        if hub:
            return _to_hub(release, manifest, hub[1], public, dry_run)
        return _to_file_system(release, manifest, destination, dry_run)
    except ExplainedError:
        raise
    except Exception as error:  # Each store has errors of its own.
        raise ServiceError(f"Could not publish to {destination}: {error}\nRunning this again is safe.") from error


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


def _to_file_system(release: Path, manifest: Manifest, destination: str, dry_run: bool) -> Publication:
    """The manifest goes last, so a copy that has one is whole."""
    address = f"{destination.rstrip('/')}/{manifest.version}"
    system, root = fsspec.url_to_fs(address)
    if system.exists(f"{root}/{MANIFEST}"):
        _require_same(system.cat_file(f"{root}/{MANIFEST}"), release, address)
        return Publication(address, [])
    files = [*manifest.files, MANIFEST]
    for name in track([] if dry_run else files, "Copying files"):
        system.makedirs(f"{root}/{name}".rpartition("/")[0], exist_ok=True)
        system.put_file(str(release / name), f"{root}/{name}")
    return Publication(address, files)


def _to_hub(release: Path, manifest: Manifest, repository: str, public: bool, dry_run: bool) -> Publication:
    """One commit replaces the previous version's files, which stay reachable under their own tag."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
    from huggingface_hub.errors import RepositoryNotFoundError

    api, tag, files = HfApi(), f"v{manifest.version}", [*manifest.files, MANIFEST]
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
    if existing and tag in (ref.name for ref in api.list_repo_refs(repository, repo_type="dataset").tags):
        published = api.hf_hub_download(repository, MANIFEST, repo_type="dataset", revision=tag)
        _require_same(Path(str(published)).read_bytes(), release, address)
        return Publication(address, [])
    if not dry_run:
        api.create_repo(repository, repo_type="dataset", private=not public, exist_ok=True)
        present = [each.rfilename for each in (existing and existing.siblings) or ()]
        stale = [
            name for name in present if name.startswith(("data/", "shards/", "tables/", VOTES)) and name not in files
        ]
        changes: list[Any] = [
            *map(CommitOperationDelete, stale),
            *(CommitOperationAdd(name, release / name) for name in files),
        ]
        commit = api.create_commit(
            repository, changes, commit_message=f"Release {manifest.version}", repo_type="dataset"
        )
        api.create_tag(repository, tag=tag, revision=commit.oid, repo_type="dataset")
    return Publication(address, files)


def _require_same(published_manifest: bytes, release: Path, address: str) -> None:
    if published_manifest != (release / MANIFEST).read_bytes():
        raise InputError(f"{address} holds another release with this version, and a release is never overwritten.")
