"""OCR as screening runs it, ten pictures at a time, against RapidOCR's defaults. Both use every core."""

from rapidocr import RapidOCR

from benchmarks.screening import stamped_photos
from benchmarks.shared import side_by_side
from visual_explica.core.threads import in_parallel
from visual_explica.screening.ocr import TextReader


def main() -> None:
    images = [image for _, image in stamped_photos(60, seed=101)]
    ours, theirs = TextReader().read, RapidOCR(params={"Global.log_level": "critical"})
    in_parallel(ours, images[:10]), theirs(images[0])
    tens = [images[start : start + 10] for start in range(0, len(images), 10)]
    side_by_side(
        {f"OCR of {len(images)} stamped photos": lambda: [in_parallel(ours, each) for each in tens]},
        "RapidOCR's defaults",
        lambda: list(map(theirs, images)),
    )
