"""Recognises the "photo unavailable" cards that some sites serve, with status 200, in place of a lost picture."""

import re

import numpy as np
from PIL import Image

from visual_explica.screening.ocr import TextReader

_SIDE = 64
# Such cards are mostly one flat color. Few photos are, so few pay for OCR.
_MIN_FLAT_SHARE = 0.6
_NOTICE = re.compile(
    "unavailable|not(?:be)?(?:available|found|exist|displayed|loaded)|nolonger|no(?:image|photo|picture|preview)"
    "|(?:been|was|image|photo)(?:removed|deleted)|placeholder|hotlink|comingsoon|bandwidth|accessdenied|forbidden"
    "|^(?:error)?40[34](?:error)?$|nondisponi|nodisponible|indisponi|nichtverf|nichtgefunden"
)


def is_placeholder(image: Image.Image, reader: TextReader) -> bool:
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.NEAREST), np.int16).reshape(-1, 3)
    flat_share = (np.abs(pixels - np.median(pixels, axis=0)).max(axis=1) <= 4).mean()
    if flat_share < _MIN_FLAT_SHARE:
        return False
    return bool(_NOTICE.search(re.sub(r"\W", "", reader.read(image).text.casefold())))
