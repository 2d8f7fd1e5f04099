"""The lead's commands. Each adds to the decision log, and the next build acts on it."""

import difflib
import logging
import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.core.reasons import explain
from visual_explica.corpus.licenses import License, license_objection, parse_license
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.picture_ids import ReleasedPictures, find_image
from visual_explica.pictures.decoder import UnusableImageError, decode, read_image_file
from visual_explica.pictures.records import GENERATED_LICENSE, Candidate, Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.pairs import normalize_sentence
from visual_explica.recipes.explica.picking.claims import Claim, list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling
from visual_explica.recipes.explica.picking.draft import read_draft
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.plan import partners
from visual_explica.recipes.explica.screening import screen_files, screening_rules, without_encoder
from visual_explica.recipes.explica.selection import Selection, read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.text.queries import is_sexual
from visual_explica.recipes.shared.lead import Lead
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.status import typed

log = logging.getLogger(__name__)


class PickLead(Lead):
    """The commands of an explica workspace, whose subjects are sentences."""

    SETTLE_OPTION = "image"
    SETTLE_VALUE = "ID"

    log: PickLog

    def __init__(
        self, workspace: Workspace, *, store: ImageStore, pictures: PictureAccess, inspector: Inspector, cache: Cache
    ) -> None:
        self.log = PickLog(workspace.decisions)
        self._workspace = workspace
        self._config = workspace.config(ExplicaConfig)
        self._store = store
        self._pictures = pictures
        self._inspector = inspector
        self._cache = cache
        draft = read_draft(workspace)
        self._models_picks = draft.picks if self._config.review.is_automatic else {}

    def settle(self, subject: str, value: str) -> None:
        """Gives a sentence any picture of the store or the index. The lead outranks screening, but is warned."""
        sentence = self._find_sentence(subject)
        self._pictures.take_from_index(value.strip().lower())
        image_id = find_image(value, self._store.ids())
        self._settle(sentence, image_id)
        rules = screening_rules(without_encoder(self._config.screening), sentence)
        [judged] = Screener(self._inspector, lambda _: {}).judge([Candidate(image_id)], rules)
        if judged.reasons:
            log.warning("Screening would drop this picture: %s.", "; ".join(map(explain, judged.reasons)))

    def exclude(self, subject: str) -> None:
        self._append("exclude", self._find_sentence(subject))

    def reopen(self, subject: str) -> None:
        self._append("reopen", self._find_sentence(subject))

    def undo(self, subject: str) -> str:
        sentence = self._find_sentence(subject)
        standing = [ruling for ruling in self.log.rulings() if ruling.sentence == sentence]
        if not standing:
            raise InputError(f"You have no ruling on {sentence!r} to undo.")
        latest = standing[-1]
        earlier = [ruling for ruling in standing[:-1] if ruling.kind in ("settle", "exclude", "reopen")]
        if earlier and earlier[-1].image_id:  # This ruling is in force again.
            self._require_not_given(sentence, earlier[-1].image_id)
        undo = Ruling(kind="undo", sentence=sentence, round=latest.round, undoes=latest.at, at=datetime.now(UTC))
        self.log.append([undo])
        self._warn_of_undoing(sentence, latest)
        return latest.in_words()

    def approve(self, subject: str) -> None:
        sentence = self._find_sentence(subject)
        if is_sexual(sentence):
            raise InputError("Sexual content is never generated. Use `supply` or `settle --exclude` for this sentence.")
        self._append("approve", sentence)

    def repick(self, ids: Sequence[str] | None) -> None:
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
        self.log.append(rulings.values())

    def reword(self, old_text: str, new_text: str) -> None:
        old = normalize_sentence(old_text)
        new = self._find_sentence(new_text)
        histories = read_histories(self.log, 1)
        decided = [sentence for sentence, history in histories.items() if history.has_decisions]
        if old not in decided:
            raise InputError(f"Nothing has been decided for {old_text!r}.{_suggestion(old, decided)}")
        if any(old in pair.sentences for pair in self._selection.table.pairs):
            raise InputError(
                f"The table still has {old!r}, which would lose its decisions. Edit it in every row first."
            )
        answers, _ = self.log.as_now_worded()
        if new in decided or any(answer.sentence == new and answer.is_vote for answer in answers):
            raise InputError(f"{new!r} has decisions of its own, which stand. `settle` can give it another picture.")
        ruling = Ruling(kind="reword", sentence=new, was=old, round=histories[old].last_round, at=datetime.now(UTC))
        self.log.append([ruling])

    def allow(self, image: str) -> None:
        image_id = find_image(image, {*self._store.ids(), *self.log.reports()})
        if image_id in self.log.banned():
            raise InputError(f"The picture {image_id[:12]} is banned, which is for good.")
        if image_id not in self.log.reports():
            raise InputError(f"The picture {image_id[:12]} has no report to rule on.")
        self._append("allow", image_id=image_id)

    def supply(self, subject: str, file: Path, license_text: str, credits: Mapping[str, str | None]) -> str:
        """Settles a sentence with the lead's own picture, which is screened like any other. Returns its image id.

        With a `model` among the credits, the picture is declared as generated.
        """
        sentence = self._find_sentence(subject)
        is_generated = bool(credits.get("model"))
        license = (
            License(GENERATED_LICENSE)
            if is_generated and license_text == GENERATED_LICENSE
            else parse_license(license_text)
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
        self._store.add(Picture.model_validate({**fields, **credits}), data)
        if verdict.reasons:
            keep = f"{typed('settle', self._workspace)} --image {image_id[:12]} -- {shlex.quote(sentence)}"
            raise InputError(
                f"{file} fails screening: {'; '.join(map(explain, verdict.reasons))}. "
                f"Choose another, or keep it all the same:\n    {keep}"
            )
        self._settle(sentence, image_id)
        return image_id

    def ban(self, image: str, releases: Path) -> list[Path]:
        released = ReleasedPictures(releases)
        known = {*released.ids, *(claim.image_id for claim in self._claims()), *self.log.reports()}
        prefix = image.strip().lower()
        if not any(image_id.startswith(prefix) for image_id in known):
            self._pictures.take_from_index(prefix)
        image_id = find_image(image, {*self._store.ids(), *known})
        self._append("ban", image_id=image_id)
        self._store.hide(image_id)
        return released.releases_holding(image_id, self._inspector)

    @cached_property
    def _selection(self) -> Selection:
        return read_selection(self._config.pairs)

    def _settle(self, sentence: str, image_id: str) -> None:
        """Logs the ruling. It can take a picture from annotators or the model, but not from an earlier ruling."""
        if image_id in self.log.banned():
            raise InputError(f"The picture {image_id[:12]} is banned.")
        if image_id in self.log.reports():
            raise InputError(f"The picture {image_id[:12]} has been reported. Look at it, and `allow` it first.")
        self._require_not_given(sentence, image_id)
        self._append("settle", sentence, image_id)
        peoples_picks = {claim.sentence: claim.image_id for claim in self._claims()}
        for rival in self._rivals_with(sentence, image_id, {**self._models_picks, **peoples_picks}):
            log.warning("%r had this picture, and needs another now. `undo` gives it back.", rival)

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

    def _warn_of_undoing(self, sentence: str, undone: Ruling) -> None:
        """Says what has happened since the ruling, and so does not go back to how it was."""
        answers, _ = self.log.as_now_worded()
        has_votes = any(answer.sentence == sentence and answer.is_vote and answer.at > undone.at for answer in answers)
        if has_votes and read_histories(self.log, 1)[sentence].ruling is None:
            log.warning("Annotators have answered it since, and their answers count. `settle` overrules them.")
        claims = self._claims()
        latest = {claim.sentence: claim for claim in claims}
        if sentence in latest:
            outranked = claims[claims.index(latest[sentence]) + 1 :]
            picks = {claim.sentence: claim.image_id for claim in outranked if claim is latest[claim.sentence]}
            for rival in self._rivals_with(sentence, latest[sentence].image_id, picks):
                log.warning("%r was given the same picture later, and needs another now.", rival)

    def _rivals_with(self, sentence: str, image_id: str, picks: Mapping[str, str]) -> list[str]:
        """Returns the sentences whose pick is this picture or a copy of it, and that may not share it with `sentence`.

        Another moment of the same scene is no copy within a pair, nor among the user's own pictures.
        """
        paired = partners(self._selection.pairs)
        rivals = paired[sentence] if self._config.review.reuse_pictures else paired.keys() - {sentence}
        picks = {rival: pick for rival, pick in picks.items() if rival in rivals}
        copies = self._inspector.copies([image_id, *picks.values()])
        is_own = image_id in self._store and self._store.picture(image_id).origin != "retrieved"
        holders = []
        for rival, pick in picks.items():
            may_differ = is_own or rival in paired[sentence]
            if copies[pick] == copies[image_id] and not (may_differ and self._inspector.shows_change(image_id, pick)):
                holders.append(rival)
        return holders

    def _claims(self) -> list[Claim]:
        return list_claims(read_histories(self.log, self._config.review.annotators))

    def _append(self, kind: str, sentence: str | None = None, image_id: str | None = None) -> None:
        """Logs a ruling, with the model's pick that it replaces, so that the model does not pick that again."""
        last_round = read_histories(self.log, 1)[sentence].last_round if sentence else 0
        models_pick = self._models_picks.get(sentence or "")
        replaces_pick = kind != "approve" and models_pick != image_id
        fields = {
            "kind": kind,
            "sentence": sentence,
            "round": last_round,
            "image_id": image_id,
            "replaced": models_pick if replaces_pick else None,
            "at": datetime.now(UTC),
        }
        self.log.append([Ruling.model_validate(fields)])

    def _find_sentence(self, text: str) -> str:
        sentence = normalize_sentence(text)
        sentences = self._selection.sentences
        if sentence not in sentences:
            raise InputError(f"No selected pair has the sentence {text!r}.{_suggestion(sentence, sentences)}")
        return sentence


def _suggestion(sentence: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(sentence, known, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
