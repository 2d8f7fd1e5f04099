"""From the settings and the decision log to a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from visual_explica.core.errors import InputError
from visual_explica.core.models import public_name
from visual_explica.core.settings import SIGLIP
from visual_explica.core.workspace import Workspace
from visual_explica.corpus.licenses import license_objection
from visual_explica.index.checks import check_corpora
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.picking.automatic import threshold_for
from visual_explica.recipes.explica.picking.claims import list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.picking.rounds import plan_rounds
from visual_explica.recipes.explica.picking.wordings import Wordings
from visual_explica.recipes.explica.selection import Selection, read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.recipes.explica.text.queries import is_sexual
from visual_explica.release.files import read_labels
from visual_explica.release.listing import list_releases
from visual_explica.screening.duplicates import with_copies
from visual_explica.screening.inspector import Inspector


def read_inputs(config: ExplicaConfig) -> Selection:
    """Reads the pairs, and checks the corpora and the settings.

    That takes a second, so it can come before any setting is saved, any server started or any model loaded.
    """
    selection = read_selection(config.pairs)
    threshold_for(public_name(config.encoder.model), config.review)
    if config.screening.model != SIGLIP and not Path(config.screening.model).is_dir():
        raise InputError(f"screening.model must be {SIGLIP}, or a folder that holds it. No other is calibrated.")
    check_corpora(config.index)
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
    pictures: PictureAccess,
    inspector: Inspector,
    config: ExplicaConfig,
) -> Plan:
    """Returns each sentence's next step, given what has been decided and which picked pictures may still be used."""
    sentences = set(selection.sentences)
    histories = read_histories(log, config.review.annotators)
    banned = log.banned()
    reported = set(log.reports())
    picked = {claim.image_id for claim in list_claims(histories) if claim.sentence in sentences} - banned
    pictures.keep(picked)
    pictures.require(picked)

    copies = inspector.copies(picked | banned | reported)
    unusable = banned | (picked & with_copies(banned, copies))
    for image_id in picked - unusable:
        if license_objection(pictures.provenance(image_id).license, config.corpus):
            unusable.add(image_id)
    return plan_rounds(
        selection.pairs,
        histories,
        config,
        sexual=set(filter(is_sexual, sentences)),
        unusable=frozenset(unusable),
        copies=copies,
        reworded=edits.reworded,
        reported=frozenset(with_copies(reported, copies) - banned),
    )
