"""The rows of a release's tables, before any picture is rendered."""

import re
from collections import defaultdict
from collections.abc import Sequence

from visual_explica.core.files import digest
from visual_explica.core.pairs import Connective, Item, Pair
from visual_explica.core.templates import web_link
from visual_explica.release.content import Choice, Content
from visual_explica.release.layout import CONDITIONS, Row

_FREE_TEXT = ("author", "title", "copyright", "ocr_text")
_EMAIL = re.compile(r"[\w.+-]{1,64} ?@ ?[\w-]+(?:\.[\w-]+)+")


def item_rows(content: Content) -> list[Row]:
    """Sorted by id, which is a hash: ExpliCa's own ids and order give the relation away."""
    rows = [_item_row(pair, item, content) for pair in content.pairs for item in pair.items]
    return sorted(rows, key=lambda row: row["item_id"])


def shortcut_rows(items: Sequence[Row]) -> list[Row]:
    return [row | {"condition": each, "key": _short_id(row["item_id"], each)} for row in items for each in CONDITIONS]


def image_rows(content: Content) -> list[Row]:
    uses: defaultdict[str, list[Choice]] = defaultdict(list)
    for choice in content.choices.values():
        uses[choice.picture.image_id].append(choice)
    return [_image_row(choices) for _, choices in sorted(uses.items())]


def exclusion_rows(content: Content) -> list[Row]:
    return [{"pair_id": pair_id, "reason": reason.value} for pair_id, reason in sorted(content.exclusions.items())]


def _item_row(pair: Pair, item: Item, content: Content) -> Row:
    item_id = _short_id(item.sentence_a, item.sentence_b)
    return {
        "item_id": item_id,
        "key": item_id,
        "pair_id": pair.pair_id,
        "sentence_a": item.sentence_a,
        "sentence_b": item.sentence_b,
        "image_a_id": content.choices[item.sentence_a].picture.image_id,
        "image_b_id": content.choices[item.sentence_b].picture.image_id,
        "connective": item.connective.value,
        "relation": item.connective.relation,
        "direction": item.connective.direction,
        "earlier": item.connective.earlier,
        **{f"rating_{connective}": item.ratings.get(connective) for connective in Connective},
        "socially_challenging": pair.socially_challenging,
        "orders_agree": pair.orders_agree,
        "earlier_agrees": pair.earlier_agrees,
    }


def _image_row(choices: Sequence[Choice]) -> Row:
    """A picture that serves several sentences counts as a person's pick only if it was so for all of them."""
    row: Row = choices[0].picture.model_dump() | {
        "selected_by": "human" if all(choice.selected_by == "human" for choice in choices) else "model",
        "picked_by": sorted({picker for choice in choices for picker in choice.pickers}),
        "ocr_text": choices[0].ocr_text,
    }
    links = {name: web_link(row[name]) for name in ("license_url", "source_url", "webpage_url")}
    texts = {name: _EMAIL.sub("[address removed]", row[name]) for name in _FREE_TEXT if row[name]}
    return row | links | texts


def _short_id(*parts: str) -> str:
    return digest(*parts)[:16]
