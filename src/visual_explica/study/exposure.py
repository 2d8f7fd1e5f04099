"""Which questions a person can still answer fairly, after what they have seen."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from visual_explica.study.records import Asked, Disclosure

Pickers = Mapping[str, Collection[str]]
"""What each person saw of the sights' `texts` while the release was built. The lead goes by "lead"."""


class Exposure:
    """All that one person has seen, or that those who take one list will."""

    def __init__(self) -> None:
        self._views: dict[str, set[str]] = defaultdict(set)
        self._told_by: dict[str, set[str]] = defaultdict(set)

    def add(self, asked: Asked) -> None:
        for subject in asked.disclosure.subjects:
            self._views[subject].add(asked.disclosure.view)
        for text in asked.disclosure.texts if asked.disclosure.tells else ():
            self._told_by[text].add(asked.question_id)

    def spoils(self, asked: Asked) -> bool:
        """By having shown its subject in another order, color or picture, or its texts in another question."""
        disclosure = asked.disclosure
        is_other_view = any(self._views[subject] - {disclosure.view} for subject in disclosure.subjects)
        is_told = any(self._told_by[text] - {asked.question_id} for text in disclosure.texts)
        return (is_other_view or is_told) and not disclosure.is_open_book

    def has_shown(self, asked: Asked) -> bool:
        return any(asked.disclosure.view in self._views[subject] for subject in asked.disclosure.subjects)


def has_picked(seen: Collection[str], disclosure: Disclosure) -> bool:
    return any(each in seen for each in disclosure.texts)
