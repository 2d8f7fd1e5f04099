"""Chooses the pairs of a build."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from visual_explica.core.errors import InputError
from visual_explica.core.tables import MissingColumnError
from visual_explica.recipes.explica.extra_columns import released_columns
from visual_explica.recipes.explica.inheritance import join_tables
from visual_explica.recipes.explica.pair_table import PairTable, fetch_table, read_pairs
from visual_explica.recipes.explica.pairs import Connective, Item, Pair, PairId
from visual_explica.recipes.explica.parent import is_release, read_parent
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.explica.settings import PairsConfig
from visual_explica.recipes.explica.step_table import STEP_COLUMNS, read_steps
from visual_explica.recipes.explica.video_folder import read_videos

# ExpliCa's authors count a row as unrelated when both its best rating and its mean rating are below these limits.
# This reproduces their own column on all 1,200 rows.
UNRELATED_BELOW_BEST = 6
UNRELATED_BELOW_MEAN = 5

_OTHER_SIDE = {"a": "b", "b": "a", "1": "2", "2": "1"}
_RANGE = re.compile(r"([0-9]+)\s*[-\N{EN DASH}]\s*([0-9]+)")


@dataclass(frozen=True)
class Selection:
    """Holds the pairs of a build, and the whole `table` that they come from. `left_out` counts the others by reason.

    `extra_columns` are those of the user's own columns that are released.
    """

    pairs: tuple[Pair, ...]
    left_out: dict[Exclusion, int]
    table: PairTable
    extra_columns: Sequence[str] = ()

    @property
    def sentences(self) -> list[str]:
        """Returns the distinct sentences of the selected pairs, in the order in which they first appear."""
        return list(dict.fromkeys(sentence for pair in self.pairs for sentence in pair.sentences))

    @property
    def steps(self) -> set[str]:
        """Returns those of the sentences that are steps of a sequence."""
        return {sentence for pair in self.pairs if pair.sequence for sentence in pair.sentences}

    @property
    def inherited(self) -> dict[str, str]:
        """Returns the picture that the parent release has for each of the sentences, if it has one."""
        image_ids = self.table.parent.image_ids if self.table.parent else {}
        return {sentence: image_ids[sentence] for sentence in self.sentences if sentence in image_ids}


def read_selection(config: PairsConfig) -> Selection:
    """Reads the table and the release that the settings name, and selects at least one pair from them."""
    selection = select_pairs(_read_table_and_parent(config), config.ids)
    if not selection.pairs:
        raise InputError(f"Every pair in {config.file} is rated unrelated. Name the pairs you want with --ids.")
    table = selection.table
    pairs = selection.pairs
    if config.add_reverse:
        pairs = tuple(in_both_orders(pair, table.extra_columns) for pair in pairs)
    return replace(selection, pairs=pairs, extra_columns=released_columns(table, config.extra_columns))


def _read_table_and_parent(config: PairsConfig) -> PairTable:
    table = None
    if config.file and not config.sha256 and is_release(config.file):
        if config.parent:
            raise InputError("pairs.file and pairs.parent are both releases, and a build can start from only one.")
        return join_tables(read_parent(config.file), None)
    if config.file:
        is_url = "://" in config.file
        table = read_any(fetch_table(config.file, config.sha256) if is_url else Path(config.file), config)
    if config.parent:
        return join_tables(read_parent(config.parent), table)
    if table is None:
        raise InputError("The workspace has no pairs. Give a table with --pairs FILE.")
    return table


def read_any(path: Path, config: PairsConfig) -> PairTable:
    """Reads a table of pairs, a table of steps, or a folder of videos."""
    if path.is_dir():
        return read_videos(path, config.max_gap, config.subtitles)
    try:
        return read_pairs(path)
    except MissingColumnError as error:
        with suppress(MissingColumnError):
            return read_steps(path, config.max_gap)
        raise MissingColumnError(f"{error} A table of steps needs {', '.join(STEP_COLUMNS)}.") from None


def in_both_orders(pair: Pair, columns: Collection[str]) -> Pair:
    """Returns the pair with its other order, if it lacks that. Nobody has rated the added item."""
    if len(pair.items) == 2:
        return pair
    [given] = pair.items
    extras = {_with_sentence(name, columns): cell for name, cell in given.extras.items()}
    added = Item(given.sentence_b, given.sentence_a, given.connective.mirrored, extras=extras, is_added=True)
    return replace(pair, items=(given, added))


def _with_sentence(column: str, columns: Collection[str]) -> str:
    """Returns the column for a cell in the other order. Of twins such as verb_a and verb_b, it is the other one."""
    stem, _, side = column.rpartition("_")
    twin = f"{stem}_{_OTHER_SIDE.get(side)}"
    return twin if twin in columns else column


def select_pairs(table: PairTable, ids: str | None) -> Selection:
    """Selects exactly the pairs that `ids` names, or else a parent's and those that are related in every order."""
    if ids is None:
        kept = tuple(pair for pair in table.pairs if pair.items[0].item_id or _is_related_in_every_order(pair))
        reason = Exclusion.UNRELATED
    else:
        known = {str(pair.pair_id): pair.pair_id for pair in table.pairs}
        wanted = _parse_ids(ids, known)
        kept = tuple(pair for pair in table.pairs if pair.pair_id in wanted)
        reason = Exclusion.NOT_IN_IDS
    dropped = len(table.pairs) - len(kept)
    left_out = {reason: dropped} if dropped else {}
    return Selection(kept, left_out, table)


def _is_related_in_every_order(pair: Pair) -> bool:
    return not any(_is_unrelated(item) for item in pair.items)


def _is_unrelated(item: Item) -> bool:
    """Applies ExpliCa's rule. An item that lacks a rating for some connective counts as related."""
    if len(item.ratings) < len(Connective):
        return False
    ratings = item.ratings.values()
    # Ratings are themselves means, so without rounding, a mean that is exactly at the limit may come out just under it.
    mean = round(fmean(ratings), 9)
    return max(ratings) < UNRELATED_BELOW_BEST and mean < UNRELATED_BELOW_MEAN


def _parse_ids(ids: str, known: dict[str, PairId]) -> set[PairId]:
    """Returns the pair ids in a list such as "0-399,450". `known` has the table's ids by their text."""
    wanted = set()
    for part in ids.split(","):
        for name in _expand(part.strip(), known):
            if name not in known:
                raise InputError(f"The ids {ids!r} include {name!r}, but the table has no such pair.")
            wanted.add(known[name])
    if not wanted:
        raise InputError("The ids name no pair. Write them as in 0-399,450.")
    return wanted


def _expand(part: str, known: dict[str, PairId]) -> Iterable[str]:
    """Returns the ids that one part of the list stands for. A known id that looks like a range is taken as an id."""
    if not part:
        return []
    id_range = _RANGE.fullmatch(part)
    if part in known or not id_range:
        return [part]
    first, last = id_range.groups()
    if int(first) > int(last):
        raise InputError(f"The id range {part} runs backwards. Write {last}-{first}.")
    # This is lazy, so that a huge range fails at its first unknown id instead of filling the memory.
    return map(str, range(int(first), int(last) + 1))
