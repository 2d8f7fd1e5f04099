"""The kinds of corpus, one to a file. An address is of the first kind that recognises it."""

from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.settings import CorpusConfig, split_source
from visual_explica.corpus.corpus import Corpus
from visual_explica.corpus.kinds.clip_retrieval import ClipRetrievalOutput
from visual_explica.corpus.kinds.commons import Commons
from visual_explica.corpus.kinds.folder import Folder
from visual_explica.corpus.kinds.img2dataset import Img2DatasetOutput
from visual_explica.corpus.kinds.url_table import UrlTable

_KINDS: tuple[type[Corpus], ...] = (Commons, Folder, ClipRetrievalOutput, Img2DatasetOutput, UrlTable)


def open_corpora(config: CorpusConfig, cache: Cache) -> list[Corpus]:
    """Returns the corpora that are indexed whole. The sources that propose rows are not among them."""
    addresses = [address for address in dict.fromkeys(config.paths) if not split_source(address)[0]]
    return [_kind_of(address)(address, config, cache) for address in addresses]


def _kind_of(address: str) -> type[Corpus]:
    if "://" not in address and not Path(address).exists():
        raise InputError(f"There is no corpus at {address}.")
    if kind := next((kind for kind in _KINDS if kind.recognises(address)), None):
        return kind
    if not Path(address).is_dir():
        raise InputError(f"The corpus {address} is neither a folder nor a Parquet or CSV table of URLs.")
    return Folder
