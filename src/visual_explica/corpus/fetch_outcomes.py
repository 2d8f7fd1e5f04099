"""What became of each row of a table: about a byte for each row, in one file for each finished shard."""

import io
import json
import logging
from collections.abc import Container, Iterable, Mapping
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
from visual_explica.corpus.licenses import LICENSES_VERSION
from visual_explica.corpus.sampling import Wanted
from visual_explica.corpus.web.prospects import RULES_VERSION

log = logging.getLogger(__name__)

Outcomes = Mapping[int, Reason | None]
"""Why each row was dropped, by rank. None means that it was embedded."""

# In memory, a row's state is one byte: the index of its reason in `_REASONS`, or one of the two codes below.
_REASONS = list(Reason)
_UNTRIED = -2
_EMBEDDED = -1


def deciding_settings(config: IndexConfig) -> dict[Reason, object]:
    """Returns the settings that decide whether a row is dropped, by the reason that they give.

    A row that was dropped for one of these reasons is tried again when its setting changes.
    """
    return {
        Reason.NO_DERIVATIVES: config.corpus.allow_no_derivatives,
        Reason.NON_COMMERCIAL: config.corpus.allow_non_commercial,
        Reason.UNKNOWN_LICENSE: [config.corpus.allow_unknown_licenses, LICENSES_VERSION],
        Reason.PRIVATE_ADDRESS: config.download.allow_private,
        Reason.TOO_LARGE: config.download.max_bytes,
        Reason.TOO_SMALL: config.min_side,
        Reason.PUT_OFF: [config.corpus.fetch_unlikely, config.min_side, RULES_VERSION],
        Reason.NEEDS_CONTACT: bool(config.download.contact),
    }


@dataclass(frozen=True)
class OutcomeCounts:
    """The numbers of a table's rows that are not indexed.

    Rows that have not been tried count as `untried` if they are within corpus.limit, and as `beyond_limit` otherwise.
    """

    dropped: dict[Reason, int]
    untried: int
    beyond_limit: int

    def to_fetch(self, *, retry: bool) -> int:
        """Returns the number of untried rows, and with `retry` also of those that were out of reach."""
        if not retry:
            return self.untried
        return self.untried + sum(self.dropped.get(reason, 0) for reason in OUT_OF_REACH)


_COUNTS = TypeAdapter(OutcomeCounts)
_NO_EFFECT_ON_COUNTS = ("corpus.paths", "compute", "encoder", "service", "service_index")


@dataclass(frozen=True)
class _RowHistory:
    """Each row's state and the number of the try that it would have next, both by rank."""

    states: npt.NDArray[np.int8]
    next_try: npt.NDArray[np.uint16]


class FetchOutcomes:
    """The folder of a streamed corpus's outcome files.

    A shard is finished once its file is here. Later files overrule earlier ones, for the rows that they retried.
    """

    def __init__(self, index_folder: Path, corpus: StreamedCorpus, config: IndexConfig) -> None:
        self._folder = index_folder / "outcomes" / corpus.key
        self.refusals = Refusals(self._folder, config.corpus)
        self._total_file = self._folder / "rows.json"
        self._corpus = corpus
        self._config = config

    @cached_property
    def total(self) -> int:
        """Returns the number of rows that the table had when it was first indexed, or has now if it never was."""
        if not self._total_file.exists():
            return self._corpus.count_rows()
        return read_record(self._total_file, TypeAdapter(int), "Delete it, and it is made again.")

    @property
    def limit(self) -> int:
        """Returns the number of rows that are within corpus.limit."""
        return min(self._config.corpus.limit or self.total, self.total)

    @property
    def stamp(self) -> str:
        """Returns a value that changes when one of the folder's files is touched, comes or goes."""
        return stamp(sorted(self._folder.glob("[!.]*.*")))

    def prepare(self) -> None:
        """Gets the table ready to be read, and saves its number of rows. Warns if another table was at its address."""
        self._corpus.prepare(self._folder, self._config.download)
        if not self._total_file.exists():
            write_atomically(self._total_file, json.dumps(self.total))

        # A folder is named for a table's content, and has a marker for each address at which that content was seen.
        marker = self._folder / f".from-{digest(self._corpus.address)[:12]}"
        if marker.exists():
            return
        address_had_other_content = any(self._folder.parent.glob(f"*/{marker.name}"))
        if address_had_other_content and not self.shard_names():
            log.warning(
                "%s, or the choice of its columns, has changed, so it is fetched afresh. The pictures from before "
                "are set aside, and come back if you restore it. To add rows, give them as another --corpus.",
                self._corpus.address,
            )
        marker.touch()

    def require_unchanged(self) -> None:
        """Raises `InputError` if the table's number of rows has changed since it was first indexed.

        Outcomes go by a row's position, and a remote table is known by its address alone, so nothing else would notice.
        """
        if not self.shard_names() or self._corpus.has_copy():
            return
        rows_now = self._corpus.count_rows()
        if rows_now != self.total:
            raise InputError(
                f"{self._corpus.address} had {self.total:,} rows when it was first indexed, and has {rows_now:,} now. "
                f"Delete {self._folder} to index it afresh."
            )

    def shard_names(self) -> list[str]:
        """Returns the names of the finished shards, sorted."""
        return sorted(path.stem for path in self._folder.glob("[!.]*.parquet"))

    def outcome_file(self, name: str) -> Path:
        """Returns the path of a shard's outcome file."""
        return self._folder / f"{name}.parquet"

    def name_shard(self, ranks: list[int]) -> str:
        """Returns the name for a new shard of these rows.

        The names of first tries sort by rank, whichever finishes first. The name of a retry sorts after them.
        """
        try_number = int(self._history.next_try[ranks].max())
        return f"{self._corpus.key}-{try_number:03}-{ranks[0]:010}-{digest(ranks)[:8]}"

    def to_fetch(self, *, retry: bool) -> Wanted:
        """Returns a mask, by rank, of the rows within the limit that have no final outcome.

        These are the untried rows, and with `retry` also those that were out of reach.
        """
        states = self._history.states
        wanted: Wanted = states == _UNTRIED
        if retry:
            wanted |= self.dropped_for(OUT_OF_REACH)
        wanted[self.limit :] = False
        return wanted

    def dropped_for(self, reasons: Iterable[Reason]) -> Wanted:
        """Returns a mask, by rank, of the rows that were dropped for any of these reasons."""
        return np.isin(self._history.states, [_REASONS.index(reason) for reason in reasons])

    def embedded(self) -> Wanted:
        """Returns a mask, by rank, of the rows that are in shards."""
        return np.asarray(self._history.states == _EMBEDDED)

    def has_been_tried(self, ranks: list[int]) -> bool:
        """Says whether all of these rows have been tried before."""
        return bool((self._history.states[ranks] != _UNTRIED).all())

    def counts(self, cache: Cache) -> OutcomeCounts:
        """Returns the counts of the rows that are not indexed.

        The outcomes are read only if they, or the settings that bear on them, have changed.
        """
        counting = Computation("outcome counts", version=1, settings=self._config, ignoring=_NO_EFFECT_ON_COUNTS)
        key = counting.key(self.stamp, self.limit, deciding_settings(self._config))
        return cache.remember(key, _COUNTS, self._count)

    def _count(self) -> OutcomeCounts:
        states = self._history.states
        dropped = {}
        for code, reason in enumerate(_REASONS):
            count = int(np.count_nonzero(states == code))
            if count:
                dropped[reason] = count
        return OutcomeCounts(
            dropped,
            untried=int(np.count_nonzero(states[: self.limit] == _UNTRIED)),
            beyond_limit=int(np.count_nonzero(states[self.limit :] == _UNTRIED)),
        )

    def forget_shards_missing_from(self, present: Container[str]) -> None:
        """Deletes the outcomes of the shards that are not `present`, so that their rows are fetched again.

        A shard that embedded nothing never had vectors, so its outcomes stay.
        """
        for name in self.shard_names():
            if name in present:
                continue
            embedded_rows = self._read(name)["reason"].null_count
            if embedded_rows:
                self.outcome_file(name).unlink()

    def _read(self, name: str) -> pa.Table:
        try:
            with pq.ParquetFile(self.outcome_file(name), read_dictionary=["reason"]) as file:
                return file.read(use_threads=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.outcome_file(name)} is damaged. Delete it to fetch its rows again.") from error

    @cached_property
    def _history(self) -> _RowHistory:
        """Reads all the outcome files, once."""
        states = np.full(self.total, _UNTRIED, np.int8)
        next_try = np.zeros(self.total, np.uint16)
        settings_now = deciding_settings(self._config)
        for name in self.shard_names():
            table = self._read(name)
            ranks = table["rank"].to_numpy()
            states[ranks] = _row_states(table, settings_now)
            try_number = int(name.split("-")[1])  # See `name_shard`.
            next_try[ranks] = try_number + 1
        return _RowHistory(states, next_try)


def _row_states(table: pa.Table, settings_now: Mapping[Reason, object]) -> npt.NDArray[np.int8]:
    """Returns the state of each row of an outcome file. A row whose deciding setting has changed counts as untried."""
    settings_then = json.loads(table.schema.metadata[b"settings"])
    state_of = {}
    for code, reason in enumerate(_REASONS):
        setting_has_changed = settings_then.get(reason) != settings_now.get(reason)
        state_of[reason.value] = _UNTRIED if setting_has_changed else code

    # The column is dictionary-encoded. An embedded row has a null there, which we point at an extra last entry.
    reasons = table["reason"].combine_chunks()
    entry_states = [state_of[reason] for reason in reasons.dictionary.to_pylist()]
    entry_states.append(_EMBEDDED)
    entry_of_row = reasons.indices.fill_null(-1).to_numpy()
    states: npt.NDArray[np.int8] = np.array(entry_states, np.int8)[entry_of_row]
    return states


def write_outcomes(path: Path, outcomes: Outcomes, config: IndexConfig) -> None:
    """Writes a shard's outcome file, with the settings that decided the outcomes."""
    ranks = sorted(outcomes)
    columns = {
        "rank": pa.array(ranks, pa.int64()),
        "reason": pa.array([outcomes[rank] for rank in ranks], pa.string()),
    }
    table = pa.table(columns, metadata={"settings": json.dumps(deciding_settings(config))})
    data = io.BytesIO()
    pq.write_table(
        table, data, use_dictionary=["reason"], column_encoding={"rank": "DELTA_BINARY_PACKED"}, compression="zstd"
    )
    write_atomically(path, data.getvalue())
