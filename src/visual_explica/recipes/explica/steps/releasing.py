"""Gathers the ready pairs, and makes a release's content of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from visual_explica.annotation.votes import pseudonyms
from visual_explica.core.models import public_name
from visual_explica.evaluation.asked_model import credited_name
from visual_explica.index.evidence import Evidence
from visual_explica.index.picture_access import PictureAccess
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.card import write_card
from visual_explica.recipes.explica.findings import ExplicaStore
from visual_explica.recipes.explica.overruled import find_overruled
from visual_explica.recipes.explica.pairs import EXPLICA_URL, Connective, Pair, PairId, sentence_of
from visual_explica.recipes.explica.parent import Parent
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.looks import is_as_kept, latest_looks
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.ready_pairs import ReadyPairs
from visual_explica.recipes.explica.selection import Selection
from visual_explica.recipes.explica.settings import ExplicaConfig, ScreeningConfig
from visual_explica.recipes.explica.status import ExplicaStatus
from visual_explica.recipes.explica.steps.inputs import Inputs
from visual_explica.recipes.explica.tables import exclusion_rows, layout_with
from visual_explica.recipes.explica.text.queries import search_text
from visual_explica.release.allowlist import public_settings
from visual_explica.release.content import Content, Description, ModelCredit
from visual_explica.release.credits import Choice, image_rows
from visual_explica.release.tables import Row
from visual_explica.release.variants import Rendering
from visual_explica.report.pages import render_page
from visual_explica.screening.inspector import Inspector
from visual_explica.search.embedder import Embedder
from visual_explica.search.shards import CLIP_IDENTITY, ModelIdentity
from visual_explica.study.study import Study

_EXPLICAS_LICENSE_URL = "https://creativecommons.org/licenses/by-nc-sa/4.0/"


@dataclass(frozen=True)
class PairGatherer:
    log: PickLog
    store: ExplicaStore
    pictures: PictureAccess
    inspector: Inspector
    evidence: Evidence
    config: ExplicaConfig

    def gather(self, plan: Plan, inputs: Inputs, status: ExplicaStatus, study: Study) -> Content:
        """Returns a release's content: the ready pairs, with their pictures and how those were chosen."""
        selection = inputs.selection
        outcomes = {pair.pair_id: plan.outcome(pair) for pair in selection.pairs}
        ready = [pair for pair in selection.pairs if outcomes[pair.pair_id] is None]
        parent = selection.table.parent
        inherited = _inherited_choices(selection, ready, plan, self.log)
        choices = _choices(ready, plan, self.log, self.pictures, self.inspector, inherited)
        chosen = [choice.picture for choice in choices.values()]
        models = _models(self.config, self.evidence.embedder.identity, status, self.inspector.ocr_version, chosen)
        new = {sentence: choice for sentence, choice in choices.items() if sentence not in inherited}
        models += _screening_model(self.config.screening, self.evidence.embedder, new.values())
        rejects = self.store.rejects.all()
        ready_pairs = ReadyPairs(
            pairs=ready,
            choices=choices,
            exclusions={pair_id: reason for pair_id, reason in outcomes.items() if reason},
            models=[*models, *_parents_judges(parent, models)],
            status=status,
            config=self.config,
            is_explica=selection.table.is_explica,
            named_columns=selection.extra_columns,
            with_partner=_count_with_partner(choices, self.log),
            kept_pairs=sum(is_as_kept(look, plan) for look in latest_looks(ready, self.log).values()),
            gray={picture.image_id for picture in chosen if self._is_own_and_gray(picture, parent)},
            queries={sentence_of(one): search_text(inputs.scenes.queries[one], self.config.text) for one in choices},
            evidence=self.evidence,
            study=study,
            sent_back=_sent_back(plan.pairs, self.log),
            parent=parent,
            inherited=inherited,
            corrected=selection.table.corrected,
            overruled=find_overruled(new, selection.steps, rejects, self.inspector, self.config.screening),
        )
        return release_content(ready_pairs)

    def _is_own_and_gray(self, picture: Picture, parent: Parent | None) -> bool:
        if parent and parent.is_in_shortcut(picture.image_id):
            return False
        return picture.origin == "supplied" and self.inspector.appearance(picture.image_id).color.is_monochrome


def release_content(ready: ReadyPairs) -> Content:
    """Returns all that a release of the ready pairs holds."""
    images = image_rows(ready.choices.values())
    parent = ready.parent
    return Content(
        layout=layout_with(ready.extra_columns, ready.items, images),
        rows=ready.rows,
        images=images,
        exclusions=exclusion_rows(ready.exclusions),
        is_partial=bool(ready.status.pending),
        config=ready.release,
        license=ready.license,
        settings=public_settings(ready.config.model_copy(update={"release": ready.release})),
        models=ready.models,
        description=_description(ready, images),
        card=partial(write_card, ready),
        gallery=partial(_gallery, ready),
        votes=ready.findings.for_release(),
        parent=parent.manifest if parent else None,
        as_released=partial(parent.as_released, ready.release) if parent else lambda _: {},
    )


def _inherited_choices(selection: Selection, ready: Sequence[Pair], plan: Plan, log: PickLog) -> dict[str, Choice]:
    """Returns the parent's choice for each ready sentence that still has its picture, unless the lead has ruled so."""
    parent = selection.table.parent
    if parent is None:
        return {}
    _, rulings = log.as_now_worded()
    by_lead = {(ruling.sentence, ruling.image_id) for ruling in rulings if ruling.kind == "settle"}
    pictures = {sentence: plan.picture_of(sentence) for pair in ready for sentence in pair.sentences}
    return {
        sentence: parent.choice(image_id)
        for sentence, image_id in selection.inherited.items()
        if pictures.get(sentence) == image_id and (sentence, image_id) not in by_lead
    }


def _parents_judges(parent: Parent | None, models: Sequence[ModelCredit]) -> list[ModelCredit]:
    """Returns the models that had a say in the parent's pictures, and whose scores those may flatter."""
    listed = parent.manifest.models if parent else []
    credits = [ModelCredit(str(one["role"]), str(one["name"])) for one in listed if one["role"] in ("scenes", "judge")]
    return [credit for credit in credits if credit not in models]


def _choices(
    ready: Sequence[Pair],
    plan: Plan,
    log: PickLog,
    pictures: PictureAccess,
    inspector: Inspector,
    inherited: Mapping[str, Choice],
) -> dict[str, Choice]:
    settled = plan.settled()
    names = pseudonyms(log.decisions, taken={name for choice in inherited.values() for name in choice.pickers})
    choices = {}
    for pair in ready:
        for sentence in pair.sentences:
            if sentence in inherited:
                choices[sentence] = inherited[sentence]
                continue
            step = settled[sentence]
            picture = pictures.provenance(step.image_id)
            pickers = tuple(names[picker] for picker in step.pickers)
            choices[sentence] = Choice(picture, step.selected_by, pickers, inspector.ocr_text(step.image_id).text)
    return choices


def _count_with_partner(choices: Mapping[str, Choice], log: PickLog) -> Counter[bool | None]:
    """Counts the annotators' picks by whether the pair's other sentence was on the screen."""
    answers, _ = log.as_now_worded()
    saw_partner = {(answer.sentence, answer.pick): answer.with_partner for answer in answers}
    picks = [(sentence, choice.picture.image_id) for sentence, choice in choices.items() if choice.pickers]
    return Counter(saw_partner[pick] for pick in picks if pick in saw_partner)


def _sent_back(pairs: Sequence[Pair], log: PickLog) -> dict[PairId, str]:
    _, rulings = log.as_now_worded()
    reasons = {ruling.sentence: ruling.reason for ruling in rulings if ruling.failed and ruling.reason}
    return {pair.pair_id: reasons[sentence] for pair in pairs for sentence in pair.sentences if sentence in reasons}


def _models(
    config: ExplicaConfig, encoder: ModelIdentity, status: ExplicaStatus, ocr: str, pictures: Sequence[Picture]
) -> list[ModelCredit]:
    text = config.text
    models = [ModelCredit("lemmas and parse", public_name(text.pipeline))]
    if text.name_model:
        models.append(ModelCredit("names", public_name(text.name_model)))
    models.append(ModelCredit("search", encoder.model, encoder.revision))
    if status.corpus.clip:
        models.append(ModelCredit("first pass", CLIP_IDENTITY.model, CLIP_IDENTITY.revision))
    models.append(ModelCredit("OCR", "RapidOCR", ocr))
    for role, name in (("scenes", config.scenes.model), ("judge", config.judge.model)):
        if name:
            models.append(ModelCredit(role, credited_name(name)))
    generators = {(picture.model, picture.model_revision or "") for picture in pictures if picture.model}
    models += [ModelCredit("generation", name, revision) for name, revision in sorted(generators)]
    return models


def _screening_model(config: ScreeningConfig, embedder: Embedder, choices: Iterable[Choice]) -> list[ModelCredit]:
    """Returns the model that screened the pictures, unless none did, or it is the encoder that searched."""
    screening = embedder.for_model(config.model)
    were_candidates = any(choice.picture.origin != "supplied" or choice.picture.is_frame for choice in choices)
    if were_candidates and (config.not_a_photo or config.unsafe) and screening is not embedder:
        return [ModelCredit("screening", screening.identity.model, screening.identity.revision)]
    return []


def _description(ready: ReadyPairs, images: Sequence[Row]) -> Description:
    by_model = sum(image["selected_by"] == "model" for image in images)
    code = ready.config.text.language
    language = "English" if code == "en" else f"in the language with the code {code}"
    sensitive_information = "Pictures may show real people."
    if any(pair.socially_challenging for pair in ready.pairs):
        sensitive_information += " Items marked socially_challenging touch on subjects such as sex, crime or religion."
    sources = "the corpora and the encoder" if ready.has_searched else "the publisher's choices"
    return Description(
        summary="Pairs of pictures and sentences, with the causal or temporal connective that joins them.",
        license=_EXPLICAS_LICENSE_URL if ready.is_explica else ready.license or "unknown",
        uses="Evaluating causal and temporal reasoning in vision-language models. Not for training.",
        limitations=(
            "The labels belong to the sentences, and a picture only stands for its sentence. Screening is "
            f"automatic. A model, not a person, picked {by_model} of the {len(images)} pictures."
        ),
        biases=f"The sentences are {language}. The pictures reflect {sources}.",
        sensitive_information=sensitive_information,
        social_impact="It exposes shallow reasoning. Out of context, an item may misrepresent a person.",
        sources=[EXPLICA_URL] if ready.is_explica else [],
    )


def _gallery(ready: ReadyPairs, version: str, images: Sequence[Row], renderings: Mapping[str, Rendering]) -> str:
    """Returns the release's index.html. Credits come from the released rows, which have had addresses removed."""
    items_by_pair = defaultdict(list)
    for item in ready.items:
        items_by_pair[item["pair_id"]].append(item)
    return render_page(
        "visual_explica.recipes.explica",
        "gallery.html",
        title=f"{ready.release.name} {version}",
        pairs=[(pair, items_by_pair[pair.pair_id]) for pair in ready.pairs],
        choices=ready.choices,
        images={row["image_id"]: row for row in images},
        renderings=renderings,
        is_draft=any(row["selected_by"] == "model" for row in images),
        kept_pairs=ready.kept_pairs,
        sentence_of=sentence_of,
        connectives=list(Connective),
    )
