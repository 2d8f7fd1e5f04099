"""Chooses the pairs of a build."""

import re
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from visual_explica.core.errors import InputError
from visual_explica.recipes.explica.pair_table import PairTable, fetch_table, read_pairs
from visual_explica.recipes.explica.pairs import Connective, Item, Pair, PairId
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.explica.settings import PairsConfig

# ExpliCa's authors count a row as unrelated when both hold. This reproduces their own column on all 1,200 rows.
UNRELATED_BELOW_BEST = 6
UNRELATED_BELOW_MEAN = 5

_RANGE = re.compile(r"([0-9]+)\s*[-\N{EN DASH}]\s*([0-9]+)")


@dataclass(frozen=True)
class Selection:
    pairs: tuple[Pair, ...]
    left_out: dict[Exclusion, int]
    table: PairTable

    @property
    def sentences(self) -> list[str]:
        """Each distinct one once."""
        return list(dict.fromkeys(sentence for pair in self.pairs for sentence in pair.sentences))


def read_selection(config: PairsConfig) -> Selection:
    if config.file is None:
        raise InputError("The workspace has no pairs. Give a table with --pairs FILE.")
    path = fetch_table(config.file, config.sha256) if "://" in config.file else Path(config.file)
    selection = select_pairs(read_pairs(path), config.ids)
    if not selection.pairs:
        raise InputError(f"Every pair in {config.file} is rated unrelated. Name the pairs you want with --ids.")
    return selection


def select_pairs(table: PairTable, ids: str | None) -> Selection:
    """Exactly the pairs that `ids` names or, without it, those that are related in every order."""
    pairs = table.pairs
    if ids is None:
        kept = tuple(pair for pair in pairs if not any(_is_unrelated(item) for item in pair.items))
    else:
        wanted = _parse_ids(ids, {str(pair.pair_id): pair.pair_id for pair in pairs})
        kept = tuple(pair for pair in pairs if pair.pair_id in wanted)
    reason = Exclusion.UNRELATED if ids is None else Exclusion.NOT_IN_IDS
    return Selection(kept, {reason: len(pairs) - len(kept)} if len(kept) < len(pairs) else {}, table)


def _is_unrelated(item: Item) -> bool:
    if len(item.ratings) < len(Connective):
        return False
    ratings = item.ratings.values()
    # Ratings are means, so a sum that is exactly at the limit may come out a hair under it.
    return max(ratings) < UNRELATED_BELOW_BEST and round(fmean(ratings), 9) < UNRELATED_BELOW_MEAN


def _parse_ids(ids: str, known: dict[str, PairId]) -> set[PairId]:
    wanted = set()
    for part in filter(None, (part.strip() for part in ids.split(","))):
        span = None if part in known else _RANGE.fullmatch(part)
        if span and int(span[1]) > int(span[2]):
            raise InputError(f"The id range {part} runs backwards. Write {span[2]}-{span[1]}.")
        for name in map(str, range(int(span[1]), int(span[2]) + 1)) if span else [part]:
            if name not in known:
                raise InputError(f"The ids {ids!r} include {name!r}, but the table has no such pair.")
            wanted.add(known[name])
    if not wanted:
        raise InputError("The ids name no pair. Write them as in 0-399,450.")
    return wanted
