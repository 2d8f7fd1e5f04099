"""Pictures that screening should drop, drawn from a seed: stamped photos, logos, icons, charts and screenshots."""

import io
import random
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from PIL import Image, ImageColor, ImageDraw, ImageFont

FONTS = [
    Path(matplotlib.get_data_path()) / "fonts/ttf" / f"{name}.ttf"
    for name in ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSerif", "DejaVuSerif-Italic",
                 "DejaVuSansMono", "STIXGeneral", "STIXGeneralBol", "cmss10", "cmtt10", "cmr10")
]  # fmt: skip
COLORS = ["white", "black", "yellow", "orange", "red", "cyan", "lime", "navy"]
HARMLESS = [
    "STOP",
    "42",
    "Bus 42",
    "EXIT",
    "Main Street",
    "OPEN",
    "Route 66",
    "$4.99",
    "No parking",
    "Gate B12",
    "CAFE",
]
_WORDS = ["acme", "nova", "blue", "tech", "home", "green", "city", "data", "news", "shop", "about", "login", "search"]


def time_cue(rng: random.Random) -> str:
    year, month, day = rng.randint(1950, 2029), rng.randint(1, 12), rng.randint(1, 28)
    name = rng.choice(["January", "March", "May", "July", "September", "December"])
    hour, minute, count = rng.randint(0, 23), rng.randint(0, 59), rng.randint(1, 9)
    return rng.choice(
        [
            f"{year}", f"Summer {year}", f"{year}-{month:02}-{day:02}", f"{day:02}/{month:02}/{year}",
            f"{month}/{day}/{year % 100:02}", f"{day:02}.{month:02}.{year}", f"{name} {day}, {year}", f"{day} {name}",
            f"{name[:3].upper()} {day}", f"{hour:02}:{minute:02}", f"{hour % 12 + 1}:{minute:02} PM", f"{count} am",
            "BEFORE", "Before", "AFTER", "after", f"Step {count}", f"Day {count}", f"WEEK {count}",
        ]
    )  # fmt: skip


def stamp(photo: Image.Image, text: str, rng: random.Random, size: int) -> Image.Image:
    """Writes in a random corner, font and color, without an outline. Only a color that stands out is legible."""
    stamped = photo.copy()
    draw, font = ImageDraw.Draw(stamped), ImageFont.truetype(rng.choice(FONTS), size)
    _, _, width, height = draw.textbbox((0, 0), text, font)
    left, top = rng.choice([8, photo.width - width - 8]), rng.choice([8, photo.height - height - 8])
    behind = photo.crop((left, top, left + width, top + height)).convert("L").resize((1, 1), Image.Resampling.BOX)
    brightness = {color: Image.new("RGB", (1, 1), color).convert("L").getpixel((0, 0)) for color in COLORS}
    legible = [color for color in COLORS if abs(brightness[color] - behind.getpixel((0, 0))) >= 90]
    draw.text((left, top), text, rng.choice(legible), font)
    return stamped


def write_on(photo: Image.Image, text: str, size: int = 22) -> Image.Image:
    """Writes a caption, white on black, in the top left corner."""
    written = photo.copy()
    draw, font = ImageDraw.Draw(written), ImageFont.truetype(FONTS[0], size)
    _, _, right, bottom = draw.multiline_textbbox((12, 12), text, font)
    draw.rectangle((6, 6, right + 6, bottom + 6), "black")
    draw.multiline_text((12, 12), text, "white", font)
    return written


def icon(rng: random.Random) -> Image.Image:
    image = Image.new("RGB", (400, 400), rng.choice(["white", _color(rng)]))
    draw = ImageDraw.Draw(image)
    rng.choice([draw.ellipse, lambda box, fill: draw.rounded_rectangle(box, 60, fill)])((50, 50, 350, 350), _color(rng))
    symbol = rng.choice("✉☎★♫✂⚙⚑✔❤☂✈")
    draw.text((200, 200), symbol, "white", ImageFont.truetype(FONTS[0], 190), anchor="mm")
    return image


def logo(rng: random.Random) -> Image.Image:
    image = Image.new("RGB", (600, 360), "white")
    draw = ImageDraw.Draw(image)
    draw.regular_polygon((120, 180, 80), rng.randint(3, 8), rng.randint(0, 90), _color(rng))
    draw.ellipse((90, 150, 150, 210), _color(rng))
    name = rng.choice(_WORDS).title()
    draw.text((220, 180), name, _color(rng), ImageFont.truetype(rng.choice(FONTS), 80), anchor="lm")
    return image


def chart(rng: random.Random) -> Image.Image:
    figure = Figure(figsize=(6, 4))
    axes, values, labels = figure.subplots(), [rng.uniform(1, 9) for _ in range(6)], rng.sample(_WORDS, 6)
    match rng.choice(["bar", "plot", "scatter", "pie"]):
        case "pie":
            axes.pie(values, labels=labels)
        case kind:
            getattr(axes, kind)(labels, values, color=_color(rng))
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return Image.open(buffer).convert("RGB")


def screenshot(rng: random.Random) -> Image.Image:
    image = Image.new("RGB", (800, 520), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.truetype(FONTS[0], 14)
    draw.rectangle((0, 0, 800, 44), _color(rng))
    draw.rectangle((0, 44, 170, 520), "#eeeeee")
    draw.text((16, 14), "File    Edit    View    Help", "white", font)
    for row in range(rng.randint(5, 12)):
        draw.text((16, 64 + 30 * row), rng.choice(_WORDS).title(), "#1a4fa0", font)
        draw.text((200, 64 + 30 * row), " ".join(rng.choices(_WORDS, k=rng.randint(3, 9))), "#333333", font)
    draw.rounded_rectangle((200, 450, 320, 486), 6, _color(rng))
    draw.text((236, 459), "Submit", "white", font)
    return image


def _color(rng: random.Random) -> str:
    return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(f"hsl({rng.randint(0, 359)}, 70%, 45%)"))


def selectively_colored(photo: Image.Image, rng: random.Random) -> Image.Image:
    """Gray but for an oval of 3 to 30% of it, and saved as a JPEG."""
    side = (rng.uniform(0.03, 0.3) / 0.785) ** 0.5
    left, top = (rng.uniform(0, 1 - side) * length for length in photo.size)
    oval = Image.new("L", photo.size)
    ImageDraw.Draw(oval).ellipse((left, top, left + side * photo.width, top + side * photo.height), 255)
    buffer = io.BytesIO()
    Image.composite(photo, photo.convert("L").convert("RGB"), oval).save(buffer, "JPEG", quality=rng.randint(60, 95))
    return Image.open(buffer)
