"""The files that raters are shown: a release's own, as a model gets them, and cards to practise on."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill

from PIL import Image, ImageDraw, ImageFont

from visual_explica.core.errors import InputError
from visual_explica.core.files import sha256, write_atomically
from visual_explica.evaluation.items import side_by_side
from visual_explica.evaluation.tasks import View
from visual_explica.pictures.decoder import encode_jpeg

_SIDE = 512


class ShownPictures:
    """Each is named by its SHA-256, which says nothing of its item."""

    def __init__(self, images: Path) -> None:
        self.root = images
        self.previews = images / "shown"

    def add(self, data: bytes) -> str:
        if not (path := self.path(name := sha256(data))).exists():
            write_atomically(path, data)
        return name

    def add_cards(self, texts: Sequence[str], view: View) -> tuple[str, ...]:
        cards = list(map(_card, texts))
        return tuple(map(self.add, [side_by_side(*cards)] if view is View.SIDE_BY_SIDE else cards))

    def path(self, name: str) -> Path:
        return self.previews / f"{name}.jpg"

    def make_preview(self, image_id: str) -> Path:
        if not (path := self.path(image_id)).exists():
            raise InputError(f"{path} is missing, and raters are to be shown it. Restore it from a backup.")
        return path

    def hide(self, image_id: str) -> None:
        self.path(image_id).unlink(missing_ok=True)


def _card(text: str) -> bytes:
    card, font = Image.new("RGB", (_SIDE, _SIDE), "#e8edf4"), ImageFont.load_default(40)
    lines = "\n".join(fill(line, 21) for line in text.splitlines())
    ImageDraw.Draw(card).multiline_text((_SIDE / 2, _SIDE / 2), lines, "#1d2430", font, "mm", 10, "center")
    return encode_jpeg(card, 90)
