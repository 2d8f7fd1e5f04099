"""Decides which rows a search may find.

That takes the keys of every shard, so it is worked out once for each state of the index, and saved.
"""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import numpy.typing as npt
from filelock import FileLock

from visual_explica.core.cache_keys import Computation
from visual_explica.core.reasons import Reason
from visual_explica.index.indexed_corpus import IndexedCorpus
from visual_explica.index.key_table import (
    NO_LICENSE,
    NO_POSITION,
    Entries,
    KeyTable,
    entries,
    read_buckets,
    write_key_table,
)

# The settings that matter are in each corpus's fingerprint.
_MASKING = Computation("row masks", version=1, settings=None)
_KEYS_FILE = "keys.arrow"
_MASKS_FILE = "masks.npz"

Mask = npt.NDArray[np.bool_]


@dataclass(frozen=True)
class RowMasks:
    """The verdict on every row of the index.

    A row's position is its number when the rows of all shards are counted through, in the order of the corpora.

    Attributes:
        name: Changes whenever the index does.
        keys: Finds rows and license claims by image id or URL.
        starts: The position of each shard's first row, and then the total number of rows.
        admitted: Whether a search may find the row at each position.
        disputed: The positions of the rows that are masked for a license conflict.
        masked: The number of rows that are not admitted, by reason.
        signature: Changes only when the pictures that can be found do.
    """

    name: str
    keys: KeyTable
    starts: npt.NDArray[np.int64]
    admitted: Mask
    disputed: list[int]
    masked: Counter[Reason]
    signature: str


def load_row_masks(corpora: Sequence[IndexedCorpus], root: Path) -> RowMasks:
    """Returns the masks of these corpora's rows, and first makes them unless `root` has them.

    Only the latest masks are kept there.
    """
    key = _MASKING.key([corpus.fingerprint for corpus in corpora])
    folder = root / key.digest[:16]
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".lock"):
        with suppress(OSError, ValueError, EOFError, BadZipFile):  # They are missing or damaged.
            return _read(folder)
        for outdated in root.glob("[!.]*"):
            shutil.rmtree(outdated, ignore_errors=True)
        folder.mkdir()
        _write(corpora, folder)
        return _read(folder)


def _read(folder: Path) -> RowMasks:
    with np.load(folder / _MASKS_FILE) as saved:
        starts = saved["starts"]
        admitted = np.unpackbits(saved["admitted"], count=starts[-1]).view(bool)
        masked = Counter[Reason]()
        for reason, count in zip(saved["reasons"], saved["counts"].tolist(), strict=True):
            masked[Reason(reason)] = count
        return RowMasks(
            name=folder.name,
            keys=KeyTable(folder / _KEYS_FILE),
            starts=starts,
            admitted=admitted,
            disputed=saved["disputed"].tolist(),
            masked=masked,
            signature=str(saved["signature"]),
        )


def _write(corpora: Sequence[IndexedCorpus], folder: Path) -> None:
    table = folder / _KEYS_FILE
    starts, admitted, objections = _write_keys(corpora, table)
    disputed, copies = _mask_disputes_and_copies(table, admitted)
    # Adding counters leaves out the reasons whose count is 0.
    masked = objections + Counter({Reason.DUPLICATE: copies, Reason.LICENSE_CONFLICT: len(disputed)})
    np.savez(
        folder / _MASKS_FILE,
        starts=starts,
        admitted=np.packbits(admitted),
        disputed=disputed,
        reasons=np.array(list(masked), str),
        counts=list(masked.values()),
        signature=_signature(table, admitted),
    )


def _write_keys(corpora: Sequence[IndexedCorpus], table: Path) -> tuple[list[int], Mask, Counter[Reason]]:
    """Writes the key table, and gathers the rest of what the shards' keys say in the same pass.

    Returns the shards' starts, the rows that their own corpora admit, and the counts of the license objections.
    """
    starts = [0]
    shard_masks = [np.empty(0, bool)]
    objections = Counter[Reason]()

    def every_entry() -> Iterator[Entries]:
        for corpus in corpora:
            for claims in corpus.claims():
                yield entries(claims.keys, NO_POSITION, claims.licenses)
            for shard in corpus.shards:
                keys = corpus.keys(shard)
                start = starts[-1]
                positions = start + np.arange(len(keys.ids))
                starts.append(start + len(keys.ids))
                shard_masks.append(keys.admitted)
                objections.update(keys.objections)
                yield entries(keys.ids, positions, keys.licenses, is_id=True)
                yield entries(keys.urls, positions, keys.licenses)

    write_key_table(table, every_entry())
    return starts, np.concatenate(shard_masks), objections


def _mask_disputes_and_copies(table: Path, admitted: Mask) -> tuple[npt.NDArray[np.int64], int]:
    """Masks, in `admitted`, the rows in a license conflict and all but the first row of each picture.

    Returns the positions that are masked for their licenses, and the number of copies that are masked.
    """
    disputed = _rows_with_contested_keys(table, len(admitted))
    copies = 0
    for bucket in read_buckets(table):
        ids = bucket["key"][bucket["is_id"]]
        positions = bucket["position"][bucket["is_id"]]

        # A dispute also covers the same bytes at another URL.
        disputed_ids = ids[disputed[positions]]
        disputed[positions[np.isin(ids, disputed_ids)]] = True

        # The ids are sorted, so a copy comes right after another row with the same id.
        is_candidate = admitted[positions] & ~disputed[positions]
        repeats_previous = np.diff(ids[is_candidate]) == 0
        copy_positions = positions[is_candidate][1:][repeats_previous]
        admitted[copy_positions] = False
        copies += len(copy_positions)

    newly_masked = np.flatnonzero(disputed & admitted)
    admitted[newly_masked] = False
    return newly_masked, copies


def _rows_with_contested_keys(table: Path, row_count: int) -> Mask:
    """Marks the rows for whose image id or URL two different licenses are claimed."""
    marked = np.zeros(row_count, bool)
    for bucket in read_buckets(table):
        claims_license = bucket["license"] != NO_LICENSE
        keys = bucket["key"][claims_license]
        licenses = bucket["license"][claims_license]

        # The keys are sorted, so it is enough to compare each claim with the one before it.
        contradicts_previous = (keys[1:] == keys[:-1]) & (licenses[1:] != licenses[:-1])
        contested_keys = keys[1:][contradicts_previous]
        is_contested_row = np.isin(bucket["key"], contested_keys) & (bucket["position"] != NO_POSITION)
        marked[bucket["position"][is_contested_row]] = True
    return marked


def _signature(table: Path, admitted: Mask) -> str:
    """Returns a hash of the number of admitted rows and of their keys."""
    signature = hashlib.sha256(str(admitted.sum()).encode())
    for bucket in read_buckets(table):
        is_row = bucket["position"] != NO_POSITION
        keys = bucket["key"][is_row]
        positions = bucket["position"][is_row]
        signature.update(keys[admitted[positions]].tobytes())
    return signature.hexdigest()
