"""A table of pictures that is searched by its captions, through a text index that is made once."""

import json
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tantivy
from rich.filesize import decimal

from visual_explica.core.errors import InputError
from visual_explica.core.models import public_name
from visual_explica.core.progress import bar
from visual_explica.corpus.claims import url_key
from visual_explica.corpus.columns import Columns, column_settings
from visual_explica.corpus.licenses import CONFLICT, LICENSES_VERSION, UNKNOWN, family, license_objection
from visual_explica.corpus.sources.caption_order import CaptionOrder
from visual_explica.corpus.sources.caption_rows import MODELS_CAPTION, CaptionedRow, CaptionRows, Layout
from visual_explica.corpus.sources.source import Proposal, Source, shorter_side
from visual_explica.pictures.records import Listing, SearchText

log = logging.getLogger(__name__)

# A kill costs at most this many rows' work.
_ROWS_PER_COMMIT = 500_000
_WRITER_BYTES = 256_000_000
# The engine gives this many rows for a query, and the sentence encoder reorders the best of them.
_DEPTH = 1000
_REORDERED = 200
_LICENSE_CODES = ("by-nc", "by-nc-sa", "by-nd", "by-nc-nd", UNKNOWN, CONFLICT)
_UNSTATED_SIDE = 2**31
_LONGEST_SIDE = 30_000
# This supposes a JPEG of two bits a pixel, with sides of 3 to 2.
_BYTES_PER_SQUARED_SIDE = 0.375
_FOLDING = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw()).filter(tantivy.Filter.ascii_fold()).build()


class Captions(Source):
    @property
    def name(self) -> str:
        return f"captions of {Path(public_name(self._location.partition('?')[0])).name}"

    @property
    def content(self) -> object:
        """A remote table goes by its address, so that a build needs no network for it once it is indexed."""
        settings = self._config.proposing
        tables = [self._table_content(address) for address in (self._location, settings.caption_table) if address]
        columns = [*column_settings(self._config.corpus), settings.caption_column, settings.caption_join]
        # An index that was made before ids were matched as numbers, or from the uploaders' captions, is made again.
        is_read_anew = settings.caption_join or (self._layout and self._layout.caption == MODELS_CAPTION)
        return [tables, columns, LICENSES_VERSION, *(["read anew"] if is_read_anew else [])]

    @cached_property
    def _layout(self) -> Layout | None:
        """The table's columns, if it is on this machine."""
        return None if "://" in self._location else CaptionRows(self._location, self._config).first_layout()

    def _table_content(self, address: str) -> object:
        if "://" in address:
            return address
        rows = CaptionRows(address, self._config)
        hashes = [self._cache.file_sha256(Path(file)) for file in rows.table.files]
        # Pictures inside a table are found by its path, so a table that has moved is indexed again.
        holds_pictures = address == self._location and self._layout and self._layout.picture
        return [address, hashes] if holds_pictures else hashes

    def check(self) -> None:
        if not self._location:
            raise InputError("Name a table after captions:, as in captions:photos.parquet.")
        CaptionRows(self._location, self._config).check()

    def prepare(self) -> None:
        """Indexes the rows that the index lacks. It has a document for each row so far, which tells where to go on."""
        if self._finished.exists():
            return
        done = self._index.searcher().num_docs
        writer = self._index.writer(_WRITER_BYTES, 1)
        count = 0
        try:
            with bar("Indexing captions", None) as advance:
                advance(done)
                for count, row in enumerate(CaptionRows(self._location, self._config).read(self.folder, done), 1):
                    writer.add_document(_document(row))
                    if count % 1000 == 0:
                        advance(1000)
                    if count % _ROWS_PER_COMMIT == 0:
                        writer.commit()
                advance(count % 1000)
            writer.commit()
        finally:
            writer.wait_merging_threads()  # This also gives up the writer's lock.
        self._index.reload()
        self._require_captions()
        self._finished.touch()

    def _require_captions(self) -> None:
        """Raises InputError if no row has a caption, and warns if most lack one. Such a row is never found."""
        searcher = self._index.searcher()
        any_word = tantivy.Query.regex_query(self._index.schema, "caption", ".+")
        captioned = searcher.search(any_word, 1).count  # type: ignore[attr-defined]
        settings = self._config.proposing
        if settings.caption_join:
            cause = f"Do both tables write their {settings.caption_join} alike?"
        else:
            cause = "Name the column that has the captions with search.caption_column."
        if not captioned:
            raise InputError(f"No row of {self._location} has a caption, so nothing could be found in it. {cause}")
        if 2 * captioned < searcher.num_docs:
            log.warning(
                "Only %d of the %d rows of %s have a caption. %s", captioned, searcher.num_docs, self._location, cause
            )

    @property
    def _finished(self) -> Path:
        return self.folder / "finished"

    def estimate(self, queries: Sequence[SearchText]) -> str | None:
        """Goes by the sizes that the whole table states. A table that holds its pictures needs no downloads."""
        searcher = self._index.searcher()
        [(_, first_row)] = searcher.search(tantivy.Query.all_query(), 1).hits
        if self._proposal(searcher.doc(first_row)).listing.path:
            return None
        count = min(searcher.num_docs, len(queries) * self._config.proposing.proposals)
        line = f"The {self.name}: up to {count:,} pictures to download"
        mean_bytes = self._mean_bytes()
        if not mean_bytes:
            return f"{line}. The table does not state their size."
        return f"{line}, or roughly {decimal(round(count * mean_bytes))} by their stated sizes."

    def _mean_bytes(self) -> float | None:
        """Returns the likely size of a picture's file, from the number of rows in each range of sides."""
        searcher = self._index.searcher()
        rows = 0
        total = 0.0
        low = self._config.min_side
        while low < _LONGEST_SIDE:
            high = low + low // 4
            in_range = tantivy.Query.range_query(self._index.schema, "side", tantivy.FieldType.Integer, low, high)
            count = searcher.search(in_range, 1).count  # type: ignore[attr-defined]
            rows += count
            total += count * min(self._config.download.max_bytes, low * high * _BYTES_PER_SQUARED_SIDE)
            low = high + 1
        return total / rows if rows else None

    def rows_at(self, url: str) -> list[Listing]:
        if not self._finished.exists():
            return []
        searcher = self._index.searcher()
        same_url = tantivy.Query.term_query(self._index.schema, "url", _signed_key(url))
        return [self._proposal(searcher.doc(address)).listing for _, address in searcher.search(same_url, 100).hits]

    def find(self, query: SearchText) -> Iterator[Proposal]:
        # Only words are passed on, so that nothing in a sentence acts as an operator.
        words = _words(query.text)
        words += _without_accents(words)
        if not words:
            return
        searcher = self._index.searcher()
        hits = searcher.search(
            self._allowed(self._index.parse_query(" ".join(words), ["caption"])), _DEPTH, count=False
        )
        addresses = [address for _, address in hits.hits]
        best = [searcher.doc(address) for address in addresses[:_REORDERED]]
        order = self._order.best_first(query.text, [document["caption"][0] for document in best])
        for position in (*order, *range(len(best), len(addresses))):
            proposal = self._proposal(searcher.doc(addresses[position]))
            if not self._is_contradicted(proposal.listing):
                yield proposal

    def _allowed(self, words: tantivy.Query) -> tantivy.Query:
        """Leaves out the rows that a license or a stated size rules out, so that they take no place among the best."""
        schema = self._index.schema
        refused = [code for code in _LICENSE_CODES if license_objection(code, self._config.corpus)]
        too_small = tantivy.Query.range_query(schema, "side", tantivy.FieldType.Integer, 1, self._config.min_side - 1)
        return tantivy.Query.boolean_query(
            [
                (tantivy.Occur.Must, words),
                (tantivy.Occur.MustNot, tantivy.Query.term_set_query(schema, "license", refused)),
                (tantivy.Occur.MustNot, too_small),
            ]
        )

    def _proposal(self, document: Any) -> Proposal:
        cells, path = json.loads(document["row"][0])
        return Proposal(Columns(list(cells), self._config.corpus).listing(cells, path))

    def _is_contradicted(self, listing: Listing) -> bool:
        """Says whether another row gives the same URL another license."""
        rows = self.rows_at(listing.source_url) if listing.source_url else []
        stated = {family(row.license) for row in rows if row.license != UNKNOWN or row.license_note}
        return len(stated) > 1

    @cached_property
    def _order(self) -> CaptionOrder:
        return CaptionOrder(self._config.proposing.caption_model)

    @cached_property
    def _index(self) -> tantivy.Index:
        builder = tantivy.SchemaBuilder()
        builder.add_text_field("caption", stored=True, tokenizer_name="en_stem", index_option="freq")
        builder.add_text_field("license", tokenizer_name="raw", index_option="basic")
        builder.add_integer_field("side", indexed=True)
        builder.add_integer_field("url", indexed=True)
        builder.add_bytes_field("row", stored=True)
        folder = self.folder / "text-index"
        folder.mkdir(parents=True, exist_ok=True)
        try:
            return tantivy.Index(builder.build(), str(folder))
        except ValueError as error:
            raise InputError(f"{folder} is damaged. Delete {self.folder}, and it is made again.") from error


def _document(row: CaptionedRow) -> tantivy.Document:
    layout = row.layout
    cells = row.cells
    side = shorter_side(cells.get(layout.width or ""), cells.get(layout.height or ""))
    kept = {name: cells[name] for name in layout.listed if cells[name] is not None}
    document = tantivy.Document()
    document.add_text("caption", row.caption)
    if not row.caption.isascii():
        document.add_text("caption", " ".join(_without_accents(_words(row.caption))))
    document.add_text("license", layout.columns.license(cells))
    document.add_integer("side", min(side or _UNSTATED_SIDE, _UNSTATED_SIDE))
    document.add_integer("url", _signed_key(str(cells.get(layout.columns.url or "") or "").strip()))
    document.add_bytes("row", json.dumps([kept, row.path], default=str).encode())
    return document


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).casefold())


def _without_accents(words: Iterable[str]) -> list[str]:
    """Returns a plain spelling of each word that has accents, so that "cafe" and "caf\u00e9" find each other."""
    return [plain for word in words if not word.isascii() for plain in _FOLDING.analyze(word) if plain != word]


def _signed_key(url: str) -> int:
    return url_key(url) >> 1
