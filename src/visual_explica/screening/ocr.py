"""Reads the text in a picture with RapidOCR."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from visual_explica.core.decoder import shrink

# Text too small to read at this size is illegible in a release, which is smaller.
_MAX_SIDE = 1280
# Below this, what RapidOCR reads in foliage and brickwork outnumbers real text.
_MIN_CONFIDENCE = 0.6


@dataclass(frozen=True)
class Reading:
    """`area` is the share of the picture that the lines cover."""

    lines: tuple[str, ...] = ()
    area: float = 0.0

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


class TextReader:
    def read(self, image: Image.Image) -> Reading:
        image = shrink(image, _MAX_SIDE)
        result = self._engine(image)
        if not getattr(result, "txts", None):
            return Reading()
        covered = Image.new("1", image.size)
        for box in result.boxes:
            ImageDraw.Draw(covered).polygon([(float(x), float(y)) for x, y in box], fill=1)
        return Reading(tuple(text.strip() for text in result.txts), round(float(np.mean(np.asarray(covered))), 4))

    @cached_property
    def _engine(self) -> Any:
        import onnxruntime
        from rapidocr import RapidOCR

        onnxruntime.disable_telemetry_events()
        return RapidOCR(
            params={
                "Global.log_level": "critical",
                "Global.text_score": _MIN_CONFIDENCE,
                # The decoder has already turned the picture upright.
                "Global.use_cls": False,
                # By default small pictures are enlarged to 736 px, which costs time and invents text.
                "Det.limit_type": "max",
            }
        )
