"""Search queries and generation prompts."""

from collections.abc import Iterable

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.config import TextConfig
from visual_explica.core.models import content_revision, public_name
from visual_explica.core.pairs import Query

_VERSION = 1
_QUERIES = TypeAdapter(list[Query])


def write_queries(sentences: Iterable[str], config: TextConfig, cache: Cache) -> dict[str, Query]:
    """The sentences are read together, because a name recognised in one is evidence in the others."""
    distinct = list(dict.fromkeys(sentences))

    def compute() -> list[Query]:
        from visual_explica.text.forms import write_forms

        return write_forms(distinct, config)

    models = [content_revision(model, cache) or public_name(model) for model in (config.pipeline, config.name_model)]
    queries = cache.remember(("queries", _VERSION, models, sorted(distinct)), _QUERIES, compute)
    return {query.sentence: query for query in queries}


def search_text(query: Query, config: TextConfig) -> str:
    return query.lemmatized if config.query == "lemmatized" else query.natural


def generation_prompt(query: Query) -> str:
    """The instructions come first, because the model reads no more than 77 tokens."""
    scene = query.natural if query.natural[-1] in ".!?" else f"{query.natural}."
    return f"A realistic color photograph, without any text, of this moment: {scene}"
