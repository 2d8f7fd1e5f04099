"""What became of each row of a table: about a byte for each, in one file for each finished shard."""

import io
import json
import logging
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, read_record, stamp, write_atomically
from visual_explica.core.reasons import OUT_OF_REACH, Reason
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.claims import Refusals
from visual_explica.corpus.corpus import StreamedCorpus
from visual_explica.corpus.sampling import Wanted
from visual_explica.corpus.web.prospects import RULES_VERSION

log = logging.getLogger(__name__)

Outcomes = Mapping[int, Reason | None]
"""By rank. None means embedded."""

# Raise this when more ways of writing a license are understood.
LICENSES_VERSION = 2

_REASONS = list(Reason)
_UNTRIED, _EMBEDDED = -2, -1


def deciding_settings(config: IndexConfig) -> dict[Reason, object]:
    """A row dropped for one of these reasons is tried again when its setting changes."""
    return {
        Reason.NO_DERIVATIVES: config.corpus.allow_no_derivatives,
        Reason.UNKNOWN_LICENSE: [config.corpus.allow_unknown_licenses, LICENSES_VERSION],
        Reason.PRIVATE_ADDRESS: config.download.allow_private,
        Reason.TOO_LARGE: config.download.max_bytes,
        Reason.TOO_SMALL: config.min_side,
        Reason.PUT_OFF: [config.corpus.fetch_unlikely, config.min_side, RULES_VERSION],
        Reason.NEEDS_CONTACT: bool(config.download.contact),
    }


@dataclass(frozen=True)
class OutcomeCounts:
    """The rows of a table that are not indexed. The `untried` ones are within corpus.limit."""

    dropped: dict[Reason, int]
    untried: int
    beyond_limit: int

    def to_fetch(self, *, retry: bool) -> int:
        return self.untried + retry * sum(self.dropped.get(reason, 0) for reason in OUT_OF_REACH)


_COUNTS = TypeAdapter(OutcomeCounts)
_NO_EFFECT_ON_COUNTS = ("corpus.paths", "compute", "encoder", "service", "service_index")


class FetchOutcomes:
    """A shard is finished once its file is here. Later files overrule earlier ones, for the rows that they retried."""

    def __init__(self, index_folder: Path, corpus: StreamedCorpus, config: IndexConfig) -> None:
        self._folder = index_folder / "outcomes" / corpus.key
        self.refusals = Refusals(self._folder)
        self._total_file = self._folder / "rows.json"
        self._corpus = corpus
        self._config = config

    @cached_property
    def total(self) -> int:
        if not self._total_file.exists():
            return self._corpus.count_rows()
        return read_record(self._total_file, TypeAdapter(int), "Delete it, and it is made again.")

    @property
    def limit(self) -> int:
        return min(self._config.corpus.limit or self.total, self.total)

    def prepare(self) -> None:
        self._corpus.prepare(self._folder, self._config.download)
        if not self._total_file.exists():
            write_atomically(self._total_file, json.dumps(self.total))
        if not (marker := self._folder / f".from-{digest(self._corpus.address)[:12]}").exists():
            if any(self._folder.parent.glob(f"*/{marker.name}")) and not self.shard_names():
                log.warning(
                    "%s, or the choice of its columns, has changed, so it is fetched afresh. The pictures from before "
                    "are set aside, and come back if you restore it. To add rows, give them as another --corpus.",
                    self._corpus.address,
                )
            marker.touch()

    def require_unchanged(self) -> None:
        """Outcomes go by position, and a remote table is known by its address alone."""
        if self.shard_names() and not self._corpus.has_copy() and (now := self._corpus.count_rows()) != self.total:
            raise InputError(
                f"{self._corpus.address} had {self.total:,} rows when it was first indexed, and has {now:,} now. "
                f"Delete {self._folder} to index it afresh."
            )

    def shard_names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("[!.]*.parquet"))

    def name_shard(self, ranks: list[int]) -> str:
        """Sorts by rank among first tries, whichever finishes first, and after them for a retry."""
        tries = int(self._states[1][ranks].max())
        return f"{self._corpus.key}-{tries:03}-{ranks[0]:010}-{digest(ranks)[:8]}"

    def to_fetch(self, *, retry: bool) -> Wanted:
        """By rank: the rows within the limit that have no final outcome."""
        states = self._states[0]
        wanted: Wanted = states == _UNTRIED
        for reason in OUT_OF_REACH if retry else ():
            wanted |= states == _REASONS.index(reason)
        wanted[self.limit :] = False
        return wanted

    def has_been_tried(self, ranks: list[int]) -> bool:
        return bool((self._states[0][ranks] != _UNTRIED).all())

    def counts(self, cache: Cache) -> OutcomeCounts:
        """Reads the outcomes only if they, or the settings that bear on them, have changed."""
        counting = Computation("outcome counts", version=1, settings=self._config, ignoring=_NO_EFFECT_ON_COUNTS)
        key = counting.key(self.stamp, self.limit, deciding_settings(self._config))
        return cache.remember(key, _COUNTS, self._count)

    @property
    def stamp(self) -> str:
        return stamp(sorted(self._folder.glob("[!.]*.*")))

    def _count(self) -> OutcomeCounts:
        states = self._states[0]
        counts = {reason: int(np.count_nonzero(states == code)) for code, reason in enumerate(_REASONS)}
        untried = (int(np.count_nonzero(part == _UNTRIED)) for part in np.split(states, [self.limit]))
        return OutcomeCounts({reason: count for reason, count in counts.items() if count}, *untried)

    def forget_shards_missing_from(self, present: Container[str]) -> None:
        """So that the rows of a deleted shard are fetched again. A shard that embedded nothing has no vectors."""
        for name in self.shard_names():
            if name not in present and self._read(name)["reason"].null_count:
                self.outcome_file(name).unlink()

    def _read(self, name: str) -> pa.Table:
        try:
            with pq.ParquetFile(self.outcome_file(name), read_dictionary=["reason"]) as file:
                return file.read(use_threads=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.outcome_file(name)} is damaged. Delete it to fetch its rows again.") from error

    def outcome_file(self, name: str) -> Path:
        return self._folder / f"{name}.parquet"

    @cached_property
    def _states(self) -> tuple[npt.NDArray[np.int8], npt.NDArray[np.uint16]]:
        """Each rank's outcome, and the number of the try that it would have next."""
        states, tries = np.full(self.total, _UNTRIED, np.int8), np.zeros(self.total, np.uint16)
        current = deciding_settings(self._config)
        for name in self.shard_names():
            table = self._read(name)
            then = json.loads(table.schema.metadata[b"settings"])
            codes = {None: _EMBEDDED} | {
                each.value: _UNTRIED if then.get(each) != current.get(each) else code
                for code, each in enumerate(_REASONS)
            }
            ranks, reasons = table["rank"].to_numpy(), table["reason"].combine_chunks()
            known = np.array([codes[each] for each in (*reasons.dictionary.to_pylist(), None)], np.int8)
            states[ranks] = known[reasons.indices.fill_null(-1).to_numpy()]
            tries[ranks] = int(name.split("-")[1]) + 1
        return states, tries


def write_outcomes(path: Path, outcomes: Outcomes, config: IndexConfig) -> None:
    ranks = sorted(outcomes)
    columns = {"rank": pa.array(ranks, pa.int64()), "reason": pa.array([outcomes[rank] for rank in ranks], pa.string())}
    table = pa.table(columns, metadata={"settings": json.dumps(deciding_settings(config))})
    data = io.BytesIO()
    pq.write_table(
        table, data, use_dictionary=["reason"], column_encoding={"rank": "DELTA_BINARY_PACKED"}, compression="zstd"
    )
    write_atomically(path, data.getvalue())
