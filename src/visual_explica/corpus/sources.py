"""Tells what kind of corpus each configured path is."""

from dataclasses import dataclass, field
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.folders import holds_pictures, metadata_tables
from visual_explica.corpus.row_sources import TABLE_SUFFIXES, Img2Dataset, RowSource, UrlTable


@dataclass
class Sources:
    """`embedded` are folders that `clip-retrieval inference` wrote."""

    folders: list[Path] = field(default_factory=list)
    tables: list[RowSource] = field(default_factory=list)
    embedded: list[Path] = field(default_factory=list)


def sort_sources(config: CorpusConfig, cache: Cache) -> Sources:
    sources = Sources()
    for address in dict.fromkeys(config.paths):
        path = Path(address)
        if "://" in address:
            sources.tables.append(UrlTable(address, config, cache))
        elif not path.exists():
            raise InputError(f"There is no corpus at {path}.")
        elif path.is_dir() and metadata_tables(path):
            sources.folders.append(path)
        elif (path / "img_emb").is_dir():
            sources.embedded.append(path)
        elif path.is_dir() and Img2Dataset.finished_shards(path):
            sources.tables.append(Img2Dataset(path, config, cache))
        elif _is_url_table(path):
            table = UrlTable(address, config, cache)
            table.check_columns()
            sources.tables.append(table)
        elif path.is_dir():
            sources.folders.append(path)
        else:
            raise InputError(f"The corpus {path} is neither a folder nor a Parquet or CSV table of URLs.")
    return sources


def _is_url_table(path: Path) -> bool:
    """A table beside pictures is more likely their metadata.csv under another name."""
    files = path.iterdir() if path.is_dir() else [path]
    return any(file.name.lower().endswith(TABLE_SUFFIXES) for file in files) and not holds_pictures(path)
