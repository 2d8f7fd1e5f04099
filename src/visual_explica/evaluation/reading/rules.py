"""Finds the answer in a model's reply by rule: strictly, as the paper does, and as a careful person would.

The private functions have three kinds of result: an answer, None if they found nothing, and `_UNSURE` if they found
a place where the reply answers but no single answer there.
"""

import re
from collections.abc import Iterator, Sequence

from visual_explica.evaluation.reading.orders import tidy_orders
from visual_explica.evaluation.reading.reply_text import ASKED, DOUBT, final_text, lines_of, normalize
from visual_explica.evaluation.reading.vocabulary import Vocabulary, words_of

_STRICT_MARKER = re.compile(r"\banswer\W{0,3}:", re.IGNORECASE)

# "Final answer:" and the like, at the start of a sentence. What follows overrides earlier answers even if it is
# unreadable.
_ANNOUNCED = re.compile(
    r"(?:^|(?<=[.!?)]))\W{0,40}(?:(?:my|the|final|correct|best|revised|corrected) ){0,4}"
    r"(?:ans(?:wer)?|\u7b54\u6848) ?(?::|=| - |$)",
    re.MULTILINE,
)
# "The answer is", "I choose", "Wait," and the like, anywhere. What follows is ignored if it is unreadable.
_IN_PASSING = re.compile(
    r"\banswer(?: [a-z]+){0,4}? ?(?::|\b(?:is|would be|should be|must be|will be)\b:?)|\u7b54\u6848(?:\u662f|\u4e3a)?:?"
    r"|\b(?:i|we)(?:'d|'ll| would| will)? (?:choose|pick|select|go with|answer|say|estimate|guess|date it to)\b:?"
    r"|\b(?:wait|actually|correction|on second thoughts?|on reflection|i meant?)\b[,:.!]*(?: no\b[,.]?)?"
)
# A reply that opens with an answer and then has this may have changed its mind in words that cannot be read.
_SECOND_THOUGHT = re.compile(r"(?:^|[.!?] )\W*(?:wait|actually|correction|on second thoughts?|on reflection|no)[,:.!]")
_SAY_SO = re.compile(r"say so\b")
# "I cannot tell", but not "I cannot tell the exact year".
_DECLINING = re.compile(
    r"\b(?:can ?not|can't|unable to|not able to|impossible to|not possible to|no way to|don't|do not|won't) "
    r"(?:\w+ly )?(?:tell|determine|say|answer|put|order|sort|date|know|help|provide|estimate|guess"
    r"|(?:see|view) (?:the |any )?(?:image|picture|photo)s?)\b(?![^.\n]{0,20}\b(?:exact|precise|sure|certain))"
)
_GUESSING = re.compile(r"\b(?:but|however|though|still|nevertheless|based on|judging|likely|probably|guess)\b")
# "not 2, ..." or "it is not picture 2 but ...". The groups are what is denied, and what is put in its place.
_DENIAL = re.compile(r"\W*(?:it is |it's )?not ([\w ]{1,40}?)(?:[,;]? but|[,;.]) (?:the answer is |rather )?(.*)")
# Sentences that state an answer without calling it one, such as "The relation is causal". See `Vocabulary.claims`.
_CLAIMS = (
    rf"\b(?:{ASKED})(?: [^.:]{{0,60}}?)?(?: ?:| is\b:?| would be\b) ?(.*)",
    r"\b(?:rate|give|score) (?:it|this|that|the)(?: [^.\d]{0,40}?)? (\d.*)",
    r"^\W*(?:in )?(?:conclusion|overall)(?: \w+)?: (.*)",
    r"\b((?:picture |image |photo )?\w+) (?:fits|works|matches) best\b",
)
_REFUSAL = re.compile(r"\W*(?:not|either|neither|both|unclear|uncertain|unknown|ambiguous|impossible)\b")
# An option that is also an everyday word, opening a sentence about something else: "First, let me look".
_ASIDE = re.compile(
    r"\W*(?:right now|(?:first|second|so|then|right), "
    r"(?:(?:i|we) (?!think|believe)|let\b|note\b|look\b|it(?: i|')s unclear))"
)
_HEADING = re.compile(r"(?:^|[.,;] )\W*([\w ]{1,20}): ", re.MULTILINE)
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
    r"[.,:;!](?= |$)|[()\u2014\u2013\u3002]| - | (?:because|since|as|given|due|based|which|but|though|although|or|and"
    r"|not|rather|instead"
    r"|is (?:also )?(?:possible|plausible|correct|the (?:correct |best |right )?(?:answer|fit)))\b"
)
# What may follow an answer that opens a line: nothing, or the start of its explanation.
_EXPLANATION = re.compile(r"\W*$|,? (?:because|since|as)\b| ?[(\u2014\u2013]| - |(?<!\d)\. |\) (?!.*\b\d\) )")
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
# These bound the work on a model that loops. No reply that answers comes near them.
_MAX_MARKERS = 30
_MAX_BREAKS = 20
_MAX_HEDGES = 5
_MAX_SENTENCES = 150
# It is empty, so that `if answer` is false for it and `answer is not None` is true.
_UNSURE = ""


def read_strictly(vocabulary: Vocabulary, reply: str) -> str | None:
    """Returns the answer by the paper's rule, or None if the reply does not follow it.

    The line after the last "Answer:", or else the last line, must be an answer and nothing more.
    """
    text = final_text(reply)
    exact = _exact_option(vocabulary, reply) or _exact_option(vocabulary, text)
    if exact:
        return exact
    parts = _STRICT_MARKER.split(text)
    has_marker = len(parts) > 1
    lines = lines_of(parts[-1]) or [""]
    line = lines[0] if has_marker else lines[-1]
    return vocabulary.match(line) if len(line) <= _MAX_CHARACTERS else None


def read_carefully(vocabulary: Vocabulary, reply: str, *, is_cut_off: bool = False) -> str | None:
    """Returns the last thing that the reply gives as its answer, or None if it gives none.

    A hedge, a list of options or a mere mention is not an answer. A reply that `is_cut_off` has an answer only if it
    marked one as such and then went on.
    """
    if is_cut_off:
        reply += " unfinished"  # The extra word keeps the very end of the reply from being read as a whole answer.
    text = final_text(reply)
    exact = _exact_option(vocabulary, reply) or _exact_option(vocabulary, text)
    if exact:
        return exact
    text = normalize(text)
    if vocabulary.kind == "order":
        text = tidy_orders(text)

    marked = _last_marked_answer(vocabulary, text)
    if marked is not None:
        return marked or None
    if is_cut_off or _declines(text):
        return None
    return _implied_answer(vocabulary, lines_of(text)) or None


def _exact_option(vocabulary: Vocabulary, reply: str) -> str | None:
    """Returns the option if the reply is just that, with or without "Answer:". No cleaning can then spoil its name."""
    return vocabulary.match_exactly(reply) or vocabulary.match_exactly(reply.strip().removeprefix("Answer:"))


def _last_marked_answer(vocabulary: Vocabulary, text: str) -> str | None:
    """Returns what follows the last marker, such as "Answer:" or "I choose", that is not to be ignored."""
    announced = list(_ANNOUNCED.finditer(text))
    in_passing = list(_IN_PASSING.finditer(text))
    if announced:  # "I would say so" then only confirms what was announced.
        in_passing = [marker for marker in in_passing if not _SAY_SO.match(text, marker.end() - len("say"))]
    # Where two markers end at the same place, the announced one comes first.
    last_first = sorted([*announced, *in_passing], key=lambda marker: -marker.end())
    for marker in last_first[:_MAX_MARKERS]:
        answer = _answer_after(vocabulary, text, marker)
        if answer is None:
            continue
        if _answers_another_question(vocabulary, text, marker, announced):
            return answer if answer == _answer_after(vocabulary, text, announced[0]) else _UNSURE
        return answer
    return _UNSURE if len(last_first) > _MAX_MARKERS else None


def _answers_another_question(
    vocabulary: Vocabulary, text: str, marker: re.Match[str], announced: Sequence[re.Match[str]]
) -> bool:
    """Returns whether the reply has answered, and then asked a question, and now answers again.

    The model may have invented that question or may be checking itself, so it is unclear which answer is meant.
    """
    if marker not in announced[1:] or not _answer_after(vocabulary, text, announced[0]):
        return False
    return text[: marker.start()].rstrip().endswith("?")


def _declines(text: str) -> bool:
    """Returns whether the reply says that it cannot answer, and does not go on to guess all the same."""
    refusals = list(_DECLINING.finditer(text))
    return bool(refusals) and not _GUESSING.search(text, refusals[-1].end())


def _answer_after(vocabulary: Vocabulary, text: str, marker: re.Match[str]) -> str | None:
    """Returns the answer that follows a marker, `_UNSURE`, or None if the marker is to be ignored."""
    after = text[marker.end() : marker.end() + 10 * _MAX_CHARACTERS]
    nearby_lines = lines_of(after[: 2 * _MAX_CHARACTERS])
    line = nearby_lines[0] if nearby_lines else ""
    next_line = nearby_lines[1] if len(nearby_lines) > 1 else ""

    denial = _DENIAL.match(line)
    if denial and _phrase_as_answer(vocabulary, denial[1]):
        instead = _leading_answer(vocabulary, denial[2])
        if instead and not DOUBT.search(denial[2]):
            line = denial[2]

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
            claimed = _claimed_answer(vocabulary, lines_of(after))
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
    if not opening or _SECOND_THOUGHT.search(" ".join(lines)):
        return None
    sentences = _distinct_sentences(lines, r"(?<=[a-z][.!;]) ")
    if len(sentences) > _MAX_SENTENCES:
        return None
    others = {_opening_answer(vocabulary, sentence) or opening for sentence in sentences}
    return opening if others <= {opening} else None


def _distinct_sentences(lines: Sequence[str], boundary: str) -> list[str]:
    """Returns the lines' sentences in order. One that is repeated stands where it last occurs."""
    sentences = [sentence for line in lines for sentence in re.split(boundary, line)]
    return list(dict.fromkeys(reversed(sentences)))[::-1]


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
    for sentence in _distinct_sentences(lines, r"(?<=\w\w\w[.!?]) ")[-_MAX_SENTENCES:]:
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
    return bool(DOUBT.search(clause_so_far) or is_question)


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
    if len(_HEDGE.findall(rest)) > _MAX_HEDGES:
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
    breaks = [found.start() for found in _BREAK.finditer(line)][:_MAX_BREAKS]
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
        # Linking words, LaTeX commands such as arrows, and dates or ages in parentheses.
        bare = re.sub(r"\b(?:then|and|finally)\b|\\\w+|\([^\d()]*\d{3,4}s?\)|\((?:old|new|earli|lat)est\)", "", bare)
    word = words_of(bare)
    if word in _NUMBER_WORDS:
        return str(_NUMBER_WORDS.index(word) + 1)
    return bare
