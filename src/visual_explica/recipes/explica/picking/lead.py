"""The lead's commands. Each adds to the decision log, and the next build acts on it."""

import difflib
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256
from visual_explica.core.reasons import explain
from visual_explica.corpus.licenses import license_objection, parse_license
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.picture_ids import ReleasedPictures, find_image
from visual_explica.pictures.decoder import UnusableImageError, decode, read_image_file
from visual_explica.pictures.records import Candidate, Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.pairs import normalize_sentence
from visual_explica.recipes.explica.picking.claims import list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling
from visual_explica.recipes.explica.picking.draft import Draft
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.plan import partners
from visual_explica.recipes.explica.screening import screen_files, screening_rules
from visual_explica.recipes.explica.selection import Selection, read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig, ScreeningConfig
from visual_explica.recipes.explica.status import Failure
from visual_explica.recipes.explica.text.queries import is_sexual
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lead:
    log: PickLog
    store: ImageStore
    pictures: PictureAccess
    draft: Draft
    inspector: Inspector
    config: ExplicaConfig
    cache: Cache

    @cached_property
    def _selection(self) -> Selection:
        return read_selection(self.config.pairs)

    def rule(self, kind: Literal["exclude", "reopen", "approve"], text: str) -> None:
        sentence = self._find_sentence(text)
        if kind == "approve" and is_sexual(sentence):
            raise InputError("Sexual content is never generated. Use `supply` or `settle --exclude` for this sentence.")
        self._append(kind, sentence)

    def repick(self, failures: Sequence[Failure]) -> None:
        histories, at = read_histories(self.log, 1), datetime.now(UTC)
        rulings = {
            sentence: Ruling(
                kind="reopen",
                sentence=sentence,
                round=histories[sentence].last_round,
                reason="; ".join(failure.reasons),
                failed=failure.pictures[sentence],
                at=at,
            )
            for failure in failures
            for sentence in failure.to_replace
        }
        self.log.append(rulings.values())

    def reword(self, old_text: str, new_text: str) -> None:
        old, new, histories = normalize_sentence(old_text), self._find_sentence(new_text), read_histories(self.log, 1)
        decided = [sentence for sentence, history in histories.items() if history.has_decisions]
        if old not in decided:
            raise InputError(f"Nothing has been decided for {old_text!r}.{_suggestion(old, decided)}")
        if any(old in pair.sentences for pair in self._selection.table.pairs):
            raise InputError(
                f"The table still has {old!r}, which would lose its decisions. Edit it in every row first."
            )
        if any(answer.sentence == new and answer.is_vote for answer in self.log.as_now_worded()[0]) or new in decided:
            raise InputError(f"{new!r} has decisions of its own, which stand. `settle` can give it another picture.")
        at = datetime.now(UTC)
        self.log.append([Ruling(kind="reword", sentence=new, was=old, round=histories[old].last_round, at=at)])

    def settle(self, text: str, image: str) -> None:
        """With any picture of the store or the index. The lead outranks screening, but is told what it found."""
        sentence = self._find_sentence(text)
        self.pictures.take_from_index(image.strip().lower())
        self._settle(sentence, image_id := find_image(image, self.store.ids()))
        rules = screening_rules(self._without_encoder, sentence)
        [judged] = Screener(self.inspector, lambda _: {}).judge([Candidate(image_id)], rules)
        if judged.reasons:
            log.warning("Screening would drop this picture: %s.", "; ".join(map(explain, judged.reasons)))

    def allow(self, image: str) -> None:
        """Dismisses the reports of a picture."""
        image_id = find_image(image, {*self.store.ids(), *self.log.reports()})
        if image_id in self.log.banned():
            raise InputError(f"The picture {image_id[:12]} is banned, which is for good.")
        if image_id not in self.log.reports():
            raise InputError(f"The picture {image_id[:12]} has no report to rule on.")
        self._append("allow", image_id=image_id)

    @property
    def _without_encoder(self) -> ScreeningConfig:
        """Only the lead can say what is a photo, and judging it would load the encoder."""
        return self.config.screening.model_copy(update={"not_a_photo": False, "unsafe": False})

    def supply(self, text: str, file: Path, license_text: str, credits: dict[str, str | None]) -> str:
        """Settles a sentence with the lead's own picture, which is screened like any other. Returns its image id."""
        sentence, licensed = self._find_sentence(text), parse_license(license_text)
        if objection := license_objection(licensed.code, self.config.corpus):
            raise InputError(
                f"The license {license_text!r} is not allowed ({objection}). Give one such as 'CC BY 4.0'."
            )
        try:
            data = read_image_file(file)
            decode(data)
        except UnusableImageError as error:
            raise InputError(f"{file} cannot be used: {error.reason}.") from None
        [verdict] = screen_files([file], sentence, self._without_encoder, self.config.encoder, self.cache)
        if verdict.reasons:
            raise InputError(
                f"{file} fails screening: {', '.join(verdict.reasons)}. Choose another, or relax that rule."
            )
        picture = {
            "image_id": sha256(data),
            "origin": "supplied",
            "license": licensed.code,
            "license_url": licensed.url,
        }
        self.store.add(Picture.model_validate(picture | credits), data)
        self._settle(sentence, sha256(data))
        return sha256(data)

    def ban(self, image: str, releases: Path) -> list[Path]:
        """Returns the releases that hold the picture or a near duplicate of it. They are left as they are."""
        released = ReleasedPictures(releases)
        known = {*released.ids, *self._picked(), *self.log.reports()}
        if not any(each.startswith(image.strip().lower()) for each in known):
            self.pictures.take_from_index(image.strip().lower())
        image_id = find_image(image, {*self.store.ids(), *known})
        self._append("ban", image_id=image_id)
        self.store.hide(image_id)
        return released.releases_holding(image_id, self.inspector)

    def _settle(self, sentence: str, image_id: str) -> None:
        """The lead outranks annotators, whose sentence returns to them, but not an earlier ruling."""
        if image_id in self.log.banned():
            raise InputError(f"The picture {image_id[:12]} is banned.")
        if image_id in self.log.reports():
            raise InputError(f"The picture {image_id[:12]} has been reported. Look at it, and `allow` it first.")
        histories, paired = read_histories(self.log, 1), partners(self._selection.pairs)
        rivals = paired[sentence] if self.config.review.reuse_pictures else paired.keys() - {sentence}
        given = {each: ruling.image_id for each in rivals if (ruling := histories[each].ruling) and ruling.image_id}
        copies = self.inspector.copies([image_id, *given.values()])
        for other, held in given.items():
            if copies[held] == copies[image_id]:
                raise InputError(f"You gave that picture, or a copy of it, to {other!r}. Reopen that one first.")
        self._append("settle", sentence, image_id)
        self._warn_of_takings(image_id, rivals)

    def _warn_of_takings(self, image_id: str, rivals: Collection[str]) -> None:
        claims = list_claims(read_histories(self.log, self.config.review.annotators))
        drafted = self.draft.picks.items() if self.config.review.is_automatic else ()
        picks = dict(drafted) | {claim.sentence: claim.image_id for claim in claims}
        copies = self.inspector.copies([image_id, *picks.values()])
        for other in (each for each in picks if each in rivals and copies[picks[each]] == copies[image_id]):
            log.warning("%r had this picture, and needs another now. Giving this sentence another undoes that.", other)

    def _append(self, kind: str, sentence: str | None = None, image_id: str | None = None) -> None:
        last_round = read_histories(self.log, 1)[sentence].last_round if sentence else 0
        drafted = (
            self.draft.picks.get(sentence or "") if self.config.review.is_automatic and kind != "approve" else None
        )
        fields = {
            "kind": kind,
            "sentence": sentence,
            "round": last_round,
            "image_id": image_id,
            "replaced": drafted if drafted != image_id else None,
            "at": datetime.now(UTC),
        }
        self.log.append([Ruling.model_validate(fields)])

    def _picked(self) -> set[str]:
        return {claim.image_id for claim in list_claims(read_histories(self.log, self.config.review.annotators))}

    def _find_sentence(self, text: str) -> str:
        sentence, sentences = normalize_sentence(text), self._selection.sentences
        if sentence not in sentences:
            raise InputError(f"No selected pair has the sentence {text!r}.{_suggestion(sentence, sentences)}")
        return sentence


def _suggestion(sentence: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(sentence, known, n=1))
