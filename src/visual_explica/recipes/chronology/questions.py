"""What a model is asked in each task, and the words by which its reply is read.

Each `ask_` function is a task's `ask`. All ignore its second argument, which says whether the answer is wanted at once.
"""

from collections.abc import Sequence
from itertools import permutations, product

from visual_explica.evaluation.reading.vocabulary import Vocabulary
from visual_explica.evaluation.tasks import Question
from visual_explica.release.tables import Row

_MEANING = (
    "A picture dates from when the photo was taken or, if it shows a work of art or a museum's object, from when that "
    "was made."
)
_REPLY = 'Reply with a line that has "Answer:" and'
_ORDINALS = ("first", "second", "third", "fourth")

# A claim is a sentence of a reply that states an answer. The answer is at the start of the pattern's one group.
# "it dates back to the 1920s", "this photo was taken in 1938", "likely from 1938". The subject must be the picture or
# the work that it shows. When "the car was made" says nothing sure about the photo.
_WORK = (
    "picture|image|photo(?:graph)?|scene|painting|portrait|drawing|print|work|artwork|piece|object|arti?e?fact|item"
    "|sculpture|statue|figure|figurine|carving|vase|vessel|bowl|jar|dish|plate|cup|fan|coin"
)
_DATE_CLAIM = (
    rf"(?:^\W*|\b(?:it|this|(?:this|the)(?: [\w-]+){{0,2}} (?:{_WORK}))\b(?:'s)? ?)"
    r"(?:(?:was|is|most|likely|probably|clearly|appears|seems|looks|to|be|have|has|been) ){0,6}"
    r"(?:(?:dates?|dated|taken|made|painted|created|belongs|comes)(?: back)? (?:from|to|in|around|during)|from) (.*)"
)
_PLACE = r"(?:(?:picture|image|photo) \d|first|second|third|fourth)"
_PLACE_NOUN = "(?: picture| image| photo| one)?"
_IS = r"(?:is|was|seems|appears|looks)(?: to be)?(?: taken| made)?(?: the)?"
_EARLIER_CLAIMS = (
    # "picture 2 is older"
    rf"\b({_PLACE}){_PLACE_NOUN} {_IS} (?:earl|old)(?:ier|er)",
    # "the earlier one is picture 2"
    rf"\b(?:earlier|older){_PLACE_NOUN} is (.*)",
    # "picture 1 is later than picture 2"
    rf"\b{_PLACE}{_PLACE_NOUN} {_IS} (?:later|newer|more recent) than (.*)",
)
_LATER_CLAIMS = (
    rf"\b({_PLACE}){_PLACE_NOUN} {_IS} (?:later|newer|more recent)",
    rf"\b(?:later|newer|more recent){_PLACE_NOUN} is (.*)",
    rf"\b{_PLACE}{_PLACE_NOUN} {_IS} (?:earlier|older) than (.*)",
)
_EVENT_CLAIMS = (
    # "the third photo dates from the same year"
    rf"\b({_PLACE}){_PLACE_NOUN} (?:is|dates) from the same year",
    # "the one from the same year is picture 2"
    r"\bsame year(?: as the event)? is (.*)",
)
# "from oldest to newest: 2, 4, 1, 3"
_ORDER_CLAIM = r"\boldest to (?:the )?newest\W*(?:is|are)?:? ?(.*)"


def ask_era(row: Row, _direct: bool) -> Question:
    """Returns the question of which era a picture is from, with the row's eras as a list."""
    options = tuple(row["options"])
    lines = [_MEANING, "Which era does this picture date from?", *(f"- {era}" for era in options)]
    return Question("\n".join(lines), f"{_REPLY} the name of one of these eras.", options)


def ask_sort(row: Row, _direct: bool) -> Question:
    """Returns the question of the pictures' order. It has no example, which small models would copy."""
    text = f"{_MEANING}\n{_numbering(row)} Put them in order, from the oldest to the newest."
    instruction = f"{_REPLY} all {len(row['image_ids'])} numbers, the oldest picture's first, with commas between them."
    orders = tuple(",".join(order) for order in permutations(places(row)))
    return Question(text, instruction, orders)


def ask_earlier(row: Row, _direct: bool) -> Question:
    """Returns the question of which of two pictures is the earlier."""
    return Question(f"{_MEANING}\n{_numbering(row)} Which is the earlier?", f"{_REPLY} its number.", places(row))


def ask_later(row: Row, _direct: bool) -> Question:
    """Returns the question of which of two pictures is the later."""
    return Question(f"{_MEANING}\n{_numbering(row)} Which is the later?", f"{_REPLY} its number.", places(row))


def ask_earlier_stacked(row: Row, _direct: bool) -> Question:
    """Returns the question of which is the earlier, for two pictures that are joined into one."""
    text = f"{_MEANING}\nPicture 1 is at the top, and picture 2 at the bottom. Which is the earlier?"
    return Question(text, f"{_REPLY} its number.", places(row))


def ask_year(_row: Row, _direct: bool) -> Question:
    """Returns the question of which year a picture is from. It has no options."""
    return Question(f"{_MEANING}\nWhich year does this picture date from?", f"{_REPLY} one year.", options=())


def ask_event(row: Row, _direct: bool) -> Question:
    """Returns the question of which picture is from the year of the row's event."""
    event = f"Event: {row['event']}"
    if row["event_category"]:
        event += f" ({row['event_category']})"
    request = f"{_numbering(row)} Which dates from the same year as the event? It need not show the event."
    return Question(f"{_MEANING}\n{event}\n{request}", f"{_REPLY} its number.", places(row))


def places(row: Row) -> tuple[str, ...]:
    """Returns the numbers of the row's pictures, from "1" on."""
    return tuple(str(place) for place in range(1, len(row["image_ids"]) + 1))


def _numbering(row: Row) -> str:
    return f"The pictures are numbered from 1 to {len(row['image_ids'])}, in the order shown."


def era_vocabulary(options: Sequence[str]) -> Vocabulary:
    """Returns the ways to name each era, such as "qing" and "the qing dynasty"."""
    parts = ("", "early ", "mid ", "late ")
    affixes = list(product(("", "the "), parts, ("", " dynasty", " period", " era")))
    names = {era: [f"{article}{part}{era}{noun}" for article, part, noun in affixes] for era in options}
    return Vocabulary("option", names, claims=(_DATE_CLAIM,))


def earlier_vocabulary(options: Sequence[str]) -> Vocabulary:
    """Returns the ways to say which picture is the earlier."""
    return Vocabulary("option", _place_names(options), claims=_EARLIER_CLAIMS)


def later_vocabulary(options: Sequence[str]) -> Vocabulary:
    """Returns the ways to say which picture is the later."""
    return Vocabulary("option", _place_names(options), claims=_LATER_CLAIMS)


def event_vocabulary(options: Sequence[str]) -> Vocabulary:
    """Returns the ways to say which picture is from the event's year."""
    return Vocabulary("option", _place_names(options), claims=_EVENT_CLAIMS)


def _place_names(options: Sequence[str]) -> dict[str, list[str]]:
    """Returns the ways to name each picture by its place, such as "second" and "picture 2"."""
    return {
        place: [ordinal, f"picture {place}", f"image {place}", f"photo {place}"]
        for place, ordinal in zip(options, _ORDINALS, strict=False)
    }


def order_vocabulary(options: Sequence[str]) -> Vocabulary:
    """Returns the vocabulary for an order, such as "2, 4, 1, 3". An order has no other names."""
    return Vocabulary("order", dict.fromkeys(options, ()), claims=(_ORDER_CLAIM,))


def year_vocabulary(_options: Sequence[str]) -> Vocabulary:
    """Returns the vocabulary for a year, which may be any."""
    return Vocabulary("year", claims=(_DATE_CLAIM,))
