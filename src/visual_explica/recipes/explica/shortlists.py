"""Screens a sentence's candidates, and remembers the rejected ones for the report."""

from collections.abc import Callable, Iterable

from pydantic import TypeAdapter

from visual_explica.core.errors import ServiceError
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.build import Build
from visual_explica.recipes.explica.picking.plan import Find, Step
from visual_explica.screening.screener import Screener
from visual_explica.screening.zero_shot import ZeroShot
from visual_explica.search.shards import Vectors

_CANDIDATES = TypeAdapter(list[Candidate])


class Shortlister:
    """`embedding` gives a candidate's vector."""

    def __init__(self, build: Build, embedding: Callable[[str], Vectors]) -> None:
        self._build = build
        embedder = build.embedder
        self._screener = Screener(
            build.config.screening, build.inspector, embedding, lambda: ZeroShot(embedder.name, embedder.embed_texts)
        )

    def fill(self, find: Find, ranking: Iterable[Candidate], size: int) -> Step:
        build, sentence = self._build, find.offer.sentence
        shortlist = self._screener.shortlist(sentence, ranking, size, find.avoid)
        if not shortlist.kept and any(each.image_id in build.library.newly_unreachable for each in shortlist.rejected):
            raise ServiceError(f"The pictures found for {sentence!r} cannot be fetched just now. Run this again later.")
        for candidate in shortlist.kept:
            build.library.keep(candidate.image_id)

        before = objections(build, sentence)
        verdicts = {each.image_id: each for each in (*before, *shortlist.rejected, *shortlist.kept)}
        if (after := [each for each in verdicts.values() if each.reasons or each.flags]) != before:
            build.cache.put(("objections", sentence), _CANDIDATES.dump_json(after))
        return find.found(shortlist.kept)


def objections(build: Build, sentence: str) -> list[Candidate]:
    """The sentence's candidates, from any round, that screening rejected or flagged."""
    return _CANDIDATES.validate_json(build.cache.get(("objections", sentence)) or b"[]")
