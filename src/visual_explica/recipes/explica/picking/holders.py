"""Which other sentence has an offered picture, so that neither annotators nor the lead choose it unawares."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.picking.plan import Plan, partners
from visual_explica.screening.inspector import Inspector, SideBySide


class Holders:
    """Knows each sentence's picture and its copies. With `reuse`, only a sentence's partners stand in its way."""

    def __init__(self, plan: Plan, pictures: Mapping[str, Picture], inspector: Inspector, *, reuse: bool) -> None:
        self._pictures = pictures
        self._inspector = inspector
        self._rivals = partners(plan.pairs) if reuse else None
        self._sentences_by_pick = defaultdict(list)
        for sentence, step in plan.settled().items():
            self._sentences_by_pick[step.image_id].append(sentence)

    def of(self, image_id: str, wanted_by: str) -> str | None:
        """Returns the sentence that has this picture or a copy, if that keeps it from the sentence `wanted_by`."""
        holders = self._holders(image_id)
        if wanted_by in holders:
            return None
        return next((holder for holder in holders if self._rivals is None or holder in self._rivals[wanted_by]), None)

    def _holders(self, image_id: str) -> list[str]:
        if image_id in self._sentences_by_pick:
            return self._sentences_by_pick[image_id]
        if _is_frame(image_id, self._pictures):
            return []
        look_alikes = self._inspector.look_alikes
        look_alikes.compare([image_id])
        picks = [other for other in look_alikes.of(image_id) if other in self._sentences_by_pick]
        copies = [pick for pick in picks if self._is_copy(image_id, pick)]
        return [sentence for pick in copies for sentence in self._sentences_by_pick[pick]]

    def _is_copy(self, image_id: str, pick: str) -> bool:
        """An edit, or another picture of the user's own scene, resembles its partner's picture and is no copy of it."""
        origins = {self._pictures[one].origin for one in (image_id, pick) if one in self._pictures}
        is_surely_copy = origins == {"retrieved"} and self._inspector.look_alikes.of(image_id)[pick]
        return is_surely_copy or not self._inspector.shows_change(image_id, pick)


def copies_among(
    image_ids: Collection[str],
    inspector: Inspector,
    pictures: Mapping[str, Picture],
    side_by_side: Iterable[SideBySide] = (),
) -> dict[str, str]:
    """Maps each image id to one id for all its copies.

    A video's frames all look alike, and each has been compared with its partner's already. So none is a copy.
    """
    frames = {image_id for image_id in image_ids if _is_frame(image_id, pictures)}
    others = (sides for sides in side_by_side if frames.isdisjoint(chain(*sides)))
    return inspector.copies(set(image_ids) - frames, side_by_side=others) | {frame: frame for frame in frames}


def _is_frame(image_id: str, pictures: Mapping[str, Picture]) -> bool:
    return image_id in pictures and pictures[image_id].is_frame
