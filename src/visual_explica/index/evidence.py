"""What a release's checks need to know of its pictures: their embeddings, and where they come from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tldextract import TLDExtract

from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.records import Vectors
from visual_explica.release.tables import Row
from visual_explica.search.embedder import Embedder


@dataclass(frozen=True)
class Evidence:
    """Looks up embeddings and sources on demand, so that nothing is read until a release is written.

    `read` gives a picture's bytes by its image id. `corpora` are the paths of the corpora.
    """

    rows: SearchableRows
    embedder: Embedder
    read: Callable[[str], bytes]
    corpora: Sequence[str]

    def pictures(self, image_ids: Collection[str]) -> dict[str, Vectors]:
        """Returns the pictures' vectors by image id. Those that no shard holds are embedded now."""
        indexed = {}
        for image_id in image_ids:
            vector = self.rows.vector(image_id)
            if vector is not None:
                indexed[image_id] = vector
        others = [image_id for image_id in image_ids if image_id not in indexed]
        return indexed | self.embedder.embed_pictures(others, self.read)

    def texts(self, texts: Sequence[str]) -> Vectors:
        """Returns the texts' vectors, one to a row."""
        return self.embedder.embed_texts(texts)

    def sources(self, image: Row) -> list[str]:
        """Returns a picture's origin, site, author and corpus, as far as they are known.

        `image` is its row of images.parquet. Each source is a text such as "site example.org".
        """
        names = {
            "origin": image["origin"],
            "kind": "edit" if image.get("parent_id") else None,
            "site": _site(image["webpage_url"] or image["source_url"] or ""),
            "author": image["author"],
            "corpus": self._corpus_name(image["image_id"]),
        }
        return [f"{kind} {name}" for kind, name in names.items() if name]

    def _corpus_name(self, image_id: str) -> str | None:
        """Returns the name of the first corpus whose folder holds the picture's file."""
        files = [Path(listing.path) for listing in self.rows.starting_with(image_id) if listing.path]
        for corpus in self.corpora:
            if any(file.is_relative_to(corpus) for file in files):
                return Path(corpus).name
        return None


def _site(url: str) -> str:
    """Returns the URL's host without its subdomains, or "" if it has none."""
    host = _split_host(url)
    if host.suffix or host.ipv4 or host.ipv6:
        return host.top_domain_under_public_suffix or host.domain
    # The last label of a host such as www.photos.example is on no list, and is its suffix all the same.
    return f"{host.subdomain.rpartition('.')[2]}.{host.domain}".strip(".")


# It uses the Public Suffix List that it ships with, and never fetches another.
_split_host = TLDExtract(suffix_list_urls=(), cache_dir=None)
