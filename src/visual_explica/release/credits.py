"""Each released picture's provenance, as a row of images.parquet and as a credit."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from visual_explica.core.templates import templates, web_link
from visual_explica.pictures.records import Picture
from visual_explica.release.tables import Row
from visual_explica.workspace.status import counted

LINKS = ("license_url", "source_url", "webpage_url")

_FREE_TEXT = ("author", "title", "copyright", "ocr_text")
_EMAIL = re.compile(r"[\w.+-]{1,64} ?@ ?[\w-]+(?:\.[\w-]+)+")


@dataclass(frozen=True)
class Choice:
    """One use of a picture. `pickers` are pseudonyms."""

    picture: Picture
    selected_by: Literal["human", "model"]
    pickers: tuple[str, ...]
    ocr_text: str


def image_rows(choices: Iterable[Choice]) -> list[Row]:
    uses: defaultdict[str, list[Choice]] = defaultdict(list)
    for choice in choices:
        uses[choice.picture.image_id].append(choice)
    return [_image_row(each) for _, each in sorted(uses.items())]


def is_frame(image: Row) -> bool:
    return image.get("seconds") is not None


def write_attribution(images: Sequence[Row]) -> str:
    return templates("visual_explica.release").get_template("ATTRIBUTION.md").render(images=images)


def uncredited_notice(images: Sequence[Row]) -> Iterator[str]:
    if count := sum(str(row["license"]).startswith("by") and not row["author"] for row in images):
        lack = counted(count, "released picture", "has", "have")
        yield f"{lack} a license that asks for credit, and no author. Fill in the corpus's author column."


def without_addresses(text: str) -> str:
    return _EMAIL.sub("[address removed]", text)


def _image_row(choices: Sequence[Choice]) -> Row:
    """A picture that is used several times counts as a person's pick only if it was so each time."""
    row: Row = choices[0].picture.model_dump() | {
        "selected_by": "human" if all(choice.selected_by == "human" for choice in choices) else "model",
        "picked_by": sorted({picker for choice in choices for picker in choice.pickers}),
        "ocr_text": choices[0].ocr_text,
    }
    links = {name: web_link(row[name]) for name in LINKS}
    texts = {name: without_addresses(row[name]) for name in _FREE_TEXT if row[name]}
    return row | links | texts
