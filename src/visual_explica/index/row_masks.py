"""Which rows a search may find. That takes every shard's keys, so it is worked out once for each state of the index."""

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
from visual_explica.index.key_table import NONE, Entries, KeyTable, entries, read_buckets, write_key_table

# The settings that matter are in each corpus's fingerprint.
_MASKING = Computation("row masks", version=1, settings=None)
_KEYS, _MASKS = "keys.arrow", "masks.npz"

Mask = npt.NDArray[np.bool_]


@dataclass(frozen=True)
class RowMasks:
    """A position counts the rows of all shards, in the stocks' order. `starts` has each shard's first, and the end.

    `masked` counts the rows that are not `admitted`, by their reasons. `disputed` are those in a license conflict.
    `name` changes with the index, and `signature` only with the pictures that can be found.
    """

    name: str
    keys: KeyTable
    starts: npt.NDArray[np.int64]
    admitted: Mask
    disputed: list[int]
    masked: Counter[Reason]
    signature: str


def load_row_masks(stocks: Sequence[IndexedCorpus], root: Path) -> RowMasks:
    """`root` keeps the latest."""
    folder = root / _MASKING.key([stock.fingerprint for stock in stocks]).digest[:16]
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".lock"):
        with suppress(OSError, ValueError, EOFError, BadZipFile):
            return _read(folder)
        for outdated in root.glob("[!.]*"):
            shutil.rmtree(outdated, ignore_errors=True)
        folder.mkdir()
        _write(stocks, folder)
        return _read(folder)


def _read(folder: Path) -> RowMasks:
    with np.load(folder / _MASKS) as saved:
        admitted = np.unpackbits(saved["admitted"], count=saved["starts"][-1]).view(bool)
        masked = Counter(dict(zip(map(Reason, saved["reasons"]), saved["counts"].tolist(), strict=True)))
        keys, disputed = KeyTable(folder / _KEYS), saved["disputed"].tolist()
        return RowMasks(folder.name, keys, saved["starts"], admitted, disputed, masked, str(saved["signature"]))


def _write(stocks: Sequence[IndexedCorpus], folder: Path) -> None:
    masks, starts, masked = [np.empty(0, bool)], [0], Counter[Reason]()

    def every_entry() -> Iterator[Entries]:
        for stock in stocks:
            yield from (entries(claims.keys, NONE, claims.licenses) for claims in stock.claims())
            for keys in map(stock.keys, stock.shards):
                positions = starts[-1] + np.arange(len(keys.ids))
                starts.append(starts[-1] + len(keys.ids))
                masks.append(keys.admitted)
                masked.update(keys.objections)
                yield entries(keys.ids, positions, keys.licenses, is_id=True)
                yield entries(keys.urls, positions, keys.licenses)

    write_key_table(folder / _KEYS, every_entry())
    admitted = np.concatenate(masks)
    disputed, copies = _mask_disputes_and_copies(folder / _KEYS, admitted)
    masked = +(masked + Counter({Reason.DUPLICATE: copies, Reason.LICENSE_CONFLICT: len(disputed)}))
    signature = hashlib.sha256(str(admitted.sum()).encode())
    for bucket in read_buckets(folder / _KEYS):
        is_row = bucket["position"] != NONE
        signature.update(bucket["key"][is_row][admitted[bucket["position"][is_row]]].tobytes())
    np.savez(
        folder / _MASKS,
        starts=starts,
        admitted=np.packbits(admitted),
        disputed=disputed,
        reasons=np.array(list(masked), str),
        counts=list(masked.values()),
        signature=signature.hexdigest(),
    )


def _mask_disputes_and_copies(table: Path, admitted: Mask) -> tuple[npt.NDArray[np.int64], int]:
    """Returns the positions masked for their licenses, and the number of copies, of which each first stays."""
    disputed = np.zeros_like(admitted)
    for bucket in read_buckets(table):
        keys, licenses = (bucket[name][bucket["license"] != NONE] for name in ("key", "license"))
        contested = keys[1:][(keys[1:] == keys[:-1]) & (licenses[1:] != licenses[:-1])]
        disputed[bucket["position"][np.isin(bucket["key"], contested) & (bucket["position"] != NONE)]] = True
    copies = 0
    for bucket in read_buckets(table):
        ids, positions = (bucket[name][bucket["is_id"]] for name in ("key", "position"))
        disputed[positions[np.isin(ids, ids[disputed[positions]])]] = True  # So are the same bytes at another URL.
        is_open = admitted[positions] & ~disputed[positions]
        later = positions[is_open][1:][np.diff(ids[is_open]) == 0]
        admitted[later] = False
        copies += len(later)
    found = np.flatnonzero(disputed & admitted)
    admitted[found] = False
    return found, copies
