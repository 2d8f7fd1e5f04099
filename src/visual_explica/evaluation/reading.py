"""Finds the answer in a model's reply by rule: strictly, as the paper does, and as a careful person would.

Exports for other harnesses carry a copy of this file, so it stays one file and imports only the standard library.

The private functions have three kinds of result: an answer, None if they found nothing, and `_UNSURE` if they found
a place where the reply answers but no single answer there.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

# The tags that reasoning models put around their thoughts.
_THOUGHT = r"(?:think(?:ing)?|thought|reasoning|analysis|scratchpad)"
_THOUGHT_OPENS = re.compile(
    rf"<(?:\w+:)?{_THOUGHT}>|\[think\]|\u25c1think\u25b7|<\|begin_of_thought\|>|<\|channel\|>analysis", re.IGNORECASE
)
_THOUGHT_CLOSES = re.compile(
    rf"</(?:\w+:)?{_THOUGHT}>|\[/think\]|\u25c1/think\u25b7|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>",
    re.IGNORECASE,
)
_STRICT_MARKER = re.compile(r"\banswer\W{0,3}:", re.IGNORECASE)

# Nouns for what the tasks ask for.
_ASKED = "relation(?:ship)?|word|rating|score|plausibility|order|era|dynasty|year|choice|option|guess|estimate|verdict"
# What follows a key in JSON: its closing quote, a colon and the value.
_JSON_VALUE = r"""["']\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|\[[^\]]*\]|[^,}\s]+)"""
# The keys that may hold the answer, in order of preference.
_JSON_KEYS = (r"(?:final[_ ]?)?ans(?:wer)?", f"{_ASKED}|result|label|prediction")
# \boxed{left}, <|begin_of_box|>left<|end_of_box|> or [[left]].
_BOX = re.compile(
    r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\})*)\}|<\|begin_of_box\|>(.*?)<\|end_of_box\|>|\[\[([^\[\]]*)\]\]"
)
_ANSWER_TAG = re.compile(r"<(/?)(?:final_?)?(?:answer|solution|result|output)>")
# Struck-out text, special tokens, tags, LaTeX, margins of error, Markdown and quotation marks.
_DECORATION = re.compile(
    r"~~.*?~~|<\|[^<>]*\|>|</?[a-z_]+ ?/?>|\[/?inst\]|\\(?:text|math)[a-z]*|\\[()\[\] ]|\u00b1 ?\d+"
    r"""|[*_`"$#{}\u201c\u201d\u00ab\u00bb\u300c\u300d\u3010\u3011]|(?<!\w)'|'(?!\w)"""
)
# "Final answer:" and the like, at the start of a sentence. What follows overrides earlier answers even if it is
# unreadable.
_ANNOUNCED = re.compile(
    r"(?:^|(?<=[.!?)]))\W*(?:(?:my|the|final|correct|best|revised|corrected) )*"
    r"(?:ans(?:wer)?|\u7b54\u6848) ?(?::|=| - |$)",
    re.MULTILINE,
)
# "The answer is", "I choose", "Wait," and the like, anywhere. What follows is ignored if it is unreadable.
_IN_PASSING = re.compile(
    r"\banswer(?: [a-z]+){0,4}? ?(?::|\b(?:is|would be|should be|must be|will be)\b:?)|\u7b54\u6848(?:\u662f|\u4e3a)?:?"
    r"|\b(?:i|we)(?:'d|'ll| would| will)? (?:choose|pick|select|go with|answer|say)\b:?"
    r"|\b(?:wait|actually|correction|on second thought|i meant?)\b[,:.!]*(?: no\b[,.]?)?"
)
# Sentences that state an answer without calling it one, such as "The relation is causal". See `Vocabulary.claims`.
_CLAIMS = (
    rf"\b(?:{_ASKED})(?: [^.:]{{0,60}}?)?(?: ?:| is\b:?| would be\b) ?(.*)",
    r"\b(?:rate|give|score) (?:it|this|that|the)(?: [^.\d]{0,40}?)? (\d.*)",
    r"^\W*(?:in )?(?:conclusion|overall)(?: \w+)?: (.*)",
    r"\b((?:picture |image |photo )?\w+) (?:fits|works|matches) best\b",
)
# Words that suppose or deny what comes after them.
_DOUBT = re.compile(
    r"\b(?:if|whether|unless|suppose|not|might|could|may|maybe|perhaps|possibly|either|initial\w*|tempt\w*)\b|n't\b"
    r"|\b(?:i thought|at first)\b"
)
_REFUSAL = re.compile(r"\W*(?:not|either|neither|both|unclear|uncertain|unknown|ambiguous|impossible)\b")
# An option that is also an everyday word, opening a sentence about something else: "First, let me look".
_ASIDE = re.compile(
    r"\W*(?:right now|(?:first|second|so|then|right), "
    r"(?:(?:i|we) (?!think|believe)|let\b|note\b|look\b|it(?: i|')s unclear))"
)
_HEADING = re.compile(r"(?:^|[.,;] )\W*([\w ]{1,20}): ", re.MULTILINE)
# One entry of an order that is written as a numbered list: "2. picture 4".
_LISTED_PICTURE = re.compile(r"\n\W*\d[.)] (?:picture|image|photo) (\d)\b(?: ?\([^()\n]*\))? *(?=\n|$)")
# What spoils an order when it comes next: one more number, or words that reverse it.
_LONGER_OR_REVERSED = re.compile(r"[, ]*\d|\W*(?:from )?(?:the )?(?:newest|latest|youngest)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# The parts of a date other than its year, and a thousands separator.
_DAY_AND_MONTH = re.compile(
    rf"(?:\b\d\d?,? )?\b{_MONTH}(?: \d\d?\b)?,? |(?<=\d{{4}})-\d\d-\d\d\b|(?<=\b\d),(?=\d{{3}}\b)"
)
_CONCLUSION = re.compile(r"\b(?:so|thus|therefore|hence|overall|final\w*|conclu\w+)\b")
# Words that may bring in a second answer.
_HEDGE = re.compile(
    r"\b(?:or|but|though|although|maybe|perhaps|possibly|alternatively|(?:could|might|may)(?: \w+)? be)\b"
)
# Punctuation and words at which an answer may end.
_BREAK = re.compile(
    r"[.,:;!](?= |$)|[(\u2014\u2013\u3002]| - | (?:because|since|as|given|due|based|which|but|though|although|or|and"
    r"|not|rather|instead"
    r"|is (?:also )?(?:possible|plausible|correct|the (?:correct |best |right )?(?:answer|fit)))\b"
)
# What may follow an answer that opens a line: nothing, or the start of its explanation.
_EXPLANATION = re.compile(r"\W*$|,? (?:because|since|as)\b| ?[(\u2014\u2013]| - |(?<!\d)\. ")
# Words before or after an answer that add nothing: "probably the left photo".
_FILLER = re.compile(
    r"^\W*?(?:(?:it is|it's|that is|i think|i believe|i'd say|probably|most likely|likely|clearly|definitely"
    r"|also|the|an?|option|word|event|photo(?:graph)?|picture|image|number|one on|on|in|from|year|circa|around|about"
    r"|approximately) +(?=\W*\w)|ca?\. ?)+"
    r"|(?:[ -](?:hand|side|one|photo(?:graph)?|picture|image|event|relation(?:ship)?))+\W*$|(?<=al)ly(?: \w+ed)?\W*$"
)
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
# An answer and a remark on it are short, and this limit bounds the work on a model that never ends its line.
_MAX_CHARACTERS = 300
# It is empty, so that `if answer` is false for it and `answer is not None` is true.
_UNSURE = ""


@dataclass(frozen=True)
class Vocabulary:
    """A vocabulary says what counts as an answer to a question.

    `names` maps each option to its other names. A number is from 1 to `highest`. `claims` are regular expressions
    for sentences that state an answer. Each has one group, which starts with the answer.
    """

    kind: Literal["option", "number", "order", "year"]
    names: Mapping[str, Collection[str]] = field(default_factory=dict)
    claims: Sequence[str] = ()
    highest: int = 10

    def match(self, phrase: str) -> str | None:
        """Returns the answer if the whole phrase is one, ignoring case and punctuation, and otherwise None."""
        if self.kind == "option":
            return self._match_option(phrase)
        if self.kind == "order":
            return self._match_order(phrase)
        if self.kind == "number":
            return self._match_number(phrase)
        return self._match_year(phrase)

    def _match_option(self, phrase: str) -> str | None:
        words = words_of(phrase)
        for option, other_names in self.names.items():
            if words == option or words in other_names:
                return option
        return None

    def _match_order(self, phrase: str) -> str | None:
        digits = re.sub("picture|image|photo| ", "", words_of(phrase))
        order = ",".join(digits)
        return order if order in self.names else None

    def _match_number(self, phrase: str) -> str | None:
        found = re.fullmatch(r"[^\w-]*([0-9]+(?:[.,][0-9]+)?)\W*", phrase)
        if not found:
            return None
        number = float(found[1].replace(",", "."))
        return f"{number:g}" if 1 <= number <= self.highest else None

    def _match_year(self, phrase: str) -> str | None:
        """A year before the common era is negative."""
        text = phrase.casefold().replace("\u2212", "-")
        text = re.sub(r"(?<=[a-z])\.", "", text)  # "b.c." becomes "bc".
        found = re.fullmatch(r"[^\w-]*(?:ad )?(-?[0-9]{1,5})(?:\.0)? ?(bce?|ce|ad)?\W*", text)
        if not found:
            return None
        year = int(found[1])
        if found[2] in ("bc", "bce"):
            year = -abs(year)
        return str(year)


def words_of(text: str) -> str:
    """Returns the words of a text in lower case, with one space between them and no punctuation."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def read_strictly(vocabulary: Vocabulary, reply: str) -> str | None:
    """Returns the answer by the paper's rule, or None if the reply does not follow it.

    The line after the last "Answer:", or else the last line, must be an answer and nothing more.
    """
    parts = _STRICT_MARKER.split(_without_thoughts(reply))
    has_marker = len(parts) > 1
    lines = _lines(parts[-1]) or [""]
    return vocabulary.match(lines[0] if has_marker else lines[-1])


def read_carefully(vocabulary: Vocabulary, reply: str, *, is_cut_off: bool = False) -> str | None:
    """Returns the last thing that the reply gives as its answer, or None if it gives none.

    A hedge, a list of options or a mere mention is not an answer. A reply that `is_cut_off` has an answer only if it
    marked one as such and then went on.
    """
    text = _without_thoughts(reply)
    if is_cut_off:
        text += " unfinished"  # The extra word keeps the very end of the reply from being read as a whole answer.
    text = _normalize(text)
    if vocabulary.kind == "order":
        text = _LISTED_PICTURE.sub(r" \1", text)  # Joins an order that has one picture to a line.

    marked = list(_marked_answers(vocabulary, text))
    if marked:
        last = max(marked, key=lambda found: found.position)
        return last.answer or None
    if is_cut_off:
        return None
    return _implied_answer(vocabulary, _lines(text)) or None


def _without_thoughts(reply: str) -> str:
    """Returns what follows the reply's last thought, or what precedes its first if nothing follows.

    A thought may lack its opening tag, which the chat template wrote. One that is never closed leaves no answer.
    """
    *closed_parts, after_thoughts = _THOUGHT_CLOSES.split(reply)
    if _THOUGHT_OPENS.search(after_thoughts):
        return ""
    if closed_parts and not _lines(after_thoughts):
        opening = _THOUGHT_OPENS.search(closed_parts[0])
        if opening:
            return closed_parts[0][: opening.start()]
    return after_thoughts


def _lines(text: str) -> list[str]:
    """Returns the lines that have a letter or a digit, stripped."""
    return [line.strip() for line in text.splitlines() if re.search(r"[^\W_]", line)]


def _normalize(reply: str) -> str:
    """Returns the reply in lower case and without markup. Whatever a format marks as the answer follows "answer:"."""
    text = unicodedata.normalize("NFKC", reply).casefold().replace("\u2019", "'")
    text = text.replace("\boxed", r"\boxed")  # Its "\b" may have been taken for an escaped backspace.
    text = re.sub(r"""["\u201c'`]answer:["\u201d'`]""", "", text)  # In quotes, it only repeats the question.
    text = _mark_json_answer(text)
    text = _ANSWER_TAG.sub(lambda tag: "\n" if tag[1] else "\nanswer: ", text)
    text = "\n".join(_mark_boxed_answer(line) for line in text.splitlines())
    text = _DECORATION.sub("", text.replace("final_answer", "answer"))
    return re.sub(r"[^\S\n]+", " ", text)


def _mark_json_answer(text: str) -> str:
    """If JSON holds the answer, returns "answer:" with the last such value, and then what follows the JSON."""
    for keys in _JSON_KEYS:
        fields = list(re.finditer(rf"""[{{,]\s*["'](?:{keys}){_JSON_VALUE}""", text))
        if fields:
            last = fields[-1]
            value = " ".join(last[1].split())
            rest = text[last.end() :]
            after_json = rest.rpartition("}")[2] if "}" in rest else ""
            return f"answer: {value}\n{after_json}"
    return text


def _mark_boxed_answer(line: str) -> str:
    """Unwraps the line's boxes, and puts "answer:" before the first unless its sentence is in doubt."""
    first_box = _BOX.search(line)
    if not first_box:
        return line
    before = line[: first_box.start()]
    sentence_so_far = re.split(r"[.!?] ", before)[-1]
    if not _DOUBT.search(sentence_so_far):
        line = f"{before}\nanswer: {line[first_box.start() :]}"
    return _BOX.sub(lambda box: box[box.lastindex or 0], line)


@dataclass(frozen=True)
class _MarkedAnswer:
    """An answer, or `_UNSURE`, with the position in the text at which its marker ends."""

    position: int
    answer: str


def _marked_answers(vocabulary: Vocabulary, text: str) -> Iterator[_MarkedAnswer]:
    """Yields what follows each marker such as "Answer:" or "I choose": the announced first, then those in passing."""
    for marker in (*_ANNOUNCED.finditer(text), *_IN_PASSING.finditer(text)):
        answer = _answer_after(vocabulary, text, marker)
        if answer is not None:
            yield _MarkedAnswer(marker.end(), answer)


def _answer_after(vocabulary: Vocabulary, text: str, marker: re.Match[str]) -> str | None:
    """Returns the answer that follows a marker, `_UNSURE`, or None if the marker is to be ignored."""
    after = text[marker.end() : marker.end() + 10 * _MAX_CHARACTERS]
    nearby_lines = _lines(after[: 2 * _MAX_CHARACTERS])
    line = nearby_lines[0] if nearby_lines else ""
    next_line = nearby_lines[1] if len(nearby_lines) > 1 else ""

    if _describes_each_option(vocabulary, after) or _ASIDE.match(line):
        answer = None
    elif re.match(r"\W*(?:or|alternatively)\b", next_line) or _phrase_as_answer(vocabulary, next_line):
        answer = _leading_answer(vocabulary, f"{line}; {next_line}")  # The next line may offer a second answer.
    else:
        answer = _leading_answer(vocabulary, line)
    is_refused = "answer" in marker[0] and _REFUSAL.match(line)

    if marker.re is _ANNOUNCED:
        claimed = None
        if line.startswith(("so, ", "then, ")):  # These options may only be opening a sentence that names another.
            claimed = _claimed_answer(vocabulary, [line])
        elif answer is None and not is_refused:
            claimed = _claimed_answer(vocabulary, _lines(after))
        return claimed or answer or _UNSURE

    if answer is None and not is_refused:
        return None
    if _is_in_doubt(text, marker.start()):
        return None
    return answer or _UNSURE


def _describes_each_option(vocabulary: Vocabulary, text: str) -> bool:
    """Returns whether the text starts with a numbered list, or with a list that has a heading for each option."""
    if re.match(r"\W*1[.)] .*\n\W*2[.)] ", text):
        return True
    first_heading = _HEADING.match(text.lstrip())
    if not first_heading or not _phrase_as_answer(vocabulary, first_heading[1]):
        return False
    options = {_phrase_as_answer(vocabulary, heading) for heading in _HEADING.findall(text)}
    return len(options - {None}) > 1


def _implied_answer(vocabulary: Vocabulary, lines: Sequence[str]) -> str | None:
    """Returns the answer of a reply that marks none: its last line, what it claims, or the word that it opens with."""
    if not lines:
        return None

    last = _phrase_as_answer(vocabulary, lines[-1])
    if last:
        previous = _phrase_as_answer(vocabulary, lines[-2]) if len(lines) > 1 else None
        is_list_of_options = previous not in (None, last)
        return None if is_list_of_options else last

    claimed = _claimed_answer(vocabulary, lines)
    if claimed is not None:
        return claimed

    opening = _opening_answer(vocabulary, lines[0]) or _opening_answer(vocabulary, lines[-1])
    if not opening:
        return None
    for line in lines:
        for sentence in re.split(r"(?<=[a-z][.!;]) ", line):
            other = _opening_answer(vocabulary, sentence)
            if other and other != opening:
                return None
    return opening


def _opening_answer(vocabulary: Vocabulary, line: str) -> str | None:
    """Returns the answer that opens the line, if at most its explanation follows.

    A heading, a list's number or "So, ..." does not count.
    """
    answer, end = _longest_answer_prefix(vocabulary, line)
    if not answer or not _EXPLANATION.match(line, end):
        return None
    names_a_picture = re.search(r"(?:photo|picture|image)(?: \w)?\W*$", line[:end])
    goes_on = len(line) > end + 1
    is_heading = line.endswith(":") or (names_a_picture and goes_on)
    if is_heading:
        return None
    return _leading_answer(vocabulary, line)


def _claimed_answer(vocabulary: Vocabulary, lines: Sequence[str]) -> str | None:
    """Returns the answer that the lines claim. Claims that differ give `_UNSURE`, unless the last is a conclusion."""
    claims = list(_find_claims(vocabulary, lines))
    if not claims:
        return None
    last_answer, last_sentence = claims[-1]
    all_agree = all(answer == last_answer for answer, _ in claims)
    if all_agree or _CONCLUSION.search(last_sentence):
        return last_answer
    return _UNSURE


def _find_claims(vocabulary: Vocabulary, lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields each claimed answer with its sentence, in order."""
    for line in lines:
        for sentence in re.split(r"(?<=\w\w\w[.!?]) ", line):
            for pattern in (*_CLAIMS, *vocabulary.claims):
                claim = re.search(pattern, sentence[:_MAX_CHARACTERS])
                if not claim or _is_in_doubt(sentence, claim.start(1)):
                    continue
                answer = _leading_answer(vocabulary, claim[1])
                if answer is not None:
                    yield answer, sentence


def _is_in_doubt(text: str, position: int) -> bool:
    """Returns whether the sentence at this position supposes, denies or asks."""
    before = text[max(0, position - _MAX_CHARACTERS) : position]
    after = text[position : position + _MAX_CHARACTERS]
    clause_so_far = re.split(r"[.!?;\n]|\b(?:but|so|therefore)\b", before)[-1]
    is_question = re.match(r"[^.!\n]*\?", after)
    return bool(_DOUBT.search(clause_so_far) or is_question)


def _leading_answer(vocabulary: Vocabulary, line: str) -> str | None:
    """Returns the answer that the line starts with, or `_UNSURE` if the line goes on to offer another."""
    line = line[:_MAX_CHARACTERS]
    answer, end = _longest_answer_prefix(vocabulary, line)
    if answer is None:
        lettered = re.match(r"\W*[a-e][.)] (.*)", line)  # As in "c) because".
        return _leading_answer(vocabulary, lettered[1]) if lettered else None

    rest = line[end:]
    if vocabulary.kind == "order" and _LONGER_OR_REVERSED.match(rest):
        return _UNSURE
    alternatives = _alternatives(vocabulary, rest)
    if alternatives - {answer}:
        return _UNSURE
    if not alternatives and re.match(r"\W*or\b", rest):  # It offers something else, which is unreadable.
        return _UNSURE
    return answer


def _alternatives(vocabulary: Vocabulary, rest: str) -> set[str]:
    """Returns the answers that the rest of a line offers: at its start, after a parenthesis, or after a hedge."""
    without_parentheses = re.sub(r"\([^()]*\)", "", rest)
    after_hedges = [rest[hedge.end() :] for hedge in _HEDGE.finditer(rest)]
    answers = set()
    for text in (rest, without_parentheses, *after_hedges):
        phrase = re.sub(r"^\W*(?:and |then (?=\w))?", "", text)
        answer, _ = _longest_answer_prefix(vocabulary, phrase)
        if answer is not None:
            answers.add(answer)
    return answers


def _longest_answer_prefix(vocabulary: Vocabulary, line: str) -> tuple[str | None, int]:
    """Finds the longest start of the line that is an answer and ends at a `_BREAK`. Returns the answer and that end."""
    line = line[:_MAX_CHARACTERS]
    breaks = [found.start() for found in _BREAK.finditer(line)]
    for end in (len(line), *reversed(breaks)):
        answer = _phrase_as_answer(vocabulary, line[:end])
        if answer:
            return answer, end
    return None, 0


def _phrase_as_answer(vocabulary: Vocabulary, phrase: str) -> str | None:
    """Returns the answer as `Vocabulary.match` does, but allows words around it that add nothing."""
    if phrase.endswith(":") or len(phrase) > _MAX_CHARACTERS:
        return None
    return vocabulary.match(phrase) or vocabulary.match(_without_filler(vocabulary, phrase))


def _without_filler(vocabulary: Vocabulary, phrase: str) -> str:
    """Strips the words that add nothing to an answer, and turns a number that is spelled out into digits."""
    bare = re.sub(r"^[-\u2022>] ", "", phrase.strip())  # A bullet.
    bare = re.sub(r"^\W*(?:event )?a (\w+) (?:event )?b\W*$", r"\1", bare)  # "a because b" becomes "because".
    bare = _FILLER.sub("", bare)
    if vocabulary.kind == "year":
        return _DAY_AND_MONTH.sub("", bare)
    if vocabulary.kind == "number":
        bare = re.sub(rf" ?(?:/|out of|of) ?(?:{vocabulary.highest}|ten)\W*$", "", bare)
    if vocabulary.kind == "order":
        # Linking words, LaTeX commands such as arrows, and dates in parentheses.
        bare = re.sub(r"\b(?:then|and|finally)\b|\\\w+|\(\D*\d{3,4}s?\)", "", bare)
    word = words_of(bare)
    if word in _NUMBER_WORDS:
        return str(_NUMBER_WORDS.index(word) + 1)
    return bare
