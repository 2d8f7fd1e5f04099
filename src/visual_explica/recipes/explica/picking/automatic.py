"""Picks by score, for drafts."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from visual_explica.core.errors import InputError
from visual_explica.core.models import public_name
from visual_explica.core.settings import CLIP, CLIP_WEIGHTS, SIGLIP, EncoderConfig
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.findings import ModelPick
from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.plan import Ask, Find, Plan, Settled, Step, partners
from visual_explica.recipes.explica.settings import ExplicaConfig

# Over these cosines, people rate about half of a search's hits as good. They do not transfer between models.
# `make bench WHAT=thresholds` fits them.
_SIGLIP_THRESHOLD = 0.09
CLIP_THRESHOLD = 0.285

# An int8 encoder's scores differ from one processor to the next. The gap between two has moved by 0.005.
_SCORE_NOISE = 0.01

# A completed pair outweighs any gain in scores that the same pictures could bring elsewhere.
_PAIR_WEIGHT = 10.0
# Bounds the search by work rather than by time, so that the result is the same on every machine.
_MAX_NODES = 200

# A sentence, and the id of a picture that it could get.
_Choice = tuple[str, str]


class _Constraint(NamedTuple):
    """Limits a weighted sum of the 0-1 program's variables. Each of its `terms` is a variable and its coefficient."""

    terms: tuple[tuple[int, int], ...]
    upper_bound: int


def calibrated_threshold(encoder: EncoderConfig) -> float | None:
    """Returns the cosine under which this encoder's hits are mostly poor, or None if that has not been measured."""
    if encoder.model == SIGLIP:
        return _SIGLIP_THRESHOLD
    if (encoder.model, encoder.pretrained) == (CLIP, CLIP_WEIGHTS):
        return CLIP_THRESHOLD
    return None


def lowest_score(config: ExplicaConfig) -> float:
    """Returns the lowest score that the encoder may give a candidate. There is none when people or a judge decide."""
    if config.judge.model or not config.review.is_automatic:
        return -math.inf
    if config.review.threshold is not None:
        return config.review.threshold
    calibrated = calibrated_threshold(config.encoder)
    if calibrated is None:
        raise InputError(
            f"Automatic review has no calibrated threshold for {public_name(config.encoder.model)}. Look at some "
            "scores with `search`, then give the lowest that you accept: --set review.threshold=NUMBER"
        )
    return calibrated


def pick_by_score(plan: Plan, copies: Mapping[str, str], *, reuse: bool, kept: Sequence[ModelPick] = ()) -> Plan:
    """Answers every open offer at once, for the most pairs completed, then the most sentences, then the best scores.

    `copies` maps each candidate and each picture already settled to one id for all its copies. With `reuse`, one
    picture may serve several sentences, but not both of a pair. The `kept` picks come first, in their order.
    """
    asks = plan.to_ask()
    if not asks:
        return plan

    taken = _Taken(plan, copies, reuse=reuse)
    picks: dict[str, str | None] = {}
    for pick in kept:
        ask = asks.get(pick.sentence)
        if ask is None or pick.sentence in picks:
            continue
        if _awaits_generated(ask, pick):
            picks[pick.sentence] = None
        elif _is_on_offer(pick.image_id, ask) and taken.is_free(pick.image_id, pick.sentence):
            picks[pick.sentence] = pick.image_id
            taken.give(pick.image_id, pick.sentence)

    scores = {
        (sentence, candidate.image_id): _merit(candidate)
        for sentence, ask in asks.items()
        if sentence not in picks
        for candidate in ask.candidates
        if not candidate.reasons and taken.is_free(candidate.image_id, sentence)
    }
    picks.update(_assign(plan.pending_pairs, scores, taken))

    # A sentence goes on to its fallback step, unless it got a picture.
    steps: dict[str, Step] = {sentence: ask.otherwise for sentence, ask in asks.items() if ask.otherwise}
    steps |= {sentence: Settled(image_id, "model") for sentence, image_id in picks.items() if image_id}
    return replace(plan.updated(steps), drafted=[*plan.drafted, *asks.values()])


def still_best(picks: Sequence[ModelPick], plan: Plan) -> list[ModelPick]:
    """Returns the picks that are on offer, and that no other candidate beats by more than the noise in scores."""
    asks = plan.to_ask()
    return [pick for pick in picks if pick.sentence in asks and _is_near_best(pick.image_id, asks[pick.sentence])]


def _is_near_best(image_id: str, ask: Ask) -> bool:
    usable = {candidate.image_id: candidate for candidate in ask.candidates if not candidate.reasons}
    if image_id not in usable:
        return False
    with_noise = replace(usable[image_id], score=(usable[image_id].score or 0.0) + _SCORE_NOISE)
    return _merit(with_noise) >= max(map(_merit, usable.values()))


class _Taken:
    """Knows which sentences have a picture, and which pictures are therefore not free for which others."""

    def __init__(self, plan: Plan, copies: Mapping[str, str], *, reuse: bool) -> None:
        self.copies = copies
        self.reuse = reuse
        self.sentences: set[str] = set()
        self._partners = partners(plan.pairs) if reuse else {}
        self._holders: defaultdict[str, set[str]] = defaultdict(set)
        for sentence, step in plan.settled().items():
            self.give(step.image_id, sentence)

    def give(self, image_id: str, sentence: str) -> None:
        self.sentences.add(sentence)
        self._holders[self.copies[image_id]].add(sentence)

    def is_free(self, image_id: str, sentence: str) -> bool:
        holders = self._holders.get(self.copies[image_id])
        return not holders or (self.reuse and holders.isdisjoint(self._partners[sentence]))


def _is_on_offer(image_id: str, ask: Ask) -> bool:
    return any(candidate.image_id == image_id and not candidate.reasons for candidate in ask.candidates)


def _awaits_generated(ask: Ask, pick: ModelPick) -> bool:
    """Returns whether the sentence should pass over the offered photos, to keep the generated picture that it has.

    Photos are given out first, and one that has come free must not replace a ready pair's generated picture.
    """
    fallback = ask.otherwise
    return pick.source is Supply.GENERATED and isinstance(fallback, Find) and pick.image_id not in fallback.avoid


def _merit(candidate: Candidate) -> float:
    """Returns the encoder's score, or the judge's with the encoder's to break ties."""
    score = candidate.score or 0.0
    return score if candidate.judged is None else 0.4 * candidate.judged + 0.01 * score


def _assign(pending: Sequence[Pair], scores: Mapping[_Choice, float], taken: _Taken) -> list[_Choice]:
    """Returns the best set of choices, by solving a 0-1 program.

    The program has a variable for each choice, followed by one for each pair that could be completed, which is 1 if it
    is. A plain matching would spend pictures on sentences whose partners end up with none.
    """
    choices = list(scores)
    if not choices:
        return []
    variables_of: dict[str, list[int]] = {}
    for variable, (sentence, _) in enumerate(choices):
        variables_of.setdefault(sentence, []).append(variable)

    # A sentence gets one picture at most.
    constraints = [_at_most_one(variables) for variables in variables_of.values()]

    # A pair is completed only if each of its unsettled sentences gets a picture.
    lacking = ([sentence for sentence in pair.sentences if sentence not in taken.sentences] for pair in pending)
    within_reach = [sentences for sentences in lacking if sentences and all(one in variables_of for one in sentences)]
    for pair_variable, sentences in enumerate(within_reach, start=len(choices)):
        for sentence in sentences:
            terms = ((pair_variable, 1), *((variable, -1) for variable in variables_of[sentence]))
            constraints.append(_Constraint(terms, upper_bound=0))

    # Among rivals, a picture and its copies go to one sentence at most.
    for rivals in [pair.sentences for pair in pending] if taken.reuse else [tuple(variables_of)]:
        variables_of_picture = defaultdict(list)
        for sentence in rivals:
            for variable in variables_of.get(sentence, ()):
                _, image_id = choices[variable]
                variables_of_picture[taken.copies[image_id]].append(variable)
        constraints += [_at_most_one(variables) for variables in variables_of_picture.values() if len(variables) > 1]

    gains = [1 + score for score in scores.values()] + [_PAIR_WEIGHT] * len(within_reach)
    is_chosen = _maximize(tuple(gains), tuple(constraints))
    return [choice for variable, choice in enumerate(choices) if is_chosen[variable]]


def _at_most_one(variables: Sequence[int]) -> _Constraint:
    return _Constraint(tuple((variable, 1) for variable in variables), upper_bound=1)


@lru_cache(maxsize=8)  # A build plans several times, and most of a lead's clicks leave the program as it was.
def _maximize(gains: tuple[float, ...], constraints: tuple[_Constraint, ...]) -> list[bool]:
    """Returns which 0-1 variables to set, so that the sum of their `gains` is as high as the constraints allow."""
    import numpy as np
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import coo_array

    cells = [(row, *term) for row, constraint in enumerate(constraints) for term in constraint.terms]
    rows, variables, coefficients = np.array(cells).T
    matrix = coo_array((coefficients, (rows, variables)), shape=(len(constraints), len(gains)))
    result = milp(
        -np.array(gains),
        constraints=LinearConstraint(matrix, ub=[constraint.upper_bound for constraint in constraints]),
        integrality=np.ones(len(gains)),
        bounds=(0, 1),
        options={"mip_rel_gap": 1e-6, "node_limit": _MAX_NODES},
    )
    return [value > 0.5 for value in result.x]
