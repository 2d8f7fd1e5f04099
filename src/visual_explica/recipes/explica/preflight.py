"""Finds bad input in a second, before any setting is saved, any server started or any model loaded."""

from contextlib import closing

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.models import public_name
from visual_explica.corpus.folders import list_folder
from visual_explica.corpus.sources import sort_sources
from visual_explica.recipes.explica.build import read_pair_table
from visual_explica.recipes.explica.picking.automatic import threshold_for
from visual_explica.recipes.explica.selection import select_pairs
from visual_explica.recipes.explica.settings import ExplicaConfig


def check_build(config: ExplicaConfig) -> None:
    if not select_pairs(read_pair_table(config).pairs, config.pairs.ids).pairs:
        raise InputError(f"Every pair in {config.pairs.file} is rated unrelated. Name the pairs you want with --ids.")
    if config.review.mode == "auto":
        threshold_for(public_name(config.encoder.model), config.review)
    check_corpus(config)


def check_corpus(config: ExplicaConfig) -> None:
    if not config.corpus.paths and not config.search.service:
        raise InputError(
            "The workspace has no corpus. Give a folder of pictures or a table of URLs with --corpus PATH."
        )
    with closing(Cache(None)) as cache:
        sources = sort_sources(config.corpus, cache)
    for folder in sources.folders:
        if not list(list_folder(folder, needs_table=not config.corpus.allow_unknown_licenses)):
            raise InputError(f"The corpus {folder} holds no pictures.")
    if (sources.embedded or config.search.service) and config.corpus.embeddings_model != config.encoder.model:
        raise InputError(
            f"clip-retrieval records no model, and queries must come from the one behind "
            f"{config.search.service or sources.embedded[0]}. Set both encoder.model and corpus.embeddings_model to it."
        )
