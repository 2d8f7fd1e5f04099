"""Finds people's names by weighing a name tagger, spaCy's entities, the parse and the rest of the file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spacy.tokens import Doc, Span, Token

from visual_explica.core.models import choose_device, loading
from visual_explica.core.progress import track

# These are capitalised when used in place of a name. They are not masked, since they say what a picture should show.
ROLES = frozenset(
    """mom mum mommy mummy mama mamma mother dad daddy papa father grandma granny gran nana nan nanny grandmother
    grandpa granddad grandad grandfather aunt auntie aunty uncle cousin brother sister baby doctor nurse professor
    teacher coach captain officer chef president king queen prince princess god""".split()  # noqa: SIM905
)
_HONORIFICS = frozenset(("mr", "mrs", "ms", "miss", "dr", "prof", "sir"))
# The lower-case words that can stand inside a name, as in "van der Berg".
_PARTICLES = frozenset(("al", "bin", "bint", "da", "de", "del", "della", "den", "der", "di", "dos", "du", "el", "ibn",
                        "la", "le", "ter", "van", "von"))  # fmt: skip
# Things that are named after a person, as in "Parkinson's disease".
_EPONYMS = frozenset(("disease", "syndrome", "law", "theorem"))
_PLACE_OR_TIME_PREPOSITIONS = frozenset(
    ("in", "into", "at", "on", "to", "from", "near", "across", "through", "around", "during", "until", "since")
)
# The dependency labels that a person who takes part in the event can have.
_PARTICIPANT_LABELS = frozenset(
    ("nsubj", "nsubjpass", "dobj", "dative", "poss", "pobj", "conj", "appos", "attr", "ROOT")
)
_GENDERED_PRONOUNS = frozenset(("his", "her", "himself", "herself", "he", "she"))
# The tagger gives well-known places and brands 0.9 or more, and its guesses at unfamiliar names less.
_CONFIDENT_SCORE = 0.8
_BATCH_SIZE = 32


@dataclass(frozen=True)
class Tag:
    """Holds what the name tagger says of the characters from `start` to `end`."""

    start: int
    end: int
    is_person: bool
    score: float


def find_names(docs: Sequence[Doc], tags: Sequence[Sequence[Tag]] | None) -> list[list[Span]]:
    """Returns each sentence's names, without their possessive endings. Without `tags`, spaCy's entities stand in.

    A first pass finds the names that are evident within their own sentence. A second adds those that are associated
    with an evident name.
    """
    if tags is None:
        tags = [_entity_tags(doc) for doc in docs]

    candidates_by_doc = []
    evident_by_doc = []
    known_names: set[str] = set()
    for doc, doc_tags in zip(docs, tags, strict=True):
        candidates = list(_candidates(doc, doc_tags))
        evident = [span for span in candidates if _is_evident_name(span, doc_tags)]
        candidates_by_doc.append(candidates)
        evident_by_doc.append(evident)
        known_names.update(span.text for span in evident)

    names_by_doc = []
    for candidates, evident in zip(candidates_by_doc, evident_by_doc, strict=True):
        names = [span for span in candidates if span in evident or _is_name_by_association(span, evident, known_names)]
        names_by_doc.append(names)
    return names_by_doc


def _entity_tags(doc: Doc) -> list[Tag]:
    return [
        Tag(entity.start_char, entity.end_char, is_person=entity.label_ == "PERSON", score=_CONFIDENT_SCORE)
        for entity in doc.ents
    ]


def _candidates(doc: Doc, tags: Sequence[Tag]) -> Iterator[Span]:
    """Yields the runs of capitalised words, joined across hyphens and particles such as "van der"."""
    start = 0
    while start < len(doc):
        if not _can_start_name(doc[start], tags):
            start += 1
            continue
        span = doc[start : _end_of_run(doc, start)]
        if not _is_thing(span):
            yield span
        start = span.end


def _can_start_name(token: Token, tags: Sequence[Tag]) -> bool:
    if not _can_be_in_name(token):
        return False
    if _is_honorific(token) or token.pos_ == "PROPN" or _tag_of(token, tags):
        return True
    if token.is_sent_start:  # Any word is capitalised there, so the capital is not enough.
        return token.pos_ == "NOUN" and not _is_next_capitalised(token)
    return True


def _can_be_in_name(token: Token) -> bool:
    """Returns whether the token is capitalised, and is neither "I" nor a role such as "Mom"."""
    return token.text[0].isupper() and token.text != "I" and token.lower_ not in ROLES


def _is_honorific(token: Token) -> bool:
    return token.lower_.rstrip(".") in _HONORIFICS


def _is_next_capitalised(token: Token) -> bool:
    return token.i + 1 < len(token.doc) and token.nbor().text[0].isupper()


def _end_of_run(doc: Doc, start: int) -> int:
    """Returns the position just after the run of name parts that begins at `start`."""
    end = start + 1
    while True:
        extended = _extend(doc, end)
        if extended == end:
            return end
        end = extended


def _extend(doc: Doc, end: int) -> int:
    """Returns where a run that ends at `end` would end with its next part, or `end` if it has no next part."""
    last = doc[end - 1]
    is_hyphen_next = end + 1 < len(doc) and doc[end].text == "-"
    if is_hyphen_next and not last.whitespace_ and not doc[end].whitespace_:
        return end + 2

    position = _skip_connectors(doc, end)
    if position == len(doc) or not _can_be_in_name(doc[position]):
        return end
    # In "gave Tom Anna's book" and "met Tom Monday", the neighbours are two things.
    following = doc[position]
    is_date = following.dep_ == "npadvmod" and following.ent_type_ == "DATE"
    if last.dep_ == "dative" or is_date:
        return end
    return position + 1


def _skip_connectors(doc: Doc, end: int) -> int:
    """Returns the first position from `end` on that is past an honorific's full stop, particles and their hyphens."""
    position = end
    if doc[end - 1].lower_ in _HONORIFICS and end < len(doc) and doc[end].text == ".":
        position += 1
    while position < len(doc):
        text = doc[position].text
        is_inner_hyphen = position > end and text == "-"
        if text not in _PARTICLES and not is_inner_hyphen:
            break
        position += 1
    return position


def _is_thing(span: Span) -> bool:
    """Returns whether the words name a thing, as in "a Mercedes", "Parkinson's disease" and "New Year's Eve"."""
    if span.start > 0:
        previous = span.doc[span.start - 1]
        follows_possessive = previous.tag_ == "POS"
        if previous.lower_ in ("a", "an", "the") or follows_possessive:
            return True
    return span.root.dep_ == "poss" and span.root.head.lower_ in _EPONYMS


def _is_evident_name(span: Span, tags: Sequence[Tag]) -> bool:
    """Returns whether the span's own sentence shows it to be a person's name."""
    token_tags = (_tag_of(token, tags) for token in span)
    span_tags = [tag for tag in token_tags if tag]
    if any(tag.is_person for tag in span_tags):
        return True
    if len(span) > 1 and _is_honorific(span[0]):
        return True
    if not _is_participant(span):
        return False

    is_proper_noun = span.root.pos_ == "PROPN"
    if _is_referred_to_by_gender(span) and (is_proper_noun or span.root.ent_type_):
        return True
    if not is_proper_noun:
        return False

    # Well-known places and brands have a word vector, so a proper noun without one is most likely a rare name.
    pipeline_has_vectors = span.vocab.vectors.size > 0
    if pipeline_has_vectors and not any(token.has_vector for token in span):
        return True
    tagger_is_unsure = bool(span_tags) and all(tag.score < _CONFIDENT_SCORE for tag in span_tags)
    return tagger_is_unsure and span.root.ent_type_ in ("PERSON", "")


def _is_name_by_association(span: Span, evident: Sequence[Span], known_names: set[str]) -> bool:
    """Returns whether the span is a name elsewhere in the file, or is joined by "and" to an `evident` name.

    It does not count where it is used as a place or a month.
    """
    is_joined_to_name = span.root.pos_ == "PROPN" and any(name.root in span.root.conjuncts for name in evident)
    return (span.text in known_names or is_joined_to_name) and _is_participant(span)


def _is_participant(span: Span) -> bool:
    """Returns whether the span has a place in the parse that a person could have, rather than a place or a time."""
    word = span.root
    # In a list of nouns, only the first is labelled with the list's role in the sentence.
    while word.dep_ == "conj" and word.head.pos_ in ("PROPN", "NOUN"):
        word = word.head
    if word.dep_ == "pobj" and word.head.lower_ in _PLACE_OR_TIME_PREPOSITIONS:
        return False
    if word.dep_ == "compound":  # A subject whose verb the parser took for a noun, as in "Dawn waters plants".
        return span.start == 0
    return word.dep_ in _PARTICIPANT_LABELS and word.pos_ != "AUX"


def _is_referred_to_by_gender(span: Span) -> bool:
    """Returns whether the span is the subject, and the next noun or pronoun is "her", "himself" or the like."""
    if span.root.dep_ != "nsubj":
        return False
    nouns_and_pronouns = (token for token in span.doc[span.end :] if token.pos_ in ("NOUN", "PROPN", "PRON"))
    following = next(nouns_and_pronouns, None)
    if following is None:
        return False
    if following.lower_ in ("her", "his"):
        # Only the possessive counts. In "Paris amazed her", "her" is someone else.
        return following.tag_ == "PRP$"
    return following.lower_ in _GENDERED_PRONOUNS


def _tag_of(token: Token, tags: Sequence[Tag]) -> Tag | None:
    """Returns the tag that covers the token's first character, if there is one."""
    for tag in tags:
        if tag.start <= token.idx < tag.end:
            return tag
    return None


def tag_names(docs: Sequence[Doc], model: str) -> list[list[Tag]]:
    """Tags each sentence with a transformers token classifier, which knows far more names than spaCy's pipelines."""
    # Sentences of like length go together, since a batch is padded to its longest.
    sentences = sorted((doc.text for doc in docs if _may_have_name(doc)), key=len)
    tags = dict(zip(sentences, _run_tagger(sentences, model), strict=True)) if sentences else {}
    return [tags.get(doc.text, []) for doc in docs]


def _may_have_name(doc: Doc) -> bool:
    return any(_can_be_in_name(token) and token.text not in ("The", "A") for token in doc)


def _run_tagger(sentences: list[str], model: str) -> Iterator[list[Tag]]:
    from transformers import pipeline

    device = choose_device("auto")
    with loading(model):
        tagger = pipeline("token-classification", model=model, aggregation_strategy="first", device=device)
    for start in track(range(0, len(sentences), _BATCH_SIZE), "Finding names (batches)"):
        for entities in tagger(sentences[start : start + _BATCH_SIZE], batch_size=_BATCH_SIZE):
            yield [_as_tag(entity) for entity in entities]


def _as_tag(entity: Mapping[str, Any]) -> Tag:
    is_person = entity["entity_group"] in ("PER", "PERSON")
    return Tag(entity["start"], entity["end"], is_person, float(entity["score"]))
