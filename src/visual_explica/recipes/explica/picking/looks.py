"""Which pairs the lead has looked over, and then kept or dropped. A pair goes by its sentences, since ids can shift."""

from collections.abc import Sequence

from visual_explica.recipes.explica.pairs import Pair, PairId
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling
from visual_explica.recipes.explica.picking.plan import Plan


def latest_looks(pairs: Sequence[Pair], log: PickLog) -> dict[PairId, Ruling]:
    """Returns the latest `keep` or `drop` that stands, for each pair that has one."""
    _, rulings = log.as_now_worded()
    latest = {frozenset((ruling.sentence, ruling.partner)): ruling for ruling in rulings if ruling.partner}
    if not latest:
        return {}
    found = {pair.pair_id: latest.get(frozenset(pair.sentences)) for pair in pairs}
    return {pair_id: ruling for pair_id, ruling in found.items() if ruling}


def dropped_pairs(pairs: Sequence[Pair], log: PickLog) -> set[PairId]:
    """Returns the ids of the pairs that the lead has dropped."""
    return {pair_id for pair_id, ruling in latest_looks(pairs, log).items() if ruling.kind == "drop"}


def is_as_kept(look: Ruling | None, plan: Plan) -> bool:
    """Says whether the lead has kept a pair, and it still has the pictures that they saw."""
    if look is None or look.kind != "keep":
        return False
    return look.seen == (plan.picture_of(look.sentence or ""), plan.picture_of(look.partner or ""))
