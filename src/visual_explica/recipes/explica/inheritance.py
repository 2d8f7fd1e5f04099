"""Joins a parent release's pairs with a further table's, and checks that the settings can keep its pictures."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from visual_explica.core.errors import InputError
from visual_explica.core.license_ids import hub_license
from visual_explica.core.reasons import Reason, explain
from visual_explica.corpus.licenses import license_objection
from visual_explica.recipes.explica.pair_table import PairTable
from visual_explica.recipes.explica.pairs import Item, Pair, event_name, sentence_of
from visual_explica.recipes.explica.parent import Parent
from visual_explica.recipes.explica.settings import ExplicaConfig

_ALLOWED_BY = {
    Reason.NO_DERIVATIVES: "corpus.allow_no_derivatives",
    Reason.NON_COMMERCIAL: "corpus.allow_non_commercial",
    Reason.UNKNOWN_LICENSE: "corpus.allow_unknown_licenses",
}


def join_tables(parent: Parent, table: PairTable | None) -> PairTable:
    """Returns the parent's pairs and the table's. A pair of the table corrects the parent's with the same sentences."""
    table = table or PairTable([], is_explica=False)
    by_sentences = defaultdict(list)
    for pair in parent.pairs:
        by_sentences[frozenset(map(sentence_of, pair.sentences))].append(pair)

    pairs = {str(pair.pair_id): pair for pair in parent.pairs}
    corrected = []
    for pair in table.pairs:
        pair = replace(pair, items=tuple(_with_own_events(item, pair, parent) for item in pair.items))
        namesakes = by_sentences[frozenset(map(sentence_of, pair.sentences))]
        if len(namesakes) == 1 and pair.sequence in (None, namesakes[0].sequence):
            pair = _correction(namesakes[0], pair)
            corrected.append(str(pair.pair_id))
        else:
            if not table.has_ids and isinstance(pair.pair_id, int):
                pair = replace(pair, pair_id=parent.next_number + pair.pair_id)
            if str(pair.pair_id) in pairs:
                raise InputError(f"The release has a pair {pair.pair_id} with other sentences. Use another id.")
        pairs[str(pair.pair_id)] = pair

    is_numeric = all(isinstance(pair.pair_id, int) for pair in pairs.values())
    added = len(table.pairs) - len(corrected)
    summary = f"The table corrects {len(corrected):,} of the release's pairs, and adds {added:,}."
    return replace(
        table,
        notices=(*table.notices, summary) if table.pairs else (),
        corrected=tuple(corrected),
        pairs=[pair if is_numeric else replace(pair, pair_id=pair_id) for pair_id, pair in pairs.items()],
        is_explica=parent.is_explica or table.is_explica,
        extra_columns={name: name for name in parent.extra_columns} | dict(table.extra_columns),
        parent=parent,
    )


def _with_own_events(item: Item, pair: Pair, parent: Parent) -> Item:
    """A sentence to which the table gives a picture is another event than the parent's with the same words."""
    cells = {}
    for other in pair.items:
        for sentence, side in ((other.sentence_a, "a"), (other.sentence_b, "b")):
            if sentence in parent.image_ids and f"image_{side}" in other.cells:
                cells[sentence] = other.cells[f"image_{side}"]
    return _renamed(item, {sentence: event_name(sentence, cell) for sentence, cell in cells.items()})


def _correction(old: Pair, new: Pair) -> Pair:
    """Returns the table's pair with the old one's ids and columns, and with its pictures where the table gives none."""
    events = {sentence_of(event): event for event in old.sentences}
    old_items = {sentence_of(item.sentence_a): item for item in old.items}
    items = {}
    for item in new.items:
        first = sentence_of(item.sentence_a)
        before = old_items.get(first, item)
        extras = {**before.extras, **item.extras}
        items[first] = replace(_renamed(item, events), item_id=before.item_id, extras=extras)
    if len(items) < len(old_items):
        [given] = items.values()
        other = old_items[sentence_of(given.sentence_b)]
        items[sentence_of(given.sentence_b)] = Item(
            given.sentence_b, given.sentence_a, given.connective.mirrored, extras=other.extras, item_id=other.item_id
        )
    is_sensitive = old.socially_challenging or new.socially_challenging
    return replace(old, items=tuple(items.values()), socially_challenging=is_sensitive)


def _renamed(item: Item, names: Mapping[str, str]) -> Item:
    first, second = (names.get(sentence, sentence) for sentence in (item.sentence_a, item.sentence_b))
    return replace(item, sentence_a=first, sentence_b=second)


def require_fitting_settings(parent: Parent, image_ids: Mapping[str, str], config: ExplicaConfig) -> None:
    """Raises InputError if these settings would lose inherited pictures, or change the sentences' license."""
    for image_id in image_ids.values():
        objection = license_objection(parent.images[image_id]["license"], config.corpus)
        if objection:
            fix = f" To keep it, add --set {_ALLOWED_BY[objection]}=true." if objection in _ALLOWED_BY else ""
            raise InputError(f"The release's picture {image_id[:12]} cannot be used: {explain(objection)}.{fix}")
    if max(Counter(image_ids.values()).values(), default=1) > 1 and not config.review.reuse_pictures:
        raise InputError("In the release, one picture serves several sentences. Add --set review.reuse_pictures=true.")
    own_license = config.release.license
    if own_license and parent.license and hub_license(own_license) != hub_license(parent.license):
        raise InputError(
            f"The release's sentences are under {parent.license}, which carries over, and release.license is "
            f"{own_license}. Unset that with --set release.license="
        )
