"""Keeps a draft's picks once the lead has ruled, so that changing one picture does not change the others.

Each pick that has been in a ready pair is kept as a claim, and the oldest claim that can be met is met. So when a
ruling is undone, the picks that it cost come back by themselves.

Before the first ruling a draft is picked anew, except that a generated picture which it has wins a near tie.
"""

from collections.abc import Sequence

from visual_explica.recipes.explica.findings import ModelPick
from visual_explica.recipes.explica.picking.decisions import PickLog, Supply
from visual_explica.recipes.explica.picking.plan import Plan


def kept_picks(stored: Sequence[ModelPick], log: PickLog) -> list[ModelPick]:
    """Returns the picks that a plan is to keep. There are none until the lead first rules."""
    logged = log.all_rulings()
    if not logged:
        return []
    undone = {ruling.undoes.isoformat() for ruling in logged if ruling.undoes}
    return [pick for pick in stored if pick.after not in undone]


def favored_picks(stored: Sequence[ModelPick], log: PickLog) -> list[ModelPick]:
    """Returns the picks that win a near tie before the lead first rules, which are those of generated pictures.

    Scores that are computed again may differ a little, and another first picture would cost another set of edits.
    """
    return [] if log.all_rulings() else [pick for pick in stored if pick.source is Supply.GENERATED]


def picks_after(plan: Plan, stored: Sequence[ModelPick], log: PickLog) -> list[ModelPick]:
    """Returns the picks to store: those kept or still favored, and then the new ones of the plan's ready pairs."""
    kept = kept_picks(stored, log)
    known = {(pick.sentence, pick.image_id) for pick in kept}
    causes = [ruling.at.isoformat() for ruling in log.rulings() if ruling.kind != "keep"]
    after = causes[-1] if causes else None
    source_of = {ask.offer.sentence: ask.offer.source for ask in plan.drafted}
    settled = plan.settled()

    new = []
    for sentence in dict.fromkeys(sentence for pair in plan.ready_pairs() for sentence in pair.sentences):
        step = settled[sentence]
        if step.selected_by == "model" and (sentence, step.image_id) not in known:
            new.append(ModelPick(sentence, step.image_id, source_of[sentence], after))
    return [*kept, *_still_open(favored_picks(stored, log), plan), *new]


def _still_open(picks: Sequence[ModelPick], plan: Plan) -> list[ModelPick]:
    """Returns the picks that may yet be met, although their pair is pending, as it is while it is scored again."""
    pending = {sentence for pair in plan.pending_pairs for sentence in pair.sentences}
    of_pending = [pick for pick in picks if pick.sentence in pending]
    return [pick for pick in of_pending if plan.picture_of(pick.sentence) in (None, pick.image_id)]
