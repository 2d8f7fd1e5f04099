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
_ORDINALS = {word: f"{number}th" for number, word in enumerate(_ORDINAL_WORDS, 1)}

# A table may hold 2 as 2.0.
_WHOLE_NUMBER_WITH_ZEROS = re.compile(r"\W*(?P<digits>[0-9]+)[.,]0+\W*")
_NUMBER = re.compile(r"[^\w-]*(?P<number>[0-9]+(?:[.,][0-9]+)?)\W*")
_YEAR = re.compile(
    r"""
    [^\w-]*
    (?: (?P<era_before> bce? | ce | ad ) [ ]? )?
    (?P<year> -?[0-9]{1,5} ) (?: \.0 )? [ ]?
    (?P<era_after> bce? | ce | ad | \u5e74 | \ub144 )?  # The last two mean "year" in East Asian scripts.
    \W*
    """,
    re.VERBOSE,
)
# In an order such as "photo 2, 3rd, photo 1", only the digits count.
_NOT_OF_AN_ORDER = re.compile(r"picture|image|photo|(?<=\d)th| ")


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
        for name in self.names:
            if unicodedata.normalize("NFC", name.strip()) == composed:
                return name
        return None

    def _match_option(self, phrase: str) -> str | None:
        """Returns the option that the phrase names. A phrase that fits two options equally is neither."""
        key = _key(phrase)
        fitting = [option for option in self.names if key in _spellings(option)]
        if not fitting:
            with_zeros = _WHOLE_NUMBER_WITH_ZEROS.fullmatch(phrase)
            if with_zeros:
                return self._match_option(with_zeros["digits"])
            fitting = [
                option for option, other_names in self.names.items() if key in _all_spellings(tuple(other_names))
            ]
        if len(fitting) > 1:  # They differ only in punctuation, as "B+" and "B-" do.
            with_punctuation = normalize(phrase).strip(" .")
            fitting = [option for option in fitting if normalize(option).strip() == with_punctuation]
        return fitting[0] if len(fitting) == 1 else None

    def _match_order(self, phrase: str) -> str | None:
        digits = _NOT_OF_AN_ORDER.sub("", _key(phrase))
        order = ",".join(digits)
        return order if order in self.names else None

    def _match_number(self, phrase: str) -> str | None:
        found = _NUMBER.fullmatch(phrase)
        if not found:
            return None
        number = float(found["number"].replace(",", "."))
        return f"{number:g}" if 1 <= number <= self.highest else None

    def _match_year(self, phrase: str) -> str | None:
        """Returns the year that the phrase is. One before the common era is negative."""
        text = phrase.casefold().replace("\N{MINUS SIGN}", "-")
        text = re.sub(r"(?<=[a-z])\.", "", text)  # "b.c." becomes "bc".
        found = _YEAR.fullmatch(text)
        if not found:
            return None
        year = int(found["year"])
        is_before_common_era = any(era in ("bc", "bce") for era in (found["era_before"], found["era_after"]))
        return str(-abs(year) if is_before_common_era else year)


def words_of(text: str) -> str:
    """Returns the words of a text in lower case, with one space between them and no punctuation."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _key(phrase: str) -> str:
    """Returns the words by which a phrase is compared. "Third" and "3rd" both become "3th"."""
    words = words_of(unicodedata.normalize("NFKC", phrase)).split()
    key = " ".join(_ORDINALS.get(word, word) for word in words)
    key = re.sub(r"(?<=\d)(?:st|nd|rd)\b", "th", key)
    return key.replace("twenty 1th", "21th")  # The century that has two words.


@lru_cache(maxsize=10_000)
def _spellings(name: str) -> frozenset[str]:
    """Returns a name's keys: as it is, and as it is once it has been cleaned as a reply would be."""
    return frozenset({_key(name), _key(normalize(name))} - {""})


@lru_cache(maxsize=10_000)
def _all_spellings(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(key for name in names for key in _spellings(name))
