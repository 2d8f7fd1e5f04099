"""Writes each sentence with its names masked, lemmatised, and as plain English without names."""

import re
from collections.abc import Callable, Container, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span, Token

from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.settings import TextConfig
from visual_explica.recipes.explica.text.names import ROLES, find_names, tag_names
from visual_explica.recipes.explica.text.spacy_pipelines import load_pipeline

PERSON = "[PERSON]"

# No picture is described by these lemmas.
_UNTELLING = frozenset("be have do get make go take want need start begin decide become try keep person thing".split())  # noqa: SIM905
_ONLY_ENGLISH = frozenset("the and his their with were are from they she it you to into out off up some 's".split())  # noqa: SIM905


def write_forms(sentences: Sequence[str], config: TextConfig) -> list[Query]:
    """Returns each sentence in all its forms, in the order given."""
    if config.language != "en":
        return [Query(sentence, sentence, sentence, sentence, is_english=False) for sentence in sentences]
    pipeline = load_pipeline(config.pipeline)
    dictionary = _dictionary(pipeline)
    docs = list(pipeline.pipe(sentences))
    tags = tag_names(docs, config.name_model) if config.name_model else None
    queries = []
    for doc, names in zip(docs, find_names(docs, tags), strict=True):
        if not _is_english(doc, dictionary):
            queries.append(Query(doc.text, doc.text, doc.text, doc.text, is_english=False))
            continue
        masks = dict.fromkeys(names, PERSON)
        query = Query(
            sentence=doc.text,
            masked=_rewrite(doc, masks, _as_written),
            lemmatized=_rewrite(doc, masks, _as_lemma),
            natural=_rewrite(doc, _descriptions(names), _as_written),
            keywords=_keywords(doc, names),
        )
        queries.append(query)
    return queries


def _is_english(doc: Doc, dictionary: Container[str]) -> bool:
    """Says whether a sentence has a sign of English grammar, and mostly English words apart from its names.

    A language identifier would err too often on sentences this short.
    """
    words = [token for token in doc if token.is_alpha]
    if not dictionary or any(token.lower_ in _ONLY_ENGLISH for token in doc):
        return True

    def is_known(token: Token) -> bool:
        spellings = (token.lower_, token.lemma_.lower(), re.sub(r"(?<=\w{4})(?:s|e?d|ing)$", "", token.lower_))
        return token.is_stop or any(spelling in dictionary for spelling in spellings)

    known = [token for token in words if is_known(token)]
    unknown = [token for token in words if token not in known and not token.is_title]
    has_grammar = any(token.pos_ in ("VERB", "AUX") or token.lemma_.lower() != token.lower_ for token in known)
    if len(known) == len(words):
        return True
    is_name_and_clause = not unknown and len(known) > 1
    return is_name_and_clause or (has_grammar and len(unknown) < len(known))


def _dictionary(pipeline: Language) -> set[str]:
    """Returns the English lemmas that the pipeline's lemmatizer knows. It is empty for a pipeline without them."""
    lemmatizer: Any = pipeline.get_pipe("lemmatizer") if pipeline.has_pipe("lemmatizer") else None
    lookups = getattr(lemmatizer, "lookups", None)
    index = lookups.get_table("lemma_index", {}) if lookups else {}
    return {lemma for lemmas in index.values() for lemma in lemmas}


def _keywords(doc: Doc, names: Sequence[Span]) -> tuple[str, ...]:
    """Returns the lemmas to search for: the verb, its object, the other nouns, and the rest, without names."""
    named = {token.i for name in names for token in name}

    def rank(token: Token) -> int:
        if token.pos_ == "VERB":
            return 0 if token.dep_ in ("ROOT", "xcomp") else 3
        if token.pos_ in ("NOUN", "PROPN"):
            return 1 if token.dep_ in ("dobj", "attr") else 2
        return 4

    words = [token for token in doc if token.pos_ in ("VERB", "NOUN", "PROPN", "ADJ") and token.i not in named]
    lemmas = [(token.lemma_ or token.text).lower() for token in sorted(words, key=rank)]
    return tuple(dict.fromkeys(lemma for lemma in lemmas if lemma not in _UNTELLING))


def _rewrite(doc: Doc, replacements: dict[Span, str], spell: Callable[[Token], str]) -> str:
    """Returns the sentence with the spans replaced. `spell` writes each other token, with the space after it."""
    words = [spell(token) for token in doc]
    for span, text in replacements.items():
        # The list keeps one entry for each token, so that the other spans' positions stay right.
        words[span.start] = text + span[-1].whitespace_
        for position in range(span.start + 1, span.end):
            words[position] = ""
    return "".join(words).strip()


def _as_written(token: Token) -> str:
    return token.text_with_ws


def _as_lemma(token: Token) -> str:
    lemma = token.lemma_ or token.text
    # "didn't" is two tokens with nothing between them. Their lemmas need a space, since "donot" is no word.
    is_attached = token.i > 0 and not token.nbor(-1).whitespace_
    if is_attached and token.pos_ in ("AUX", "PART") and lemma.isalpha():
        return f" {lemma}{token.whitespace_}"
    return f"{lemma}{token.whitespace_}"


def _descriptions(names: Sequence[Span]) -> dict[Span, str]:
    """Returns what English would say in place of the names, by the span to replace.

    Examples are "a person", "another person", "the person", "two people" and "an aunt".
    """
    descriptions: dict[Span, str] = {}
    mentioned: set[str] = set()
    for group in _group_coordinated(names):
        if len(group) > 1:
            span, text = _describe_group(group)
        else:
            span, text = _describe_person(group[0], mentioned)
        descriptions[span] = text.capitalize() if span[0].is_sent_start else text
        mentioned.update(name.text for name in group)
    return descriptions


def _describe_group(group: Sequence[Span]) -> tuple[Span, str]:
    """Returns the span of a list of names, such as "Tom and Anna", and the words to put in its place."""
    span = group[0].doc[group[0].start : group[-1].end]
    text = "two people" if len(group) == 2 else "several people"
    return span, text


def _describe_person(name: Span, mentioned: set[str]) -> tuple[Span, str]:
    """Returns the span to replace for one name, and the words to put in its place.

    `mentioned` has the names that came before it in the sentence.
    """
    if name.start > 0:
        previous = name.doc[name.start - 1]
        with_previous = name.doc[previous.i : name.end]
        if previous.lower_ in ROLES and previous.is_title:  # "Aunt Maria" becomes "an aunt".
            article = "an" if previous.lower_[0] in "aeiou" else "a"
            return with_previous, f"{article} {previous.lower_}"
        if previous.pos_ == "NOUN" and _is_in_apposition(previous, name):
            return with_previous, previous.text
    if name.text in mentioned:
        return name, "the person"
    if mentioned:
        return name, "another person"
    return name, "a person"


def _is_in_apposition(noun: Token, name: Span) -> bool:
    """Returns whether the name only says who the noun is, as in "her friend Maria", where the noun is enough."""
    name_depends_on_noun = name.root.dep_ == "appos" and name.root.head == noun
    noun_depends_on_name = noun.dep_ == "compound" and noun.head in name
    return name_depends_on_noun or noun_depends_on_name


def _group_coordinated(names: Sequence[Span]) -> list[list[Span]]:
    """Groups the names that form one list, such as "Tom, Anna and Maria". Any other name is a group of one."""
    groups: list[list[Span]] = []
    for name in names:
        if groups and _are_coordinated(groups[-1][-1], name):
            groups[-1].append(name)
        else:
            groups.append([name])
    return groups


def _are_coordinated(first: Span, second: Span) -> bool:
    between = second.doc[first.end : second.start].text
    return first.root in second.root.conjuncts and between in ("and", ",", ", and")
