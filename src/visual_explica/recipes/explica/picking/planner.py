"""The plan, as one function of the findings, the decision log and the settings. It asks no model and no server."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain

from visual_explica.annotation.votes import LEAD
from visual_explica.corpus.licenses import license_objection
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.findings import Findings, ModelPick
from visual_explica.recipes.explica.pairs import Pair
from visual_explica.recipes.explica.picking.automatic import pick_by_score, still_best
from visual_explica.recipes.explica.picking.claims import Claim, list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling, Supply
from visual_explica.recipes.explica.picking.draft import favored_picks, kept_picks
from visual_explica.recipes.explica.picking.history import History, read_histories
from visual_explica.recipes.explica.picking.holders import copies_among
from visual_explica.recipes.explica.picking.looks import dropped_pairs
from visual_explica.recipes.explica.picking.offers import fill_offers, order_by_judge
from visual_explica.recipes.explica.picking.plan import (
    AWAITS_PHOTOS,
    Blocked,
    Excluded,
    Find,
    NeedsLead,
    Plan,
    Step,
    Wanted,
    partners,
    side_by_side,
)
from visual_explica.recipes.explica.picking.rounds import plan_rounds
from visual_explica.recipes.explica.picking.superseding import supersede
from visual_explica.recipes.explica.picking.whole_pairs import (
    choose_whole_pairs,
    next_to_free_photos,
    plan_edits,
    plan_first_pictures,
    send_back_orphans,
    with_drawing_order,
)
from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.screening.duplicates import with_copies
from visual_explica.screening.inspector import Inspector

_OF_A_PICTURE = (Referral.OWN_PICTURE_REFUSED, Referral.PICTURE_UNUSABLE)
_BEFORE_ALL_DECISIONS = datetime(2000, 1, 1, tzinfo=UTC)


def make_plan(findings: Findings, log: PickLog, config: ExplicaConfig, inspector: Inspector) -> Plan:
    """Returns each sentence's next step, and the work that is due.

    The `inspector` only tells which pictures are copies, which follows from their bytes.
    """
    stored = findings.model_picks if config.review.is_automatic else []
    planner = _Planner(findings, log, config, inspector, kept_picks(stored, log), favored_picks(stored, log))

    plan = planner.offer_photos(())
    if config.generation.pairs == "edited":
        plan = planner.generate_whole_pairs(plan)
    # Any other sentence that no photo fits is generated on its own.
    plan = planner.offer_pictures(plan, Supply.GENERATED)
    return send_back_orphans(plan, findings.pictures)


@dataclass(frozen=True)
class _Planner:
    findings: Findings
    log: PickLog
    config: ExplicaConfig
    inspector: Inspector
    kept: Sequence[ModelPick]
    favored: Sequence[ModelPick]

    def offer_photos(self, generated_whole: Sequence[Pair]) -> Plan:
        only_generated = dict.fromkeys(sentence for pair in generated_whole for sentence in pair.sentences)
        plan = self.offer_pictures(self.follow_log(only_generated), Supply.SEARCH)
        is_waiting = self.config.review.is_automatic and self.findings.waits_for_photos
        return _wait_for_photos(plan, self.kept) if is_waiting else plan

    def generate_whole_pairs(self, plan: Plan) -> Plan:
        """Plans each pair that photos cannot complete. Its photos go to others, and a picture is drawn and edited."""
        pairs: list[Pair] = []
        while freeing := next_to_free_photos(plan, self.findings.pictures):
            pairs += freeing
            plan = _with_work_of(plan, self.offer_photos(pairs), pairs)
        pairs += choose_whole_pairs(plan, self.findings.pictures)
        if not pairs:
            return plan
        whole_pairs = with_drawing_order(pairs, plan, self.config.generation.seed)
        plan = self.offer_pictures(plan_first_pictures(plan, whole_pairs, self.follow_log), Supply.GENERATED)
        return plan_edits(plan, whole_pairs, self.follow_log)

    def follow_log(self, only_generated: Mapping[str, str | None]) -> Plan:
        """Returns the steps that follow from what has been decided, with offers that still lack their pictures.

        The sentences of `only_generated` get no photo. Each has the picture that its own is to be an edit of, or None.
        """
        findings = self.findings
        sentences = findings.sentences
        histories = read_histories(self.log, self.config.review.annotators)
        refused = _settle_with_own_pictures(histories, findings)
        banned = self.log.banned()
        reported = set(self.log.reports())
        if only_generated or (self.config.generation.pairs == "edited" and self.config.generation.enabled):
            supersede(histories, findings.pairs, only_generated, pictures=findings.pictures, withheld=banned | reported)

        claims = [claim for claim in list_claims(histories) if claim.sentence in sentences]
        claimed = defaultdict(list)
        for claim in claims:
            claimed[claim.sentence].append(claim.image_id)
        picked = {claim.image_id for claim in claims} - banned
        copies = self._copies(picked | banned | reported, claimed)
        unlicensed = {image_id for image_id in picked if self._is_unlicensed(image_id)}

        plan = plan_rounds(
            findings.pairs,
            histories,
            self.config,
            sexual={sentence for sentence, facts in sentences.items() if facts.is_sexual},
            unusable=frozenset(with_copies(banned, copies, findings.pictures) | unlicensed),
            copies=self.inspector.told_apart(copies, _may_differ(claims, findings.pairs, copies, findings.pictures)),
            reworded={sentence: facts.was for sentence, facts in sentences.items() if facts.was},
            reported=frozenset(with_copies(reported, copies, findings.pictures) - banned),
        )
        held_back: dict[str, Step] = {
            sentence: Blocked(cause=facts.awaits_scene)
            for sentence, facts in sentences.items()
            if facts.awaits_scene is not None and isinstance(plan.steps[sentence], Find)
        }
        plan = plan.updated(held_back | refused)
        dropped = dropped_pairs(findings.pairs, self.log)
        return replace(_without_dropped_steps(plan, findings), dropped=dropped, drawn_first=findings.drawn_first)

    def offer_pictures(self, plan: Plan, source: Supply) -> Plan:
        """Fills the offers with pictures from `source`, and orders them by the judge. A draft then picks among them."""
        plan = fill_offers(plan, source, self.findings, self.config, self.inspector.look_alikes)
        plan = order_by_judge(plan, self.findings, self.config)
        return self._pick(plan) if self.config.review.is_automatic else plan

    def _pick(self, plan: Plan) -> Plan:
        possible = {sentence: ask.offer.offered for sentence, ask in plan.to_ask().items()}
        if not possible:
            return plan
        pictures = self.findings.pictures
        edits = {one for one in chain(*possible.values()) if one in pictures and pictures[one].parent_id}
        possible |= {sentence: (step.image_id,) for sentence, step in plan.settled().items()}
        copies = self._copies(set(chain(*possible.values())), possible)
        copies = self.inspector.told_apart(copies, edits)
        kept = [*self.kept, *still_best(self.favored, plan)]
        return pick_by_score(plan, copies, reuse=self.config.review.reuse_pictures, kept=kept)

    def _copies(self, image_ids: set[str], by_sentence: Mapping[str, Sequence[str]]) -> dict[str, str]:
        findings = self.findings
        return copies_among(image_ids, self.inspector, findings.pictures, side_by_side(findings.pairs, by_sentence))

    def _is_unlicensed(self, image_id: str) -> bool:
        picture = self.findings.pictures.get(image_id)
        return bool(picture and license_objection(picture.license, self.config.corpus))


def _with_work_of(earlier: Plan, plan: Plan, pairs: Sequence[Pair]) -> Plan:
    """Adds the searches that the `earlier` plan had for these pairs, which might yet find them photos."""
    sentences = {sentence for pair in pairs for sentence in pair.sentences}
    due = [work for work in earlier.due if isinstance(work, Wanted) and work.request.sentence in sentences]
    shortlists = [(offer, shortlist) for offer, shortlist in earlier.shortlists if offer.sentence in sentences]
    return replace(plan, due=[*plan.due, *due], shortlists=[*plan.shortlists, *shortlists])


def _wait_for_photos(plan: Plan, kept: Sequence[ModelPick]) -> Plan:
    """Puts off all generation while any sentence's photos have yet to come or to be judged.

    A draft gives out all its photos together. Until it can, it is not known which sentences will be left without.
    Those whose generated pictures are `kept` go on.
    """
    if not any(isinstance(step, Blocked) for step in plan.open_steps.values()):
        return plan
    generated = {pick.sentence for pick in kept if pick.source is Supply.GENERATED}
    return plan.updated(dict.fromkeys(plan.to_find(Supply.GENERATED).keys() - generated, AWAITS_PHOTOS))


def _settle_with_own_pictures(histories: defaultdict[str, History], findings: Findings) -> dict[str, Step]:
    """Gives each sentence that has a picture in the table a ruling for it, unless the lead has given another.

    Returns the steps of the sentences whose pictures are held back instead.
    """
    refused: dict[str, Step] = {}
    for sentence, facts in findings.sentences.items():
        if facts.frames is not None:
            histories[sentence].is_in_video = True
        image_id = facts.own_picture
        if not image_id or histories[sentence].ruling:
            continue
        has_failed = image_id in histories[sentence].failed
        refusal = "people in a study could not answer from it" if has_failed else facts.own_refusal
        if refusal:
            refused[sentence] = NeedsLead(Referral.OWN_PICTURE_REFUSED, detail=refusal, image_id=image_id)
        else:
            ruling = Ruling(kind="settle", sentence=sentence, image_id=image_id, at=_BEFORE_ALL_DECISIONS)
            histories[sentence] = replace(histories[sentence], ruling=ruling)
    return refused


def _without_dropped_steps(plan: Plan, findings: Findings) -> Plan:
    """Leaves out the pairs of each step whose own picture cannot be used, so that its sequence need not wait."""
    steps: dict[str, Step] = {}
    for sentence, facts in findings.sentences.items():
        step = plan.steps[sentence]
        if facts.is_step and facts.own_picture and isinstance(step, NeedsLead) and step.reason in _OF_A_PICTURE:
            steps[sentence] = Excluded(Exclusion.PICTURE_DROPPED, step.detail or "it is banned, or a copy of another")
    return plan.updated(steps)


def _may_differ(
    claims: Sequence[Claim], pairs: Sequence[Pair], copies: Mapping[str, str], pictures: Mapping[str, Picture]
) -> set[str]:
    """Returns the picked pictures that are no copy of a near duplicate if they show a change to it.

    Those are the ones that were not retrieved, and those that the lead gave to a sentence whose partner has their like.
    """
    group_sizes = Counter(copies.values())
    usable = [claim for claim in claims if claim.image_id in copies and claim.image_id in pictures]
    with_copy = [claim for claim in usable if group_sizes[copies[claim.image_id]] > 1]
    if not with_copy:
        return set()

    paired = partners(pairs)
    groups_of = defaultdict(set)
    for claim in with_copy:
        groups_of[claim.sentence].add(copies[claim.image_id])
    may_differ = set()
    for claim in with_copy:
        is_within_pair = any(copies[claim.image_id] in groups_of[partner] for partner in paired[claim.sentence])
        if (is_within_pair and claim.pickers == (LEAD,)) or pictures[claim.image_id].origin != "retrieved":
            may_differ.add(claim.image_id)
    return may_differ
