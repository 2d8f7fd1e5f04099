"""Gathers what the lead's page shows of each sentence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from visual_explica.annotation.votes import LEAD, pseudonyms
from visual_explica.core.reasons import Reason, explain
from visual_explica.core.templates import license_name
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.findings import Findings, Ranking, Reject, Request
from visual_explica.recipes.explica.pairs import sentence_of
from visual_explica.recipes.explica.picking.claims import list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling, Supply
from visual_explica.recipes.explica.picking.draft import kept_picks
from visual_explica.recipes.explica.picking.history import History
from visual_explica.recipes.explica.picking.holders import Holders
from visual_explica.recipes.explica.picking.plan import Ask, Blocked, Excluded, Find, NeedsLead, Plan, Settled, Step
from visual_explica.recipes.explica.reasons import MEANINGS, Exclusion, Referral
from visual_explica.recipes.explica.report.views import Remark, RoundView, SentenceView, Tile, list_rounds, score_remark
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.steps.counting import sentence_states
from visual_explica.recipes.explica.text.order_words import telling_word
from visual_explica.recipes.explica.text.queries import search_text

_ONLY_LOW = (Reason.LOW_SCORE,)
_HOLDING_A_PICK = (Referral.REPORTED, Referral.PARENT_REPLACED, Referral.REWORDED)


class Sentences:
    """Describes a plan's sentences. Each is worked out only when it is asked for."""

    def __init__(
        self,
        plan: Plan,
        findings: Findings,
        log: PickLog,
        holders: Holders,
        rejects: Mapping[str, Sequence[Reject]],
        config: ExplicaConfig,
    ) -> None:
        self.holders = holders
        self._plan = plan
        self._findings = findings
        self._log = log
        self._rejects = rejects
        self._config = config
        self._is_draft = config.review.is_automatic

    @cached_property
    def states(self) -> dict[str, str]:
        return sentence_states(self._plan)

    @cached_property
    def names(self) -> dict[str, str]:
        """The name to show for each annotator."""
        return pseudonyms(self._log.decisions)

    def view(self, sentence: str) -> SentenceView:
        picture = self._findings.pictures.get(self._plan.picture_of(sentence) or "")
        scene = self._findings.sentences[sentence].query.scene
        return SentenceView(sentence, self.caption(sentence), picture, scene, list(self._remarks(sentence)))

    def query(self, sentence: str) -> str:
        return search_text(self._findings.sentences[sentence].query, self._config.text)

    def caption(self, sentence: str) -> str:
        """Returns the line under a sentence, which says who picked its picture or why it has none."""
        step = self._plan.steps[sentence]
        state = self.states[sentence]
        match step:
            case Settled():
                facts = self._findings.sentences[sentence]
                if facts.is_inherited and step.image_id == facts.own_picture:
                    return "from the parent release"
                return f"picked by {', '.join(self.names[picker] for picker in step.pickers) or 'a model'}"
            case _ if state == "not_needed":
                return "not needed, since its pairs are excluded"
            case Excluded(Exclusion.GENERATION_DISABLED) if self._is_draft:
                return f"{self._why_no_photo(sentence)}, and generation is off"
            case Excluded(detail=detail) if detail:
                return f"its picture is dropped: {detail}"
            case Excluded() | NeedsLead():
                return explain(step.reason, MEANINGS)
            case Ask():
                return f"waiting for annotators, in round {step.offer.round}"
            case Blocked() if step.cause:
                return step.cause
        return explain(state, MEANINGS)

    def rounds(self, sentence: str) -> list[RoundView]:
        return list_rounds(
            self._plan.histories[sentence],
            picture_id=self._plan.picture_of(sentence),
            asks=self._asks.get(sentence, ()),
            is_draft=self._is_draft,
            rejects=self._rejects.get(sentence, ()),
            names=self.names,
            scores={tile.image_id: tile.remark for tile in self._found(self._rankings.get(sentence, ()), sentence)},
            why_lost=lambda image_id: self._why_lost(sentence, image_id),
        )

    def offered_earlier(self, sentence: str, rounds: Sequence[RoundView]) -> list[Tile]:
        """Returns the pictures that were found for the sentence, and that none of its `rounds` shows."""
        shown = {tile.image_id for view in rounds for tile in (*view.offered, *view.rejected)}
        return [tile for tile in self._found(self._rankings.get(sentence, ()), sentence) if tile.image_id not in shown]

    def choices(self, sentence: str, words: str) -> list[Tile]:
        """Returns the pictures that the lead could give a sentence: those found for typed `words`, or else all."""
        rankings = self._rankings.get(sentence, [])
        if words:
            rankings = [
                one for one in rankings if one.request == Request(sentence, Supply.SEARCH, (words,), is_leads=True)
            ]
        unwanted = {*self._log.withheld(), self._plan.picture_of(sentence)}
        return [tile for tile in self._found(rankings, sentence) if tile.image_id not in unwanted]

    def is_leads(self, sentence: str) -> bool:
        """Says whether the lead has chosen the sentence's picture, which no click then takes from it."""
        step = self._plan.steps[sentence]
        return isinstance(step, Settled) and step.pickers == (LEAD,)

    def fit(self, sentence: str) -> float | None:
        """Returns how well the sentence's picture fits it, by the judge if there is one and else by the encoder."""
        for ranking in self._rankings.get(sentence, ()):
            for candidate in ranking.candidates:
                if candidate.image_id == self._plan.picture_of(sentence) and not ranking.request.searches:
                    judged = self._with_judgement(candidate, sentence).judged
                    return candidate.score if judged is None else judged
        return None

    def words(self, view: SentenceView) -> Iterator[str]:
        """Yields the texts by which a search in the report finds this sentence."""
        yield from (view.sentence, view.caption, self.query(view.sentence))
        yield from (remark.text for remark in view.remarks)
        if view.picture:
            yield f"{view.picture.image_id[:12]} {view.picture.author or ''} {license_name(view.picture.license)}"
        for round_view in self.rounds(view.sentence):
            yield from round_view.answers
            yield from (tile.image_id[:12] for tile in (*round_view.offered, *round_view.rejected))
            yield from dict.fromkeys(tile.remark for tile in round_view.rejected)

    def _found(self, rankings: Sequence[Ranking], sentence: str) -> list[Tile]:
        passed = {one.image_id: one for ranking in rankings for one in ranking.candidates if not one.reasons}
        tiles = [Tile(image_id, score_remark(self._with_judgement(one, sentence))) for image_id, one in passed.items()]
        facts = self._findings.sentences[sentence]
        if facts.own_picture and facts.own_refusal:
            tiles.append(Tile(facts.own_picture, "the table's own"))
        # The lead may think better of a frame than the encoder does.
        low = [one for ranking in rankings if facts.frames for one in ranking.candidates if one.reasons == _ONLY_LOW]
        return [*tiles, *(Tile(one.image_id, score_remark(one)) for one in low)]

    def _with_judgement(self, candidate: Candidate, sentence: str) -> Candidate:
        judgement = self._findings.judgements.get(sentence, {}).get(candidate.image_id)
        return replace(candidate, judged=judgement.agreement) if judgement and self._config.judge.model else candidate

    def _why_lost(self, sentence: str, image_id: str) -> str:
        """Returns why a sentence does not have a picture that has won one of its rounds."""
        history = self._plan.histories[sentence]
        step = self._plan.steps[sentence]
        if history.ruling:
            return "the lead has ruled otherwise"
        if image_id in self._log.withheld():
            return "it is banned or reported"
        if image_id == history.dead_end:
            return "no edit of it fit its partner"
        if holder := self.holders.of(image_id, sentence):
            return f"“{holder}” has it"
        if isinstance(step, Settled):
            return "another answer has taken its place"
        if isinstance(step, NeedsLead) and step.reason in _HOLDING_A_PICK:
            return MEANINGS[step.reason]
        return "it is unlicensed, or a copy of a picture that is withheld"

    def _remarks(self, sentence: str) -> Iterator[Remark]:
        if not self._is_draft:
            for search in _searches_in_vain(self._plan.steps[sentence], self._plan.histories[sentence]):
                yield Remark(f"The search for “{search}” found no new picture.")
        if self._findings.sentences[sentence].is_step and (word := telling_word(sentence_of(sentence))):
            yield Remark(f"The word “{word}” may give the order away.")
        latest = self._latest_rulings.get(sentence)
        if latest:
            yield Remark(latest.in_words(), latest.at.isoformat())
        yield from self._losses.get(sentence, {}).values()

    @cached_property
    def _latest_rulings(self) -> dict[str | None, Ruling]:
        return {ruling.sentence: ruling for ruling in self._log.rulings() if not ruling.partner}

    @cached_property
    def _losses(self) -> dict[str, dict[str, Remark]]:
        """Says of each sentence that has lost a picture to a ban or to a ruling on another, what became of it."""
        former = [(claim.sentence, claim.image_id) for claim in list_claims(self._plan.histories)]
        if self._is_draft:
            former += [(pick.sentence, pick.image_id) for pick in kept_picks(self._findings.model_picks, self._log)]
        banned = self._log.banned()
        losses: defaultdict[str, dict[str, Remark]] = defaultdict(dict)
        for sentence, image_id in former:
            if sentence not in self._plan.steps or image_id == self._plan.picture_of(sentence):
                continue
            holder = self.holders.of(image_id, sentence)
            if image_id in banned:
                losses[sentence]["ban"] = Remark("The lead has banned a picture that it had.")
            elif holder and self.is_leads(holder) and holder in self._latest_rulings and not self.is_leads(sentence):
                undoes = self._latest_rulings[holder].at.isoformat()
                losses[sentence][holder] = Remark(f"A ruling gave its picture to “{holder}”", undoes)
        return losses

    @cached_property
    def _asks(self) -> dict[str, list[Ask]]:
        asks = defaultdict(list)
        for ask in self._plan.drafted if self._is_draft else self._plan.to_ask().values():
            asks[ask.offer.sentence].append(ask)
        return asks

    @cached_property
    def _rankings(self) -> dict[str, list[Ranking]]:
        rankings = defaultdict(list)
        for ranking in self._findings.rankings.values():
            rankings[ranking.request.sentence].append(ranking)
        return rankings

    def _why_no_photo(self, sentence: str) -> str:
        """Returns why a draft has no photo for a sentence."""
        offered = [candidate for ask in self._asks.get(sentence, ()) for candidate in ask.candidates]
        if any(not candidate.reasons for candidate in offered):
            return "the photos that scored high enough went to other sentences"
        if offered:
            return "no photo scored high enough with the judge"
        ranking = self._findings.rankings.get(Request(sentence, Supply.SEARCH).key)
        found = ranking.candidates if ranking else ()
        if any(not candidate.reasons for candidate in found):
            return "the photos that scored high enough have been banned, replaced or turned down"
        if ranking and ranking.best_too_low is not None:
            return f"no photo scored high enough: the best had {ranking.best_too_low:.3f}"
        return "screening dropped the photos that scored high enough" if found else "no photo scored high enough"


def _searches_in_vain(step: Step, history: History) -> list[str]:
    """Returns the typed searches that found nothing. They leave no round, and the sentence goes on without them."""
    if not history.rounds or history.ruling:
        return []
    if not history.rounds[-1].calls_for_search:
        return []
    untried = history.untried_searches()
    match step:
        case Ask() | Find():
            return [search for search in untried if search not in step.offer.searches]
        case Excluded() | NeedsLead(reason=Referral.TIE | Referral.NEEDS_APPROVAL | Referral.GENERATED_ALL_REJECTED):
            return untried
    return []
