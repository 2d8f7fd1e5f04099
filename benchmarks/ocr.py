"""Our OCR settings against RapidOCR's defaults, on stamped photos."""

from rapidocr import RapidOCR

from benchmarks.screening import stamped_photos
from benchmarks.shared import side_by_side
from visual_explica.screening.ocr import TextReader


def main() -> None:
    images = [image for _, image in stamped_photos(30, seed=101)]
    ours, theirs = TextReader().read, RapidOCR(params={"Global.log_level": "critical"})
    ours(images[0]), theirs(images[0])
    side_by_side(
        "OCR of 30 photos", lambda: list(map(ours, images)), "RapidOCR's defaults", lambda: list(map(theirs, images))
    )
