from itertools import product

import pytest
from PIL import Image, ImageDraw

from benchmarks.visible_dates import inscribed
from tests.support.pictures import encoded, photo
from visual_explica.core.cache import Cache
from visual_explica.recipes.chronology.collection import CollectionPicture, drop_copies, find_copies, screen_pictures
from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dating import Dating
from visual_explica.recipes.chronology.screening import shows_date
from visual_explica.recipes.chronology.settings import DateScreeningConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.ocr import OcrText


@pytest.mark.parametrize(
    "text", ["Anno 1632", "May 4", "MDCCLXXX", "大清乾隆年制", "熙康", "民國38年", "道光辛巳秋", "宋某某山水卷"]
)
def test_a_visible_date_is_told(text):
    assert shows_date(OcrText((text,)))


@pytest.mark.parametrize(
    "text", ["12:30", "Before", "Step 2", "$1999", "MIX", "交通", "福如東海", "山色有無中", "No 1200"]
)
def test_other_text_is_not(text):
    assert not shows_date(OcrText((text,)))


def inspector_of(images):
    files = {name: encoded(image, quality=85) for name, image in images.items()}
    return Inspector(files.__getitem__, Cache(None))


@pytest.mark.slow
def test_ocr_drops_a_reign_mark_and_a_legend_unless_their_category_is_exempt():
    images = {
        "mark": inscribed("大清康熙年製", "mark in three columns"),
        "legend": inscribed("乾隆通寶", "coin", 56),
        "blessing": inscribed("福如東海長流", "mark in three columns"),
        "gray": photo("chelsea").convert("L"),
    }
    entries, inspector = [CollectionPicture(name, Dating(), category=name) for name in images], inspector_of(images)

    def faults(**settings):
        screened = screen_pictures(entries, inspector, DateScreeningConfig(**settings))
        return {each.image_id: each.fault for each in screened if each.fault}

    assert faults() == {"mark": "visible_date", "legend": "visible_date"}
    assert faults(allow_dates_in=["Legend"]) == {"mark": "visible_date"}


def bowl(name):
    """Alike in outline and backdrop, as a museum's photos are."""
    image, mask = Image.linear_gradient("L").resize((448, 336)).convert("RGB"), Image.new("L", (448, 336))
    ImageDraw.Draw(mask).ellipse((130, 120, 320, 260), 255)
    pattern = photo(name).convert("L").resize((112, 84)).point(lambda level: 40 + level // 3)
    for left, top in product(range(0, 448, 112), range(0, 336, 84)):
        image.paste(pattern, (left, top), mask.crop((left, top, left + 112, top + 84)))
    return image


def test_like_objects_are_no_copies_and_a_copy_with_another_date_is_in_doubt():
    images = {
        "a": bowl("astronaut"),
        "b": bowl("coffee"),
        "c": bowl("coffee").crop((20, 9, 440, 320)).resize((300, 222)),
    }
    inspector = inspector_of(images)
    assert len(set(inspector.copies(images).values())) == 1

    def outcomes(date_of_c, released=(), banned=()):
        dates = {"a": "1700", "b": "1800", "c": date_of_c}
        entries = [CollectionPicture(name, Dating.given(date, read_date(date))) for name, date in dates.items()]
        copies = find_copies(entries, set(banned), inspector)
        left = drop_copies(entries, copies, decided=(), first_released=released or {}, banned=banned)
        return [each.fault or each.dating.doubt for each in left]

    assert outcomes("1800") == [None, None, "near_duplicate"]
    assert outcomes("1800", released={"c": 0}) == [None, "near_duplicate", None]
    assert outcomes("1800", released={"b": 1, "c": 0}) == [None, "near_duplicate", None]
    assert outcomes("1900") == [None, "a copy of it is dated '1900'", "near_duplicate"]
    assert outcomes("1800", banned={"c"}) == [None, "banned", "banned"]
