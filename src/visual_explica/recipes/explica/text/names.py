"""Finds people's names by weighing a name tagger, spaCy's entities, the parse and the rest of the file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spacy.tokens import Doc, Span, Token

from visual_explica.core.models import choose_device, loading
from visual_explica.core.progress import track

# Capitalised when used in place of a name, but they say what a picture should show.
ROLES = frozenset(
    """mom mum mommy mummy mama mamma mother dad daddy papa father grandma granny gran nana nan nanny grandmother
    grandpa granddad grandad grandfather aunt auntie aunty uncle cousin brother sister baby doctor nurse professor
    teacher coach captain officer chef president king queen prince princess god""".split()  # noqa: SIM905
)
_HONORIFICS = frozenset(("mr", "mrs", "ms", "miss", "dr", "prof", "sir"))
_PARTICLES = frozenset(("al", "bin", "bint", "da", "de", "del", "della", "den", "der", "di", "dos", "du", "el", "ibn",
                        "la", "le", "ter", "van", "von"))  # fmt: skip
_EPONYMS = frozenset(("disease", "syndrome", "law", "theorem"))
_PLACE_OR_TIME_PREPOSITIONS = frozenset(
    ("in", "into", "at", "on", "to", "from", "near", "across", "through", "around", "during", "until", "since")
)
_PARTICIPANTS = frozenset(("nsubj", "nsubjpass", "dobj", "dative", "poss", "pobj", "conj", "appos", "attr", "ROOT"))
_GENDERED = frozenset(("his", "her", "himself", "herself", "he", "she"))
# The tagger gives well-known places and brands 0.9 or more, and its guesses at unfamiliar names less.
_SURE = 0.8
_BATCH = 32


@dataclass(frozen=True)
class Tag:
    """What the name tagger says of the characters from `start` to `end`."""

    start: int
    end: int
    is_person: bool
    score: float


def find_names(docs: Sequence[Doc], tags: Sequence[Sequence[Tag]] | None) -> list[list[Span]]:
    """Each sentence's names, without their possessive endings. Without `tags`, spaCy's entities stand in."""
    tags = [_entity_tags(doc) for doc in docs] if tags is None else tags
    candidates = [list(_candidates(doc, doc_tags)) for doc, doc_tags in zip(docs, tags, strict=True)]
    evident = [
        [span for span in spans if _is_name(span, doc_tags)] for spans, doc_tags in zip(candidates, tags, strict=True)
    ]
    known = {span.text for spans in evident for span in spans}
    return [
        [span for span in spans if span in names or _is_name_by_association(span, names, known)]
        for spans, names in zip(candidates, evident, strict=True)
    ]


def _entity_tags(doc: Doc) -> list[Tag]:
    return [Tag(entity.start_char, entity.end_char, entity.label_ == "PERSON", _SURE) for entity in doc.ents]


def _candidates(doc: Doc, tags: Sequence[Tag]) -> Iterator[Span]:
    """Runs of capitalised words, joined across hyphens and particles such as "van der"."""
    start = 0
    while start < len(doc):
        if not _can_start_name(doc[start], tags):
            start += 1
            continue
        end = start + 1
        while (longer := _extend(doc, end)) > end:
            end = longer
        span = doc[start:end]
        if not _is_thing(span):
            yield span
        start = end


def _can_start_name(token: Token, tags: Sequence[Tag]) -> bool:
    if not token.text[0].isupper() or token.lower_ in ROLES or token.text == "I":
        return False
    if token.lower_.rstrip(".") in _HONORIFICS or token.pos_ == "PROPN" or _tag(token.idx, tags):
        return True
    # Any word is capitalised at the start of a sentence.
    return not token.is_sent_start or (token.pos_ == "NOUN" and not _joins_next(token))


def _joins_next(token: Token) -> bool:
    return token.i + 1 < len(token.doc) and token.nbor().text[0].isupper()


def _extend(doc: Doc, end: int) -> int:
    """Where the run ends with its next part, or `end` if it has none."""
    at = end
    if at + 1 < len(doc) and doc[at].text == "-" and not (doc[at - 1].whitespace_ or doc[at].whitespace_):
        return at + 2
    if doc[at - 1].lower_ in _HONORIFICS and at < len(doc) and doc[at].text == ".":
        at += 1
    while at < len(doc) and (doc[at].text in _PARTICLES or (at > end and doc[at].text == "-")):
        at += 1
    if at == len(doc) or not doc[at].text[0].isupper() or doc[at].text == "I" or doc[at].lower_ in ROLES:
        return end
    # In "gave Tom Anna's book" and "met Tom Monday", the neighbours are two things.
    apart = doc[end - 1].dep_ == "dative" or (doc[at].dep_ == "npadvmod" and doc[at].ent_type_ == "DATE")
    return end if apart else at + 1


def _is_thing(span: Span) -> bool:
    """As in "a Mercedes", "Parkinson's disease" and "New Year's Eve"."""
    before = span.doc[span.start - 1] if span.start else None
    is_determined = before is not None and (before.lower_ in ("a", "an", "the") or before.tag_ == "POS")
    return is_determined or (span.root.dep_ == "poss" and span.root.head.lower_ in _EPONYMS)


def _is_name(span: Span, tags: Sequence[Tag]) -> bool:
    span_tags = [tag for token in span if (tag := _tag(token.idx, tags))]
    if any(tag.is_person for tag in span_tags) or (len(span) > 1 and span[0].lower_.rstrip(".") in _HONORIFICS):
        return True
    if not _is_participant(span):
        return False
    if _is_referred_to_by_gender(span) and (span.root.pos_ == "PROPN" or span.root.ent_type_):
        return True
    if span.root.pos_ != "PROPN":
        return False
    # Well-known places and brands have a word vector, so a proper noun without one is most likely a rare name.
    unfamiliar = bool(span.vocab.vectors.size) and not any(token.has_vector for token in span)
    doubted = bool(span_tags) and all(tag.score < _SURE for tag in span_tags)
    return unfamiliar or (doubted and span.root.ent_type_ in ("PERSON", ""))


def _is_name_by_association(span: Span, names: Sequence[Span], known: set[str]) -> bool:
    """It is a name elsewhere in the file, or is joined to one by "and", and is not used as a place or a month."""
    joined = any(name.root in span.root.conjuncts for name in names) and span.root.pos_ == "PROPN"
    return (span.text in known or joined) and _is_participant(span)


def _is_participant(span: Span) -> bool:
    word = span.root
    while word.dep_ == "conj" and word.head.pos_ in ("PROPN", "NOUN"):
        word = word.head
    if word.dep_ == "pobj" and word.head.lower_ in _PLACE_OR_TIME_PREPOSITIONS:
        return False
    if word.dep_ == "compound":  # A subject whose verb the parser took for a noun, as in "Dawn waters plants".
        return span.start == 0
    return word.dep_ in _PARTICIPANTS and word.pos_ != "AUX"


def _is_referred_to_by_gender(span: Span) -> bool:
    """It is the subject, and the next noun or pronoun is "her", "himself" or the like."""
    later = (token for token in span.doc[span.end :] if token.pos_ in ("NOUN", "PROPN", "PRON"))
    following = next(later, None)
    is_owner = following is not None and following.lower_ in _GENDERED and following.tag_ == "PRP$"
    is_subject = following is not None and following.lower_ in _GENDERED - {"her", "his"}
    return span.root.dep_ == "nsubj" and (is_owner or is_subject)


def _tag(position: int, tags: Sequence[Tag]) -> Tag | None:
    return next((tag for tag in tags if tag.start <= position < tag.end), None)


def tag_names(sentences: Sequence[str], model: str) -> list[list[Tag]]:
    """With a transformers token classifier, which knows far more names than spaCy's own pipelines."""
    from transformers import pipeline

    device = choose_device("auto")
    with loading(model):
        tagger = pipeline("token-classification", model=model, aggregation_strategy="first", device=device)
    return [
        [
            Tag(found["start"], found["end"], found["entity_group"] in ("PER", "PERSON"), float(found["score"]))
            for found in entities
        ]
        for start in track(range(0, len(sentences), _BATCH), "Finding names (batches)")
        for entities in tagger(list(sentences[start : start + _BATCH]), batch_size=_BATCH)
    ]
