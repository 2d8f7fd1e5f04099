"""Rewrites the ways in which a reply lays out an order of pictures, so that it stands on one line, oldest first."""

import re

# A short remark in parentheses: "(c. 1750)", "(oldest)".
_NOTE = r"(?: ?\([^()\n]{0,60}\))?"
_PICTURE = r"(?:(?:picture|image|photo) ?)?"
# One picture to a line, perhaps in a numbered list or with bullets: "2. picture 4 (1920s)".
_LISTED = rf"[ \u2022>-]{{0,4}}(?:\d[.):] )?{_PICTURE}(\d){_NOTE}[ ,.]{{0,2}}(?:\n|$)"
_LIST = re.compile(rf"^(?:{_LISTED}){{3,}}", re.MULTILINE)
# Three or more pictures on a line: "4, 1, 2, 3", or "picture 4 (1990s) > picture 1 (1950s) > ...".
_ORDER = rf"{_PICTURE}\b\d\b{_NOTE}(?:[^\w\n.]{{1,4}}(?:then |and )?{_PICTURE}\d\b{_NOTE}){{2,9}}"
_NEW = r"(?:newest|latest|youngest|most recent)"
_OLD = r"(?:oldest|earliest)"
_NEWEST_FIRST = (
    rf"(?:{_NEW}(?:\W{{1,4}}to\W{{1,4}}(?:the )?|\W{{1,4}}){_OLD}|{_NEW} first|reverse chronological(?: order)?)"
)
# The words come before the order in the same sentence, or directly after it, or they label its first picture.
_SAID_BEFORE = re.compile(rf"{_NEWEST_FIRST}(?P<between>[^.!?\d]{{0,40}}?)(?P<order>{_ORDER})")
_SAID_AFTER = re.compile(rf"(?P<order>{_ORDER})[ ,(]{{1,3}}(?:from |in )?(?:the )?{_NEWEST_FIRST}\)?")
_LABELLED = re.compile(rf"(?={_PICTURE}\d ?\({_NEW}\))(?P<order>{_ORDER})")


def tidy_orders(text: str) -> str:
    """Returns a normalized reply with each order on one line, and turned round if it was said to run newest first."""
    text = _LIST.sub(_joined, text)
    text = re.sub(rf"answer ?\(({_NEWEST_FIRST})\)", r"answer: \1", text)
    text = re.sub(rf"answer ?\((?:from )?{_OLD}[^()\n]{{0,20}}\)", "answer", text)
    text = re.sub(rf"answer: (?:from )?(?:the )?(?={_NEWEST_FIRST})", "answer: ", text)
    text = _SAID_BEFORE.sub(_turned_after_words, text)
    for pattern in (_SAID_AFTER, _LABELLED):
        text = pattern.sub(lambda found: _turned(found["order"]), text)
    return re.sub(rf"answer: (?:from )?{_OLD} to {_NEW}\W{{1,4}}", "answer: ", text)


def _joined(found: re.Match[str]) -> str:
    """Joins a list into one line. One in the order shown may only describe the pictures, and counts if announced."""
    pictures = re.findall(_LISTED, found[0])
    is_announced = found.string[: found.start()].rstrip().endswith("answer:")
    if pictures == sorted(pictures) and not is_announced:
        return "\n"
    order = ", ".join(pictures)
    return f"{order} (newest first)\n" if re.match(rf"[^\n]*\({_NEW}\)", found[0]) else f"{order}\n"


def _turned_after_words(found: re.Match[str]) -> str:
    before = found.string[max(0, found.start() - 20) : found.start()]
    if re.search(rf"\bnot\b|n't\b|{_OLD}", before + found["between"]):
        return found[0]
    return f"oldest to newest{found['between']}{_turned(found['order'])}"


def _turned(order: str) -> str:
    pictures = re.findall(r"\d", re.sub(r"\([^()]*\)", "", order))
    return ", ".join(reversed(pictures))
