"""Which questions a person can still answer fairly, after what they have seen."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from visual_explica.study.records import Asked, Sight

Pickers = Mapping[str, Collection[str]]
"""What each person saw of the sights' `texts` while the release was built. The lead goes by "lead"."""


class Exposure:
    """All that one person has seen, or that those who take one list will."""

    def __init__(self) -> None:
        self._views: dict[str, set[str]] = defaultdict(set)
        self._told_by: dict[str, set[str]] = defaultdict(set)

    def add(self, asked: Asked) -> None:
        for subject in asked.sight.subjects:
            self._views[subject].add(asked.sight.view)
        for text in asked.sight.texts if asked.sight.tells else ():
            self._told_by[text].add(asked.question_id)

    def spoils(self, asked: Asked) -> bool:
        """By having shown its subject in another order, color or picture, or its texts in another question."""
        sight = asked.sight
        is_other_view = any(self._views[subject] - {sight.view} for subject in sight.subjects)
        is_told = any(self._told_by[text] - {asked.question_id} for text in sight.texts)
        return (is_other_view or is_told) and not sight.is_open_book

    def has_shown(self, asked: Asked) -> bool:
        return any(asked.sight.view in self._views[subject] for subject in asked.sight.subjects)


def has_picked(seen: Collection[str], sight: Sight) -> bool:
    return any(each in seen for each in sight.texts)
