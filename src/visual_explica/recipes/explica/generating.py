"""Generates pictures for the sentences that no photo fits, and screens them like any others."""

from collections.abc import Mapping

from visual_explica.core.pairs import Query
from visual_explica.core.progress import track
from visual_explica.generation.generator import Generator
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.picking.decisions import Supply
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.shortlists import Shortlister
from visual_explica.recipes.explica.text.queries import generation_prompt, search_text


def generate_pictures(build: Build, plan: Plan, queries: Mapping[str, Query]) -> Plan:
    """A sentence whose pictures this machine may not make keeps its step, and so stays pending."""
    if not (finds := plan.to_find(Supply.GENERATED)):
        return plan
    generator = Generator(build.config.generation, build.store, build.cache)
    shortlister = Shortlister(build, build.embedding)
    steps = {}
    for sentence, find in track(finds.items(), "Generating for sentences"):
        image_ids = generator.candidates(sentence, generation_prompt(queries[sentence]))
        if image_ids is not None:
            [query] = build.embedder.embed_texts([search_text(queries[sentence], build.config.text)])
            scores = {image_id: float(build.embedding(image_id) @ query) for image_id in image_ids}
            candidates = [Candidate(image_id, score) for image_id, score in scores.items() if score >= build.min_score]
            steps[sentence] = shortlister.fill(find, candidates, len(candidates))
    return plan.updated(steps)
