"""Reads ExpliCa, in its short or long form, or a user's own table of pairs."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import digest, sha256, write_atomically
from visual_explica.core.tables import TableRow, read_table
from visual_explica.recipes.explica.pairs import Connective, Item, Pair, event_name
from visual_explica.recipes.explica.parent import Parent
from visual_explica.recipes.explica.picture_cells import PictureCell
from visual_explica.recipes.explica.table_cells import extra_cells, is_socially_challenging, plain_name, read_sentence
from visual_explica.release.credits import without_addresses

log = logging.getLogger(__name__)

# Each column that is read, with the other headings that it may have.
_COLUMNS = {
    "pair_id": ("id",),
    "sentence_a": ("sentence_1", "first_sentence"),
    "sentence_b": ("sentence_2", "second_sentence"),
    "connective": ("human_preferred_connective",),
    "rating_so": ("rating_iconic_causal",),
    "rating_because": ("rating_anticonic_causal",),
    "rating_then": ("rating_iconic_temporal",),
    "rating_after": ("rating_anticonic_temporal",),
    "socially_challenging": ("sensitive",),
    "additional_dimension": (),
}
_REQUIRED_COLUMNS = ("connective", "sentence_a", "sentence_b")
_CONNECTIVE = re.compile(f"({'|'.join(Connective)})[.,]?", re.IGNORECASE)


@dataclass(frozen=True)
class PairTable:
    """Holds the pairs of a table, and says whether the table is ExpliCa.

    `is_explica` goes by the column names, so that a subset or a re-saved copy keeps ExpliCa's license.
    `extra_columns` has the name that each of the user's own columns would have in a release, with its heading.
    `notices` name the steps and the videos that are left out. Unless it `has_ids`, its pairs were numbered from 0.
    `parent` is the release from which some of the pairs come. The table changes those that are `corrected`.
    """

    pairs: list[Pair]
    is_explica: bool
    extra_columns: Mapping[str, str] = field(default_factory=dict, compare=False)
    notices: tuple[str, ...] = ()
    has_ids: bool = field(default=True, compare=False)
    parent: Parent | None = None
    corrected: tuple[str, ...] = ()


class _Events:
    """Tells apart the events with one sentence and different pictures. The first has the sentence as its name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._cells: dict[str, list[str]] = defaultdict(list)

    def name(self, sentence: str, cell: str | None) -> str:
        if not cell:
            return sentence
        cells = self._cells[sentence]
        picture = PictureCell.parse(cell, self._folder)
        same = next((each for each in cells if picture.is_same(PictureCell.parse(each, self._folder))), None)
        if same is None:
            cells.append(same := cell)
        return sentence if same == cells[0] else event_name(sentence, same)


@dataclass
class _PartialPair:
    """Collects a pair while its rows are read. `items` has each order by its first sentence, with its first row."""

    pair_id: str
    first_row: TableRow
    items: dict[str, tuple[Item, TableRow]] = field(default_factory=dict)
    socially_challenging: bool = False

    def add(self, item: Item, row: TableRow) -> None:
        """Adds the item that `row` holds, or merges it into the same item from an earlier row."""
        known_item, known_row = self.items.setdefault(item.sentence_a, (item, row))
        if known_item != item:
            raise row.error(f"row {known_row.number} has the same sentences with another connective or rating.")
        # A long table has several rows for an item. A column that differs among them keeps all its values.
        extras = dict(known_item.extras)
        for column, cell in item.extras.items():
            extras[column] = _with_value(extras.get(column), cell)
        cells = {**item.cells, **known_item.cells}
        files = {**item.files, **known_item.files}
        self.items[item.sentence_a] = (replace(known_item, extras=extras, cells=cells, files=files), known_row)
        if is_socially_challenging(row):
            self.socially_challenging = True

    def finish(self, *, numeric_id: bool) -> Pair:
        """Returns the pair as it has been read."""
        pair_id = int(self.pair_id) if numeric_id else self.pair_id
        items = tuple(item for item, _ in self.items.values())
        return Pair(pair_id, items, self.socially_challenging)


def read_pairs(path: Path) -> PairTable:
    """Reads a table of pairs, in which the rows with the same two sentences form one pair.

    Without a pair_id column, pairs are numbered from 0.
    """
    rows = read_table(path, _COLUMNS, _REQUIRED_COLUMNS, _CONNECTIVE, others=True)
    if not rows:
        raise InputError(f"{path} has a header but no pairs.")
    is_explica = rows[0].has_heading("human_preferred_connective")
    if rows[0].has_heading("sentence_c"):
        log.warning(
            "%s has a sentence_c, but stories are not supported. Only sentence_a and sentence_b get pictures.", path
        )
    by_id = _group_into_pairs(rows, is_explica)
    fullest_row = max(rows, key=lambda row: len(row.others))
    extra_columns = {name: heading for name, heading, _ in extra_cells(fullest_row, is_explica)}
    all_numeric = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", pair_id) for pair_id in by_id)
    pairs = [pair.finish(numeric_id=all_numeric) for pair in by_id.values()]
    return PairTable(pairs, is_explica, extra_columns, has_ids="pair_id" in rows[0].cells)


def _group_into_pairs(rows: list[TableRow], is_explica: bool) -> dict[str, _PartialPair]:
    """Returns the pairs by id. Two sentences must always have the same id, and an id the same two sentences."""
    by_sentences: dict[frozenset[str], _PartialPair] = {}
    by_id: dict[str, _PartialPair] = {}
    events = _Events(rows[0].path.parent)
    for row in rows:
        item = _read_item(row, is_explica)
        first = events.name(item.sentence_a, item.cells.get("image_a"))
        item = replace(item, sentence_a=first, sentence_b=events.name(item.sentence_b, item.cells.get("image_b")))
        given_id = _read_pair_id(row)
        sentences = frozenset((item.sentence_a, item.sentence_b))
        if sentences in by_sentences:
            pair = by_sentences[sentences]
            if given_id and given_id != pair.pair_id:
                raise row.error(f"these sentences are already pair {pair.pair_id}, in row {pair.first_row.number}.")
        else:
            pair_id = given_id or str(len(by_id))
            if pair_id in by_id:
                other_row = by_id[pair_id].first_row
                raise row.error(f"pair_id {pair_id} already names other sentences, in row {other_row.number}.")
            pair = _PartialPair(pair_id, row)
            by_sentences[sentences] = pair
            by_id[pair_id] = pair
        pair.add(item, row)
    return by_id


def _with_value(joined: str | None, value: str) -> str:
    """Adds `value` to the values that are `joined` by semicolons, unless it is among them already."""
    if not joined:
        return value
    if f"; {value}; " in f"; {joined}; ":
        return joined
    return f"{joined}; {value}"


def _read_pair_id(row: TableRow) -> str:
    """Returns the row's pair_id, or "" if the table has no such column."""
    if "pair_id" in row.cells and not row["pair_id"]:
        raise row.error("pair_id is empty.")
    return re.sub(r"^([0-9]+)[.,]0+$", r"\1", row["pair_id"])  # Spreadsheets turn 7 into 7.0.


def _read_item(row: TableRow, is_explica: bool) -> Item:
    first = read_sentence(row, "sentence_a")
    second = read_sentence(row, "sentence_b")
    if first == second:
        raise row.error("the two sentences are the same.")
    try:
        connective = Connective(row["connective"].casefold().strip(".,"))
    except ValueError:
        raise row.error(f"the connective {row['connective']!r} is not so, because, then or after.") from None
    return Item(
        first,
        second,
        connective,
        _read_ratings(row),
        extras={name: without_addresses(cell) for name, _, cell in extra_cells(row, is_explica) if cell},
        cells={plain_name(heading): cell for heading, cell in row.others if cell},
        files={plain_name(heading): data for heading, data in row.files.items()},
    )


def _read_ratings(row: TableRow) -> dict[Connective, float]:
    ratings = {}
    for connective in Connective:
        column = f"rating_{connective}"
        if row[column]:
            ratings[connective] = _read_rating(row, column)
    return ratings


def _read_rating(row: TableRow, column: str) -> float:
    try:
        rating = float(row[column].replace(",", "."))
    except ValueError:
        raise row.error(f"{column} is {row[column]!r}, which is not a number.") from None
    if not 1 <= rating <= 10:
        raise row.error(f"{column} is {row[column]}, and ratings go from 1 to 10.")
    return rating


def fetch_table(url: str, expected_sha256: str | None) -> Path:
    """Downloads a table into the user's cache, unless it is there already, and returns its path.

    The download is kept only if it has the expected SHA-256.
    """
    if not expected_sha256:
        raise InputError("pairs.file is a URL, so set pairs.sha256 to the file's SHA-256. Or give a local file.")
    suffix = Path(urlsplit(url).path).suffix
    path = user_cache() / "tables" / f"{digest(expected_sha256.lower())}{suffix}"
    if path.exists():
        return path
    try:
        data = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).partition("\n")[0]
        raise ServiceError(f"Could not fetch {url}: {cause}. Try again, or give a copy with --pairs FILE.") from error
    if sha256(data) != expected_sha256.lower():
        raise InputError(f"{url} has the SHA-256 {sha256(data)}, and pairs.sha256 expects {expected_sha256}.")
    write_atomically(path, data)
    return path
