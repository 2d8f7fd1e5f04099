"""Picks by score, for drafts."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from visual_explica.core.errors import InputError
from visual_explica.core.models import public_name
from visual_explica.core.settings import SIGLIP
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.picking.draft import Draft
from visual_explica.recipes.explica.picking.plan import Ask, Find, Plan, Settled, Step
from visual_explica.recipes.explica.settings import ExplicaConfig, ReviewConfig

# Cosines under which a model's best hit is mostly a poor match. They do not transfer between models.
CALIBRATED_THRESHOLDS = {SIGLIP: 0.09}

# A completed pair outweighs any gain in scores that the same pictures could bring elsewhere.
_PAIR_WEIGHT = 10.0
# Keeping a ready pair's picture outweighs any pairs that the picture could complete.
_READY_WEIGHT = 1000.0
# Keeping any other earlier pick only outweighs differences in score.
_KEPT_WEIGHT = 0.5
# Bounds the search by work rather than by time, so that the result is the same on every machine.
_MAX_NODES = 200

# A sentence, and the id of a picture that it could get.
_Choice = tuple[str, str]


@dataclass(frozen=True)
class _Constraint:
    """Limits a weighted sum of the 0-1 program's variables. `coefficients` are by the variable's index."""

    coefficients: Mapping[int, int]
    upper_bound: int


def threshold_for(model: str, config: ReviewConfig) -> float:
    """Returns the lowest score that a candidate may have. There is no limit when people pick."""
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


def lowest_score(config: ExplicaConfig) -> float:
    """Returns the lowest score that the encoder may give a candidate. With a judge, the judge decides instead."""
    return -math.inf if config.judge.model else threshold_for(public_name(config.encoder.model), config.review)


def pick_by_score(plan: Plan, copies: Mapping[str, str], *, reuse: bool, kept: Draft | None = None) -> Plan:
    """Answers every open offer at once, for the most pairs completed, then the most sentences, then the best scores.

    `copies` maps each candidate and each picture already settled to one id for all its copies. With `reuse`, one
    picture may serve several sentences, but not both of a pair. The picks of `kept` stay where they can.
    """
    asks = plan.to_ask()
    if not asks:
        return plan
    scores = _score_choices(asks, kept)
    picks = _assign(plan, scores, copies, reuse) if scores else []

    # A sentence goes on to its fallback step, unless it got a picture.
    steps: dict[str, Step] = {sentence: ask.otherwise for sentence, ask in asks.items() if ask.otherwise}
    for sentence, image_id in picks:
        steps[sentence] = Settled(image_id, "model")
    return replace(plan.updated(steps), drafted=[*plan.drafted, *asks.values()])


def _score_choices(asks: Mapping[str, Ask], kept: Draft | None) -> dict[_Choice, float]:
    """Returns each candidate's score for its sentence, with a bonus for those that `kept` has picked."""
    scores = {}
    for sentence, ask in asks.items():
        if kept and _keeps_generated(ask, kept):
            continue
        for candidate in ask.candidates:
            if not candidate.reasons:
                scores[sentence, candidate.image_id] = _merit(candidate)
    if kept:
        for choice in kept.picks.items():
            if choice in scores:
                scores[choice] += _KEPT_WEIGHT
        for choice in kept.ready.items():
            if choice in scores:
                scores[choice] += _READY_WEIGHT
    return scores


def _merit(candidate: Candidate) -> float:
    """Returns the encoder's score, or the judge's with the encoder's to break ties. Both stay under `_KEPT_WEIGHT`."""
    score = candidate.score or 0.0
    return score if candidate.judged is None else 0.4 * candidate.judged + 0.01 * score


def _keeps_generated(ask: Ask, kept: Draft) -> bool:
    """Returns whether the sentence should pass over the offered photos, to keep the generated picture that it has.

    Photos are given out first, and one that has come free must not replace a ready pair's generated picture.
    """
    sentence = ask.offer.sentence
    if sentence not in kept.generated or sentence not in kept.ready:
        return False
    fallback = ask.otherwise
    return isinstance(fallback, Find) and kept.ready[sentence] not in fallback.avoid


def _assign(plan: Plan, scores: Mapping[_Choice, float], copies: Mapping[str, str], reuse: bool) -> list[_Choice]:
    """Returns the best set of choices, by solving a 0-1 program.

    The program has a variable for each choice, followed by one for each pending pair, which is 1 if the pair is
    completed. A plain matching would spend pictures on sentences whose partners end up with none.
    """
    choices = list(scores)
    pairs = plan.pending_pairs()
    settled = plan.settled()
    variables_of: defaultdict[str, list[int]] = defaultdict(list)
    for variable, (sentence, _) in enumerate(choices):
        variables_of[sentence].append(variable)

    # A sentence gets one picture at most.
    constraints = [_Constraint(dict.fromkeys(variables, 1), upper_bound=1) for variables in variables_of.values()]

    # A pair is completed only if each of its unsettled sentences gets a picture.
    for pair_variable, pair in enumerate(pairs, start=len(choices)):
        for sentence in pair.sentences:
            if sentence not in settled:
                coefficients = {pair_variable: 1} | dict.fromkeys(variables_of[sentence], -1)
                constraints.append(_Constraint(coefficients, upper_bound=0))

    # Among rivals, a picture and its copies go to one sentence at most, and to none if a settled rival has it.
    for rivals in _rival_groups(plan, pairs, reuse):
        taken = {copies[settled[sentence].image_id] for sentence in rivals if sentence in settled}
        variables_of_picture = defaultdict(list)
        for sentence in rivals:
            for variable in variables_of[sentence]:
                _, image_id = choices[variable]
                variables_of_picture[copies[image_id]].append(variable)
        for picture, variables in variables_of_picture.items():
            constraints.append(_Constraint(dict.fromkeys(variables, 1), upper_bound=0 if picture in taken else 1))

    choice_gains = [1 + score for score in scores.values()]
    pair_gains = [_PAIR_WEIGHT] * len(pairs)
    is_chosen = _maximize(choice_gains + pair_gains, constraints)
    return [choice for variable, choice in enumerate(choices) if is_chosen[variable]]


def _rival_groups(plan: Plan, pending_pairs: Sequence[Pair], reuse: bool) -> list[tuple[str, ...]]:
    """Returns the groups of sentences within which no two may share a picture."""
    if reuse:
        return [pair.sentences for pair in pending_pairs]
    all_sentences = tuple(plan.steps)
    return [all_sentences]


def _maximize(gains: Sequence[float], constraints: Sequence[_Constraint]) -> list[bool]:
    """Returns which 0-1 variables to set, so that the sum of their `gains` is as high as the constraints allow."""
    import numpy as np
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import lil_array

    matrix = lil_array((len(constraints), len(gains)))
    for row, constraint in enumerate(constraints):
        for variable, coefficient in constraint.coefficients.items():
            matrix[row, variable] = coefficient
    upper_bounds = [constraint.upper_bound for constraint in constraints]
    # The gap is relative to the total gain, so it must be tighter where the large weights are part of that.
    relative_gap = 1e-6 if max(gains) < _READY_WEIGHT else 1e-9
    result = milp(
        -np.array(gains),
        constraints=LinearConstraint(matrix, ub=upper_bounds),
        integrality=np.ones(len(gains)),
        bounds=(0, 1),
        options={"mip_rel_gap": relative_gap, "node_limit": _MAX_NODES},
    )
    return [value > 0.5 for value in result.x]
