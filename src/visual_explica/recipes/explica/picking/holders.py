"""Which other sentence has an offered picture, so that neither annotators nor the lead choose it unawares."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from visual_explica.index.picture_access import PictureAccess
from visual_explica.recipes.explica.picking.plan import Plan, partners
from visual_explica.screening.inspector import Inspector


class Holders:
    """Knows the `offered` pictures and their copies. With `reuse`, only a sentence's partners stand in its way."""

    def __init__(
        self, plan: Plan, offered: Iterable[str], pictures: PictureAccess, inspector: Inspector, *, reuse: bool
    ) -> None:
        picks = {sentence: step.image_id for sentence, step in plan.settled().items()}
        stored = [each for each in {*picks.values(), *offered} if not pictures.is_unstored(each)] if picks else []
        copies = inspector.copies(stored)
        sizes = Counter(copies.values())
        # An edit, or another moment of the user's own scene, resembles its partner's picture and is no copy of it.
        with_copies = [image_id for image_id, group in copies.items() if sizes[group] > 1]
        may_differ = {image_id for image_id in with_copies if pictures.provenance(image_id).origin != "retrieved"}
        self._groups = inspector.told_apart(copies, may_differ)
        self._rivals = partners(plan.pairs) if reuse else None
        self._sentences = defaultdict(list)
        for sentence, image_id in picks.items():
            self._sentences[self._groups.get(image_id, image_id)].append(sentence)

    def of(self, image_id: str, wanted_by: str) -> str | None:
        """Returns the sentence that has this picture or a copy, if that keeps it from the sentence `wanted_by`."""
        holders = self._sentences.get(self._groups.get(image_id, image_id), [])
        if wanted_by in holders:
            return None
        return next((each for each in holders if self._rivals is None or each in self._rivals[wanted_by]), None)
