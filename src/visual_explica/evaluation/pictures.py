"""The single picture that the paper's tasks show."""

from PIL import Image, ImageOps

from visual_explica.pictures.decoder import decode, encode_jpeg

_CELL = 512
_GAP = 16
_QUALITY = 92


def side_by_side(left: bytes, right: bytes) -> bytes:
    """Each photo is fitted whole into a square of the same size, on white."""
    canvas = Image.new("RGB", (2 * _CELL + _GAP, _CELL), "white")
    for data, x in ((left, 0), (right, _CELL + _GAP)):
        canvas.paste(ImageOps.pad(decode(data), (_CELL, _CELL), color="white"), (x, 0))
    return encode_jpeg(canvas, _QUALITY)
