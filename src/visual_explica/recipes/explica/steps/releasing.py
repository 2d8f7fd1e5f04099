"""Makes a release's content of the ready pairs, and writes it if it is new."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.models import public_name
from visual_explica.core.settings_file import public_config
from visual_explica.core.templates import templates
from visual_explica.index.picture_access import PictureAccess
from visual_explica.pictures.records import Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.pairs import Connective, Pair, PairId
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.recipes.explica.selection import Selection
from visual_explica.recipes.explica.settings import ExplicaConfig, TextConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.tables import ITEMS, LAYOUT, SHORTCUT, exclusion_rows, item_rows, shortcut_rows
from visual_explica.release.audit import MIN_GROUPS, audit_shortcuts, surface_features
from visual_explica.release.content import Content, Description, ModelCredit, front_matter
from visual_explica.release.credits import Choice, image_rows
from visual_explica.release.tables import Row
from visual_explica.release.variants import Rendering
from visual_explica.release.writer import release_for
from visual_explica.report.pages import render_page
from visual_explica.screening.inspector import Inspector
from visual_explica.search.shards import ModelIdentity

_EXPLICA = "https://github.com/martinadh/ExpliCa"
_AUDITED = ("relation", "connective", "earlier")
_TAGS = ("causal-reasoning", "temporal-reasoning", "benchmark")


@dataclass(frozen=True)
class ReadyPairs:
    """`choices` has each of their sentences. `is_explica` says whose sentences they are.

    `with_partner` counts the pictures by whether those who picked them saw the pair's other sentence.
    """

    pairs: Sequence[Pair]
    choices: Mapping[str, Choice]
    exclusions: Mapping[PairId, Exclusion]
    models: Sequence[ModelCredit]
    status: ExplicaStatus
    config: ExplicaConfig
    is_explica: bool
    with_partner: Counter[bool | None]

    def content(self) -> Content:
        images = image_rows(self.choices.values())
        return Content(
            layout=LAYOUT,
            rows={ITEMS.name: self._items, SHORTCUT.name: shortcut_rows(self._items)},
            images=images,
            exclusions=exclusion_rows(self.exclusions),
            is_partial=bool(self.status.pairs.pending),
            config=self.config.release,
            settings=public_config(self.config),
            models=self.models,
            description=self._description(images),
            card=self._card,
            gallery=self._gallery,
        )

    @cached_property
    def _items(self) -> list[Row]:
        return item_rows(self.pairs, {sentence: choice.picture.image_id for sentence, choice in self.choices.items()})

    @property
    def _license(self) -> str | None:
        """Of the sentences, and so of the collection."""
        return "cc-by-nc-sa-4.0" if self.is_explica else self.config.release.license

    def _description(self, images: Sequence[Row]) -> Description:
        by_model = sum(image["selected_by"] == "model" for image in images)
        explicas = "https://creativecommons.org/licenses/by-nc-sa/4.0/"
        return Description(
            summary="Pairs of pictures and sentences, with the causal or temporal connective that joins them.",
            license=explicas if self.is_explica else self._license or "unknown",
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

    def _card(self, version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> str:
        findings = []
        if renderings:
            features = {row["image_id"]: surface_features(row, renderings[row["image_id"]]) for row in images}
            findings = audit_shortcuts(ITEMS, self._items, _AUDITED, features)
        per_connective = Counter(item["connective"] for item in self._items)
        card = templates("visual_explica.recipes.explica").get_template("README.md")
        return card.render(
            front_matter=front_matter(self.config.release.name, self._license, _TAGS, LAYOUT.tables),
            release=self.config.release,
            version=version,
            status=self.status,
            is_explica=self.is_explica,
            license=self._license,
            pairs=self.pairs,
            choices=self.choices.values(),
            items=self._items,
            images=images,
            models=self.models,
            connectives={connective: per_connective[connective] for connective in Connective},
            origins=Counter(image["origin"] for image in images),
            selected_by=Counter(image["selected_by"] for image in images),
            licenses=sorted(Counter(image["license"] for image in images).items()),
            with_partner=self.with_partner,
            findings=findings,
            audit_min_pairs=MIN_GROUPS,
        )

    def _gallery(self, version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> str:
        """Credits come from the released rows, which have had addresses removed."""
        by_pair = defaultdict(list)
        for item in self._items:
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
    encoder: ModelIdentity,
    config: ExplicaConfig,
) -> ReadyPairs:
    ready = [pair for pair in plan.pairs if plan.outcome(pair) is None]
    settled, names, choices = plan.settled(), pseudonyms(log.decisions), {}
    for sentence in (sentence for pair in ready for sentence in pair.sentences):
        step = settled[sentence]
        picture, pickers = pictures.provenance(step.image_id), tuple(names[each] for each in step.pickers)
        choices[sentence] = Choice(picture, step.selected_by, pickers, inspector.reading(step.image_id).text)
    exclusions = {pair.pair_id: reason for pair in plan.pairs if (reason := plan.outcome(pair))}
    models = _models(config.text, encoder, inspector.ocr_version, [choice.picture for choice in choices.values()])
    votes = {(each.sentence, each.pick): each.with_partner for each in log.as_now_worded()[0]}
    picks = ((sentence, choice.picture.image_id) for sentence, choice in choices.items() if choice.pickers)
    with_partner = Counter(votes[pick] for pick in picks if pick in votes)
    return ReadyPairs(ready, choices, exclusions, models, status, config, selection.table.is_explica, with_partner)


def release_pairs(ready: ReadyPairs, folder: Path, store: ImageStore, log: PickLog, *, partial: bool) -> ExplicaStatus:
    if not (status := ready.status).pairs.ready or ((status.pairs.pending or status.out_of_reach) and not partial):
        return status
    return release_for(status, folder, ready.content(), store.read, log.is_behind)


def _models(text: TextConfig, encoder: ModelIdentity, ocr: str, pictures: Sequence[Picture]) -> list[ModelCredit]:
    generators = sorted({(each.model, each.model_revision or "") for each in pictures if each.model})
    return [
        ModelCredit("lemmas and parse", public_name(text.pipeline)),
        *([ModelCredit("names", public_name(text.name_model))] if text.name_model else []),
        ModelCredit("search", encoder.model, encoder.revision),
        ModelCredit("OCR", "RapidOCR", ocr),
        *(ModelCredit("generation", name, revision) for name, revision in generators),
    ]
