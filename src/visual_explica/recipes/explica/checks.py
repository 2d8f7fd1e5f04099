"""Checks of a release's pairs that need no people."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from visual_explica.core.printed_tables import Figure
from visual_explica.core.resampling import Resampler
from visual_explica.pictures.records import Vectors
from visual_explica.release.probes import Check, decide, probe, share
from visual_explica.release.tables import Row

_SIDES = ("a", "b")
# Pictures that were found for their sentences should be far above chance. It is a judgement, and was not tuned.
_MIN_MATCHING = 0.9
_BLAMED = 5


@dataclass(frozen=True)
class Matching:
    """`worst` are the pairs with a picture that fits its partner's sentence better. In the `swapped` both do."""

    figure: Figure
    worst: Sequence[str]
    swapped: Sequence[str]

    @property
    def is_low(self) -> bool:
        """Without an interval, the pairs are few or all alike."""
        return (self.figure.high or self.figure.value or 0) < _MIN_MATCHING


def check_matching(items: Sequence[Row], pictures: Mapping[str, Vectors], sentences: Mapping[str, Vectors]) -> Matching:
    margins = {
        str(row["pair_id"]): [
            float(
                pictures[row[f"image_{own}_id"]]
                @ (sentences[row[f"sentence_{own}"]] - sentences[row[f"sentence_{other}"]])
            )
            for own, other in (_SIDES, _SIDES[::-1])
        ]
        for row in items
    }
    pairs = [pair for pair in margins for _ in _SIDES]
    matches = np.array(list(margins.values())).ravel() > 0
    figure = Resampler(pairs, list(map(str, range(len(pairs))))).mean(matches, np.ones(len(pairs), bool)).figure()
    ranked = sorted(margins, key=lambda pair: sum(min(0, each) for each in margins[pair]))
    worst = [pair for pair in ranked if min(margins[pair]) < 0][:_BLAMED]
    return Matching(figure, worst, [pair for pair in ranked if max(margins[pair]) < 0])


def probe_embeddings(items: Sequence[Row], pictures: Mapping[str, Vectors]) -> list[Check]:
    """A picture alone is asked for its pair's relation, and for whether it is the earlier event."""
    groups = [row["pair_id"] for row in items]
    first, second = (np.stack([pictures[row[f"image_{side}_id"]] for row in items]) for side in _SIDES)
    alone = {
        (row["pair_id"], row[f"image_{side}_id"]): (row, side)
        for row in items
        for side in _SIDES
        if row["orders_agree"]
    }
    singles = np.array([pictures[image_id] for _, image_id in alone])
    asked = {
        "the relation": [row["relation"] for row, _ in alone.values()],
        "whether it is the earlier event": [row["earlier"] == side for row, side in alone.values()],
    }
    checks = [
        probe(f"One picture predicts {what}", singles, each, [p for p, _ in alone]) for what, each in asked.items()
    ]
    checks += [
        probe(f"Both pictures predict the {name}", np.hstack([first, second]), [row[column] for row in items], groups)
        for column, name in (("relation", "relation"), ("earlier", "earlier event"), ("connective", "connective"))
    ]
    return decide(checks)


def check_sources(items: Sequence[Row], sources: Mapping[str, Sequence[str]]) -> list[Check]:
    """`sources` are by image id. Each pair counts once, and only where its two orders agree on the label."""
    orders = defaultdict(list)
    for row in items:
        orders[str(row["pair_id"])].append(row)
    is_causal = {
        p: rows[0]["relation"] == "causal" for p, rows in orders.items() if len({r["relation"] for r in rows}) == 1
    }
    sides: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for pair, (row, *_) in orders.items():
        for side in _SIDES:
            for source in sources[row[f"image_{side}_id"]]:
                sides[source][pair].add(side)
    checks = []
    for source, held in sorted(sides.items()):
        having = {pair: causal for pair, causal in is_causal.items() if pair in held}
        others = [causal for pair, causal in is_causal.items() if pair not in held]
        single = (pair for pair in held if len(held[pair]) == 1 and orders[pair][0]["earlier_agrees"])
        is_earlier = {pair: orders[pair][0]["earlier"] in held[pair] for pair in single}
        checks.append(share(f"Pairs with a picture of {source} are causal", having, others))
        checks.append(share(f"A picture of {source} is the earlier event", is_earlier, 0.5))
    return decide(checks)
