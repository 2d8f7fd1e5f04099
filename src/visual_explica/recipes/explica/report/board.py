"""An explica plan as the lead sees it: a card for each pair."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path

from visual_explica.core.reasons import explain
from visual_explica.recipes.explica.findings import Comparison, ExplicaStore, Findings
from visual_explica.recipes.explica.pairs import Connective, Pair, sentence_of
from visual_explica.recipes.explica.picking.decisions import PickAnswer, PickLog, Ruling
from visual_explica.recipes.explica.picking.holders import Holders
from visual_explica.recipes.explica.picking.looks import is_as_kept, latest_looks
from visual_explica.recipes.explica.picking.plan import Plan, Settled
from visual_explica.recipes.explica.reasons import MEANINGS, Exclusion, Referral, in_short
from visual_explica.recipes.explica.report.remedies import list_remedies
from visual_explica.recipes.explica.report.sentences import Sentences
from visual_explica.recipes.explica.report.views import PairView
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.comparing import comparison_key
from visual_explica.recipes.explica.steps.counting import count_plan
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.recipes.shared.board import Board, Look, RulingView
from visual_explica.release.files import read_labels
from visual_explica.report.changes import Standing
from visual_explica.report.pages import Remedy
from visual_explica.screening.inspector import Inspector

# A pending pair is put down to the first of these that a sentence of it is in.
_WAITS = ("needs_lead", Referral.SKIPPED, "blocked", "needs_gpu", "waiting")
# Two pictures with a higher cosine are marked as alike. This is a judgement, and was not tuned.
_ALIKE = 0.95


class ExplicaBoard(Board):
    package = "visual_explica.recipes.explica"
    noun = "pair"
    ready_word = "ready"
    other_content = "another picture"
    more_work = "A build will look for more pictures, which may make more pairs ready."
    meanings = MEANINGS
    states = ("ready", "pending", "excluded")
    connectives = tuple(Connective)
    in_short = staticmethod(in_short)

    log: PickLog

    def __init__(
        self,
        plan: Plan,
        findings: Findings,
        log: PickLog,
        store: ExplicaStore,
        config: ExplicaConfig,
        inspector: Inspector,
    ) -> None:
        self.plan = plan
        self.log = log
        self.config = config
        self.pairs = {str(pair.pair_id): pair for pair in plan.pairs}
        self._comparisons = store.comparisons.all()
        self.holders = Holders(plan, findings.pictures, inspector, reuse=config.review.reuse_pictures)
        self.sentences = Sentences(plan, findings, log, self.holders, store.rejects.all(), config)

    @cached_property
    def standings(self) -> Mapping[str, Standing]:
        standings = {}
        for key, pair in self.pairs.items():
            events = sorted(pair.sentences, key=sentence_of)
            texts = tuple(map(sentence_of, events))
            pictures = tuple(map(self.plan.picture_of, events))
            standings[key] = Standing(f"Pair {key}", self.plan.outcome(pair) is None, texts, pictures)
        return standings

    @staticmethod
    def released(release: Path) -> Mapping[str, Standing]:
        standings = {}
        for row in read_labels(release, ITEMS):
            texts, pictures = zip(
                *sorted((row[f"sentence_{side}"], row[f"image_{side}_id"]) for side in "ab"), strict=True
            )
            standings[str(row["pair_id"])] = Standing(f"Pair {row['pair_id']}", True, texts, pictures)
        return standings

    @cached_property
    def causes(self) -> Counter[str]:
        return Counter(filter(None, map(self._cause, self.plan.pairs)))

    @cached_property
    def reported(self) -> Mapping[str, list[PickAnswer]]:
        return self.log.reports()

    @cached_property
    def looks(self) -> Mapping[str, tuple[Look, datetime]]:
        looks = {}
        for pair_id, ruling in latest_looks(self.plan.pairs, self.log).items():
            if ruling.kind == "drop":
                looks[str(pair_id)] = (Look.DROPPED, ruling.at)
            else:
                looks[str(pair_id)] = (Look.KEPT if is_as_kept(ruling, self.plan) else Look.CHANGED, ruling.at)
        return looks

    @property
    def due(self) -> Collection[object]:
        return self.plan.due

    def keys_in_order(self) -> list[str]:
        """Returns the cards' keys, with the ready pairs first and the excluded last."""
        return sorted(self.pairs, key=lambda key: self.states.index(self._state(self.pairs[key])))

    def view(self, key: str) -> PairView:
        pair = self.pairs[key]
        sides = [self.sentences.view(sentence) for sentence in pair.sentences]
        dropped_at = self.looks[key][1].isoformat() if self.look(key) is Look.DROPPED else None
        return PairView(pair, self._state(pair), self._cause(pair), sides, dropped_at, self._remark(pair))

    def picture_when_dropped(self, key: str, sentence: str) -> str | None:
        """Returns the picture that a dropped pair had for this sentence, unless it is withheld."""
        ruling = latest_looks([self.pairs[key]], self.log).get(self.pairs[key].pair_id)
        if not ruling or ruling.kind != "drop" or not ruling.seen:
            return None
        image_id = ruling.seen[ruling.sentence != sentence]
        return image_id if image_id and image_id not in self.log.withheld() else None

    def words(self, view: PairView) -> str:
        """Returns the text by which a search in the report finds a pair."""
        pair = view.pair
        cause = f"{in_short(view.cause)} {explain(view.cause, MEANINGS)}" if view.cause else ""
        texts = [
            f"pair {pair.pair_id} {view.state} {cause} {view.remark} {pair.sequence or ''}",
            *dict.fromkeys(one.connective.relation for one in pair.items),
        ]
        if not pair.orders_agree:
            texts.append("its orders contradict each other")
        return " ".join([*texts, *(text for side in view.sentences for text in self.sentences.words(side))])

    def why_not(self, key: str) -> str:
        pair = self.pairs[key]
        cause = self._cause(pair) or ""
        states = self.sentences.states
        lacking = [sentence for sentence in pair.sentences if states[sentence] not in ("settled", "not_needed")]
        if cause in (Exclusion.DROPPED_BY_LEAD, Exclusion.SENSITIVE) or not lacking:
            return MEANINGS.get(cause, cause)
        return f"for “{lacking[0].rstrip('.')}”, {self.sentences.caption(lacking[0]).rstrip('.')}"

    def recount(self, status: ExplicaStatus) -> ExplicaStatus:
        review = status.review.model_copy(update={"mode": self.config.review.mode})
        counts = {name: getattr(self._counts, name) for name in self._counts.model_fields_set}
        # A pair that has other pictures since the study failed it is no longer a case.
        unanswerable = [
            failure
            for failure in status.unanswerable
            if all(self.plan.picture_of(sentence) == image_id for sentence, image_id in failure.pictures.items())
        ]
        return status.model_copy(update=counts | {"review": review, "unanswerable": unanswerable})

    def remedies(self, status: ExplicaStatus) -> list[Remedy]:
        return list_remedies(self.causes, self.config, status.threshold, has_project=bool(status.label_studio_url))

    def card_state(self, key: str) -> object:
        return self.view(key)

    def doubt(self, key: str) -> tuple[bool, bool, bool, float]:
        """A pair whose labels contradict each other comes first, and then one with a remark on its two pictures.

        A model's picks follow, each by its worse picture. Among the user's own pictures, the most alike come first.
        """
        pair = self.pairs[key]
        steps = [self.plan.steps[sentence] for sentence in pair.sentences]
        is_peoples = all(isinstance(step, Settled) and step.selected_by == "human" for step in steps)
        fits = [fit for fit in map(self.sentences.fit, pair.sentences) if fit is not None]
        comparison = self._comparison(pair)
        merit = -comparison.likeness if comparison else min(fits, default=math.inf)
        return pair.orders_agree, not self._remark(pair), is_peoples, merit

    def _comparison(self, pair: Pair) -> Comparison | None:
        return self._comparisons.get(comparison_key(pair, self.plan)) if self._comparisons else None

    def _remark(self, pair: Pair) -> str:
        comparison = self._comparison(pair)
        if comparison and comparison.seem_swapped:
            return "By the encoder, these pictures would fit the sentences better if swapped."
        return "Little seems to change between these pictures." if comparison and comparison.likeness > _ALIKE else ""

    def rulings(self) -> list[RulingView]:
        standing = set(self.log.rulings())
        key_of = {frozenset(pair.sentences): key for key, pair in self.pairs.items()}

        def pair_named(ruling: Ruling) -> str:
            key = key_of.get(frozenset((ruling.sentence or "", ruling.partner or "")))
            return f" It is pair {key}." if key else ""

        return [
            RulingView(
                ruling.at,
                ruling.in_words() + pair_named(ruling),
                texts=[text for text in (ruling.sentence, ruling.partner) if text],
                pictures=_pictures_in(ruling),
                stands=ruling in standing,
                can_be_undone=ruling.kind != "ban",
            )
            for ruling in self.log.all_rulings()
            if ruling.kind != "undo"
        ]

    def side_effects(self, after: "ExplicaBoard") -> Iterator[str]:
        """A person's pick is a loss even in a pair that is not ready."""
        for sentence, step in self.plan.settled().items():
            if step.selected_by == "human" and after.plan.picture_of(sentence) is None:
                holder = after.holders.of(step.image_id, sentence)
                if holder:
                    yield f"“{sentence}” loses its picture to “{holder}”, and needs another."

    @cached_property
    def _counts(self) -> ExplicaStatus:
        return count_plan(ExplicaStatus(), self.plan, self.log)

    @cached_property
    def _skipped_by_all(self) -> set[str]:
        return {case.sentence for case in self._counts.skipped_by_all}

    def _state(self, pair: Pair) -> str:
        outcome = self.plan.outcome(pair)
        if outcome is None:
            return "ready"
        return "pending" if outcome is Exclusion.PENDING else "excluded"

    def _cause(self, pair: Pair) -> str | None:
        outcome = self.plan.outcome(pair)
        if outcome is not Exclusion.PENDING:
            return outcome
        states = self.sentences.states
        waits = [Referral.SKIPPED if one in self._skipped_by_all else states[one] for one in pair.sentences]
        return next(wait for wait in _WAITS if wait in waits)


def _pictures_in(ruling: Ruling) -> list[tuple[str, str]]:
    captions = {"settle": "chosen", "ban": "banned", "allow": "allowed"}
    pictures = [(image_id, "") for image_id in ruling.seen or ()]
    pictures += [
        (ruling.image_id or "", captions.get(ruling.kind, "")),
        (ruling.replaced or ruling.failed or "", "had before"),
    ]
    return [(image_id, caption) for image_id, caption in pictures if image_id]
