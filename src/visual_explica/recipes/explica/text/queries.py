"""Search queries, generation prompts, and the sentences that may have no prompt."""

import gc
import logging
import re
from collections.abc import Iterable

from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.models import content_revision, public_name
from visual_explica.pictures.records import SearchText
from visual_explica.recipes.explica.pairs import Query, Scene, sentence_of
from visual_explica.recipes.explica.settings import TextConfig
from visual_explica.workspace.status import counted

log = logging.getLogger(__name__)

# A word list errs on the side of not generating. It cannot be complete, which is why marked pairs need approval.
_SEXUAL = re.compile(
    r"\b(?:sex(?:y|ual\w*|t(?:ed|ing|s))?|porn\w*|prostitut\w+|brothels?|hookers?|strip(?:per|tease)s?|strip club"
    r"|nud(?:es?|ity|ists?)|naked|topless|undress\w*|erotic\w*|intercourse|orgasms?|orgy|masturbat\w+|condoms?"
    r"|rap(?:e[ds]?|ing|ists?)|molest\w+|grop(?:e[ds]?|ing)|incest\w*|pa?edophil\w+|seduc\w+|fuck\w*|virginity"
    r"|genital\w*|penis|vagina|breasts|lingerie|(?:make|makes|made|making) love|(?:sleeps?|slept|sleeping) together"
    r"|slept with (?!the\b|an?\b)\w+|(?:ha[ds]|have|having) an affair|strip(?:s|ped)? (?:for|off))\b",
    re.IGNORECASE,
)

_QUERIES = TypeAdapter(list[Query])


def write_queries(sentences: Iterable[str], config: TextConfig, cache: Cache) -> dict[str, Query]:
    """Returns each sentence's search query, with people's names masked.

    The sentences are read together, because a name recognised in one is evidence in the others.
    """
    events = list(sentences)
    distinct = list(dict.fromkeys(map(sentence_of, events)))

    def compute() -> list[Query]:
        from visual_explica.recipes.explica.text.forms import write_forms

        forms = write_forms(distinct, config)
        gc.collect()  # spaCy's pipeline refers to itself, and would hold 300 MB while the next models load.
        return forms

    models = [content_revision(model, cache) or public_name(model) for model in (config.pipeline, config.name_model)]
    # Both forms of each query are stored, so text.query has no effect.
    writing = Computation(
        "queries", version=2, settings=config, ignoring=("pipeline", "name_model", "query"), model=models
    )
    queries = cache.remember(writing.key(sorted(distinct)), _QUERIES, compute)
    foreign = [query.sentence for query in queries if not query.is_english]
    if foreign and config.language == "en":
        log.warning(
            "%s not seem to be English, such as %r. Such a sentence is searched for as it is, with its names, and the "
            "encoder knows mostly English. Set text.language, and give English scene_a and scene_b columns.",
            counted(len(foreign), "sentence", "does", "do"),
            foreign[0],
        )
    by_sentence = {query.sentence: query for query in queries}
    return {event: by_sentence[sentence_of(event)] for event in events}


def search_text(query: Query, config: TextConfig) -> str:
    """Returns the form of the query that text.query chooses, or the moment of its scene."""
    if query.scene and query.scene.moment:
        return query.scene.moment
    return query.lemmatized if config.query == "lemmatized" else query.natural


def own_search(query: Query, config: TextConfig) -> SearchText:
    """Returns what is searched for a sentence, unless an annotator has typed a search."""
    has_moment = query.scene and query.scene.moment
    return SearchText(
        search_text(query, config), query.scene.keywords if query.scene and has_moment else query.keywords
    )


def generation_prompt(query: Query) -> str:
    """Returns the prompt for a generator. The instructions come first, because it reads no more than 77 tokens."""
    scene = query.scene or Scene("")
    prompt = f"A realistic color photograph, without any text, of this moment: {_as_sentence(event_of(query))}"
    if scene.cast:
        prompt += f" Who: {_as_sentence(scene.cast)}"
    if scene.setting:
        prompt += f" Where: {_as_sentence(scene.setting)}"
    return prompt


def edit_prompt(query: Query) -> str:
    """Returns the prompt with which a generator turns the picture of the pair's other sentence into this one's."""
    keep = "Keep the same people, clothes, place and style, and add no text."
    return f"{keep} Change the photograph to show this moment instead: {_as_sentence(event_of(query))}"


def event_of(query: Query) -> str:
    """Returns, in plain words and without names, what a picture is to show."""
    return query.scene.moment if query.scene and query.scene.moment else query.natural


def _as_sentence(text: str) -> str:
    return text if text[-1] in ".!?" else f"{text}."


def is_sexual(sentence: str) -> bool:
    """Says whether the sentence has a sexual word, in which case nothing is ever generated for it."""
    return bool(_SEXUAL.search(sentence))
