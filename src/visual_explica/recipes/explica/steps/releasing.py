"""Makes a release's content of the ready pairs, and writes it if it is new."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.models import public_name
from visual_explica.core.settings_file import public_config
from visual_explica.index.evidence import Evidence
from visual_explica.index.picture_access import PictureAccess
from visual_explica.pictures.records import Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.card import write_card
from visual_explica.recipes.explica.pairs import Connective, Pair, PairId, Query
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.explica.selection import Selection
from visual_explica.recipes.explica.settings import ExplicaConfig, TextConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.tables import (
    ITEMS,
    SHORTCUT,
    exclusion_rows,
    item_rows,
    layout_with,
    shortcut_rows,
)
from visual_explica.recipes.explica.text.queries import search_text
from visual_explica.release.content import Content, Description, ModelCredit
from visual_explica.release.credits import Choice, image_rows
from visual_explica.release.tables import Row
from visual_explica.release.variants import Rendering
from visual_explica.release.writer import release_for
from visual_explica.report.pages import render_page
from visual_explica.screening.inspector import Inspector
from visual_explica.search.shards import ModelIdentity
from visual_explica.study.findings import Findings
from visual_explica.study.study import Study

_EXPLICA = "https://github.com/martinadh/ExpliCa"


@dataclass(frozen=True)
class ReadyPairs:
    """`choices` has each of their sentences. `is_explica` says whose sentences they are.

    `with_partner` counts the pictures by whether those who picked them saw the pair's other sentence. `queries`
    are the sentences as they were searched for. `sent_back` has why, for each pair that a study sent back to picking.
    """

    pairs: Sequence[Pair]
    choices: Mapping[str, Choice]
    exclusions: Mapping[PairId, Exclusion]
    models: Sequence[ModelCredit]
    status: ExplicaStatus
    config: ExplicaConfig
    is_explica: bool
    with_partner: Counter[bool | None]
    queries: Mapping[str, str] = field(default_factory=dict)
    evidence: Evidence | None = None
    study: Study | None = None
    sent_back: Mapping[PairId, str] = field(default_factory=dict)

    def content(self) -> Content:
        images = image_rows(self.choices.values())
        return Content(
            layout=layout_with(self.extra_columns),
            rows=self._rows,
            images=images,
            exclusions=exclusion_rows(self.exclusions),
            is_partial=bool(self.status.pairs.pending),
            config=self.config.release,
            settings=public_config(self.config),
            models=self.models,
            description=self._description(images),
            card=lambda *arguments: write_card(self, *arguments),
            gallery=self._gallery,
            votes=self.findings.for_release(),
        )

    @cached_property
    def items(self) -> list[Row]:
        image_ids = {sentence: choice.picture.image_id for sentence, choice in self.choices.items()}
        return item_rows(self.pairs, image_ids, self.extra_columns)

    @cached_property
    def _rows(self) -> dict[str, list[Row]]:
        return {ITEMS.name: self.items, SHORTCUT.name: shortcut_rows(self.items)}

    @property
    def extra_columns(self) -> list[str]:
        names = (name for pair in self.pairs for item in pair.items for name in item.extras)
        return list(dict.fromkeys(names)) if self.config.pairs.extra_columns else []

    @cached_property
    def findings(self) -> Findings:
        return self.study.findings(self._rows, self.config.release) if self.study else Findings()

    @property
    def license(self) -> str | None:
        """Of the sentences, and so of the collection."""
        return "cc-by-nc-sa-4.0" if self.is_explica else self.config.release.license

    def _description(self, images: Sequence[Row]) -> Description:
        by_model = sum(image["selected_by"] == "model" for image in images)
        explicas = "https://creativecommons.org/licenses/by-nc-sa/4.0/"
        return Description(
            summary="Pairs of pictures and sentences, with the causal or temporal connective that joins them.",
            license=explicas if self.is_explica else self.license or "unknown",
            uses="Evaluating causal and temporal reasoning in vision-language models. Not for training.",
            limitations=(
                "The labels belong to the sentences, and a picture only stands for its sentence. Screening is "
                f"automatic. A model, not a person, picked {by_model} of the {len(images)} pictures."
            ),
            biases="The sentences are English. The pictures reflect the corpora and the encoder.",
            sensitive_information=(
                "Pictures may show real people, who have nothing to do with the sentences. "
                "Items marked socially_challenging touch on subjects such as sex, crime or religion."
            ),
            social_impact="It exposes shallow reasoning. Out of context, an item may misrepresent a person.",
            sources=[_EXPLICA] if self.is_explica else [],
        )

    def _gallery(self, version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> str:
        """Credits come from the released rows, which have had addresses removed."""
        by_pair = defaultdict(list)
        for item in self.items:
            by_pair[item["pair_id"]].append(item)
        return render_page(
            "visual_explica.recipes.explica",
            "gallery.html",
            title=f"{self.config.release.name} {version}",
            pairs=[(pair, by_pair[pair.pair_id]) for pair in self.pairs],
            choices=self.choices,
            images={row["image_id"]: row for row in images},
            renderings=renderings,
            is_draft=any(row["selected_by"] == "model" for row in images),
            connectives=list(Connective),
        )


def gather_pairs(
    plan: Plan,
    selection: Selection,
    status: ExplicaStatus,
    log: PickLog,
    pictures: PictureAccess,
    inspector: Inspector,
    queries: Mapping[str, Query],
    evidence: Evidence,
    study: Study,
    config: ExplicaConfig,
) -> ReadyPairs:
    ready = [pair for pair in plan.pairs if plan.outcome(pair) is None]
    settled, names, choices = plan.settled(), pseudonyms(log.decisions), {}
    for sentence in (sentence for pair in ready for sentence in pair.sentences):
        step = settled[sentence]
        picture, pickers = pictures.provenance(step.image_id), tuple(names[each] for each in step.pickers)
        choices[sentence] = Choice(picture, step.selected_by, pickers, inspector.ocr_text(step.image_id).text)
    exclusions = {pair.pair_id: reason for pair in plan.pairs if (reason := plan.outcome(pair))}
    chosen = [choice.picture for choice in choices.values()]
    models = _models(config.text, evidence.embedder.identity, inspector.ocr_version, chosen)
    votes = {(each.sentence, each.pick): each.with_partner for each in log.as_now_worded()[0]}
    picks = ((sentence, choice.picture.image_id) for sentence, choice in choices.items() if choice.pickers)
    with_partner = Counter(votes[pick] for pick in picks if pick in votes)
    texts = {sentence: search_text(queries[sentence], config.text) for sentence in choices}
    is_explica = selection.table.is_explica
    reasons = {each.sentence: each.reason for each in log.as_now_worded()[1] if each.failed and each.reason}
    sent_back = {pair.pair_id: reasons[each] for pair in plan.pairs for each in pair.sentences if each in reasons}
    return ReadyPairs(
        ready, choices, exclusions, models, status, config, is_explica, with_partner, texts, evidence, study, sent_back
    )


def release_pairs(
    ready: ReadyPairs, folder: Path, store: ImageStore, log: PickLog, *, partial: bool, hold_votes: bool
) -> ExplicaStatus:
    if not (status := ready.status).pairs.ready or ((status.pairs.pending or status.out_of_reach) and not partial):
        return status
    return release_for(status, folder, ready.content(), store.read, log.is_behind, hold_votes=hold_votes)


def _models(text: TextConfig, encoder: ModelIdentity, ocr: str, pictures: Sequence[Picture]) -> list[ModelCredit]:
    generators = sorted({(each.model, each.model_revision or "") for each in pictures if each.model})
    return [
        ModelCredit("lemmas and parse", public_name(text.pipeline)),
        *([ModelCredit("names", public_name(text.name_model))] if text.name_model else []),
        ModelCredit("search", encoder.model, encoder.revision),
        ModelCredit("OCR", "RapidOCR", ocr),
        *(ModelCredit("generation", name, revision) for name, revision in generators),
    ]
