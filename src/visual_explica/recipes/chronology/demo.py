"""A small sample of drawn pictures of an imaginary land, whose dates and events are invented with them."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw

from visual_explica.core.delimited import write_csv
from visual_explica.core.files import write_atomically
from visual_explica.pictures.decoder import encode_jpeg

_SIDE = 256
_YEARS = range(1710, 1960, 15)
_EVENTS = (
    "The first tower of Examplia is finished", "The harbor of Examplia freezes over", "Examplia crowns a queen",
    "A comet passes over Examplia", "The great fair opens in Examplia", "The river of Examplia is bridged",
    "Examplia gets a lighthouse", "A railway reaches Examplia",
)  # fmt: skip


def write_dated_sample(folder: Path) -> dict[str, object]:
    """Returns the settings that build it."""
    rows: list[Sequence[object]] = [("file_name", "date", "category", "title", "license", "author")]
    for category, draw in (("town", _draw_town), ("fleet", _draw_fleet)):
        for number, year in enumerate(_YEARS):
            random, name = Random(f"{category} {year}"), f"{category}-{number}.jpg"
            image = Image.new("RGB", (_SIDE, _SIDE), _color(random, 150))
            draw(ImageDraw.Draw(image), number / len(_YEARS), random)
            write_atomically(folder / "pictures" / name, encode_jpeg(image, 90))
            date = (year, year, f"{year}-{year + 4}", f"June {year}")[number % 4]
            rows.append((name, date, category, f"A drawn {category} of Examplia", "CC0", "visual-explica"))
    write_csv(folder / "pictures" / "metadata.csv", rows)
    years = (year for number, year in enumerate(_YEARS) if number % 4 in (0, 3))
    write_csv(
        folder / "events.csv",
        [("text", "year", "license"), *((*each, "CC0") for each in zip(_EVENTS, years, strict=False))],
    )
    return {
        "corpus.paths": [str(folder / "pictures")],
        "events.file": str(folder / "events.csv"),
        "review.mode": "auto",
        "release.name": "Chronology demo: drawn pictures with invented dates",
        "release.license": "cc0-1.0",
    }


def _draw_town(canvas: ImageDraw.ImageDraw, progress: float, random: Random) -> None:
    """Its houses grow with the years."""
    canvas.circle((random.randrange(_SIDE), random.randrange(20, 90)), 24, "#ffe680")
    canvas.rectangle((0, ground := random.randrange(200, 240), _SIDE, _SIDE), "#4c8c3c")
    for left in random.sample(range(0, _SIDE, 32), 5):
        top = ground - 25 - progress * random.randrange(70, 150)
        canvas.rectangle((left, top, left + 30, ground), _color(random, 30))
        canvas.polygon([(left - 3, top), (left + 15, top - 22 * (1 - progress)), (left + 33, top)], "#a8402c")


def _draw_fleet(canvas: ImageDraw.ImageDraw, progress: float, random: Random) -> None:
    """Funnels take the place of its sails."""
    canvas.circle((random.randrange(_SIDE), 140), random.randrange(70, 130), "#3c6e34")
    canvas.rectangle((0, horizon := random.randrange(60, 140), _SIDE, _SIDE), "#2a62a8")
    for y in sorted(random.sample(range(horizon + 10, _SIDE - 20, 22), 3)):
        x = random.randrange(45, _SIDE - 45)
        canvas.polygon([(x - 42, y), (x + 42, y), (x + 28, y + 18), (x - 28, y + 18)], _color(random, 30))
        if random.random() < progress:
            canvas.rectangle((x - 8, y - 30, x + 8, y), "#202020")
        else:
            canvas.polygon([(x - 26, y - 3), (x, y - 58), (x + 26, y - 3)], "white")


def _color(random: Random, darkest: int) -> tuple[int, ...]:
    return tuple(random.randrange(darkest, darkest + 105) for _ in range(3))
