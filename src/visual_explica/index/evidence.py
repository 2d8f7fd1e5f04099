"""What a release's checks need to know of its pictures: their embeddings, and where they come from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.records import Vectors
from visual_explica.release.tables import Row
from visual_explica.search.embedder import Embedder


@dataclass(frozen=True)
class Evidence:
    """`corpora` are their paths. Nothing is read until a release is written."""

    rows: SearchableRows
    embedder: Embedder
    read: Callable[[str], bytes]
    corpora: Sequence[str]

    def pictures(self, image_ids: Collection[str]) -> dict[str, Vectors]:
        indexed = {each: vector for each in image_ids if (vector := self.rows.vector(each)) is not None}
        return indexed | self.embedder.embed_pictures((each for each in image_ids if each not in indexed), self.read)

    def texts(self, texts: Sequence[str]) -> Vectors:
        return self.embedder.embed_texts(texts)

    def sources(self, image: Row) -> list[str]:
        """Its origin, site, author and corpus, as far as they are known. `image` is its row of images.parquet."""
        labels = (urlsplit(image["webpage_url"] or image["source_url"] or "").hostname or "").split(".")
        site = ".".join(labels[-3:] if len(labels) > 2 and len(labels[-2]) <= 3 else labels[-2:])
        paths = [Path(each.path) for each in self.rows.starting_with(image["image_id"]) if each.path]
        corpus = next((Path(each).name for each in self.corpora for path in paths if path.is_relative_to(each)), None)
        known = {"origin": image["origin"], "site": site, "author": image["author"], "corpus": corpus}
        return [f"{kind} {name}" for kind, name in known.items() if name]
