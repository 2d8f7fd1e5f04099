"""Which questions a person can still answer fairly, after what they have seen."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from visual_explica.study.records import Asked, Disclosure

Pickers = Mapping[str, Collection[str]]
"""The `Disclosure.texts` that each person saw while the release was built, by address. The lead goes by "lead"."""


class Exposure:
    """Keeps track of all that one person has seen, or will see in their share."""

    def __init__(self) -> None:
        self._views_of_subject: dict[str, set[str]] = defaultdict(set)
        self._questions_that_told: dict[str, set[str]] = defaultdict(set)

    def add(self, asked: Asked) -> None:
        """Notes that the question has been seen."""
        disclosure = asked.disclosure
        for subject in disclosure.subjects:
            self._views_of_subject[subject].add(disclosure.view)
        if disclosure.tells:
            for text in disclosure.texts:
                self._questions_that_told[text].add(asked.question_id)

    def spoils(self, asked: Asked) -> bool:
        """Returns whether what has been seen would make an answer to the question unfair.

        It would if the subject was shown in another order, color or picture, or if another question told its texts.
        """
        disclosure = asked.disclosure
        if disclosure.is_open_book:
            return False
        saw_another_view = any(self._views_of_subject[subject] - {disclosure.view} for subject in disclosure.subjects)
        was_told = any(self._questions_that_told[text] - {asked.question_id} for text in disclosure.texts)
        return saw_another_view or was_told


def has_picked(picked: Collection[str], disclosure: Disclosure) -> bool:
    """Returns whether someone who saw the texts `picked` while picking knows any of a question's texts."""
    return any(text in picked for text in disclosure.texts)
