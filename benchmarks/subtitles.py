"""How many pictures with a caption laid over them are held back, and how many with a sign in the scene are kept.

The rule was tuned on the first half of the photos, of the texts and of the fonts. `main` measures the second half.
"""

import io
import random
import textwrap
from collections import Counter
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from benchmarks.drawings import FONTS
from benchmarks.shared import DATA, figure
from visual_explica.core.threads import in_parallel
from visual_explica.pictures.decoder import decode
from visual_explica.screening.captions import has_caption
from visual_explica.screening.ocr import TextReader

# Both lists are model-written.
CAPTIONS = """
Watch out, it's about to fall! | I knew this would happen. | Now pour in the milk | Where did you put the keys?
Oh no! | and then we let it rest | [door slams] | - Are you ready? - Almost. | That was close.
Mix until smooth | We should get going before it rains. | Hold on | Attenzione, sta per cadere! | It broke.
Don't touch that, it is still hot | so I picked it up again | Add two eggs and stir | Ready? | Das war knapp.
Nobody saw it coming | Look what you did! | you want to fold the edges in like this | (crowd cheering)
Wait for it... | She never came back for the bag. | Cut the onion into thin slices | Too late. | Let's go
- What happened? - It just tipped over. | when the water starts to boil | Here it comes! | No lo toques, por favor.
I told him not to climb up there | Bake until golden brown | Is it finished yet? | The dog got there first.
Be careful with that | okay so this is the result | Oops. | Il est déjà parti.
"""
SIGNS = """
OPEN | JOE'S BAKERY | Fresh Fruit | PHARMACY | No Parking | The Red Lion | Main Street | Bed and Breakfast | EXIT
Coffee & Cake | Hotel Central | FISH AND CHIPS | SALE | Corner Shop | Bus Stop | Flowers by Anna | Trattoria Roma
BARBER SHOP | The Book Nook | Car Wash | Farmers Market | PIZZA | Public Library | Smith & Sons Hardware
"""
STYLES = ("outlined", "yellow", "boxed", "shadowed", "in a bar", "at the top", "at the left")
_CASES = 280


def half(values: list, is_held_out: bool) -> list:
    middle = len(values) // 2
    return values[middle:] if is_held_out else values[:middle]


def _texts(listed: str, is_held_out: bool) -> list[str]:
    return half([text.strip() for text in listed.replace("\n", "|").split("|") if text.strip()], is_held_out)


def with_caption(photo: Image.Image, text: str, style: str, font_file: Path, rng: random.Random) -> Image.Image:
    """Lays a caption over a photo, in one of the ways that video players and editors do."""
    frame = photo.copy()
    draw = ImageDraw.Draw(frame)
    size = max(14, round(frame.height * rng.uniform(0.04, 0.075)))
    font = ImageFont.truetype(font_file, size)
    wrapped = textwrap.fill(text, max(12, int(1.6 * frame.width / size)))
    x = 0.04 * frame.width if style == "at the left" else frame.width / 2
    y = frame.height * (rng.uniform(0.03, 0.1) if style == "at the top" else rng.uniform(0.86, 0.97))
    anchor = {"at the top": "ma", "at the left": "ld"}.get(style, "md")
    layout = {"font": font, "anchor": anchor, "align": "left" if style == "at the left" else "center"}
    left, top, right, bottom = draw.multiline_textbbox((x, y), wrapped, **layout)
    if style == "boxed":
        draw.rectangle((left - 6, top - 4, right + 6, bottom + 4), "black")
    elif style == "in a bar":
        draw.rectangle((0, top - 8, frame.width, frame.height), "black")
    elif style == "shadowed":
        draw.multiline_text((x + 2, y + 2), wrapped, "black", **layout)
    outline = 0 if style in ("boxed", "in a bar", "shadowed") else max(1, size // 12)
    color = "yellow" if style == "yellow" else "white"
    draw.multiline_text((x, y), wrapped, color, stroke_width=outline, stroke_fill="black", **layout)
    return _compressed(frame)


def with_sign(photo: Image.Image, text: str, font_file: Path, rng: random.Random) -> Image.Image:
    """Draws a shop's sign anywhere on a photo. It is level, which makes it harder to tell from a caption."""
    scene = photo.copy()
    draw = ImageDraw.Draw(scene)
    font = ImageFont.truetype(font_file, max(14, round(scene.height * rng.uniform(0.04, 0.075))))
    middle = scene.width * rng.uniform(0.3, 0.7), scene.height * rng.uniform(0.1, 0.9)
    left, top, right, bottom = draw.textbbox(middle, text, font, "mm")
    board, letters = rng.choice([("darkred", "white"), ("white", "navy"), ("darkgreen", "gold"), ("wheat", "black")])
    draw.rectangle((left - 10, top - 8, right + 10, bottom + 8), board, "black")
    draw.text(middle, text, letters, font, "mm")
    return _compressed(scene)


def _compressed(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return decode(file.getvalue())


def readings(is_held_out: bool) -> dict[str, list]:
    """Returns what OCR reads in each kind of case, each time after a description of the case."""
    rng, reader = random.Random(is_held_out), TextReader()
    files = half(sorted((DATA / "photos/images").iterdir()), is_held_out)
    fonts = FONTS[is_held_out:8:2]

    def photo() -> Image.Image:
        return decode(rng.choice(files).read_bytes())

    cases = {"captions": [], "drawn signs": []}
    for number in range(_CASES):
        style, text = STYLES[number % len(STYLES)], rng.choice(_texts(CAPTIONS, is_held_out))
        text = rng.choices([text, text.upper(), text.title()], [8, 1, 1])[0]
        cases["captions"].append(((style, text), with_caption(photo(), text, style, rng.choice(fonts), rng)))
    for text in _texts(SIGNS, is_held_out) * 10:
        cases["drawn signs"].append((text, with_sign(photo(), text, rng.choice(fonts), rng)))
    real = [*files, *(sorted((DATA / "scene-text/images").iterdir()) if is_held_out else ())]
    cases["photos"] = [(file.name, decode(file.read_bytes())) for file in real]
    return {
        kind: list(zip([name for name, _ in its], in_parallel(reader.read, [image for _, image in its]), strict=True))
        for kind, its in cases.items()
    }


def report(found: dict[str, list]) -> None:
    missed = [(name, text) for name, text in found["captions"] if not has_caption(text)]
    by_style = dict(Counter(style for (style, _), _ in missed))
    details = (f"{name} read as {text.lines}" for name, text in missed)
    figure("Captions held back", f"{_CASES - len(missed)}/{_CASES}, and missed {by_style}", *details)
    with_text = [(name, text) for name, text in found["photos"] if text.lines]
    for title, cases in (("Drawn shop signs kept", found["drawn signs"]), ("Real photos with text kept", with_text)):
        lost = [f"{name} read as {text.lines}" for name, text in cases if has_caption(text)]
        figure(title, f"{len(cases) - len(lost)}/{len(cases)}", *lost)


def main() -> None:
    report(readings(is_held_out=True))
