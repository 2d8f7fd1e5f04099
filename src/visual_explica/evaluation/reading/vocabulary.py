"""What counts as an answer to a question."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from visual_explica.evaluation.reading.reply_text import normalize

_ORDINAL_WORDS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""".split()  # noqa: SIM905
_ORDINAL_NUMBERS = {word: str(number) for number, word in enumerate(_ORDINAL_WORDS, 1)}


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

    def match_exactly(self, phrase: str) -> str | None:
        """Returns the option that the phrase spells letter for letter, however its accents are encoded."""
        phrase = phrase.strip()
        if phrase in self.names:
            return phrase
        composed = unicodedata.normalize("NFC", phrase)
        return next((name for name in self.names if unicodedata.normalize("NFC", name.strip()) == composed), None)

    def _match_option(self, phrase: str) -> str | None:
        """An option's own name goes before the other names. A phrase that fits two options equally is neither."""
        whole_number = re.fullmatch(r"\W*([0-9]+)[.,]0+\W*", phrase)  # A table may hold 2 as 2.0.
        key = _key(phrase)
        fitting = [option for option in self.names if key in _spellings(option)]
        if not fitting and whole_number:
            return self._match_option(whole_number[1])
        if not fitting:
            fitting = [option for option, others in self.names.items() if key in _all_spellings(tuple(others))]
        if len(fitting) > 1:  # They differ only in punctuation, as "B+" and "B-" do.
            fitting = [option for option in fitting if normalize(option).strip() == normalize(phrase).strip(" .")]
        return fitting[0] if len(fitting) == 1 else None

    def _match_order(self, phrase: str) -> str | None:
        digits = re.sub(r"picture|image|photo|(?<=\d)th| ", "", _key(phrase))
        order = ",".join(digits)
        return order if order in self.names else None

    def _match_number(self, phrase: str) -> str | None:
        found = re.fullmatch(r"[^\w-]*([0-9]+(?:[.,][0-9]+)?)\W*", phrase)
        if not found:
            return None
        number = float(found[1].replace(",", "."))
        return f"{number:g}" if 1 <= number <= self.highest else None

    def _match_year(self, phrase: str) -> str | None:
        """A year before the common era is negative. It may end in the character for "year" of East Asian scripts."""
        text = phrase.casefold().replace("\u2212", "-")
        text = re.sub(r"(?<=[a-z])\.", "", text)  # "b.c." becomes "bc".
        found = re.fullmatch(r"[^\w-]*(?:(bce?|ce|ad) ?)?(-?[0-9]{1,5})(?:\.0)? ?(bce?|ce|ad|\u5e74|\ub144)?\W*", text)
        if not found:
            return None
        year = int(found[2])
        if {found[1], found[3]} & {"bc", "bce"}:
            year = -abs(year)
        return str(year)


def words_of(text: str) -> str:
    """Returns the words of a text in lower case, with one space between them and no punctuation."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _key(phrase: str) -> str:
    """Returns the words by which a phrase is compared. "Third" and "3rd" both become "3th"."""
    words = words_of(unicodedata.normalize("NFKC", phrase)).split()
    spelled = " ".join(f"{_ORDINAL_NUMBERS[word]}th" if word in _ORDINAL_NUMBERS else word for word in words)
    return re.sub(r"(?<=\d)(?:st|nd|rd)\b", "th", spelled).replace("twenty 1th", "21th")


@lru_cache(maxsize=10_000)
def _spellings(name: str) -> frozenset[str]:
    """Returns a name's keys: as it is, and as it is once it has been cleaned as a reply would be."""
    return frozenset({_key(name), _key(normalize(name))} - {""})


@lru_cache(maxsize=10_000)
def _all_spellings(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(key for name in names for key in _spellings(name))
