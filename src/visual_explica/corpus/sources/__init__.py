"""The sources that propose rows for each query, one to a file. Each is named by a prefix, as in captions:TABLE."""

from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.settings import IndexConfig, split_source
from visual_explica.corpus.sources.captions import Captions
from visual_explica.corpus.sources.commons import CommonsSearch
from visual_explica.corpus.sources.openverse import Openverse
from visual_explica.corpus.sources.source import Source
from visual_explica.workspace.store import Store

_KINDS: dict[str, type[Source]] = {"captions": Captions, "commons": CommonsSearch, "openverse": Openverse}


def open_sources(config: IndexConfig, root: Path, store: Store, cache: Cache) -> list[Source]:
    """Returns the sources among the corpora. One that has a text index keeps it in a folder under `root`."""
    sources = []
    for address in dict.fromkeys(config.corpus.paths):
        kind, location = split_source(address)
        if kind is None:
            continue
        if kind not in _KINDS:
            raise InputError(f"There is no source named {kind}:. The sources are {':, '.join(_KINDS)}:.")
        sources.append(_KINDS[kind](location, config, root, store, cache))
    return sources
