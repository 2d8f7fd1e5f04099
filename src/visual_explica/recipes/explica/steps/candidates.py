"""Finds photos for the sentences that need some, generates pictures for those that none fits, and screens both."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest

from visual_explica.core.errors import InputError
from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.generation.errors import CannotEditError
from visual_explica.generation.generator import Generator
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.picture_access import Awaited, PictureAccess
from visual_explica.index.picture_search import Hit, PictureSearch
from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.picking.automatic import lowest_score
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.draft import Draft
from visual_explica.recipes.explica.picking.plan import AWAITS_PHOTOS, Blocked, Excluded, NeedsLead, Plan, Step
from visual_explica.recipes.explica.reasons import Exclusion, Referral
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.shortlister import Rankings, Shortlister
from visual_explica.recipes.explica.shortlists import Shortlists
from visual_explica.recipes.explica.text.queries import edit_prompt, generation_prompt, is_sexual, search_text
from visual_explica.services.failures import RefusedError


def search_photos(
    plan: Plan, shortlists: Shortlists, search: PictureSearch, pictures: PictureAccess, config: ExplicaConfig
) -> Rankings:
    """Searches for each sentence that needs photos and has no remembered list.

    It ranks more photos than will be offered, so that screening can refill the list.
    """
    finds = {sentence: find for sentence, find in plan.to_find(Supply.SEARCH).items() if not shortlists.recall(find)}
    min_score = lowest_score(config)
    if finds and search.is_empty:
        raise InputError("No picture in the corpus is usable. `status` counts the reasons.")
    texts = {sentence: shortlists.searches(find) for sentence, find in finds.items()}
    depths = {sentence: config.search.depth + len(find.avoid) for sentence, find in finds.items()}

    all_texts = list(chain(*texts.values()))
    hits_by_text = dict(zip(all_texts, search.search(all_texts, max(depths.values(), default=0)), strict=True))
    hits = {}
    postponed = {}
    for sentence in finds:
        causes = [cause for text in texts[sentence] if (cause := search.postponed(text.text))]
        if causes:
            postponed[sentence] = causes[0]
            continue
        rankings = [hits_by_text[text][: depths[sentence]] for text in texts[sentence]]
        hits[sentence] = [hit for hit in _interleave(rankings) if hit.score >= min_score]
    return Rankings(hits, pictures, postponed)


def _interleave(rankings: Sequence[Sequence[Hit]]) -> list[Hit]:
    """Takes hits from each ranking in turn, so that every annotator's search gets its share of the list."""
    return [hit for same_rank in zip_longest(*rankings) for hit in same_rank if hit is not None]


def screen_photos(plan: Plan, rankings: Rankings, shortlists: Shortlists, shortlister: Shortlister, size: int) -> Plan:
    """Screens each sentence's hits until `size` have passed, and returns the plan with those offers."""
    rankings.fetch_the_best(size)
    plan = plan.updated({sentence: Blocked(cause=cause) for sentence, cause in rankings.postponed.items()})
    finds = plan.to_find(Supply.SEARCH)
    found = {}
    for sentence, find in finds.items():
        remembered = shortlists.recall(find)
        if remembered:
            found[sentence] = remembered
    unscreened = [sentence for sentence in finds if sentence not in found]
    for sentence in track(unscreened, "Screening for sentences"):
        found[sentence] = shortlister.screen(finds[sentence], rankings.fetch_in_turn(sentence), size, rankings.vector)
    shortlists.remember((finds[sentence], found[sentence]) for sentence in unscreened)
    steps = {sentence: shortlister.offer(find, found[sentence]) for sentence, find in finds.items()}
    shortlister.rejects.save(plan.steps)
    return plan.updated(steps)


def wait_for_photos(plan: Plan, kept: Draft | None, config: ExplicaConfig) -> Plan:
    """In a draft, puts off all generation while any sentence's photos have yet to come or to be judged.

    A draft gives out all its photos together. Until it can, it is not known which sentences will be left without.
    Those whose generated pictures are `kept` go on.
    """
    is_any_blocked = any(isinstance(step, Blocked) for step in plan.open_steps().values())
    if not (config.review.is_automatic and is_any_blocked):
        return plan
    waiting = plan.to_find(Supply.GENERATED).keys() - (kept.generated if kept else ())
    return plan.updated(dict.fromkeys(waiting, AWAITS_PHOTOS))


def generate_pictures(
    plan: Plan, queries: Mapping[str, Query], generator: Generator, shortlister: Shortlister, config: ExplicaConfig
) -> Plan:
    """Generates and screens pictures for the sentences that no photo fits.

    A sentence whose pictures this machine may not make keeps its step, and so stays pending.
    """
    steps: dict[str, Step] = {}
    for sentence, find in track(plan.to_find(Supply.GENERATED).items(), "Generating for sentences"):
        query = queries[sentence]
        if is_sexual(generation_prompt(query)):  # A scene may say what its sentence does not.
            steps[sentence] = Excluded(Exclusion.SEXUAL_CONTENT)
            continue
        try:
            image_ids, parent_id = _generate(generator, query, find.parent_id)
        except RefusedError:
            is_draft = config.review.is_automatic
            steps[sentence] = (
                Excluded(Exclusion.GENERATION_REFUSED) if is_draft else NeedsLead(Referral.GENERATION_REFUSED)
            )
            continue
        if image_ids is None:
            if generator.problem:
                steps[sentence] = Blocked(cause=generator.problem)
            continue
        candidates = []
        for candidate in shortlister.score(image_ids, search_text(query, config.text)):
            is_low = (candidate.score or 0) < lowest_score(config)
            candidates.append(replace(candidate, reasons=(Reason.LOW_SCORE,)) if is_low else candidate)
        if parent_id:
            shortlist = shortlister.screen_edits(find, candidates, parent_id)
        else:
            shortlist = shortlister.screen(find, candidates, len(candidates), indexed_vector=lambda _: None)
        steps[sentence] = shortlister.offer(find, shortlist)
    shortlister.rejects.save(plan.steps)
    return plan.updated(steps)


def _generate(generator: Generator, query: Query, parent_id: str | None) -> tuple[list[str] | None, str | None]:
    """Returns the candidates, and the picture that they are edits of. Without editing, a pair shares only its scene."""
    if parent_id:
        with suppress(CannotEditError):
            return generator.generate(query.sentence, edit_prompt(query), parent_id), parent_id
    return generator.generate(query.sentence, generation_prompt(query)), None


def await_pictures(plan: Plan, pictures: PictureAccess, given_up: GivenUpPictures) -> Awaited:
    """Returns the pictures that cannot be had for now, and that hold up a release."""
    blocking = {image_id for step in plan.steps.values() if isinstance(step, Blocked) for image_id in step.image_ids}
    return pictures.wait_for(blocking, given_up)
