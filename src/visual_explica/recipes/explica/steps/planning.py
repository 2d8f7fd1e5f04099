"""From the settings and the decision log to a plan."""

from visual_explica.core.models import public_name
from visual_explica.corpus.licenses import license_objection
from visual_explica.index.checks import check_corpora
from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.picking.automatic import threshold_for
from visual_explica.recipes.explica.picking.claims import list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.picking.rounds import plan_rounds
from visual_explica.recipes.explica.selection import Selection, read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.text.queries import is_sexual
from visual_explica.screening.inspector import Inspector


def check_inputs(config: ExplicaConfig) -> Selection:
    """Takes a second, so it can come before any setting is saved, any server started or any model loaded."""
    selection = read_selection(config.pairs)
    threshold_for(public_name(config.encoder.model), config.review)
    check_corpora(config.index)
    return selection


def make_plan(
    selection: Selection, log: PickLog, pictures: PictureAccess, inspector: Inspector, config: ExplicaConfig
) -> Plan:
    sentences, histories, banned = set(selection.sentences), read_histories(log, config.review.annotators), log.banned()
    picked = {claim.image_id for claim in list_claims(histories) if claim.sentence in sentences} - banned
    pictures.keep(picked)
    copies = inspector.copies(picked | banned)
    banned_copies = {copies[image_id] for image_id in banned}
    lost = {
        image_id
        for image_id in picked
        if copies[image_id] in banned_copies or license_objection(pictures.provenance(image_id).license, config.corpus)
    }
    sexual = set(filter(is_sexual, sentences))
    return plan_rounds(
        selection.pairs, histories, config, sexual=sexual, unusable=frozenset(banned | lost), copies=copies
    )
