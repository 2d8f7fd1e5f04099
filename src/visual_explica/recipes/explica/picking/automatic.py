"""Picks by score, for drafts."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from visual_explica.core.errors import InputError
from visual_explica.core.settings import SIGLIP
from visual_explica.recipes.explica.picking.draft import Draft
from visual_explica.recipes.explica.picking.plan import Ask, Find, Plan, Settled, Step
from visual_explica.recipes.explica.settings import ReviewConfig

# Cosines under which a model's best hit is mostly a poor match. They do not transfer between models.
CALIBRATED_THRESHOLDS = {SIGLIP: 0.09}

# A completed pair outweighs any gain in scores that the same pictures could bring elsewhere.
_PAIR_WEIGHT = 10.0
# Keeping a ready pair's picture outweighs any pairs that it could complete. Keeping another only outweighs scores.
_READY_WEIGHT, _KEPT_WEIGHT = 1000.0, 0.5
# Bounds the search by work rather than by time, so that the result is the same on every machine.
_MAX_NODES = 200

_Choice = tuple[str, str]


def threshold_for(model: str, config: ReviewConfig) -> float:
    """The lowest score of a candidate. People may pick any."""
    if not config.is_automatic:
        return -math.inf
    if config.threshold is not None:
        return config.threshold
    if model not in CALIBRATED_THRESHOLDS:
        raise InputError(
            f"Automatic review has no calibrated threshold for {model}. Look at some scores with `search`, "
            "then give the lowest that you accept: --set review.threshold=NUMBER"
        )
    return CALIBRATED_THRESHOLDS[model]


def pick_by_score(plan: Plan, copies: Mapping[str, str], *, reuse: bool, kept: Draft | None = None) -> Plan:
    """Answers every open offer at once: most pairs completed first, then most sentences, then the best scores.

    `copies` maps each candidate and each picture already settled to one id for all its copies. The picks of `kept`
    stay where they can.
    """
    asks = plan.to_ask()
    if not asks:
        return plan
    open_asks = ((sentence, ask) for sentence, ask in asks.items() if not (kept and _keeps_generated(ask, kept)))
    scores = {(sentence, each.image_id): each.score or 0.0 for sentence, ask in open_asks for each in ask.candidates}
    for picked, weight in ((kept.picks, _KEPT_WEIGHT), (kept.ready, _READY_WEIGHT)) if kept else ():
        scores |= {choice: scores[choice] + weight for choice in picked.items() if choice in scores}
    picks = dict(_assign(plan, scores, copies, reuse)) if scores else {}
    steps: dict[str, Step] = {sentence: ask.otherwise for sentence, ask in asks.items() if ask.otherwise}
    steps |= {sentence: Settled(image_id, "model") for sentence, image_id in picks.items()}
    return replace(plan.updated(steps), drafted=[*plan.drafted, *asks.values()])


def _keeps_generated(ask: Ask, kept: Draft) -> bool:
    """Photos are given out first, and one that has come free must not oust a ready pair's generated picture."""
    sentence, later = ask.offer.sentence, ask.otherwise
    is_ready = sentence in kept.generated and sentence in kept.ready
    return is_ready and isinstance(later, Find) and kept.ready[sentence] not in later.avoid


def _assign(plan: Plan, scores: Mapping[_Choice, float], copies: Mapping[str, str], reuse: bool) -> list[_Choice]:
    """A 0-1 program, with a variable for each choice and one for each pair.

    A plain matching would spend pictures on sentences whose partners end up with none.
    """
    import numpy as np
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import lil_array

    choices, pairs, settled = list(scores), plan.pending_pairs(), plan.settled()
    columns_of = defaultdict(list)
    for column, (sentence, _) in enumerate(choices):
        columns_of[sentence].append(column)

    # Each constraint is ({column: coefficient}, upper bound).
    constraints = [(dict.fromkeys(columns, 1), 1) for columns in columns_of.values()]
    for column, pair in enumerate(pairs, len(choices)):
        unsettled = (sentence for sentence in pair.sentences if sentence not in settled)
        constraints += [({column: 1} | dict.fromkeys(columns_of[sentence], -1), 0) for sentence in unsettled]
    for rivals in [pair.sentences for pair in pairs] if reuse else [tuple(plan.steps)]:
        taken = {copies[settled[sentence].image_id] for sentence in rivals if sentence in settled}
        contested = defaultdict(list)
        for column in (column for sentence in rivals for column in columns_of[sentence]):
            contested[copies[choices[column][1]]].append(column)
        constraints += [(dict.fromkeys(columns, 1), int(copy not in taken)) for copy, columns in contested.items()]

    gains = np.array([1 + score for score in scores.values()] + [_PAIR_WEIGHT] * len(pairs))
    matrix = lil_array((len(constraints), len(gains)))
    for row, (coefficients, _) in enumerate(constraints):
        for column, coefficient in coefficients.items():
            matrix[row, column] = coefficient
    result = milp(
        -gains,
        constraints=LinearConstraint(matrix, ub=[bound for _, bound in constraints]),
        integrality=np.ones(len(gains)),
        bounds=(0, 1),
        options={"mip_rel_gap": 1e-6 if max(gains) < _READY_WEIGHT else 1e-9, "node_limit": _MAX_NODES},
    )
    return [choice for choice, value in zip(choices, result.x, strict=False) if value > 0.5]
