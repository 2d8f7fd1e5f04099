"""How many drawn reign marks and legends the rule for visible dates catches, and what it drops of real pictures."""

import csv
import subprocess
from random import Random

from PIL import Image, ImageDraw, ImageFont

from benchmarks.shared import DATA, figure
from visual_explica.core.threads import in_parallel
from visual_explica.recipes.chronology.dates.periods import REIGNS
from visual_explica.recipes.chronology.screening import shows_date
from visual_explica.screening.ocr import TextReader

# Each character's column and row. Marks and legends are read from the right.
LAYOUTS = {
    "mark in a line": [(column, 0) for column in range(6)],
    "mark in two columns": [(column, row) for column in (1, 0) for row in range(3)],
    "mark in three columns": [(column, row) for column in (2, 1, 0) for row in range(2)],
    "coin": [(1.2, 0), (1.2, 2.4), (2.4, 1.2), (0, 1.2)],
}
_EACH = 25


def chinese_font(size: int) -> ImageFont.FreeTypeFont:
    files = subprocess.run(
        ["fc-list", "--format", "%{file}\n", ":lang=zh-tw"], capture_output=True, text=True, check=True
    )
    assert files.stdout, "install a Chinese font, such as Debian's fonts-wqy-microhei"
    return ImageFont.truetype(min(files.stdout.splitlines()), size)


def inscribed(text: str, layout: str, size: int = 44) -> Image.Image:
    """The foot of a bowl, or a coin."""
    image, places = Image.new("RGB", (448, 448), "#c8c8c8"), LAYOUTS[layout]
    canvas, (ground, ink) = (
        ImageDraw.Draw(image),
        ("#8a6a34", "#33240e") if layout == "coin" else ("#f2f0e8", "#23408e"),
    )
    canvas.circle((224, 224), size * (2 if layout == "coin" else 3.6), ground)
    if layout == "coin":
        canvas.rectangle((224 - size * 0.45, 224 - size * 0.45, 224 + size * 0.45, 224 + size * 0.45), "#c8c8c8")
    middle = [max(each) / 2 for each in zip(*places, strict=True)]
    for character, place in zip(text, places, strict=True):
        at = [224 + 1.1 * size * (value - centre) for value, centre in zip(place, middle, strict=True)]
        canvas.text(at, character, ink, chinese_font(size), "mm")
    return image


def main() -> None:
    random, reader = Random(0), TextReader()
    reigns = [(name, each[0].house) for name, each in REIGNS.items() if len(name) == 2 and each[0].house in "宋明清"]
    for layout in LAYOUTS:
        texts = [
            f"{name}通寶" if layout == "coin" else f"大{house}{name}年製"
            for name, house in random.sample(reigns, _EACH)
        ]
        images = [inscribed(text, layout, random.randint(24, 56)) for text in texts]
        figure(f"Drawn: {layout}", f"{sum(map(shows_date, in_parallel(reader.read, images)))} of {_EACH} caught")
    for name in ("npm-artifacts", "met-paintings", "us-photos"):
        with (DATA / "dated" / name / "metadata.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        readings = in_parallel(reader.read, (Image.open(DATA / "dated" / name / row["file_name"]) for row in rows))
        dropped = [(row, reading) for row, reading in zip(rows, readings, strict=True) if shows_date(reading)]
        found = (f"{row['category']}, {row['date']}: {' / '.join(reading.lines)[:60]}" for row, reading in dropped)
        figure(name, f"{len(dropped)} of {len(rows)} dropped", *found)
