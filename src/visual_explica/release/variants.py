"""The released form of each picture, in color and in gray."""

import base64
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from visual_explica.core.files import sha256
from visual_explica.core.settings import ReleaseConfig
from visual_explica.pictures.decoder import decode, encode_jpeg, peek_size, shrink

_THUMBNAIL_SIDE = 280
_THUMBNAIL_QUALITY = 70


@dataclass(frozen=True)
class Rendering:
    """The files are named by their hashes. Brightness and saturation are means, from 0 to 1."""

    color: Path
    gray: Path
    width: int
    height: int
    changes: str
    brightness: float
    saturation: float
    thumbnail: bytes

    @property
    def thumbnail_url(self) -> str:
        return "data:image/jpeg;base64," + base64.b64encode(self.thumbnail).decode()

    def file(self, *, is_gray: bool) -> Path:
        return self.gray if is_gray else self.color


@dataclass(frozen=True)
class Released:
    """A picture's files from an earlier release, which has no `gray` one for a pair that is not in `shortcut`."""

    color: Path
    gray: Path | None
    changes: str


def to_gray(image: Image.Image) -> Image.Image:
    """ITU-R 601 luma, 0.299 R + 0.587 G + 0.114 B, in all three channels."""
    return image.convert("L").convert("RGB")


def render(source: bytes | Released, config: ReleaseConfig, folder: Path, *, is_frame: bool = False) -> Rendering:
    """Writes a picture's files. Those of an earlier release stay as they are, since each encoding loses a little."""
    if isinstance(source, Released):
        color = source.color.read_bytes()
        image = decode(color)
        gray = source.gray.read_bytes() if source.gray else encode_jpeg(to_gray(image), config.jpeg_quality)
        changes = source.changes
    else:
        original = decode(source)
        image = shrink(original, config.max_side)
        color = encode_jpeg(image, config.jpeg_quality)
        gray = encode_jpeg(to_gray(image), config.jpeg_quality)
        shorter, longer = sorted(peek_size(source) or original.size)  # A huge JPEG is decoded at half its size.
        full = f"{longer}x{shorter}" if original.width > original.height else f"{shorter}x{longer}"
        resized = f"scaled down from {full}; " if max(image.size) < longer else ""
        if is_frame:  # Its stored size is not its video's.
            resized = "taken from a video, and perhaps cropped and scaled down; "
        changes = f"{resized}saved as sRGB JPEG without metadata; grayscale copy added"
    files = []
    for data in (color, gray):
        files.append(folder / f"{sha256(data)}.jpg")
        files[-1].write_bytes(data)
    thumbnail = shrink(image, _THUMBNAIL_SIDE)
    return Rendering(
        color=files[0],
        gray=files[1],
        width=image.width,
        height=image.height,
        changes=changes,
        brightness=float(np.mean(np.asarray(thumbnail.convert("L")))) / 255,
        saturation=float(np.mean(np.asarray(thumbnail.convert("HSV").getchannel("S")))) / 255,
        thumbnail=encode_jpeg(thumbnail, _THUMBNAIL_QUALITY),
    )
