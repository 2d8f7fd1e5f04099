"""Screening with the real OCR and encoder."""

import random

import pytest

from benchmarks import drawings
from benchmarks.drawings import write_on
from tests.support.commands import cli, settings, status
from tests.support.pictures import NAMES, encoded, photo, write_corpus, write_csv
from tests.support.workspaces import pair_rows
from visual_explica.core.cache import Cache
from visual_explica.pictures.records import Candidate
from visual_explica.recipes.explica.screening import screening_rules
from visual_explica.recipes.explica.settings import ScreeningConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.ocr import TextReader
from visual_explica.screening.screener import Screener, make_shortlist

NO_ENCODER = {"not_a_photo": False, "unsafe": False}


def screener(pictures, cache=None):
    return Screener(Inspector(lambda name: encoded(pictures[name], "PNG"), cache or Cache(None)), lambda _: {})


def rules(**options):
    return screening_rules(ScreeningConfig(**NO_ENCODER | options), "Any.")


@pytest.mark.slow
def test_each_file_gets_its_reason_and_no_bad_one_stops_the_run(tmp_path):
    rng, rocket = random.Random(0), photo("rocket")
    page = "\n".join(["Lorem ipsum dolor sit amet elit"] * 8)
    cases = {
        **{name: (photo(name), None) for name in NAMES},
        "sign": (write_on(rocket, "STOP"), None),
        "dated": (write_on(rocket, "14 July 1998", 16), "time_cue"),
        "caption": (write_on(rocket, "The rocket left the pad"), "sentence_leak"),
        "page": (write_on(rocket, page, 36), "mostly_text"),
        "gray": (rocket.convert("L"), "monochrome"),
        "small": (rocket.reduce(2), "too_small"),
        "pixel": (rocket.resize((3000, 1)), "too_small"),
        "long": (rocket.resize((1200, 300)), "too_long"),
        **{
            draw.__name__: (draw(rng), "not_a_photo")
            for draw in (drawings.icon, drawings.logo, drawings.chart, drawings.screenshot)
        },
    }
    for name, (image, _) in cases.items():
        (tmp_path / name).write_bytes(encoded(image, "PNG"))
    (tmp_path / "cut").write_bytes(encoded(rocket)[:4000])
    expected = {"cut": "damaged", "absent": "missing_file"} | {name: reason for name, (_, reason) in cases.items()}

    lines = cli("screen", *(tmp_path / name for name in expected), "--sentence", "The rocket left the pad.").lines
    found = dict(zip(expected, lines, strict=True))
    for name, reason in expected.items():
        assert (reason in found[name]["reasons"]) if reason else found[name]["ok"], found[name]
    assert (found["sign"]["text"], found["sign"]["width"], found["sign"]["height"]) == ("STOP", 640, 427)


@pytest.mark.slow
def test_strict_mode_drops_any_text(tmp_path):
    write_on(photo("rocket"), "STOP").save(tmp_path / "sign.png")
    photo("coffee").save(tmp_path / "plain.png")
    options = settings(screening__strict_text=True, screening__not_a_photo=False, screening__unsafe=False)
    lines = cli("screen", tmp_path / "sign.png", tmp_path / "plain.png", *options).lines
    assert [line["reasons"] for line in lines] == [["has_text"], []]


@pytest.mark.slow
def test_a_list_is_refilled_past_rejects_and_copies_and_each_picture_is_read_once(monkeypatch):
    pictures = {name: photo(name) for name in NAMES}
    pictures |= {"copy": photo("rocket").resize((500, 334)), "refused copy": photo("china").resize((500, 334))}
    pictures["dated"] = write_on(photo("flower"), "2019")
    ranking = [
        Candidate(name) for name in ("rocket", "copy", "dated", "china", "refused copy", "coffee", "chelsea", "flower")
    ]
    cache = Cache(None)
    look_alikes = Inspector(lambda name: encoded(pictures[name], "PNG"), cache).look_alikes
    look_alikes.compare(pictures)
    screened = screener(pictures, cache).judge(ranking, rules())
    shortlist = make_shortlist(screened, 3, {"china"}, look_alikes.copies_of, distinct=True)
    assert [each.image_id for each in shortlist.kept] == ["rocket", "coffee", "chelsea"]
    reasons = {each.image_id: each.reasons for each in shortlist.rejected}
    assert reasons == {"copy": ("near_duplicate",), "dated": ("time_cue",), "refused copy": ("near_duplicate",)}

    monkeypatch.delattr(TextReader, "read")
    screened = screener({}, cache).judge(ranking, rules(time_cues=False))
    relaxed = make_shortlist(screened, 3, (), look_alikes.copies_of, distinct=False)
    assert [each.image_id for each in relaxed.kept] == ["rocket", "copy", "dated"]


@pytest.mark.parametrize("most_compared_singly", [0, 1000])
def test_copies_are_the_same_in_whatever_order_and_by_whichever_process_they_are_compared(
    monkeypatch, most_compared_singly
):
    monkeypatch.setattr("visual_explica.screening.look_alikes._MOST_COMPARED_SINGLY", most_compared_singly)
    pictures = {name: photo(name) for name in NAMES}
    pictures |= {
        "small rocket": photo("rocket").resize((500, 334)),
        "dark coffee": photo("coffee").point(lambda v: v * 0.6),
    }
    cache = Cache(None)
    one, other = (Inspector(lambda name: encoded(pictures[name], "PNG"), cache) for _ in range(2))
    one.copies(["small rocket", "coffee"])
    other.copies(["rocket", "dark coffee"])
    expected = {name: name for name in pictures} | {"small rocket": "rocket", "dark coffee": "coffee"}
    assert one.copies(pictures) == other.copies(pictures) == expected


def test_a_logo_is_dropped_whichever_encoder_searches(tmp_path, cheap_encoder, prefect_api):
    corpus = write_corpus(
        tmp_path / "corpus", {"logo.jpg": drawings.logo(random.Random(0)), "cat.jpg": photo("chelsea")}
    )
    inputs = ["--pairs", write_csv(tmp_path / "pairs.csv", pair_rows()), "--corpus", corpus]
    cli("build", tmp_path / "ws", *inputs, *settings(encoder__model=cheap_encoder, text__name_model=""))
    assert status(tmp_path / "ws")["screening"]["rejected"] == {"not_a_photo": 1}
    assert "No other is calibrated" in cli("build", tmp_path / "ws", *settings(screening__model="other"), expect=2).err
