"""Reads the text in a picture with RapidOCR."""

import re
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from visual_explica.core.kept_models import kept_model
from visual_explica.core.threads import CORES

# Smaller pictures are enlarged to this length, or the detector misses short 16 px words.
_MIN_LENGTH = 576
# Text too small to read at this length is illegible in a release, which is smaller still.
_MAX_LENGTH = 1280
# Below this, what RapidOCR reads in foliage and brickwork outnumbers real text.
_MIN_CONFIDENCE = 0.6

_SETTINGS = {
    "Global.log_level": "critical",
    "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
    "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    # By default the shorter side is enlarged to 736 px, which takes three times as long.
    "Det.limit_type": "max",
    "Det.limit_side_len": _MAX_LENGTH,
    # Faint boxes are worth a look, since the recogniser's confidence has the last word.
    "Det.thresh": 0.2,
    "Det.box_thresh": 0.35,
    # By default every line is padded to 320 px, and then to the longest in its batch.
    "Rec.rec_img_shape": [3, 48, 96],
}


@dataclass(frozen=True)
class Place:
    """Says where a line stands. Its edges are in shares of the picture's width and height, and `tilt` is in degrees."""

    left: float
    top: float
    right: float
    bottom: float
    tilt: float


@dataclass(frozen=True)
class OcrText:
    """`area` is the share of the picture that the lines cover. `signs` are Chinese characters that stand alone.

    `places` has one for each of the lines.
    """

    lines: tuple[str, ...] = ()
    area: float = 0.0
    signs: str = ""
    places: tuple[Place, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


class TextReader:
    """Each call takes one core. Reading several pictures at once is twice as fast as sharing cores on each."""

    def __init__(self) -> None:
        # RapidOCR keeps a call's options on the engine, so each call takes an idle engine for itself.
        self._idle: SimpleQueue[Any] = kept_model("OCR engines", SimpleQueue)

    def warm_up(self) -> None:
        """Loads an engine for each core."""
        for _ in range(CORES - self._idle.qsize()):
            self._idle.put(_new_engine())

    def read(self, image: Image.Image) -> OcrText:
        length = min(max(*image.size, _MIN_LENGTH), _MAX_LENGTH)
        # The detector needs 32 px each way.
        if min(image.size) * length < 32 * max(image.size):
            return OcrText()
        try:
            engine = self._idle.get_nowait()
        except Empty:
            engine = _new_engine()
        ocr_text = _read(engine, ImageOps.contain(image, (length, length)))
        self._idle.put(engine)
        return ocr_text


def _new_engine() -> Any:
    import onnxruntime
    from rapidocr import RapidOCR

    onnxruntime.disable_telemetry_events()
    return RapidOCR(params=_SETTINGS)


def _read(engine: Any, image: Image.Image) -> OcrText:
    from rapidocr.utils.process_img import get_rotate_crop_image

    pixels = np.ascontiguousarray(np.asarray(image)[:, :, ::-1])
    boxes = getattr(engine(pixels, use_det=True, use_cls=False, use_rec=False), "boxes", None)
    lines = []
    places = []
    signs = ""
    covered = Image.new("1", image.size)
    for box in [] if boxes is None else boxes:
        found = engine(get_rotate_crop_image(pixels, _widened(box)), use_det=False, use_cls=False, use_rec=True)
        text = " ".join(getattr(found, "txts", None) or ()).strip()
        if not text or min(found.scores) < _MIN_CONFIDENCE:
            continue
        # A lone sign is more often a window, a wheel or a cup.
        if sum(character.isalnum() for character in text) <= 1:
            signs += "".join(re.findall("[\u3400-\u9fff]", text))
        else:
            lines.append(text)
            places.append(_place(box, image.size))
            ImageDraw.Draw(covered).polygon([(float(x), float(y)) for x, y in box], fill=1)
    return OcrText(tuple(lines), round(float(np.mean(np.asarray(covered))), 4), signs, tuple(places))


def _place(box: np.ndarray, size: tuple[int, int]) -> Place:
    """A box has its four corners, clockwise from the top left."""
    left, top = box.min(axis=0) / size
    right, bottom = box.max(axis=0) / size
    across, down = box[1] - box[0]
    return Place(
        *(round(float(value), 3) for value in (left, top, right, bottom, np.degrees(np.arctan2(down, across))))
    )


def _widened(box: np.ndarray) -> np.ndarray:
    """A line's box, longer by its own height at each end. The detector often leaves out the 1 of "Day 1"."""
    along = box[1] - box[0]
    width, height = np.linalg.norm(along), np.linalg.norm(box[3] - box[0])
    margin = along / width * height if width > height else np.zeros(2)
    return np.asarray(box + np.outer([-1, 1, 1, -1], margin), np.float32)
