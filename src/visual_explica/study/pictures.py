"""The files that raters are shown: a release's own, as a model gets them, and cards to practise on."""

from collections.abc import Iterable, Sequence, Set
from functools import cache
from pathlib import Path
from textwrap import fill

from PIL import Image, ImageDraw, ImageFont

from visual_explica.core.files import sha256, write_atomically
from visual_explica.evaluation.items import side_by_side
from visual_explica.evaluation.tasks import View
from visual_explica.pictures.decoder import encode_jpeg
from visual_explica.study.records import Asked

_CARD_SIDE = 512


class ShownPictures:
    """Stores the files that raters are shown. Each is named by its SHA-256, which says nothing of its item."""

    def __init__(self, images: Path) -> None:
        self.folder = images / "shown"

    def add(self, data: bytes) -> str:
        """Stores a JPEG file, unless it is stored already, and returns its name."""
        name = sha256(data)
        if not self.has(name):
            write_atomically(self.path(name), data)
        return name

    def add_cards(self, texts: Sequence[str], view: View) -> tuple[str, ...]:
        """Stores a card for each text, joined in one file if the view joins pictures, and returns the files' names."""
        return tuple(self.add(card) for card in _draw_cards(tuple(texts), view))

    def path(self, name: str) -> Path:
        """Returns where the file of that name belongs."""
        return self.folder / f"{name}.jpg"

    def has(self, name: str) -> bool:
        """Returns whether the file of that name is stored."""
        return self.path(name).exists()

    def withhold(self, image_ids: Set[str], entries: Iterable[Asked]) -> None:
        """Deletes the files that show any of these pictures. A build makes them again once a picture is allowed."""
        for name in _files_showing(image_ids, entries):
            self.path(name).unlink(missing_ok=True)


def _files_showing(image_ids: Set[str], entries: Iterable[Asked]) -> set[str]:
    """Returns the names of the files in which those entries show any of these pictures."""
    names: set[str] = set()
    for asked in entries:
        if len(asked.pictures) == len(asked.image_ids):
            files = zip(asked.pictures, asked.image_ids, strict=True)
            names.update(name for name, image_id in files if image_id in image_ids)
        elif not image_ids.isdisjoint(asked.image_ids):  # Its pictures are joined in one file.
            names.update(asked.pictures)
    return names


@cache
def _draw_cards(texts: tuple[str, ...], view: View) -> list[bytes]:
    cards = [_draw_card(text) for text in texts]
    return [side_by_side(*cards)] if view is View.SIDE_BY_SIDE else cards


def _draw_card(text: str) -> bytes:
    """Returns a square JPEG with the text in its middle."""
    card = Image.new("RGB", (_CARD_SIDE, _CARD_SIDE), "#e8edf4")
    font = ImageFont.load_default(size=40)
    wrapped = "\n".join(fill(line, width=21) for line in text.splitlines())
    middle = (_CARD_SIDE / 2, _CARD_SIDE / 2)
    ImageDraw.Draw(card).multiline_text(
        middle, wrapped, fill="#1d2430", font=font, anchor="mm", spacing=10, align="center"
    )
    return encode_jpeg(card, 90)
