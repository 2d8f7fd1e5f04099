"""Release format 1: the files that every recipe has, and their manifest. Add to them, never change them."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field, ValidationError

from visual_explica.core.errors import InputError
from visual_explica.core.files import file_sha256
from visual_explica.core.packed_tables import read_parquet
from visual_explica.release.allowlist import PICTURE_COLUMNS, VOTE_COLUMNS
from visual_explica.release.listing import VERSION, list_releases
from visual_explica.release.tables import ID, IMAGE, IMAGE_LIST, IMAGES, TEXT_LIST, VOTES, Layout, Row, Table

RELEASE_FORMAT = 1

CARD = "README.md"
MANIFEST = "manifest.json"
# Lists the files of an edition with hidden answers, in place of the manifest.
QUESTIONS = "questions.json"

_FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*(/[A-Za-z0-9][A-Za-z0-9_.-]*)*$")]
_FIX = "Copy the release again."
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def arrow_schema(columns: Mapping[str, str], id_type: pa.DataType) -> pa.Schema:
    special = {IMAGE: _IMAGE, IMAGE_LIST: pa.list_(_IMAGE), TEXT_LIST: pa.list_(pa.string()), ID: id_type}
    return pa.schema(
        (name, special[kind] if kind in special else pa.type_for_alias(kind)) for name, kind in columns.items()
    )


IMAGES_SCHEMA = arrow_schema(PICTURE_COLUMNS, pa.string())
VOTES_SCHEMA = arrow_schema(VOTE_COLUMNS, pa.string())


class Manifest(BaseModel):
    """`inputs_sha256` covers all that the files were made from, so that an unchanged build can skip making them.

    A study's votes are apart, in `study_sha256`. `warnings` are those of the card. `parent` has the name and the
    version of the release that it is built on.

    A release may come from anyone, and its version and file names become paths, so they must be plain.
    """

    format_version: int = RELEASE_FORMAT
    recipe: str | None = Field(None, exclude_if=lambda name: name is None)
    version: str = Field(pattern=rf"^{VERSION.pattern}$")
    draft: bool
    partial: bool
    inputs_sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    study_sha256: str | None = Field(None, exclude_if=lambda votes: votes is None)
    canary: str | None = Field(None, pattern=r"^[\w ,.-]+$", exclude_if=lambda canary: canary is None)
    split_seed: str | None = Field(None, exclude_if=lambda seed: seed is None)
    parent: dict[str, str] | None = Field(None, exclude_if=lambda parent: parent is None)
    warnings: list[str] = Field([], exclude_if=lambda warnings: not warnings)
    config: dict[str, Any]
    models: list[dict[str, str | None]]
    files: dict[_FileName, str]

    @property
    def raters(self) -> int:
        """How many people its study asks each question of."""
        settings = self.config.get("study")
        return settings["raters"] if isinstance(settings, dict) and isinstance(settings.get("raters"), int) else 0

    @property
    def name(self) -> str:
        return self._release_setting("name")

    @property
    def creator(self) -> str:
        return self._release_setting("creator")

    @property
    def url(self) -> str:
        return self._release_setting("url")

    def _release_setting(self, key: str) -> str:
        settings = self.config.get("release")
        return str(settings.get(key) or "") if isinstance(settings, dict) else ""


class QuestionsListing(BaseModel):
    """What an edition with hidden answers has in place of a manifest. In format 1, only its card tells a `draft`."""

    version: str = Field(pattern=rf"^{VERSION.pattern}$")
    draft: bool | None = None
    files: dict[_FileName, str]

    def files_of(self, task: str, split: str) -> list[str]:
        return sorted(name for name in self.files if name.startswith(f"data/{task}/{split}-"))

    @property
    def tasks(self) -> list[str]:
        return sorted({name.split("/")[1] for name in self.files if name.startswith("data/")})


def is_hidden_edition(folder: Path) -> bool:
    return (folder / QUESTIONS).is_file() and not (folder / MANIFEST).is_file()


def parse_questions_listing(data: bytes, edition: str) -> QuestionsListing:
    try:
        return QuestionsListing.model_validate_json(data)
    except ValidationError:
        raise InputError(f"{edition}/{QUESTIONS} is damaged. {_FIX}") from None


def read_questions_listing(edition: Path) -> QuestionsListing:
    """Returns a hidden edition's listing, once its data files are known to be whole."""
    _refuse_links_out(edition)
    listing = parse_questions_listing((edition / QUESTIONS).read_bytes(), str(edition))
    for name, expected in listing.files.items():
        if name.startswith("data/"):
            require_whole(edition / name, expected)
    return listing


def require_whole(path: Path, listed_hash: str | None) -> None:
    """Raises InputError unless a release's file is there, and has the hash that is listed for it."""
    if not path.is_file() or file_sha256(path) != listed_hash:
        raise InputError(f"{path} is missing or damaged. {_FIX}")


def read_manifest(release: Path) -> Manifest:
    path = release / MANIFEST
    if is_hidden_edition(release):
        raise InputError(
            f"{release} was published with hidden answers, so only `evaluate` and `load` take it. "
            "Its README.md says how to have answers scored."
        )
    if not path.is_file():
        inside = list_releases(release) or list_releases(release / "releases")
        hint = f"The latest in it is {inside[-1]}" if inside else "Releases are in WORKSPACE/releases/VERSION."
        raise InputError(f"{release} is not a release: it has no {MANIFEST}. {hint}")
    _refuse_links_out(release)
    return parse_manifest(path.read_bytes(), str(release))


def _refuse_links_out(release: Path) -> None:
    for path in release.rglob("*"):
        if path.is_symlink() and not _stays_inside(path, release):
            raise InputError(f"{path} is a link that leads out of the release. Get a copy that holds the file itself.")


def _stays_inside(link: Path, release: Path) -> bool:
    """Hugging Face's cache makes each file of a snapshot a link into the `blobs` folder of its dataset."""
    root, target = release.resolve(), Path(os.path.realpath(link))
    is_blob = root.parent.name == "snapshots" and target.parent == root.parent.with_name("blobs")
    return target.is_file() and (is_blob or target.is_relative_to(root))


def parse_manifest(data: bytes, release: str) -> Manifest:
    try:
        fields = json.loads(data)
        if (found := fields["format_version"]) > RELEASE_FORMAT:
            raise InputError(
                f"{release} has release format {found}, and this visual-explica reads up to format {RELEASE_FORMAT}. "
                "Upgrade visual-explica."
            )
        return Manifest.model_validate(fields)
    except ValidationError as error:
        where, what = error.errors()[0]["loc"][0], repr(error.errors()[0]["input"])[:80]
        raise InputError(f"{release}/{MANIFEST} is damaged: its {where} cannot be {what}. {_FIX}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{release}/{MANIFEST} is damaged. {_FIX}") from None


def images_schema(layout: Layout) -> pa.Schema:
    return pa.schema([*IMAGES_SCHEMA, *arrow_schema(layout.image_columns, pa.string())])


def table_schema(table: Table, id_type: pa.DataType) -> pa.Schema:
    return with_features(arrow_schema(table.columns, id_type))


def with_features(schema: pa.Schema) -> pa.Schema:
    features = {column.name: _feature(column.type) for column in schema}
    return schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def data_files(release: Path, table: Table) -> list[Path]:
    listed = read_manifest(release).files
    return [release / name for name in sorted(listed) if name.startswith(table.prefix)]


def shard_files(release: Path, table: Table) -> list[Path]:
    return sorted((release / "shards").glob(f"{table.label}-*.tar"))


def _feature(kind: pa.DataType) -> object:
    """How Hugging Face `datasets` is to read the column."""
    if kind == _IMAGE:
        return {"_type": "Image"}
    if pa.types.is_list(kind):
        return [_feature(kind.value_type)]
    if pa.types.is_struct(kind):
        return {each.name: _feature(each.type) for each in kind}
    return {"dtype": "float64" if kind == pa.float64() else str(kind), "_type": "Value"}


def wrong_columns(path: Path, schema_for: Callable[[pa.DataType], pa.Schema]) -> list[str]:
    """Those that the file lacks or has with another type, whichever type its ids have."""
    found = pq.read_schema(path)
    return min(
        ([each.name for each in schema_for(ids) if each not in found] for ids in (pa.int64(), pa.string())), key=len
    )


def read_labels(release: Path, table: Table) -> list[Row]:
    """Every column but the pictures."""
    if table.is_optional and not data_files(release, table):
        return []
    # A user's own columns come and go between releases.
    required = {name: kind for name, kind in table.columns.items() if name not in table.notes}
    paths, rows = whole_files(release, table.prefix, partial(arrow_schema, required)), []
    for path in paths:
        with _reading(path):
            rows += read_parquet(path, lambda name: name not in table.picture_columns)
    return rows


def read_rows(path: Path) -> Iterator[Row]:
    """With their pictures, a few at a time."""
    with _reading(path):
        yield from (row for batch in pq.ParquetFile(path).iter_batches(50) for row in batch.to_pylist())


def read_images(release: Path) -> dict[str, Row]:
    [path] = whole_files(release, IMAGES, lambda _: IMAGES_SCHEMA)[:1]
    with _reading(path):
        return {row["image_id"]: row for row in read_parquet(path)}


def read_votes(release: Path) -> list[Row]:
    """People's answers, if it has been studied."""
    if VOTES not in read_manifest(release).files:
        return []
    [path] = whole_files(release, VOTES, lambda _: VOTES_SCHEMA)[:1]
    with _reading(path):
        return read_parquet(path)


def whole_files(release: Path, prefix: str, schema_for: Callable[[pa.DataType], pa.Schema]) -> list[Path]:
    """Damage to Parquet can read as other values, so it takes the hash to tell."""
    hashes = {
        release / name: each for name, each in sorted(read_manifest(release).files.items()) if name.startswith(prefix)
    }
    if not hashes:
        raise InputError(f"{release / MANIFEST} is damaged: it does not list {prefix}. {_FIX}")
    for path, expected in hashes.items():
        with _reading(path):
            if not path.is_file() or file_sha256(path) != expected or wrong_columns(path, schema_for):
                raise InputError(f"{path} is missing or damaged. {_FIX}")
    return list(hashes)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged. {_FIX}") from error
