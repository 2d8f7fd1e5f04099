"""Asks a language model for a pair's scenes, and keeps out of them whatever would give a label away."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from visual_explica.core.files import digest
from visual_explica.evaluation.inquiries import Answer
from visual_explica.evaluation.reading.reply_text import final_text
from visual_explica.recipes.explica.pairs import Pair, Query, Scene
from visual_explica.recipes.explica.text.queries import is_sexual

# A small model copies a template that it is asked to fill in, so the format is shown by an example.
_EXAMPLE = {
    "cast": "a beekeeper in a white suit",
    "setting": "an orchard with beehives",
    "scenes": [
        {"moment": "A beekeeper lifts a honeycomb from a hive.", "keywords": ["lift", "honeycomb"], "visible": True},
        {"moment": "A beekeeper fills glass jars.", "keywords": ["fill", "jar", "honey"], "visible": True},
    ],
}
_PROMPT = """Plan two photographs. Each shows one of two events, with the same people in the same place.
The events are listed in no particular order.
Describe each photograph in one short sentence, in the present tense: only what a camera would see at that moment.
Do not mention the other event, time or order. Use no names, and no writing, signs or clocks.
Do not add anyone's race, religion or disability. If there is a person, and the events allow it, they are {looks}.
If no photograph could show an event, such as a wish or a thought, set its "visible" to false.

For example, for "A person harvested honey." and "A person bottled the honey." you would reply:
{example}

Now reply with only such JSON, for these two events:
Event 1: {first}
Event 2: {second}"""
_FROM_THE_EXAMPLE = "beekeeper|honeycomb|beehives"
_AGES = ("in their twenties", "in their thirties", "middle-aged", "elderly")
_COLORS = ("red", "blue", "green", "yellow", "orange", "purple", "brown")
_MAX_CHARACTERS = 300

# A scene may have these words only where a sentence has them. A list cannot be complete, so the lead can edit scenes.
_FORBIDDEN = {
    "speaks of order": r"before|after(?:wards?|math)?|then|earlier|later|because|already|previous\w*"
    r"|next(?! to)|finally|following|as a result|caus\w+"
    r"|about to|just(?= \w+ed\b)|having(?= \w+e[dn]\b)|event [12]",
    "asks for text": r"text|caption\w*|label\w*|(?:sign|banner|note|screen) (?:that )?(?:say|read)\w*|written|calendar",
    "adds a race, a religion or a disability": r"(?:black|white|brown) (?:m[ae]n|wom[ae]n|person|people|boy|girl)"
    r"|african|asian|caucasian|hispanic|latin[oa]|arab|indian|\w+.skinned|muslim|christian|jewish|hindu|sikh|buddhist"
    r"|hijab|turban|wheelchair|disabled|blind|deaf|amputee|autistic",
}


def writing_order(pair: Pair, seed: int) -> list[str]:
    """Returns the pair's sentences in an order that depends on neither the table's order nor the label."""
    return sorted(pair.sentences, key=lambda sentence: digest(seed, sentence, sorted(pair.sentences)))


def scene_prompt(pair: Pair, queries: Mapping[str, Query], seed: int) -> str:
    first, second = (queries[sentence].natural for sentence in writing_order(pair, seed))
    draw = int(digest(seed, "looks", sorted(pair.sentences))[:8], 16)
    looks = f"{_AGES[draw % len(_AGES)]} and dressed in {_COLORS[draw % len(_COLORS)]}"
    return _PROMPT.format(first=first, second=second, looks=looks, example=json.dumps(_EXAMPLE))


def read_scenes(reply: str, pair: Pair, queries: Mapping[str, Query], seed: int) -> dict[str, Scene]:
    """Returns each sentence's scene. A part that cannot be read or breaks a rule is left out, and the note says so."""
    sentences = writing_order(pair, seed)
    written = _first_object(reply)
    listed = written.get("scenes")
    if not isinstance(listed, list) or len(listed) != 2 or not all(isinstance(each, dict) for each in listed):
        return dict.fromkeys(sentences, Scene("", note="the model's reply could not be read as two scenes"))

    both = " ".join(sentences)
    shared = {name: _text(written.get(name)) for name in ("cast", "setting")}
    shared = {name: text for name, text in shared.items() if not _fault(text, both)}
    scenes = {}
    for sentence, other, own in zip(sentences, reversed(sentences), listed, strict=True):
        moment = _text(own.get("moment"))
        fault = _fault(moment, sentence) or _speaks_of(moment, queries[other], queries[sentence])
        if not moment:
            fault = "is missing"
        elif _text(listed[0].get("moment")) == _text(listed[1].get("moment")):
            fault = "is the same for both events"
        keywords = (
            own.get("keywords") if isinstance(own.get("keywords"), list) else _text(own.get("keywords")).split(",")
        )
        words = tuple(word for word in map(_text, keywords) if word and not _fault(word, sentence))
        scenes[sentence] = Scene(
            moment="" if fault else moment,
            cast=shared.get("cast", ""),
            setting=shared.get("setting", ""),
            keywords=() if fault else words,
            can_be_shown=str(own.get("visible")).casefold() not in ("false", "no") or bool(fault),
            note=f"the model's moment {fault}: {moment}".strip(": ") if fault else "",
        )
    return scenes


def has_object(answer: Answer) -> bool:
    """Says whether a reply holds a whole JSON object, which one that was cut off does not."""
    return bool(_first_object(answer.text))


def _first_object(reply: str) -> dict[str, Any]:
    """Returns the JSON object in a reply, which may have thoughts, prose or a code fence around it."""
    text = final_text(reply)
    with suppress(ValueError, RecursionError):
        found, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        return dict(found)
    return {}


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_text, value)))
    return " ".join(value.split())[:_MAX_CHARACTERS] if isinstance(value, str) else ""


def _fault(text: str, allowed_by: str) -> str | None:
    """Returns the rule that a text breaks with a word that `allowed_by` does not have itself."""
    if is_sexual(text):
        return "is sexual"
    if re.search(_FROM_THE_EXAMPLE, text.casefold()) and not re.search("bee|honey|hive", allowed_by.casefold()):
        return "copies the example"
    for fault, pattern in _FORBIDDEN.items():
        words = re.findall(rf"\b(?:{pattern})\b", text.casefold())
        if any(word not in allowed_by.casefold() for word in words):
            return fault
    return None


def _speaks_of(moment: str, other: Query, own: Query) -> str | None:
    """Notices the other event by its verb, as in "spilling". Its result, as in "spilled milk", may be seen."""
    if not other.keywords or other.keywords[0] in own.keywords:
        return None
    verb = other.keywords[0]
    stem = re.escape(verb.removesuffix("e"))
    is_verb = verb not in re.findall(r"\w+", other.natural.casefold())  # A noun stands there as it is.
    return (
        "speaks of the other event" if is_verb and re.search(rf"\b{stem}(?:\w?ing|e?s)\b", moment.casefold()) else None
    )
