"""The tables of an explica release: their columns, rows and label checks. Add to them, never change them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from visual_explica.core.files import digest
from visual_explica.recipes.explica.pairs import Connective, Item, Pair, PairId
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.release.tables import EXCLUSIONS, ID, IMAGE, Layout, Problem, Row, Shown, Table

CONDITIONS = ("color", "earlier_gray", "later_gray")
VOTE_COLUMN = re.compile(
    "(votes|right_votes|verified|mean)_(relation|direction|connective|captioned.*|acceptability|shortcut|fit_[ab])"
)
_SIDES = ("a", "b")


def _columns(*conditions: str) -> dict[str, str]:
    return {
        "item_id": "string",
        "key": "string",
        "pair_id": ID,
        **dict.fromkeys((*conditions, "sentence_a", "sentence_b"), "string"),
        **dict.fromkeys(("image_a", "image_b"), IMAGE),
        **dict.fromkeys(("image_a_id", "image_b_id", "connective", "relation", "direction", "earlier"), "string"),
        **{f"rating_{connective}": "float64" for connective in Connective},
        **dict.fromkeys(("socially_challenging", "orders_agree", "earlier_agrees"), "bool"),
    }


def _pictures(row: Row) -> list[Shown]:
    """Earlier means the earlier event, which is picture b in an anti-iconic item."""
    gray_in = {side: "earlier_gray" if side == row["earlier"] else "later_gray" for side in _SIDES}
    return [
        Shown(f"image_{side}", f"{side}.jpg", row[f"image_{side}_id"], row.get("condition") == gray_in[side])
        for side in _SIDES
    ]


def item_rows(pairs: Sequence[Pair], image_ids: Mapping[str, str], extra_columns: Sequence[str] = ()) -> list[Row]:
    """`image_ids` are by sentence. Sorted by a hash, since ExpliCa's own ids and order give the relation away."""
    rows = [
        _item_row(pair, item, image_ids) | {name: item.extras.get(name) for name in extra_columns}
        for pair in pairs
        for item in pair.items
    ]
    return sorted(rows, key=lambda row: row["item_id"])


def shortcut_rows(items: Sequence[Row]) -> list[Row]:
    return [row | {"condition": each, "key": _short_id(row["item_id"], each)} for row in items for each in CONDITIONS]


def exclusion_rows(exclusions: Mapping[PairId, Exclusion]) -> list[Row]:
    return [{"pair_id": pair_id, "reason": reason.value} for pair_id, reason in sorted(exclusions.items())]


def _item_row(pair: Pair, item: Item, image_ids: Mapping[str, str]) -> Row:
    item_id = _short_id(item.sentence_a, item.sentence_b)
    return {
        "item_id": item_id,
        "key": item_id,
        "pair_id": pair.pair_id,
        "sentence_a": item.sentence_a,
        "sentence_b": item.sentence_b,
        "image_a_id": image_ids[item.sentence_a],
        "image_b_id": image_ids[item.sentence_b],
        "connective": item.connective.value,
        "relation": item.connective.relation,
        "direction": item.connective.direction,
        "earlier": item.connective.earlier,
        **{f"rating_{connective}": item.ratings.get(connective) for connective in Connective},
        "socially_challenging": pair.socially_challenging,
        "orders_agree": pair.orders_agree,
        "earlier_agrees": pair.earlier_agrees,
    }


def _short_id(*parts: str) -> str:
    return digest(*parts)[:16]


def _check_labels(
    rows: Mapping[str, list[Row]], exclusions: list[Row], _images: Mapping[str, Row]
) -> Iterator[Problem]:
    by_pair = defaultdict(list)
    for row in rows[ITEMS.name]:
        by_pair[row["pair_id"]].append(row)
    for pair_id, orders in by_pair.items():
        if cause := _pair_fault(orders):
            yield Problem("data/default", f"pair {pair_id} {cause}")
    if _without_votes(rows[SHORTCUT.name]) != _without_votes(shortcut_rows(rows[ITEMS.name])):
        yield Problem("data/shortcut", "does not hold each item in the three conditions")
    for row in exclusions:
        if row["pair_id"] in by_pair:
            yield Problem(EXCLUSIONS, f"pair {row['pair_id']} is both excluded and released")


def _without_votes(rows: Sequence[Row]) -> list[Row]:
    return [{name: value for name, value in row.items() if not VOTE_COLUMN.fullmatch(name)} for row in rows]


def _pair_fault(rows: list[Row]) -> str | None:
    if any(row["connective"] not in list(Connective) for row in rows):
        return "has an unknown connective"
    items = tuple(Item(row["sentence_a"], row["sentence_b"], Connective(row["connective"])) for row in rows)
    pair = Pair(rows[0]["pair_id"], items)
    pictures = {(row[f"sentence_{side}"], row[f"image_{side}_id"]) for row in rows for side in _SIDES}
    if len(pictures) != 2 or len({image_id for _, image_id in pictures}) != 2:
        return "does not have two sentences with a different picture each"
    if len({item.sentence_a for item in items}) != len(items):
        return "has the same order twice"
    for row, item in zip(rows, items, strict=True):
        implied = {name: getattr(item.connective, name) for name in ("relation", "direction", "earlier")}
        implied |= {"orders_agree": pair.orders_agree, "earlier_agrees": pair.earlier_agrees}
        if wrong := [name for name, value in implied.items() if row[name] != value]:
            return f"has connectives that contradict its {', '.join(wrong)}"
    return None


def _describe(row: Row) -> str:
    return f"{row['item_id']} (pair {row['pair_id']}): {row['sentence_a']} [{row['connective']}] {row['sentence_b']}"


ITEMS = Table("default", _columns(), _pictures, group="pair_id")
SHORTCUT = Table("shortcut", _columns("condition"), _pictures, group="pair_id", repeats_items=True)
LAYOUT = Layout((ITEMS, SHORTCUT), {"pair_id": ID, "reason": "string"}, _check_labels, _describe)


def layout_with(extra_columns: Sequence[str]) -> Layout:
    extras = dict.fromkeys(extra_columns, "string")
    tables = (replace(table, columns={**table.columns, **extras}, notes=tuple(extras)) for table in LAYOUT.tables)
    return replace(LAYOUT, tables=tuple(tables))
