"""From the pairs and the decision log to queries and a plan."""

from visual_explica.core.pairs import Query
from visual_explica.corpus.licenses import license_objection
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.picking.claims import list_claims
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.picking.rounds import plan_rounds
from visual_explica.recipes.explica.text.queries import is_sexual, write_queries


def prepare_queries(build: Build) -> dict[str, Query]:
    return write_queries(build.selection.sentences, build.config.text, build.cache)


def make_plan(build: Build) -> Plan:
    sentences = set(build.selection.sentences)
    histories = read_histories(build.log, build.config.review.annotators)
    banned = build.log.banned()
    picked = {claim.image_id for claim in list_claims(histories) if claim.sentence in sentences} - banned
    copies = build.copies(picked | banned)
    banned_copies = {copies[image_id] for image_id in banned}
    lost = {
        image_id
        for image_id in picked
        if copies[image_id] in banned_copies
        or license_objection(build.library.picture(image_id).license, build.config.corpus)
    }
    return plan_rounds(
        build.selection.pairs,
        histories,
        build.config,
        sexual=set(filter(is_sexual, sentences)),
        unusable=frozenset(banned | lost),
        copies=copies,
    )
