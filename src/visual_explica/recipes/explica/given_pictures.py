"""The cells in which a table gives its sentences pictures, and whose those pictures are."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.models import model_name
from visual_explica.core.printable import clipped
from visual_explica.core.reasons import explain
from visual_explica.core.settings import CorpusConfig
from visual_explica.core.text_files import read_text
from visual_explica.corpus.kinds.folder import Folder
from visual_explica.corpus.licenses import (
    UNKNOWN,
    disagree,
    license_objection,
    merge_listings,
    parse_license,
    states_license,
)
from visual_explica.corpus.software_licenses import (
    demands_notice,
    find_notice,
    is_notice,
    notice_by_link,
    software_license,
)
from visual_explica.pictures.records import GENERATED_LICENSE, Listing, Picture
from visual_explica.recipes.explica.pairs import Item, Pair
from visual_explica.recipes.explica.picture_cells import PictureCell
from visual_explica.recipes.explica.selection import Selection
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.recipes.explica.table_cells import PICTURE_COLUMNS
from visual_explica.recipes.explica.video_folder import video_credits

# These columns could as well be about a row's sentences, and what they hold would be released as a picture's credit.
_AMBIGUOUS_CREDITS = ("author", "source_url", "model", "prompt")
# Credits are looked for in a picture's folder and in those above it, this many in all.
_FOLDERS = 3


@dataclass(frozen=True)
class Given:
    """One cell that gives a picture, with the rest of its row. It names a `file`, or holds the file `data`."""

    sentence: str
    file: PictureCell
    data: bytes | None
    side: str
    cells: Mapping[str, str]

    def cell(self, name: str) -> str:
        """Returns the cell for this side, as in license_a, or else the one for both sides."""
        return self.cells.get(f"{name}_{self.side}") or self.cells.get(name, "")

    @property
    def is_in_video(self) -> bool:
        return self.file.start is not None

    @property
    def name(self) -> str:
        """Names it in a message."""
        file = "" if self.data else f" ({clipped(str(self.file.path), 200)})"
        return f"The picture for {clipped(self.sentence)!r}{file}"


def given_in(pairs: Iterable[Pair], config: ExplicaConfig) -> Iterator[Given]:
    folder = _folder_of(config)
    for pair in pairs:
        for item in pair.items:
            for side, sentence in (("a", item.sentence_a), ("b", item.sentence_b)):
                if name := item.cells.get(f"image_{side}"):
                    file = PictureCell.parse(name, folder)
                    yield Given(sentence, file, item.files.get(f"image_{side}"), side, item.cells)


def _folder_of(config: ExplicaConfig) -> Path:
    """Returns the folder from which the cells name their files."""
    path = Path(config.pairs.file or ".")
    return path if path.is_dir() else path.parent


def covers_every_sentence(selection: Selection, config: ExplicaConfig) -> bool:
    """Says whether the table gives every sentence a picture, so that no corpus is needed."""
    given = {given.sentence for given in given_in(selection.pairs, config)}
    return given | selection.inherited.keys() == set(selection.sentences)


def refuse_ambiguous_credits(selection: Selection, config: ExplicaConfig) -> None:
    """Raises InputError if a column would credit a picture, but is also filled in for a pair that has none."""
    all_given = list(given_in(selection.table.pairs, config))
    pairs_without = [pair for pair in selection.table.pairs if not any(map(_names_a_picture, pair.items))]
    for column in _AMBIGUOUS_CREDITS:
        is_used = any(column in given.cells and f"{column}_{given.side}" not in given.cells for given in all_given)
        strays = [item for pair in pairs_without for item in pair.items if column in item.cells]
        if is_used and strays:
            raise InputError(
                f"The column {column} is ambiguous. Beside image_a and image_b it is released as a picture's {column}, "
                f"but it is also filled in a row with no picture: {clipped(strays[0].sentence_a)!r}. "
                f"If it is about the sentences, rename it, as to sentence_{column}. "
                "If it is about the pictures, empty it in the rows that have none."
            )


def _names_a_picture(item: Item) -> bool:
    return any(column in item.cells for column in PICTURE_COLUMNS)


class Credits:
    """Works out where given pictures come from: from their rows, and from what their folders list."""

    def __init__(self, config: ExplicaConfig) -> None:
        self._corpus = config.corpus
        self._folder = _folder_of(config)
        self._listed_in = cache(lambda folder: _listed_in(folder, config.corpus))
        self._videos_in = cache(video_credits)
        self._find_notice = cache(find_notice)
        self._licenses: dict[str, str] = {}

    def describe(self, given: Given, image_id: str) -> Picture:
        """Raises InputError if the picture may not be used."""
        if given.cell("model"):
            return _generated(given, image_id)
        path = given.file.path
        folders = path.parents[:_FOLDERS]
        if given.is_in_video:
            listed = next((self._videos_in(each)[path] for each in folders if path in self._videos_in(each)), {})
            given = replace(given, cells={**listed, **given.cells})
            listings = []
        else:
            listings = [listing for folder in folders for listing in self._listed_in(folder).get(path, ())]

        listing = merge_listings([_in_row(given), *listings])
        objection = license_objection(listing.license, self._corpus)
        if objection:
            said = f" ({clipped(listing.license_note, 200)})" if listing.license_note else ""
            is_unknown = listing.license == UNKNOWN
            fix = (
                "State its license in metadata.csv, or in a table's license column." if is_unknown else "Correct that."
            )
            raise InputError(f"{given.name} cannot be used: {explain(objection)}{said}. {fix}")
        self._refuse_a_second_license(given, image_id or str(path), listing.license)
        notice = self._notice(given, listing) if demands_notice(listing.license) else None
        return listing.picture(image_id).model_copy(update={"origin": "supplied", "notice": notice})

    def _refuse_a_second_license(self, given: Given, picture: str, code: str) -> None:
        if code != UNKNOWN and disagree([self._licenses.setdefault(picture, code), code]):
            raise InputError(
                f"{given.name} has the license {code}, and {self._licenses[picture]} in another row. Give it one."
            )

    def _notice(self, given: Given, listing: Listing) -> str:
        """Returns the row's notice or the file that it names, or else a license file that lies with the pictures."""
        cell = given.cell("notice")
        if cell:
            file = PictureCell(self._folder / cell)
            text = read_text(file.path).strip() if file.exists else cell
            if not is_notice(listing.license, text):
                raise InputError(
                    f"{given.name} has the notice {clipped(cell)!r}, which would be released, and which has neither a "
                    "copyright nor the license's terms. Correct it, or rename the column if it is about something else."
                )
            return text
        # A license file above the table's folder is that of something else, such as the user's own code.
        folders = [folder for folder in given.file.path.parents[:_FOLDERS] if folder not in self._folder.parents]
        found = self._find_notice(listing.license, (*folders, self._folder))
        return found or notice_by_link(listing.author, listing.license_url)


def _generated(given: Given, image_id: str) -> Picture:
    model = given.cell("model")
    if not given.cell("prompt"):
        raise InputError(
            f"{given.name} has the model {clipped(model)!r} and no prompt. Give its prompt if it was generated, "
            "and rename the model column if it was not."
        )
    made = {"model": model_name(model), "prompt": given.cell("prompt")}
    return Picture(image_id=image_id, origin="generated", license=GENERATED_LICENSE).model_copy(update=made)


def _in_row(given: Given) -> Listing:
    name = given.cell("license") or given.cell("licence")
    stated = parse_license(name, given.cell("license_url"))
    if parse_license(given.cell("license_url")).code == UNKNOWN:
        stated = software_license(name) or stated
    return Listing(
        stated.code,
        stated.url,
        path=str(given.file.path),
        source_url=given.cell("source_url") or None,
        author=given.cell("author") or None,
        license_note=stated.note,
        place="the table of pairs",
    )


def _listed_in(folder: Path, config: CorpusConfig) -> dict[Path, list[Listing]]:
    """Returns the rows of the folder's metadata.csv that state a license, by their pictures' paths."""
    listed: dict[Path, list[Listing]] = {}
    if any(folder.glob("[Mm]etadata.*")) and Folder.recognises(str(folder)):
        lenient = config.model_copy(update={"allow_unknown_licenses": True})
        for listing in filter(states_license, Folder(str(folder), lenient, Cache(None)).listings()):
            # A corpus knows no software license, and keeps the words for one as a note.
            if stated := software_license((listing.license_note or "").strip("'")):
                listing = replace(listing, license=stated.code, license_url=stated.url, license_note=None)
            listed.setdefault(Path(listing.location), []).append(listing)
    return listed
