"""Writes each sentence with its names masked, lemmatised, and as plain English without names."""

from collections.abc import Callable, Sequence

from spacy.tokens import Doc, Span, Token

from visual_explica.recipes.explica.pairs import Query
from visual_explica.recipes.explica.settings import TextConfig
from visual_explica.recipes.explica.text.names import ROLES, find_names, tag_names
from visual_explica.recipes.explica.text.spacy_pipelines import load_pipeline

PERSON = "[PERSON]"


def write_forms(sentences: Sequence[str], config: TextConfig) -> list[Query]:
    docs = list(load_pipeline(config.pipeline).pipe(sentences))
    tags = tag_names(sentences, config.name_model) if config.name_model else None
    return [
        Query(
            sentence=doc.text,
            masked=_rewrite(doc, dict.fromkeys(names, PERSON), lambda token: token.text_with_ws),
            lemmatized=_rewrite(doc, dict.fromkeys(names, PERSON), _lemma),
            natural=_rewrite(doc, _descriptions(names), lambda token: token.text_with_ws),
        )
        for doc, names in zip(docs, find_names(docs, tags), strict=True)
    ]


def _rewrite(doc: Doc, replacements: dict[Span, str], spell: Callable[[Token], str]) -> str:
    words = [spell(token) for token in doc]
    for span, text in replacements.items():
        words[span.start : span.end] = [text + span[-1].whitespace_] + [""] * (len(span) - 1)
    return "".join(words).strip()


def _lemma(token: Token) -> str:
    lemma = token.lemma_ or token.text
    # "didn't" is two tokens with nothing between them, and "donot" is no word.
    is_contracted = token.i > 0 and not token.nbor(-1).whitespace_ and token.pos_ in ("AUX", "PART") and lemma.isalpha()
    return " " * is_contracted + lemma + token.whitespace_


def _descriptions(names: Sequence[Span]) -> dict[Span, str]:
    """What English would say instead: "a person", "another person", "the person", "two people", "an aunt"."""
    descriptions: dict[Span, str] = {}
    seen: set[str] = set()
    for group in _coordinated(names):
        doc, span = group[0].doc, group[0].doc[group[0].start : group[-1].end]
        before = doc[span.start - 1] if span.start else None
        if len(group) > 1:
            text = "two people" if len(group) == 2 else "several people"
        elif before is not None and before.lower_ in ROLES and before.is_title:
            span, text = doc[before.i : span.end], f"{'an' if before.lower_[0] in 'aeiou' else 'a'} {before.lower_}"
        elif before is not None and before.pos_ == "NOUN" and _is_in_apposition(before, span):
            span, text = doc[before.i : span.end], before.text
        else:
            text = "the person" if span.text in seen else "another person" if seen else "a person"
        descriptions[span] = text.capitalize() if span[0].is_sent_start else text
        seen.update(name.text for name in group)
    return descriptions


def _is_in_apposition(noun: Token, name: Span) -> bool:
    """As in "her friend Maria", where the noun says enough."""
    return (name.root.dep_ == "appos" and name.root.head == noun) or (noun.dep_ == "compound" and noun.head in name)


def _coordinated(names: Sequence[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    for name in names:
        last = groups[-1][-1] if groups else None
        if last and last.root in name.root.conjuncts and name.doc[last.end : name.start].text in ("and", ",", ", and"):
            groups[-1].append(name)
        else:
            groups.append([name])
    return groups
