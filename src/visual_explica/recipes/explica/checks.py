"""Checks of a release's pairs that need no people."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from visual_explica.core.printed_tables import Figure
from visual_explica.core.resampling import by_groups, wilson_interval
from visual_explica.pictures.records import Vectors
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.release.probes import Check, decide, probe, share
from visual_explica.release.tables import SEQUENCE, Row

_SIDES = ("a", "b")
# Pictures that were found for their sentences should be far above chance. This is a judgement, and was not tuned.
_MIN_MATCHING = 0.9
_MAX_WORST_PAIRS = 5
_BOTH = "Both pictures predict"


@dataclass(frozen=True)
class Matching:
    """Says how well the pictures of a release fit their own sentences, as the encoder sees it.

    `figure` is the share of pictures that fit their own sentence better than the pair's other sentence. `worst` are the
    worst few pairs in which a picture fits the other sentence better. `swapped` are the pairs in which both do.
    """

    figure: Figure
    worst: Sequence[str]
    swapped: Sequence[str]

    @property
    def is_low(self) -> bool:
        """Returns whether even the top of the share's interval is too low.

        If the pairs are few or all alike, it has none, and Wilson's over the pictures stands in.
        """
        figure = self.figure
        upper_bound = figure.high or wilson_interval(figure.value or 0, figure.n or 1)[1]
        return upper_bound < _MIN_MATCHING


def check_matching(items: Sequence[Row], pictures: Mapping[str, Vectors], sentences: Mapping[str, Vectors]) -> Matching:
    """Measures whether each picture fits its own sentence better than the other sentence of its pair.

    `pictures` has embeddings by image id, and `sentences` has them by sentence.
    """

    def margin(row: Row, own_side: str, other_side: str) -> float:
        """Returns how much better a picture fits its own sentence. It is negative if the other fits better."""
        picture = pictures[row[f"image_{own_side}_id"]]
        own_sentence = sentences[row[f"sentence_{own_side}"]]
        other_sentence = sentences[row[f"sentence_{other_side}"]]
        return float(picture @ (own_sentence - other_sentence))

    margins = {str(row["pair_id"]): [margin(row, "a", "b"), margin(row, "b", "a")] for row in items}

    def total_negative_margin(pair_id: str) -> float:
        return sum(min(0, value) for value in margins[pair_id])

    worst_first = sorted(margins, key=total_negative_margin)
    mismatched = [pair_id for pair_id in worst_first if min(margins[pair_id]) < 0]
    swapped = [pair_id for pair_id in worst_first if max(margins[pair_id]) < 0]
    return Matching(_share_matching(margins, _groups(items)), mismatched[:_MAX_WORST_PAIRS], swapped)


def _share_matching(margins: Mapping[str, Sequence[float]], group_of: Mapping[str, object]) -> Figure:
    """Returns the share of pictures with a positive margin, with an interval from resampling whole groups."""
    matches = np.array(list(margins.values())).ravel() > 0
    pair_of_picture = [pair_id for pair_id in margins for _ in _SIDES]
    picture_keys = [str(number) for number in range(len(pair_of_picture))]
    all_pictures = np.ones(len(pair_of_picture), bool)
    groups = [group_of[pair_id] for pair_id in pair_of_picture]
    return by_groups(groups, pair_of_picture, picture_keys).mean(matches, all_pictures).figure()


def _groups(items: Sequence[Row]) -> dict[str, object]:
    """Returns each pair's group, by its id."""
    return {str(row["pair_id"]): group for row, group in zip(items, ITEMS.groups(items), strict=True)}


def probe_embeddings(items: Sequence[Row], pictures: Mapping[str, Vectors]) -> list[Check]:
    """Checks whether a linear probe can predict the labels from the embedding of one picture, or of both."""
    one_picture = [*_probe_one_picture(items, pictures), _probe_place(items, pictures)]
    checks = decide([*one_picture, *_probe_both_pictures(items, pictures)])
    if all(row.get(SEQUENCE) for row in items):  # Two pictures of one sequence are meant to tell their order.
        return [replace(check, fires=False) if check.name.startswith(_BOTH) else check for check in checks]
    return checks


def _probe_place(items: Sequence[Row], pictures: Mapping[str, Vectors]) -> Check | None:
    """Probes a step's picture for its place. First and last steps are often staged unlike the others."""
    group_of = _groups(items)
    roles: dict[str, set[bool]] = defaultdict(set)
    groups = {}
    for row in items:
        for side in _SIDES if row.get(SEQUENCE) else ():
            roles[row[f"image_{side}_id"]].add(row["earlier"] == side)
            groups[row[f"image_{side}_id"]] = group_of[str(row["pair_id"])]
    places = ["middle" if len(its) > 1 else "first" if True in its else "last" for its in roles.values()]
    embeddings = np.array([pictures[image_id] for image_id in roles])
    name = "One picture predicts whether it is a first, middle or last step"
    return probe(name, embeddings, places, list(groups.values()))


def _probe_one_picture(items: Sequence[Row], pictures: Mapping[str, Vectors]) -> list[Check | None]:
    """Probes a picture alone for its pair's relation, and for whether it shows the earlier event."""
    # A picture counts once for its pair, although it is in a row for each order.
    shown_in: dict[tuple[object, str], tuple[Row, str]] = {}
    for row in items:
        if row["orders_agree"]:
            for side in _SIDES:
                shown_in[row["pair_id"], row[f"image_{side}_id"]] = (row, side)

    embeddings = np.array([pictures[image_id] for _, image_id in shown_in])
    group_of = _groups(items)
    groups = [group_of[str(pair_id)] for pair_id, _ in shown_in]
    relations = [row["relation"] for row, _ in shown_in.values()]
    is_earlier = [row["earlier"] == side for row, side in shown_in.values()]
    return [
        probe("One picture predicts the relation", embeddings, relations, groups),
        probe("One picture predicts whether it is the earlier event", embeddings, is_earlier, groups),
    ]


def _probe_both_pictures(items: Sequence[Row], pictures: Mapping[str, Vectors]) -> list[Check | None]:
    """Probes the two embeddings of an item, concatenated, for each of its labels."""
    first = np.stack([pictures[row["image_a_id"]] for row in items])
    second = np.stack([pictures[row["image_b_id"]] for row in items])
    embeddings = np.hstack([first, second])
    groups = ITEMS.groups(items)
    checks = []
    for column, name in (("relation", "relation"), ("earlier", "earlier event"), ("connective", "connective")):
        labels = [row[column] for row in items]
        checks.append(probe(f"{_BOTH} the {name}", embeddings, labels, groups))
    return checks


def check_sources(items: Sequence[Row], sources: Mapping[str, Sequence[str]]) -> list[Check]:
    """Checks whether the source of a picture gives away the relation, or which event is the earlier.

    `sources` are by image id. One pair of each group counts, and only where its two orders agree on the label.
    """
    counted = set({group: pair_id for pair_id, group in _groups(items).items()}.values())
    rows_of_pair = defaultdict(list)
    for row in items:
        if str(row["pair_id"]) in counted:
            rows_of_pair[str(row["pair_id"])].append(row)
    first_rows = {pair_id: rows[0] for pair_id, rows in rows_of_pair.items()}

    is_causal = {}
    for pair_id, rows in rows_of_pair.items():
        relations = {row["relation"] for row in rows}
        if len(relations) == 1:
            is_causal[pair_id] = "causal" in relations

    checks = []
    for source, sides_of_pair in sorted(_sides_by_source(first_rows, sources).items()):
        with_source = {pair_id: causal for pair_id, causal in is_causal.items() if pair_id in sides_of_pair}
        without_source = [causal for pair_id, causal in is_causal.items() if pair_id not in sides_of_pair]
        if len(set(is_causal.values())) > 1:
            checks.append(share(f"Pairs with a picture of {source} are causal", with_source, without_source))

        is_earlier = {}
        for pair_id, sides in sides_of_pair.items():
            row = first_rows[pair_id]
            if len(sides) == 1 and row["earlier_agrees"]:
                is_earlier[pair_id] = row["earlier"] in sides
        checks.append(share(f"A picture of {source} is the earlier event", is_earlier, 0.5))
    return decide(checks)


def _sides_by_source(
    row_of_pair: Mapping[str, Row], sources: Mapping[str, Sequence[str]]
) -> dict[str, dict[str, set[str]]]:
    """Returns which sides ("a", "b") have a picture from a source, by source and then by pair id."""
    sides: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for pair_id, row in row_of_pair.items():
        for side in _SIDES:
            for source in sources[row[f"image_{side}_id"]]:
                sides[source][pair_id].add(side)
    return sides
