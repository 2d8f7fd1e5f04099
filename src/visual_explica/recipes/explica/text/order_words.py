"""English words by which a step's sentence tells its place in a sequence."""

import re

_OPENING = re.compile(
    r"""^\W*(?:(?:and|but|so|okay|ok),?\s+)?
    (?:
        (?:then|finally|lastly|firstly|secondly|thirdly|afterwards?|subsequently|eventually|meanwhile)\b[,:]?
        # These also begin a sentence in other senses, as in "Next to the pot" or "First aid".
        |(?:first(?:\ of\ all)?|second|third|last(?:\ of\ all)?|next|now|later(?:\ on)?|at\ (?:first|last)
            |after\ (?:that|this)|in\ the\ end|to\ (?:begin|start|finish)(?:\ with)?)
            (?:[,:]|(?=\s+(?:i|you|he|she|it|we|they|the|an?|his|her|their)\b))
        |step\s*\d+\s*[.:,)\N{EN DASH}-]?
        |\d{1,2}[.)](?=\s)
    )\s*(?=\W?\w)""",
    re.IGNORECASE | re.VERBOSE,
)
_ANYWHERE = re.compile(
    r"\b(?:then|finally|lastly|first(?:ly)?|at last|next(?! to\b)|later|earlier|afterwards?|after|before|again|already"
    r"|eventually|in the end|once more|step \d+)\b",
    re.IGNORECASE,
)


def without_opening(sentence: str) -> str:
    """Returns the sentence without words such as "Then" or "Next," at its start."""
    rest = sentence
    while found := _OPENING.match(rest):
        rest = rest[found.end() :]
    if rest == sentence:
        return sentence
    opening_quote = sentence[0] if sentence[0] in '"\u201c' else ""
    return opening_quote + rest[0].upper() + rest[1:]


def telling_word(sentence: str) -> str | None:
    """Returns a word of the sentence that may give its place away, if it has one."""
    found = _ANYWHERE.search(sentence)
    return found[0] if found else None
