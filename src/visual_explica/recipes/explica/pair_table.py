"""Reads ExpliCa, in its short or long form, or a user's own table of pairs."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import digest, sha256, write_atomically
from visual_explica.core.tables import TableRow, read_table
from visual_explica.recipes.explica.pairs import Connective, Item, Pair, normalize_sentence
from visual_explica.recipes.explica.tables import SHORTCUT, VOTE_COLUMN
from visual_explica.release.credits import without_addresses

MAX_SENTENCE_LENGTH = 1000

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
_CONNECTIVE = re.compile(f"({'|'.join(Connective)})[.,]?", re.IGNORECASE)
# How pandas and R name a column that had no heading.
_UNNAMED = re.compile(r"unnamed_[0-9]+|index_level_[0-9]+")
# They repeat the labels, or belong to the connective that a row of its long form tests.
_EXPLICAS_OWN = (
    "human_preferred_connective_desc", "human_preferred_connective_unrel", "relation_human", "order_human",
    "condition_human", "tested_relation", "tested_order", "tested_connective",
)  # fmt: skip
_RESERVED = ("config", "split", "question", "instruction", "options", "stands_for")
_YES = {"socially_challenging", "socially challenging", "true", "yes", "y", "x", "1"}
_NO = {"", "none", "false", "no", "n", "0"}


@dataclass(frozen=True)
class PairTable:
    """`is_explica` goes by the column names, so that a subset or a re-saved copy keeps ExpliCa's license."""

    pairs: list[Pair]
    is_explica: bool


@dataclass
class _Draft:
    name: str
    first_row: TableRow
    items: dict[str, tuple[Item, TableRow]] = field(default_factory=dict)
    socially_challenging: bool = False


def read_pairs(path: Path) -> PairTable:
    """Rows with the same two sentences form a pair. Without a pair_id column, pairs are numbered from 0."""
    rows = read_table(path, _COLUMNS, ["connective", "sentence_a", "sentence_b"], _CONNECTIVE, others=True)
    if not rows:
        raise InputError(f"{path} has a header but no pairs.")
    drafts: dict[frozenset[str], _Draft] = {}
    named: dict[str, _Draft] = {}
    is_explica = rows[0].has_heading("human_preferred_connective")
    for row in rows:
        item = _item(row)
        item = replace(item, extras=_extras(row, is_explica))
        key = frozenset((item.sentence_a, item.sentence_b))
        name = _name(row) or (drafts[key].name if key in drafts else str(len(drafts)))
        draft = drafts.setdefault(key, _Draft(name, row))
        if draft.name != name:
            raise row.error(f"these sentences are already pair {draft.name}, in row {draft.first_row.number}.")
        if named.setdefault(name, draft) is not draft:
            raise row.error(f"pair_id {name} already names other sentences, in row {named[name].first_row.number}.")
        earlier, earlier_row = draft.items.setdefault(item.sentence_a, (item, row))
        if earlier != item:
            raise row.error(f"row {earlier_row.number} has the same sentences with another connective or rating.")
        # A long table has several rows for an item, and a column that differs among them has all its values.
        joined = {
            name: _joined(earlier.extras.get(name), item.extras.get(name)) for name in {**earlier.extras, **item.extras}
        }
        draft.items[item.sentence_a] = replace(earlier, extras=joined), earlier_row
        draft.socially_challenging |= _is_marked(row)
    numeric = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", name) for name in named)
    pairs = [
        Pair(int(name) if numeric else name, tuple(item for item, _ in d.items.values()), d.socially_challenging)
        for name, d in named.items()
    ]
    return PairTable(pairs, is_explica)


def _extras(row: TableRow, is_explica: bool) -> dict[str, str]:
    """Under plain names that no column of a release has. Row numbers without a heading are left out."""
    extras: dict[str, str] = {}
    for heading, cell in row.others:
        name = re.sub(r"\W+", "_", heading.casefold()).strip("_")
        if name and not _UNNAMED.fullmatch(name) and not (is_explica and name in _EXPLICAS_OWN):
            while name in extras or name in (*SHORTCUT.columns, *_RESERVED) or VOTE_COLUMN.fullmatch(name):
                name = f"extra_{name}"
            extras[name] = without_addresses(cell)
    return {name: cell for name, cell in extras.items() if cell}


def _joined(held: str | None, cell: str | None) -> str:
    return held if held and (not cell or f"; {cell}; " in f"; {held}; ") else "; ".join(filter(None, (held, cell)))


def _name(row: TableRow) -> str:
    if "pair_id" in row.cells and not row["pair_id"]:
        raise row.error("pair_id is empty.")
    return re.sub(r"^([0-9]+)[.,]0+$", r"\1", row["pair_id"])  # Spreadsheets turn 7 into 7.0.


def _item(row: TableRow) -> Item:
    first, second = _sentence(row, "sentence_a"), _sentence(row, "sentence_b")
    if first == second:
        raise row.error("the two sentences are the same.")
    try:
        connective = Connective(row["connective"].casefold().strip(".,"))
    except ValueError:
        raise row.error(f"the connective {row['connective']!r} is not so, because, then or after.") from None
    ratings = {each: _rating(row, f"rating_{each}") for each in Connective if row[f"rating_{each}"]}
    return Item(first, second, connective, ratings)


def _sentence(row: TableRow, column: str) -> str:
    sentence = normalize_sentence(row.cells[column])
    if not any(character.isalnum() for character in sentence):
        raise row.error(f"{column} is empty." if not sentence else f"{column} has no words: {sentence!r}.")
    if len(sentence) > MAX_SENTENCE_LENGTH:
        raise row.error(f"{column} has {len(sentence):,} characters, and the limit is {MAX_SENTENCE_LENGTH:,}.")
    return sentence


def _rating(row: TableRow, column: str) -> float:
    try:
        rating = float(row[column].replace(",", "."))
    except ValueError:
        raise row.error(f"{column} is {row[column]!r}, which is not a number.") from None
    if not 1 <= rating <= 10:
        raise row.error(f"{column} is {row[column]}, and ratings go from 1 to 10.")
    return rating


def _is_marked(row: TableRow) -> bool:
    marks = {column: row[column].casefold() for column in ("socially_challenging", "additional_dimension")}
    for column, mark in marks.items():
        if mark not in _YES | _NO:
            raise row.error(f"{column} is {row[column]!r}. Write socially_challenging or true, or leave it empty.")
    return not _YES.isdisjoint(marks.values())


def fetch_table(url: str, expected_sha256: str | None) -> Path:
    if not expected_sha256:
        raise InputError("pairs.file is a URL, so set pairs.sha256 to the file's SHA-256. Or give a local file.")
    path = user_cache() / "tables" / f"{digest(expected_sha256.lower())}{Path(urlsplit(url).path).suffix}"
    if not path.exists():
        try:
            data = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = str(error).partition("\n")[0]
            raise ServiceError(
                f"Could not fetch {url}: {cause}. Try again, or give a copy with --pairs FILE."
            ) from error
        if sha256(data) != expected_sha256.lower():
            raise InputError(f"{url} has the SHA-256 {sha256(data)}, and pairs.sha256 expects {expected_sha256}.")
        write_atomically(path, data)
    return path
