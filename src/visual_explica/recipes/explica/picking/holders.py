"""Which other sentence has an offered picture, so that neither annotators nor the lead choose it unawares."""

from collections import defaultdict
from functools import cache, cached_property

from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.picking.plan import Plan, partners
from visual_explica.screening.duplicates import Fingerprints
from visual_explica.screening.inspector import Inspector


class Holders:
    """Knows each sentence's picture and its copies. With `reuse`, only a sentence's partners stand in its way."""

    def __init__(self, plan: Plan, pictures: PictureAccess, inspector: Inspector, *, reuse: bool) -> None:
        self._pictures = pictures
        self._inspector = inspector
        self._rivals = partners(plan.pairs) if reuse else None
        self._sentences_by_pick = defaultdict(list)
        for sentence, step in plan.settled().items():
            self._sentences_by_pick[step.image_id].append(sentence)
        self._holders = cache(self._find_holders)

    def of(self, image_id: str, wanted_by: str) -> str | None:
        """Returns the sentence that has this picture or a copy, if that keeps it from the sentence `wanted_by`."""
        holders = self._holders(image_id)
        if wanted_by in holders:
            return None
        return next((each for each in holders if self._rivals is None or each in self._rivals[wanted_by]), None)

    def _find_holders(self, image_id: str) -> list[str]:
        if image_id in self._sentences_by_pick:
            return self._sentences_by_pick[image_id]
        if not self._sentences_by_pick or self._pictures.is_unstored(image_id):
            return []
        picks, fingerprints = self._fingerprints
        own = self._inspector.fingerprints([image_id]).get(image_id)
        alike = [picks[position] for position in fingerprints.copies_of(own)] if own else []
        copies = [pick for pick in alike if not self._is_another_moment(image_id, pick)]
        return [sentence for pick in copies for sentence in self._sentences_by_pick[pick]]

    def _is_another_moment(self, image_id: str, pick: str) -> bool:
        """An edit, or another picture of the user's own scene, resembles its partner's picture and is no copy of it."""
        origins = {self._pictures.provenance(each).origin for each in (image_id, pick)}
        return origins != {"retrieved"} and self._inspector.shows_change(image_id, pick)

    @cached_property
    def _fingerprints(self) -> tuple[list[str], Fingerprints]:
        by_pick = self._inspector.fingerprints(self._sentences_by_pick)
        return list(by_pick), Fingerprints(list(by_pick.values()))
