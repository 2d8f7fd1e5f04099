import random

import numpy as np
import pytest
from PIL import ImageOps

from benchmarks.drawings import selectively_colored
from tests.support.pictures import NAMES, encoded, photo, views
from visual_explica.core.cache import Cache
from visual_explica.core.reasons import Reason
from visual_explica.pictures.decoder import Image, decode
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.screening import screening_rules, spells_out
from visual_explica.recipes.explica.settings import ScreeningConfig
from visual_explica.screening.color import measure_color
from visual_explica.screening.duplicates import Fingerprint, Fingerprints, group_copies, take_fingerprint
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener
from visual_explica.screening.text_cues import has_time_cue

SEPIA = (0.393, 0.769, 0.189, 0, 0.349, 0.686, 0.168, 0, 0.272, 0.534, 0.131, 0)


def reasons_for(image, **settings):
    """Screens a picture by the rules that need no model."""
    config = ScreeningConfig(not_a_photo=False, unsafe=False, **settings)
    rules = [rule for rule in screening_rules(config, None) if not rule.reads_text]
    screener = Screener(Inspector(lambda _: encoded(image), Cache(None)), lambda _: {})
    [judged] = screener.judge([Candidate("id")], rules)
    return list(judged.reasons)


def test_a_rule_goes_by_its_setting():
    strip = photo("china").resize((1000, 260))
    assert (reasons_for(strip), reasons_for(strip, max_aspect_ratio=4)) == ([Reason.TOO_LONG], [])
    assert reasons_for(strip, min_side=300, max_aspect_ratio=4) == [Reason.TOO_SMALL]


@pytest.mark.parametrize(
    "text",
    [
        "1987", "©2014 Studio", "Est.1892", "2O19", "2010-2012", "2019-03-12", "20190312", "12/03/19", "3.12.2019",
        "March 12", "12th of March", "MAR12", "'98 7 14", "14:35", "2:05 PM", "7am", "12:\n56", "BEFORE", "after",
        "Step 2", "DAY1", "Day\n1", "day one", "Week 12", "2 years later", "05/12/201914:30", "14h30",
    ],
)  # fmt: skip
def test_time_cues_are_caught(text):
    assert has_time_cue(text.split("\n"))


@pytest.mark.parametrize(
    "text",
    [
        "STOP", "42", "Bus 42", "Route 66", "$19.99", "$2000", "555-2010", "90210", "Good afternoon", "Market 12",
        "Mayfair", "Birthday cake", "I am here", "2000 m", "Gate B12", "Watch your step", "1/2 price", "N747PA",
    ],
)  # fmt: skip
def test_harmless_text_stays(text):
    assert not has_time_cue(text.split("\n"))


@pytest.mark.parametrize(
    ("text", "leaks"),
    [("THE ATHLETE\nWON THE RACE", True), ("theathletewontherace", True), ("Athlete wins races", True),
     ("RACE", False), ("The end of the road", False)],
)  # fmt: skip
def test_text_leaks_when_it_holds_most_of_the_sentence(text, leaks):
    assert spells_out(text.split("\n"), "The athlete won the race.") is leaks


@pytest.mark.parametrize("name", NAMES)
def test_gray_and_toned_pictures_are_monochrome_and_their_originals_are_not(name):
    original = photo(name)
    toned = ImageOps.colorize(original.convert("L"), "#2b1a0a", "#fff0d0", mid="#a0703a")
    assert not measure_color(original).is_monochrome
    cyanotype = ImageOps.colorize(original.convert("L"), "#0a193c", "#ebf2fa", mid="#5078a5")
    warm = Image.fromarray((np.asarray(original.convert("L"))[..., None] + [3, 0, -2]).clip(0, 255).astype(np.uint8))
    warm.paste("red", (100, 100, 220, 220))
    for changed in (original.convert("L"), original.convert("RGB", SEPIA), toned, cyanotype, warm):
        assert measure_color(decode(encoded(changed))).is_monochrome


def test_copies_are_grouped_and_other_pictures_are_not():
    pictures = {f"{name} {number}": view for name in NAMES for number, view in enumerate(views(name))}
    for name in NAMES:
        image = photo(name)
        pictures[f"{name} small"] = decode(encoded(image.reduce(2), quality=30))
        pictures[f"{name} trimmed"] = image.crop((20, 8, image.width - 35, image.height - 15))
    groups = group_copies({label: take_fingerprint(image) for label, image in pictures.items()})
    assert groups == {label: label if label[-1].isdigit() else f"{label.split()[0]} 0" for label in pictures}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(3))
def test_a_gray_photo_with_one_part_in_color_is_monochrome(name, seed):
    assert measure_color(selectively_colored(photo(name), random.Random(seed))).is_monochrome


def test_an_object_on_a_white_page_is_in_color():
    page = Image.new("RGB", (1400, 1000), "white")
    page.paste(photo("flower"), (300, 300))
    assert not measure_color(decode(encoded(page))).is_monochrome


@pytest.mark.parametrize("few", [0, 10**9], ids=["looked up", "compared"])
def test_grouping_finds_exactly_what_comparing_each_with_all_finds(few, monkeypatch):
    monkeypatch.setattr("visual_explica.screening.duplicates._FEW_COMPARISONS", few)
    rng = np.random.default_rng(0)
    hashes = rng.integers(0, 2**64, (400, 81), np.uint64)
    for number in range(0, 400, 2):
        flipped = sum(1 << int(bit) for bit in rng.choice(64, rng.integers(5, 12), replace=False))
        hashes[number, 0] = hashes[number + 1, rng.integers(81)] ^ np.uint64(flipped)
    prints = [Fingerprint(row.tobytes().hex(), (int(rng.integers(40)), 0, 0)) for row in hashes]
    expected = {f"{n:03}": f"{min(Fingerprints(prints).copies_of(each)):03}" for n, each in enumerate(prints)}
    assert group_copies(dict(zip(expected, prints, strict=True))) == expected
    assert 50 < sum(name != lowest for name, lowest in expected.items()) < 150
