"""Reads a model's reply by rule: strictly, as the paper does, and as a careful person would.

It imports the standard library alone, because exports for other harnesses carry a copy.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

_THOUGHT = r"(?:think(?:ing)?|thought|reasoning|analysis|scratchpad)"
_THOUGHT_OPENS = re.compile(
    rf"<(?:\w+:)?{_THOUGHT}>|\[think\]|\u25c1think\u25b7|<\|begin_of_thought\|>|<\|channel\|>analysis", re.IGNORECASE
)
_THOUGHT_CLOSES = re.compile(
    rf"</(?:\w+:)?{_THOUGHT}>|\[/think\]|\u25c1/think\u25b7|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>",
    re.IGNORECASE,
)
_STRICT_MARKER = re.compile(r"\banswer\W{0,3}:", re.IGNORECASE)

_ASKED = "relation(?:ship)?|word|rating|score|plausibility|order|era|dynasty|year|choice|option|guess|estimate|verdict"
_JSON_VALUE = r"""["']\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|\[[^\]]*\]|[^,}\s]+)"""
_JSON_KEYS = (r"(?:final[_ ]?)?ans(?:wer)?", f"{_ASKED}|result|label|prediction")
_BOX = re.compile(
    r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\})*)\}|<\|begin_of_box\|>(.*?)<\|end_of_box\|>|\[\[([^\[\]]*)\]\]"
)
_ANSWER_TAG = re.compile(r"<(/?)(?:final_?)?(?:answer|solution|result|output)>")
_DECORATION = re.compile(
    r"~~.*?~~|<\|[^<>]*\|>|</?[a-z_]+ ?/?>|\[/?inst\]|\\(?:text|math)[a-z]*|\\[()\[\] ]|\u00b1 ?\d+"
    r"""|[*_`"$#{}\u201c\u201d\u00ab\u00bb\u300c\u300d\u3010\u3011]|(?<!\w)'|'(?!\w)"""
)
# An answer that is announced at the start of a sentence stands even if it is unreadable. One in passing does not.
_ANNOUNCED = re.compile(
    r"(?:^|(?<=[.!?)]))\W*(?:(?:my|the|final|correct|best|revised|corrected) )*"
    r"(?:ans(?:wer)?|\u7b54\u6848) ?(?::|=| - |$)",
    re.MULTILINE,
)
_IN_PASSING = re.compile(
    r"\banswer(?: [a-z]+){0,4}? ?(?::|\b(?:is|would be|should be|must be|will be)\b:?)|\u7b54\u6848(?:\u662f|\u4e3a)?:?"
    r"|\b(?:i|we)(?:'d|'ll| would| will)? (?:choose|pick|select|go with|answer|say)\b:?"
    r"|\b(?:wait|actually|correction|on second thought|i meant?)\b[,:.!]*(?: no\b[,.]?)?"
)
_CLAIMS = (
    rf"\b(?:{_ASKED})(?: [^.:]{{0,60}}?)?(?: ?:| is\b:?| would be\b) ?(.*)",
    r"\b(?:rate|give|score) (?:it|this|that|the)(?: [^.\d]{0,40}?)? (\d.*)",
    r"^\W*(?:in )?(?:conclusion|overall)(?: \w+)?: (.*)",
    r"\b((?:picture |image |photo )?\w+) (?:fits|works|matches) best\b",
)
_DOUBT = re.compile(
    r"\b(?:if|whether|unless|suppose|not|might|could|may|maybe|perhaps|possibly|either|initial\w*|tempt\w*)\b|n't\b"
    r"|\b(?:i thought|at first)\b"
)
_REFUSAL = re.compile(r"\W*(?:not|either|neither|both|unclear|uncertain|unknown|ambiguous|impossible)\b")
# Options that are everyday words, as they open a sentence about something else.
_ASIDE = re.compile(
    r"\W*(?:right now|(?:first|second|so|then|right), "
    r"(?:(?:i|we) (?!think|believe)|let\b|note\b|look\b|it(?: i|')s unclear))"
)
_HEADING = re.compile(r"(?:^|[.,;] )\W*([\w ]{1,20}): ", re.MULTILINE)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY_AND_MONTH = re.compile(
    rf"(?:\b\d\d?,? )?\b{_MONTH}(?: \d\d?\b)?,? |(?<=\d{{4}})-\d\d-\d\d\b|(?<=\b\d),(?=\d{{3}}\b)"
)
_CONCLUSION = re.compile(r"\b(?:so|thus|therefore|hence|overall|final\w*|conclu\w+)\b")
_HEDGE = re.compile(
    r"\b(?:or|but|though|although|maybe|perhaps|possibly|alternatively|(?:could|might|may)(?: \w+)? be)\b"
)
_BREAK = re.compile(
    r"[.,:;!](?= |$)|[(\u2014\u2013\u3002]| - | (?:because|since|as|given|due|based|which|but|though|although|or|and"
    r"|not|rather|instead"
    r"|is (?:also )?(?:possible|plausible|correct|the (?:correct |best |right )?(?:answer|fit)))\b"
)
_EXPLANATION = re.compile(r"\W*$|,? (?:because|since|as)\b| ?[(\u2014\u2013]| - |(?<!\d)\. ")
_FILLER = re.compile(
    r"^\W*?(?:(?:it is|it's|that is|i think|i believe|i'd say|probably|most likely|likely|clearly|definitely"
    r"|also|the|an?|option|word|event|photo(?:graph)?|picture|image|number|one on|on|in|from|year|circa|around|about"
    r"|approximately) +(?=\W*\w)|ca?\. ?)+"
    r"|(?:[ -](?:hand|side|one|photo(?:graph)?|picture|image|event|relation(?:ship)?))+\W*$|(?<=al)ly(?: \w+ed)?\W*$"
)
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
# An answer and its aside are short, and this bounds the work on a model that never ends its line.
_LONGEST = 300
_UNSURE = ""


@dataclass(frozen=True)
class Vocabulary:
    """What can be answered. `names` has the options, each with its other names. A number is from 1 to `highest`.

    `claims` are patterns for sentences that state an answer, which is at the start of their one group.
    """

    kind: Literal["option", "number", "order", "year"]
    names: Mapping[str, Collection[str]] = field(default_factory=dict)
    claims: Sequence[str] = ()
    highest: int = 10

    def match(self, phrase: str) -> str | None:
        """The answer that the whole phrase is, case and punctuation aside."""
        words = words_of(phrase)
        if self.kind == "option":
            return next((option for option, names in self.names.items() if words == option or words in names), None)
        if self.kind == "order":
            order = ",".join(re.sub("picture|image|photo| ", "", words))
            return order if order in self.names else None
        if self.kind == "number":
            found = re.fullmatch(r"[^\w-]*([0-9]+(?:[.,][0-9]+)?)\W*", phrase)
            return f"{n:g}" if found and 1 <= (n := float(found[1].replace(",", "."))) <= self.highest else None
        plain = re.sub(r"(?<=[a-z])\.", "", phrase.casefold().replace("\u2212", "-"))
        found = re.fullmatch(r"[^\w-]*(?:ad )?(-?[0-9]{1,5})(?:\.0)? ?(bce?|ce|ad)?\W*", plain)
        return str(-abs(int(found[1])) if found[2] in ("bc", "bce") else int(found[1])) if found else None


def words_of(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def read_strictly(vocabulary: Vocabulary, reply: str) -> str | None:
    """The line after the last "Answer:", or else the last line, must be an answer and nothing more."""
    *before, tail = _STRICT_MARKER.split(_without_thoughts(reply))
    lines = _lines(tail) or [""]
    return vocabulary.match(lines[0] if before else lines[-1])


def read_carefully(vocabulary: Vocabulary, reply: str, *, is_cut_off: bool = False) -> str | None:
    """The last answer that is given as one. A hedge, a list of options or a mere mention is none.

    A reply that `is_cut_off` has one only if it announced it and went on.
    """
    text = _plain(_without_thoughts(reply) + " unfinished" * is_cut_off)
    if vocabulary.kind == "order":  # One picture to a line.
        text = re.sub(r"\n\W*\d[.)] (?:picture|image|photo) (\d)\b(?: ?\([^()\n]*\))? *(?=\n|$)", r" \1", text)
    given = list(_given_answers(vocabulary, text))
    if given or is_cut_off:
        return max(given, key=lambda each: each[0], default=(0, _UNSURE))[1] or None
    return _implied_answer(vocabulary, _lines(text)) or None


def _without_thoughts(reply: str) -> str:
    """A chat template may have opened the thought, and one that is never closed leaves no answer."""
    *thoughts, last = _THOUGHT_CLOSES.split(reply)
    if _THOUGHT_OPENS.search(last):
        return ""
    before = _THOUGHT_OPENS.split(thoughts[0]) if thoughts else []
    return before[0] if len(before) > 1 and not _lines(last) else last


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if re.search(r"[^\W_]", line)]


def _plain(reply: str) -> str:
    """In lower case and without markup. Whatever a format marks as the answer follows "answer:"."""
    text = unicodedata.normalize("NFKC", reply).casefold().replace("\u2019", "'").replace("\boxed", r"\boxed")
    text = re.sub(r"""["\u201c'`]answer:["\u201d'`]""", "", text)  # The question, repeated.
    for keys in _JSON_KEYS:
        if fields := list(re.finditer(rf"""[{{,]\s*["'](?:{keys}){_JSON_VALUE}""", text)):
            after = text[fields[-1].end() :].rpartition("}")[2] if "}" in text[fields[-1].end() :] else ""
            text = f"answer: {' '.join(fields[-1][1].split())}\n{after}"
            break
    lines = []
    for line in _ANSWER_TAG.sub(lambda tag: "\n" if tag[1] else "\nanswer: ", text).splitlines():
        start = box.start() if (box := _BOX.search(line)) else len(line)
        is_announced = box and not _DOUBT.search(re.split(r"[.!?] ", line[:start])[-1])
        line = f"{line[:start]}\nanswer: {line[start:]}" if is_announced else line
        lines.append(_BOX.sub(lambda each: each[each.lastindex or 0], line))
    return re.sub(r"[^\S\n]+", " ", _DECORATION.sub("", "\n".join(lines).replace("final_answer", "answer")))


def _given_answers(vocabulary: Vocabulary, text: str) -> Iterator[tuple[int, str]]:
    """Each with where it stands."""
    for marker in (*_ANNOUNCED.finditer(text), *_IN_PASSING.finditer(text)):
        line, following, *_ = (*_lines(text[marker.end() : marker.end() + 2 * _LONGEST]), "", "")
        is_continued = re.match(r"\W*(?:or|alternatively)\b", following) or _whole(vocabulary, following)
        answer = _leading(vocabulary, f"{line}; {following}" if is_continued else line)
        is_refused = "answer" in marker[0] and _REFUSAL.match(line)
        if _describes_each(vocabulary, after := text[marker.end() :][: 10 * _LONGEST]) or _ASIDE.match(line):
            answer = None
        if marker.re is _ANNOUNCED:
            said = (
                [line] if line.startswith(("so, ", "then, ")) else _lines(after) * (answer is None and not is_refused)
            )
            claimed = _claimed(vocabulary, said)
            yield marker.end(), claimed or answer or _UNSURE
        elif (answer is not None or is_refused) and not _is_in_doubt(text, marker.start()):
            yield marker.end(), answer or _UNSURE


def _describes_each(vocabulary: Vocabulary, text: str) -> bool:
    """Whether it opens a numbered list, or one with a heading for each option."""
    if re.match(r"\W*1[.)] .*\n\W*2[.)] ", text):
        return True
    first = _HEADING.match(text.lstrip())
    headings = {_whole(vocabulary, each) for each in _HEADING.findall(text)} - {None}
    return bool(first and _whole(vocabulary, first[1]) and len(headings) > 1)


def _implied_answer(vocabulary: Vocabulary, lines: Sequence[str]) -> str | None:
    """Of a reply that announces none: its last line, what it claims, or the word that it opens with."""
    if not lines:
        return None
    if last := _whole(vocabulary, lines[-1]):
        return last if len(lines) < 2 or _whole(vocabulary, lines[-2]) in (None, last) else None
    if (claimed := _claimed(vocabulary, lines)) is not None:
        return claimed
    sentences = [sentence for line in lines for sentence in re.split(r"(?<=[a-z][.!;]) ", line)]
    openings = {answer for each in sentences if (answer := _opening(vocabulary, each))}
    first = _opening(vocabulary, lines[0]) or (len(lines) > 1 and _opening(vocabulary, lines[-1]))
    return first if first and openings <= {first} else None


def _opening(vocabulary: Vocabulary, line: str) -> str | None:
    """An answer that its explanation follows, as opposed to a heading, a list's number or "So, ..."."""
    answer, end = _head(vocabulary, line)
    is_heading = line.endswith(":") or (
        re.search(r"(?:photo|picture|image)(?: \w)?\W*$", line[:end]) and line[end:][1:]
    )
    return _leading(vocabulary, line) if answer and _EXPLANATION.match(line, end) and not is_heading else None


def _claimed(vocabulary: Vocabulary, lines: Sequence[str]) -> str | None:
    """Claims that differ are no answer, unless the last is a conclusion."""
    claims = [
        (answer, sentence)
        for line in lines
        for sentence in re.split(r"(?<=\w\w\w[.!?]) ", line)
        for pattern in (*_CLAIMS, *vocabulary.claims)
        if (found := re.search(pattern, sentence[:_LONGEST])) and not _is_in_doubt(sentence, found.start(1))
        if (answer := _leading(vocabulary, found[1])) is not None
    ]
    if not claims:
        return None
    return claims[-1][0] if len({answer for answer, _ in claims}) == 1 or _CONCLUSION.search(claims[-1][1]) else _UNSURE


def _is_in_doubt(text: str, position: int) -> bool:
    """Whether the sentence there supposes, denies or asks."""
    before = re.split(r"[.!?;\n]|\b(?:but|so|therefore)\b", text[max(0, position - _LONGEST) : position])[-1]
    return bool(_DOUBT.search(before) or re.match(r"[^.!\n]*\?", text[position : position + _LONGEST]))


def _leading(vocabulary: Vocabulary, line: str) -> str | None:
    """The answer that the line starts with, or `_UNSURE` if it goes on to offer another."""
    answer, end = _head(vocabulary, line := line[:_LONGEST])
    if answer is None:
        lettered = re.match(r"\W*[a-e][.)] (.*)", line)
        return _leading(vocabulary, lettered[1]) if lettered else None
    rest = line[end:]
    if vocabulary.kind == "order" and re.match(r"[, ]*\d|\W*(?:from )?(?:the )?(?:newest|latest|youngest)", rest):
        return _UNSURE
    starts = [rest, re.sub(r"\([^()]*\)", "", rest), *(rest[hedge.end() :] for hedge in _HEDGE.finditer(rest))]
    rivals = {_head(vocabulary, re.sub(r"^\W*(?:and |then (?=\w))?", "", each))[0] for each in starts} - {None}
    is_open = re.match(r"\W*or\b", rest) and not rivals
    return _UNSURE if is_open or rivals - {answer} else answer


def _head(vocabulary: Vocabulary, line: str) -> tuple[str | None, int]:
    """The longest start of the line that is an answer and ends at a break, and where it ends."""
    line = line[:_LONGEST]
    for end in (len(line), *(each.start() for each in reversed(list(_BREAK.finditer(line))))):
        if answer := _whole(vocabulary, line[:end]):
            return answer, end
    return None, 0


def _whole(vocabulary: Vocabulary, phrase: str) -> str | None:
    """As `Vocabulary.match`, with words around it that add nothing."""
    if phrase.endswith(":") or len(phrase) > _LONGEST:
        return None
    bare = re.sub(r"^\W*(?:event )?a (\w+) (?:event )?b\W*$", r"\1", re.sub(r"^[-\u2022>] ", "", phrase.strip()))
    bare = _FILLER.sub("", bare)
    bare = (
        re.sub(rf" ?(?:/|out of|of) ?(?:{vocabulary.highest}|ten)\W*$", "", bare)
        if vocabulary.kind == "number"
        else bare
    )
    bare = re.sub(r"\b(?:then|and|finally)\b|\\\w+|\(\D*\d{3,4}s?\)", "", bare) if vocabulary.kind == "order" else bare
    bare = _DAY_AND_MONTH.sub("", bare) if vocabulary.kind == "year" else bare
    if (word := words_of(bare)) in _NUMBER_WORDS and vocabulary.kind != "year":
        bare = str(_NUMBER_WORDS.index(word) + 1)
    return vocabulary.match(phrase) or vocabulary.match(bare)
