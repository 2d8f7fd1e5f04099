"""What a click in the report would cost, in words that are shown before it."""

from collections import defaultdict
from collections.abc import Iterable

from visual_explica.annotation.votes import LEAD
from visual_explica.recipes.explica.picking.holders import Holders
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.settings import ExplicaConfig


class Costs:
    """Each method returns "" for a click that costs nothing."""

    def __init__(self, plan: Plan, holders: Holders, config: ExplicaConfig) -> None:
        self._holders = holders
        self._config = config
        self._settled = plan.settled()
        self._ready_pairs = defaultdict(list)
        for pair in plan.pairs:
            if plan.outcome(pair) is None:
                for sentence in pair.sentences:
                    self._ready_pairs[sentence].append(str(pair.pair_id))

    def holder(self, image_id: str, sentence: str) -> str | None:
        """Returns the other sentence that has this picture."""
        return self._holders.of(image_id, sentence)

    def is_leads(self, sentence: str) -> bool:
        """Says whether the lead has chosen the sentence's picture, which no click then takes from it."""
        return sentence in self._settled and self._settled[sentence].pickers == (LEAD,)

    def of_using(self, image_id: str, sentence: str) -> str:
        holder = self.holder(image_id, sentence)
        if not holder or self.is_leads(holder):
            return ""
        return f"“{holder}” has this picture, and would lose it. {self._loss(holder, ' until it has another')}".strip()

    def of_replacing(self, sentence: str, others: Iterable[str]) -> str:
        """`others` are the pictures that a model could pick for it instead."""
        if not self._config.review.is_automatic:
            return f"It goes back to the annotators. {self._loss(sentence, ' until they have picked')}".strip()
        holders = [self.holder(image_id, sentence) for image_id in others]
        if None in holders:
            return ""
        # The model may move a picture of its own choice, unless that is in a ready pair.
        if any(holder and holder not in self._ready_pairs and not self.is_leads(holder) for holder in holders):
            return "No other picture is free. It may take one from a sentence whose pair is not ready."
        until = " until a picture is generated" if self._config.generation.enabled else ""
        return f"No other picture is on offer and free. {self._loss(sentence, until)}".strip()

    def of_excluding(self, sentence: str) -> str:
        return self._loss(sentence, "")

    def _loss(self, sentence: str, until: str) -> str:
        ids = self._ready_pairs.get(sentence)
        if not ids:
            return ""
        return f"{'Pair' if len(ids) == 1 else 'Pairs'} {', '.join(ids)} would no longer be ready{until}."
