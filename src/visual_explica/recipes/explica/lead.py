"""The lead's commands. Each gives rulings for the decision log."""

import difflib
import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.core.reasons import Reason, explain
from visual_explica.corpus.licenses import License, license_objection, parse_license
from visual_explica.corpus.software_licenses import demands_notice, find_notice, notice_by_link, software_license
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.picture_ids import ReleasedPictures, find_image
from visual_explica.pictures.decoder import UnusableImageError, decode, read_image_file
from visual_explica.pictures.records import GENERATED_LICENSE, Candidate, Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.findings import ExplicaStore, Findings
from visual_explica.recipes.explica.pairs import Pair, normalize_sentence, sentence_of
from visual_explica.recipes.explica.picking.claims import list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.holders import copies_among
from visual_explica.recipes.explica.picking.plan import Settled, partners
from visual_explica.recipes.explica.picking.planner import make_plan
from visual_explica.recipes.explica.report.board import ExplicaBoard
from visual_explica.recipes.explica.screening import screen_files, screening_rules, without_encoder
from visual_explica.recipes.explica.selection import read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.agenda import keep_model_picks
from visual_explica.recipes.explica.text.queries import is_sexual
from visual_explica.recipes.shared.board import Look
from visual_explica.recipes.shared.lead import REPICK_IN_DRAFT, Lead
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import typed


class PickLead(Lead[Ruling, ExplicaBoard]):
    """The commands of an explica workspace, whose subjects are sentences, and whose cards are pairs."""

    SETTLE_OPTION = "image"
    SETTLE_VALUE = "ID"

    log: PickLog

    def __init__(
        self,
        workspace: Workspace,
        store: ExplicaStore,
        *,
        images: ImageStore,
        pictures: PictureAccess,
        inspector: Inspector,
        cache: Cache,
    ) -> None:
        super().__init__(PickLog(workspace.decisions), images)
        self._workspace = workspace
        self._config = workspace.config(ExplicaConfig)
        self._store = store
        self._images = images
        self._pictures = pictures
        self._inspector = inspector
        self._cache = cache

    def _read_findings(self) -> Findings | None:
        findings = self._store.read()
        return findings if findings.pairs else None

    def _plan(self, findings: Findings, log: PickLog) -> ExplicaBoard:
        plan = make_plan(findings, log, self._config, self._inspector)
        return ExplicaBoard(plan, findings, log, self._store, self._config, self._inspector)

    def _keep_choices(self, board: ExplicaBoard) -> None:
        keep_model_picks(board.plan, self._store, self.log)

    def settle(self, subject: str, value: str) -> list[Ruling]:
        """Gives a sentence any picture of the store or the index. The lead outranks screening, but is warned."""
        sentence = self._find_sentence(subject)
        self._pictures.take_from_index(value.strip().lower())
        return self._settle(sentence, find_image(value, self._images.ids()))

    def exclude(self, subject: str) -> list[Ruling]:
        return [self._ruling("exclude", self._find_sentence(subject))]

    def reopen(self, subject: str) -> list[Ruling]:
        return [self._ruling("reopen", self._find_sentence(subject))]

    def keep(self, key: str) -> list[Ruling]:
        board = self._built()
        first, second = self._find_pair(key).sentences
        if not board.standings[key].is_ready:
            undo = " Undo that first." if board.look(key) is Look.DROPPED else ""
            raise InputError(f"Pair {key} cannot be kept, since it is not ready: {board.why_not(key)}.{undo}")
        if board.look(key) is Look.KEPT:
            return []
        seen = (board.plan.picture_of(first) or "", board.plan.picture_of(second) or "")
        return [Ruling(kind="keep", sentence=first, partner=second, seen=seen, at=datetime.now(UTC))]

    def drop(self, key: str) -> list[Ruling]:
        plan = self._built().plan
        pair = self._find_pair(key)
        if pair.pair_id in plan.dropped:
            return []
        first, second = pair.sentences
        seen = (plan.picture_of(first) or "", plan.picture_of(second) or "")
        return [Ruling(kind="drop", sentence=first, partner=second, seen=seen, at=datetime.now(UTC))]

    def undo(self, subject: str) -> list[Ruling]:
        undone = self._to_undo(subject)
        if undone is None:
            sentence = self._find_sentence(subject)
            undone = [ruling for ruling in self.log.rulings() if sentence in (ruling.sentence, ruling.partner)][-1:]
            if not undone:
                raise InputError(f"You have no ruling on {sentence!r} to undo.")
        now = datetime.now(UTC)
        undos = [Ruling(kind="undo", sentence=one.sentence, round=one.round, undoes=one.at, at=now) for one in undone]

        before = read_histories(self.log, 1)
        after = read_histories(self.log.with_added(undos), 1)
        for sentence in filter(None, (ruling.sentence for ruling in undone)):
            in_force = after[sentence].ruling
            if in_force and in_force.image_id and in_force != before[sentence].ruling:
                self._require_not_given(sentence, in_force.image_id)
        return undos

    def approve(self, subject: str) -> list[Ruling]:
        sentence = self._find_sentence(subject)
        if is_sexual(sentence_of(sentence)):
            raise InputError("Sexual content is never generated. Use `supply` or `settle --exclude` for this sentence.")
        return [self._ruling("approve", sentence)]

    def repick(self, ids: Sequence[str] | None) -> list[Ruling]:
        status = ExplicaStatus.read(self._workspace.status)
        failures = {str(failure.pair_id): failure for failure in status.unanswerable}
        if not failures or not set(ids or ()) <= failures.keys():
            listed = ", ".join(failures) or "none"
            raise InputError(f"The pairs that people cannot answer are: {listed}. `reopen` takes any sentence.")
        histories = read_histories(self.log, 1)
        now = datetime.now(UTC)
        rulings = {}
        for pair_id in ids or failures:
            failure = failures[pair_id]
            for sentence in failure.to_replace:
                rulings[sentence] = Ruling(
                    kind="reopen",
                    sentence=sentence,
                    round=histories[sentence].last_round,
                    reason="; ".join(failure.reasons),
                    failed=failure.pictures[sentence],
                    at=now,
                )
        return list(rulings.values())

    def reword(self, old_text: str, new_text: str) -> list[Ruling]:
        old = normalize_sentence(old_text)
        new = self._find_sentence(new_text)
        histories = read_histories(self.log, 1)
        decided = [sentence for sentence, history in histories.items() if history.has_decisions]
        if old not in decided:
            raise InputError(f"Nothing has been decided for {old_text!r}.{_suggestion(old, decided)}")
        if any(old in pair.sentences for pair in read_selection(self._config.pairs).table.pairs):
            raise InputError(
                f"The table still has {old!r}, which would lose its decisions. Edit it in every row first."
            )
        answers, _ = self.log.as_now_worded()
        if new in decided or any(answer.sentence == new and answer.is_vote for answer in answers):
            raise InputError(f"{new!r} has decisions of its own, which stand. `settle` can give it another picture.")
        return [Ruling(kind="reword", sentence=new, was=old, round=histories[old].last_round, at=datetime.now(UTC))]

    def allow(self, image: str) -> list[Ruling]:
        image_id = find_image(image, {*self._images.ids(), *self.log.reports()})
        if image_id in self.log.banned():
            raise InputError(f"The picture {image_id[:12]} is banned, which is for good.")
        if image_id not in self.log.reports():
            raise InputError(f"The picture {image_id[:12]} has no report to rule on.")
        return [Ruling(kind="allow", image_id=image_id, at=datetime.now(UTC))]

    def supply(self, subject: str, file: Path, license_text: str, credits: Mapping[str, str | None]) -> list[Ruling]:
        """Settles a sentence with the lead's own picture, which is screened like any other.

        With a `model` among the credits, the picture is declared as generated.
        """
        sentence = self._find_sentence(subject)
        is_generated = bool(credits.get("model"))
        license = (
            License(GENERATED_LICENSE)
            if is_generated and license_text == GENERATED_LICENSE
            else software_license(license_text) or parse_license(license_text)
        )
        objection = license_objection(license.code, self._config.corpus)
        if objection:
            raise InputError(
                f"The license {license_text!r} is not allowed ({objection}). Give one such as 'CC BY 4.0'."
            )
        try:
            data = read_image_file(file)
            decode(data)
        except UnusableImageError as error:
            raise InputError(f"{file} cannot be used: {error.reason}.") from None
        [verdict] = screen_files(
            [file], sentence, without_encoder(self._config.screening), self._config.encoder, self._cache
        )
        image_id = sha256(data)
        origin = "generated" if is_generated else "supplied"
        fields = {"image_id": image_id, "origin": origin, "license": license.code, "license_url": license.url}
        if demands_notice(license.code):
            found = find_notice(license.code, [file.parent])
            fields["notice"] = found or notice_by_link(credits.get("author"), license.url)
        self._images.add(Picture.model_validate({**fields, **credits}), data)
        if verdict.reasons:
            keep = f"{typed('settle', self._workspace)} --image {image_id[:12]} -- {shlex.quote(sentence)}"
            raise InputError(
                f"{file} fails screening: {'; '.join(map(explain, verdict.reasons))}. "
                f"Choose another, or keep it all the same:\n    {keep}"
            )
        return self._settle(sentence, image_id)

    def ban(self, image: str) -> list[Ruling]:
        picked = (claim.image_id for claim in list_claims(read_histories(self.log, self._config.review.annotators)))
        known = {*ReleasedPictures(self._workspace.releases).ids, *picked, *self.log.reports()}
        prefix = image.strip().lower()
        if not any(image_id.startswith(prefix) for image_id in known):
            self._pictures.take_from_index(prefix)
        return [Ruling(kind="ban", image_id=find_image(image, {*self._images.ids(), *known}), at=datetime.now(UTC))]

    def releases_holding(self, image_id: str) -> list[Path]:
        return ReleasedPictures(self._workspace.releases).releases_holding(image_id, self._inspector)

    def _warnings(self, rulings: Sequence[Ruling]) -> Iterator[str]:
        for ruling in rulings:
            if ruling.kind == "settle" and ruling.sentence and ruling.image_id:
                reasons = self._screening_reasons(ruling.sentence, ruling.image_id)
                if reasons:
                    yield f"Screening would drop this picture: {'; '.join(map(explain, reasons))}."
            elif ruling.undoes and ruling.sentence and self._is_answered_since(ruling):
                yield "Annotators have answered it since, and their answers count. `settle` overrules them."
            elif ruling.failed and self._config.review.is_automatic and ruling is rulings[0]:
                yield REPICK_IN_DRAFT

    def _screening_reasons(self, sentence: str, image_id: str) -> tuple[Reason, ...]:
        rules = screening_rules(without_encoder(self._config.screening), sentence)
        [judged] = Screener(self._inspector, lambda _: {}).judge([Candidate(image_id)], rules)
        return judged.reasons

    def _is_answered_since(self, undo: Ruling) -> bool:
        """Says whether people have voted since a ruling that is undone, so that the sentence is not as it was."""
        [undone, *_] = (one for one in self.log.rulings() if (one.sentence, one.at) == (undo.sentence, undo.undoes))
        answers, _ = self.log.as_now_worded()
        has_votes = any(one.sentence == undo.sentence and one.is_vote and one.at > undone.at for one in answers)
        if undone.partner or not has_votes:
            return False
        return read_histories(self.log.with_added([undo]), 1)[undo.sentence or ""].ruling is None

    def _settle(self, sentence: str, image_id: str) -> list[Ruling]:
        """It can take a picture from annotators or the model, but not from an earlier ruling."""
        if image_id in self.log.banned():
            raise InputError(f"The picture {image_id[:12]} is banned.")
        if image_id in self.log.reports():
            raise InputError(f"The picture {image_id[:12]} has been reported. Look at it, and `allow` it first.")
        self._require_not_given(sentence, image_id)
        return [self._ruling("settle", sentence, image_id)]

    def _require_not_given(self, sentence: str, image_id: str) -> None:
        """Raises InputError if the lead has given the picture to a sentence that may not share it with this one."""
        histories = read_histories(self.log, 1)
        leads_picks = {}
        for other, history in histories.items():
            if history.ruling and history.ruling.image_id:
                leads_picks[other] = history.ruling.image_id
        rivals = self._rivals_with(sentence, image_id, leads_picks)
        if rivals:
            raise InputError(
                f"You gave the picture {image_id[:12]}, or a copy of it, to {rivals[0]!r}. Reopen that one first."
            )

    def _rivals_with(self, sentence: str, image_id: str, picks: Mapping[str, str]) -> list[str]:
        """Returns the sentences whose pick is this picture or a copy of it, and that may not share it with `sentence`.

        Another moment of the same scene is no copy within a pair, nor among the user's own pictures.
        """
        paired = partners(self._pairs_with(sentence))
        rivals = paired[sentence] if self._config.review.reuse_pictures else paired.keys() - {sentence}
        picks = {rival: pick for rival, pick in picks.items() if rival in rivals}
        copies = copies_among([image_id, *picks.values()], self._inspector, self._images.records.all())
        is_own = image_id in self._images and self._images.picture(image_id).origin != "retrieved"
        holders = []
        for rival, pick in picks.items():
            may_differ = is_own or rival in paired[sentence]
            if copies[pick] == copies[image_id] and not (may_differ and self._inspector.shows_change(image_id, pick)):
                holders.append(rival)
        return holders

    def _ruling(
        self, kind: Literal["settle", "exclude", "reopen", "approve"], sentence: str, image_id: str | None = None
    ) -> Ruling:
        """Returns a ruling with the model's pick that it replaces, so that the model does not pick that again."""
        models_pick = self._models_pick(sentence)
        return Ruling(
            kind=kind,
            sentence=sentence,
            round=read_histories(self.log, 1)[sentence].last_round,
            image_id=image_id,
            replaced=models_pick if kind != "approve" and models_pick != image_id else None,
            at=datetime.now(UTC),
        )

    def _models_pick(self, sentence: str) -> str | None:
        board = self.board()
        if board:
            step = board.plan.steps.get(sentence)
            return step.image_id if isinstance(step, Settled) and step.selected_by == "model" else None
        # Until the next build, a workspace that has just been migrated has only its picks.
        picks = [pick.image_id for pick in self._store.model_picks.all().values() if pick.sentence == sentence]
        return picks[-1] if picks and self._config.review.is_automatic else None

    def _pairs_with(self, sentence: str) -> Sequence[Pair]:
        """Returns the pairs of the last build, or else those of the table, if only that can have the sentence."""
        if sentence in self._store.sentences:
            return list(self._store.pairs.all().values())
        return read_selection(self._config.pairs).pairs

    def _find_sentence(self, text: str) -> str:
        sentence = normalize_sentence(text)
        events = list(dict.fromkeys(one for pair in self._pairs_with(sentence) for one in pair.sentences))
        matches = [sentence] if sentence in events else [event for event in events if sentence_of(event) == sentence]
        if len(matches) > 1:
            raise InputError(f"{text!r} stands for several events. Name one: {', '.join(map(repr, matches))}.")
        if not matches:
            raise InputError(f"No selected pair has the sentence {text!r}.{_suggestion(sentence, events)}")
        return matches[0]

    def _find_pair(self, pair_id: str) -> Pair:
        pair = self._store.pairs.get(pair_id)
        if pair is None:
            raise InputError(f"The last build has no pair with the id {pair_id!r}.")
        return pair


def _suggestion(sentence: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(sentence, known, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
