"""Reads a build's inputs, and stores what the plan needs to know of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from visual_explica.core.cache_keys import Computation
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, stamp, visible_files
from visual_explica.core.settings import SIGLIP
from visual_explica.corpus.corpus import Corpus
from visual_explica.index.checks import check_corpora
from visual_explica.index.picture_access import PictureAccess
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.findings import ExplicaStore, SentenceFacts
from visual_explica.recipes.explica.given_pictures import covers_every_sentence, refuse_ambiguous_credits
from visual_explica.recipes.explica.inheritance import require_fitting_settings
from visual_explica.recipes.explica.own_pictures import OwnPictures
from visual_explica.recipes.explica.pairs import Item, Pair
from visual_explica.recipes.explica.picking.automatic import lowest_score
from visual_explica.recipes.explica.picking.claims import list_claims
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.picking.history import read_histories
from visual_explica.recipes.explica.picking.wordings import Wordings
from visual_explica.recipes.explica.selection import Selection, read_selection
from visual_explica.recipes.explica.settings import ExplicaConfig, ReviewConfig
from visual_explica.recipes.explica.steps.scenes import Scenes
from visual_explica.recipes.explica.text.queries import event_of, generation_prompt, is_sexual, own_search
from visual_explica.screening.inspector import OCR_VERSION
from visual_explica.workspace.store import Store

# Raise it when a screening rule, a measurement or the ranking changes.
_RANKINGS_VERSION = 1
# The search's signature stands in for the corpora, and each basis holds the sentence's own query.
_NO_EFFECT_ON_RANKINGS = (
    "pairs",
    "corpus.paths",
    "download",
    "compute",
    "text",
    "scenes",
    "judge",
    "review",
    "release",
    "study",
)


def read_inputs(config: ExplicaConfig, corpora: Sequence[Corpus] | None = None) -> Selection:
    """Reads the pairs, and checks the corpora and the settings.

    That takes a second, so it can come before any setting is saved, any server started or any model loaded.
    """
    selection = read_selection(config.pairs)
    refuse_ambiguous_credits(selection, config)
    if selection.table.parent:
        require_fitting_settings(selection.table.parent, selection.inherited, config)
    lowest_score(config)
    if config.screening.model != SIGLIP and not Path(config.screening.model).is_dir():
        raise InputError(f"screening.model must be {SIGLIP}, or a folder that holds it. No other is calibrated.")
    if config.corpus.paths or config.search.service or not covers_every_sentence(selection, config):
        check_corpora(config.index, corpora)
    return selection


@dataclass(frozen=True)
class Edits:
    """Sentences with decisions that have left the table.

    `reworded` has them by their likely new wording, where that awaits the lead. `dropped` are the others.
    """

    reworded: Mapping[str, str]
    dropped: Sequence[str]


def notice_edits(selection: Selection, log: PickLog, store: Store) -> Edits:
    """Compares the table with its earlier versions, to find the decided sentences that were reworded or removed."""
    histories = read_histories(log, 1)
    decided = [sentence for sentence, history in histories.items() if history.has_decisions]
    wordings = Wordings(store)
    wordings.record(((pair.pair_id, *pair.sentences) for pair in selection.table.pairs), decided)

    departed = wordings.departed(decided)
    successors = wordings.successors(departed)
    _, rulings = log.as_now_worded()
    reopened = {ruling.sentence for ruling in rulings if ruling.kind == "reopen"}
    reworded = {new: old for new, old in successors.items() if not histories[new].has_decisions and new not in reopened}
    # By reopening the new wording, the lead has already set the old one's decisions aside.
    set_aside = {old for new, old in successors.items() if new in reopened}
    dropped = [old for old in departed if old not in reworded.values() and old not in set_aside]
    return Edits(reworded, dropped)


@dataclass(frozen=True)
class Inputs:
    """All that a build has read of its pairs."""

    selection: Selection
    own: OwnPictures
    scenes: Scenes
    edits: Edits


def store_inputs(
    inputs: Inputs, store: ExplicaStore, config: ExplicaConfig, *, index_signature: object, waits_for_photos: bool
) -> None:
    """Stores the pairs and their sentences, so that a plan can be made without the table or any model.

    `index_signature` changes whenever searching or screening could give other results. None says that it cannot be
    known, so that no search holds for longer than this build.
    """
    sentences = _sentence_facts(inputs, config, index_signature)
    pairs = {str(pair.pair_id): _only_labels(pair) for pair in inputs.selection.pairs}
    with store.all_at_once():
        store.pairs.replace_all(pairs)
        store.sentences.replace_all(sentences)
        store.last_build.put("waits_for_photos", waits_for_photos)


def _sentence_facts(inputs: Inputs, config: ExplicaConfig, index_signature: object) -> dict[str, SentenceFacts]:
    def computation(*ignoring: str, model: object = None) -> Computation:
        return Computation(
            "ranking",
            version=_RANKINGS_VERSION,
            settings=config,
            ignoring=(*_NO_EFFECT_ON_RANKINGS, *ignoring),
            model=[lowest_score(config), OCR_VERSION, model],
        )

    generator = Path(config.generation.model)
    is_local = not config.generation.url and generator.exists()
    searching = computation("generation", model=index_signature)
    generating = computation(model=stamp([generator, *sorted(visible_files(generator))]) if is_local else None)

    steps = inputs.selection.steps
    inherited = inputs.selection.inherited
    facts = {}
    for sentence in inputs.selection.sentences:
        query = inputs.scenes.queries[sentence]
        search = own_search(query, config.text)
        frames = inputs.own.frames.get(sentence)
        search_key = searching.key(
            search.text, search.keywords if frames is None else (frames, config.review.threshold)
        )
        facts[sentence] = SentenceFacts(
            query,
            is_sexual=is_sexual(query.sentence),
            own_picture=inputs.own.image_ids.get(sentence),
            is_inherited=sentence in inherited,
            own_refusal=inputs.own.refused.get(sentence),
            frames=frames,
            is_step=sentence in steps,
            awaits_scene=inputs.scenes.postponed.get(sentence),
            was=inputs.edits.reworded.get(sentence),
            search_basis=search_key.digest[:16] if index_signature or frames is not None else None,
            generation_basis=generating.key(search.text, generation_prompt(query)).digest[:16],
            judging_basis=digest(config.judge.model, event_of(query))[:16],
        )
    return facts


def _only_labels(pair: Pair) -> Pair:
    """Returns the pair without the table's other cells, which may be private, or whole files."""
    return replace(pair, items=tuple(Item(item.sentence_a, item.sentence_b, item.connective) for item in pair.items))


def keep_picked_pictures(
    log: PickLog, store: ExplicaStore, pictures: PictureAccess, images: ImageStore, config: ReviewConfig
) -> None:
    """Makes sure that the workspace has each picked picture, with its license as the corpora give it now.

    A ranking that has lost a picture's file is marked as out of date.
    """
    findings = store.read()
    claims = list_claims(read_histories(log, config.annotators))
    picked = {claim.image_id for claim in claims if claim.sentence in findings.sentences} - log.banned()
    pictures.keep(picked)
    pictures.require(picked)

    present = images.ids_of_files()
    store.rankings.put_many(
        {
            key: replace(ranking, basis=None)
            for key, ranking in findings.rankings.items()
            if ranking.basis and not all(candidate.image_id in present for candidate in ranking.candidates)
        }
    )
