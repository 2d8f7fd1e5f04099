"""A small sample of drawn pictures of an imaginary land, whose dates and events are invented with them."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw

from visual_explica.core.delimited import write_csv
from visual_explica.core.files import write_atomically
from visual_explica.pictures.decoder import encode_jpeg

_SIDE = 256
_JPEG_QUALITY = 90
_YEARS = range(1710, 1960, 15)
_EVENTS = (
    "The first tower of Examplia is finished",
    "The harbor of Examplia freezes over",
    "Examplia crowns a queen",
    "A comet passes over Examplia",
    "The great fair opens in Examplia",
    "The river of Examplia is bridged",
    "Examplia gets a lighthouse",
    "A railway reaches Examplia",
)


def write_dated_sample(folder: Path) -> dict[str, object]:
    """Writes the sample's pictures and events into the folder, and returns the settings that build it."""
    _write_pictures(folder / "pictures")
    _write_events(folder / "events.csv")
    return {
        "corpus.paths": [str(folder / "pictures")],
        "events.file": str(folder / "events.csv"),
        "review.mode": "auto",
        "release.name": "Chronology demo: drawn pictures with invented dates",
        "release.license": "cc0-1.0",
    }


def _write_pictures(folder: Path) -> None:
    """Writes a town and a fleet for each year, and the table of their dates."""
    rows: list[Sequence[object]] = [("file_name", "date", "category", "title", "license", "author")]
    for category, draw in (("town", _draw_town), ("fleet", _draw_fleet)):
        for number, year in enumerate(_YEARS):
            random = Random(f"{category} {year}")
            image = Image.new("RGB", (_SIDE, _SIDE), _random_color(random, darkest=150))
            draw(ImageDraw.Draw(image), number / len(_YEARS), random)
            file_name = f"{category}-{number}.jpg"
            write_atomically(folder / file_name, encode_jpeg(image, _JPEG_QUALITY))
            wordings = (year, year, f"{year}-{year + 4}", f"June {year}")
            date = wordings[number % 4]
            rows.append((file_name, date, category, f"A drawn {category} of Examplia", "CC0", "visual-explica"))
    write_csv(folder / "metadata.csv", rows)


def _write_events(path: Path) -> None:
    # Each event needs a picture of exactly its year, so these avoid the years whose pictures are dated by a range.
    years = [year for number, year in enumerate(_YEARS) if number % 4 in (0, 3)]
    rows = [(text, year, "CC0") for text, year in zip(_EVENTS, years, strict=False)]
    write_csv(path, [("text", "year", "license"), *rows])


def _draw_town(canvas: ImageDraw.ImageDraw, progress: float, random: Random) -> None:
    """Draws a town whose houses grow as `progress` goes from 0 to 1."""
    sun = (random.randrange(_SIDE), random.randrange(20, 90))
    canvas.circle(sun, 24, "#ffe680")
    ground = random.randrange(200, 240)
    canvas.rectangle((0, ground, _SIDE, _SIDE), "#4c8c3c")
    for left in random.sample(range(0, _SIDE, 32), 5):
        top = ground - 25 - progress * random.randrange(70, 150)
        canvas.rectangle((left, top, left + 30, ground), _random_color(random, darkest=30))
        roof = [(left - 3, top), (left + 15, top - 22 * (1 - progress)), (left + 33, top)]
        canvas.polygon(roof, "#a8402c")


def _draw_fleet(canvas: ImageDraw.ImageDraw, progress: float, random: Random) -> None:
    """Draws three ships, on which funnels take the place of sails as `progress` goes from 0 to 1."""
    hill = (random.randrange(_SIDE), 140)
    canvas.circle(hill, random.randrange(70, 130), "#3c6e34")
    horizon = random.randrange(60, 140)
    canvas.rectangle((0, horizon, _SIDE, _SIDE), "#2a62a8")
    for y in sorted(random.sample(range(horizon + 10, _SIDE - 20, 22), 3)):
        x = random.randrange(45, _SIDE - 45)
        hull = [(x - 42, y), (x + 42, y), (x + 28, y + 18), (x - 28, y + 18)]
        canvas.polygon(hull, _random_color(random, darkest=30))
        has_funnel = random.random() < progress
        if has_funnel:
            canvas.rectangle((x - 8, y - 30, x + 8, y), "#202020")
        else:
            canvas.polygon([(x - 26, y - 3), (x, y - 58), (x + 26, y - 3)], "white")


def _random_color(random: Random, darkest: int) -> tuple[int, ...]:
    return tuple(random.randrange(darkest, darkest + 105) for _ in range(3))
