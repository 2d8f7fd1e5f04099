"""From the settings and the decision log to a plan."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from visual_explica.annotation.votes import LEAD
from visual_explica.core.errors import InputError
from visual_explica.core.settings import SIGLIP
from visual_explica.corpus.corpus import Corpus
from visual_explica.corpus.licenses import license_objection
from visual_explica.index.checks import check_corpora
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.own_pictures import OwnPictures, covers_every_sentence, refuse_ambiguous_credits
from visual_explica.recipes.explica.picking.automatic import lowest_score
from visual_explica.recipes.explica.picking.claims import Claim, list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling, Supply
from visual_explica.recipes.explica.picking.history import History, PickRound, read_histories
from visual_explica.recipes.explica.picking.plan import NeedsLead, Plan, partners, side_by_side
from visual_explica.recipes.explica.picking.rounds import plan_rounds
from visual_explica.recipes.explica.picking.wordings import Wordings
from visual_explica.recipes.explica.reasons import Referral
from visual_explica.recipes.explica.selection import Selection, read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.recipes.explica.text.queries import is_sexual
from visual_explica.release.files import read_labels
from visual_explica.release.listing import list_releases
from visual_explica.screening.duplicates import with_copies
from visual_explica.screening.inspector import Inspector
from visual_explica.workspace.folder import Workspace

_BEFORE_ALL_DECISIONS = datetime(2000, 1, 1, tzinfo=UTC)


def read_inputs(config: ExplicaConfig, corpora: Sequence[Corpus] | None = None) -> Selection:
    """Reads the pairs, and checks the corpora and the settings.

    That takes a second, so it can come before any setting is saved, any server started or any model loaded.
    """
    selection = read_selection(config.pairs)
    refuse_ambiguous_credits(selection, config)
    lowest_score(config)
    if config.screening.model != SIGLIP and not Path(config.screening.model).is_dir():
        raise InputError(f"screening.model must be {SIGLIP}, or a folder that holds it. No other is calibrated.")
    if config.corpus.paths or config.search.service or not covers_every_sentence(selection, config):
        check_corpora(config.index, corpora)
    return selection


@dataclass(frozen=True)
class Edits:
    """Sentences with decisions that have left the table.

    `reworded` has them by their likely new wording, where that awaits the lead. `dropped` are the others.
    """

    reworded: Mapping[str, str]
    dropped: Sequence[str]


def notice_edits(selection: Selection, log: PickLog, workspace: Workspace) -> Edits:
    """Compares the table with its earlier versions, to find the decided sentences that were reworded or removed."""
    histories = read_histories(log, 1)
    decided = [sentence for sentence, history in histories.items() if history.has_decisions]
    wordings = Wordings(workspace.annotations / "sentences.json")
    releases = list_releases(workspace.releases)
    if wordings.is_new and decided and releases:
        # With no record of where the sentences stood, the latest release is the best there is.
        rows = read_labels(releases[-1], ITEMS)
        wordings.record((row["pair_id"], row["sentence_a"], row["sentence_b"]) for row in rows)
    wordings.record(((pair.pair_id, *pair.sentences) for pair in selection.table.pairs), decided)

    departed = wordings.departed(decided)
    successors = wordings.successors(departed)
    _, rulings = log.as_now_worded()
    reopened = {ruling.sentence for ruling in rulings if ruling.kind == "reopen"}
    reworded = {new: old for new, old in successors.items() if not histories[new].has_decisions and new not in reopened}
    # By reopening the new wording, the lead has already set the old one's decisions aside.
    set_aside = {old for new, old in successors.items() if new in reopened}
    dropped = [old for old in departed if old not in reworded.values() and old not in set_aside]
    return Edits(reworded, dropped)


def make_plan(
    selection: Selection,
    edits: Edits,
    log: PickLog,
    *,
    own: OwnPictures,
    pictures: PictureAccess,
    inspector: Inspector,
    config: ExplicaConfig,
    only_generated: Mapping[str, str | None] | None = None,
) -> Plan:
    """Returns each sentence's next step, given what has been decided and which picked pictures may still be used.

    The sentences of `only_generated` get no photo. Each has the picture that its own is to be an edit of, or None.
    """
    sentences = set(selection.sentences)
    histories = read_histories(log, config.review.annotators)
    banned = log.banned()
    reported = set(log.reports())
    failed = [sentence for sentence, image_id in own.image_ids.items() if image_id in histories[sentence].failed]
    own = replace(own, refused={**own.refused, **dict.fromkeys(failed, "people in a study could not answer from it")})
    _settle_with_own_pictures(histories, own)
    for sentence, parent_id in (only_generated or {}).items():
        histories[sentence] = _with_only_generated(histories[sentence], parent_id, pictures)
    claims = [claim for claim in list_claims(histories) if claim.sentence in sentences]
    picked = {claim.image_id for claim in claims} - banned
    pictures.keep(picked)
    pictures.require(picked)

    claimed = defaultdict(list)
    for claim in claims:
        claimed[claim.sentence].append(claim.image_id)
    copies = inspector.copies(picked | banned | reported, side_by_side=side_by_side(selection.pairs, claimed))
    unusable = banned | (picked & with_copies(banned, copies))
    for image_id in picked - unusable:
        if license_objection(pictures.provenance(image_id).license, config.corpus):
            unusable.add(image_id)
    plan = plan_rounds(
        selection.pairs,
        histories,
        config,
        sexual=set(filter(is_sexual, sentences)),
        unusable=frozenset(unusable),
        copies=inspector.told_apart(copies, _may_differ(claims, selection, copies, pictures)),
        reworded=edits.reworded,
        reported=frozenset(with_copies(reported, copies) - banned),
    )
    refused = [sentence for sentence in own.refused if not histories[sentence].ruling]
    return plan.updated(
        {
            sentence: NeedsLead(
                Referral.OWN_PICTURE_REFUSED, detail=own.refused[sentence], image_id=own.image_ids[sentence]
            )
            for sentence in refused
        }
    )


def _settle_with_own_pictures(histories: dict[str, History], own: OwnPictures) -> None:
    """Gives each sentence that has a picture in the table a ruling for it, unless the lead has given another."""
    for sentence, image_id in own.image_ids.items():
        if not histories[sentence].ruling and sentence not in own.refused:
            ruling = Ruling(kind="settle", sentence=sentence, image_id=image_id, at=_BEFORE_ALL_DECISIONS)
            histories[sentence] = replace(histories[sentence], ruling=ruling)


def _with_only_generated(history: History, parent_id: str | None, pictures: PictureAccess) -> History:
    """Sets aside the rounds of photos, and those of edits of any other picture than `parent_id`."""

    def still_counts(pick_round: PickRound) -> bool:
        if pick_round.offer.source is not Supply.GENERATED:
            return False
        stored = [image_id for image_id in pick_round.offer.offered if not pictures.is_unstored(image_id)]
        return all(pictures.provenance(image_id).parent_id in (parent_id, None) for image_id in stored)

    rounds = [pick_round for pick_round in history.rounds if still_counts(pick_round)]
    set_aside = [*history.set_aside, *(pick_round for pick_round in history.rounds if pick_round not in rounds)]
    return replace(history, rounds=rounds, set_aside=set_aside, is_only_generated=True)


def _may_differ(
    claims: Sequence[Claim], selection: Selection, copies: Mapping[str, str], pictures: PictureAccess
) -> set[str]:
    """Returns the picked pictures that are no copy of a near duplicate if they show a change to it.

    Those are the ones that were not retrieved, and those that the lead gave to a sentence whose partner has their like.
    """
    paired = partners(selection.pairs)
    usable = [claim for claim in claims if claim.image_id in copies and not pictures.lack(claim.image_id)]
    groups_of = defaultdict(set)
    for claim in usable:
        groups_of[claim.sentence].add(copies[claim.image_id])
    group_sizes = Counter(copies.values())
    may_differ = set()
    for claim in usable:
        group = copies[claim.image_id]
        if group_sizes[group] == 1:
            continue
        is_within_pair = any(group in groups_of[partner] for partner in paired[claim.sentence])
        if (is_within_pair and claim.pickers == (LEAD,)) or pictures.provenance(claim.image_id).origin != "retrieved":
            may_differ.add(claim.image_id)
    return may_differ
