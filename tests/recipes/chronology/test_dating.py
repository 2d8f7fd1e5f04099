"""From a collection's cells to years, eras and events. The cases are model-written."""

import pytest

from tests.support.pictures import write_csv
from visual_explica.core.errors import InputError
from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dates.spans import Span
from visual_explica.recipes.chronology.dating import Dating, date_picture
from visual_explica.recipes.chronology.eras import choose_eras, read_eras
from visual_explica.recipes.chronology.events import gives_year_away, read_events


def years(**cells):
    dating = date_picture([cells], None)
    return dating.doubt or (dating.span and (dating.span.first, dating.span.last, dating.is_exact))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"date": "May 1938"}, (1938, 1938, True)),
        ({"date": "ca. 1850", "year_from": "1848", "year_to": "1852.0"}, (1848, 1852, False)),
        ({"date": "ca. 1772", "year_from": "1772", "year_to": "1772"}, (1772, 1772, False)),
        ({"date": "begun 1795", "year_from": "1795", "year_to": "1795"}, (1795, 1795, False)),
        ({"date": "reign of Djoser", "year_from": "-2670", "year_to": "−2640"}, (-2670, -2640, False)),
        ({"year_from": "1938", "year_to": "1938"}, (1938, 1938, True)),
        ({"year_from": "-2.000", "year_to": "1,938"}, (-2000, 1938, False)),
        ({"year_from": "0", "year_to": "99"}, (-1, 99, False)),
        ({"date": "1930s", "year_from": "1930"}, (1930, 1939, False)),
        ({"era": "Qing dynasty"}, (1644, 1912, False)),
        ({"date": "1750", "era": "Dynasty 18"}, (1750, 1750, True)),
        ({"date": "n.d.", "year_from": "0", "year_to": "0"}, None),
        ({"date": "2009-03-17 (original upload date)"}, None),
        ({}, None),
    ],
)
def test_supplied_years_win_over_the_text_and_the_text_over_the_era(cells, expected):
    assert years(**cells) == expected


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        ({"date": "1850s", "year_from": "1859", "year_to": "1850"}, "backwards"),
        ({"date": "9th century", "year_from": "9", "year_to": "9"}, "contradict"),
        ({"date": "after 1754", "year_from": "1700", "year_to": "1720"}, "contradict"),
        ({"date": "scanned 2011", "year_from": "2011", "year_to": "2011"}, "upload or a scan"),
        ({"date": "1750", "era": "Ming"}, "not in its era"),
        ({"date": "1500", "era": "Qing dynasty (1644–1911), imperial workshop"}, "not in its era"),
        ({"date": "19th century", "year_from": "1900", "year_to": "1999"}, "contradict"),
        ({"year_from": "1850"}, "open at one end"),
        ({"year_from": "1850", "year_to": "9999"}, "future"),
        ({"date": "when pigs flew"}, "not a date"),
        ({"era": "Archaic"}, "not known"),
        ({"date": '1850<div style="display: none;">date QS:P,+1950-00-00T00:00:00Z/9</div>'}, "hidden statement"),
    ],
)
def test_a_date_that_cannot_be_trusted_goes_to_a_person(cells, doubt):
    assert doubt in years(**cells)


def test_rows_that_list_one_picture_must_agree():
    assert "another row" in date_picture([{"date": "1850"}, {}, {"date": "1900"}], None).doubt
    assert date_picture([{"date": "1850"}, {"date": "1850s"}], None) == Dating("1850", Span(1850, 1859))


@pytest.mark.parametrize(
    ("table", "date", "era"),
    [
        ("dynasties", "清 乾隆", "Qing"), ("dynasties", "明嘉靖元年", "Ming"), ("dynasties", "元", "Yuan"),
        ("dynasties", "宋至元", None), ("dynasties", "1644", None), ("dynasties", "明治三年", None),
        ("dynasties", "遼", None), ("centuries", "19th century", "19th century"), ("centuries", "1899-1901", None),
        ("centuries", "1900", None), ("centuries", "450 BC", "5th century BCE"), ("decades", "1939", "1930s"),
        ("decades", "ca. 1935", None), ("dynasties", "元 中統", None),
        ("dynasties", "Five Dynasties (907–60)", "Five Dynasties"),
        ("dynasties", "Six Dynasties (220–589)", "Six Dynasties"), ("dynasties", "late Ming (1368–1644)", "Ming"),
    ],
)  # fmt: skip
def test_a_picture_has_an_era_only_if_one_holds_its_whole_range(table, date, era):
    assert read_eras(table).of(read_date(date)) == era


def test_eras_are_chosen_by_the_pictures_and_then_stay():
    def chosen(*dates, released=()):
        spans = list(map(read_date, dates))
        return list(map(choose_eras(spans, released).of, spans))

    assert chosen("清", "明", "1750") == ["Qing", "Ming", None]
    assert chosen("1935", "1972") == ["1930s", "1970s"]
    assert chosen("1535", "1972") == ["16th century", "20th century"]
    assert chosen("1535", "1972", released=["1970s"]) == ["1530s", "1970s"]


def test_the_users_own_eras_date_pictures_and_must_not_nest(tmp_path):
    rows = [("Name", "From", "To"), ("Archaic", -700, "480 BC"), ("Classical", -479, -323)]
    eras = read_eras(str(write_csv(tmp_path / "eras.csv", rows)))
    assert eras.of(date_picture([{"era": "archaic"}], eras).span) == "Archaic"
    for row, message in [(("Severe", -470, -450), "Severe lies within"), (("Late", 5, 1), "row 4: Late has no range")]:
        with pytest.raises(InputError, match=message):
            read_eras(str(write_csv(tmp_path / "eras.csv", [*rows, row])))


@pytest.mark.parametrize("span", [Span(-30, 14), Span(79, 79), Span(-500, -450), Span(618, 1279), Span(1938, 1938)])
def test_years_that_are_offered_to_the_lead_read_as_themselves(span):
    assert read_date(span.as_date) == span


@pytest.mark.parametrize(
    ("text", "is_told"),
    [
        ("The 1967 riots", True), ("Expo 67 opens", True), ("The 1966–67 season ends", True), ("Pop of the '60s", True),
        ("１９６７年", True), ("一九六七年", True), ("A law of 1965 takes effect", True),
        ("Apollo 4", False), ("Flight 1549", False), ("The Boeing 737 flies", False),
    ],
)  # fmt: skip
def test_an_event_may_not_give_its_year_away(text, is_told):
    assert gives_year_away(text, 1967) is is_told


def test_events_need_one_sure_year_and_one_wording(tmp_path):
    rows = [
        ("A", "May 4, 1952", ""), ("B", "", 1953), ("B", "1953-02-01", 1953), ("C", "1950s", ""), ("D", "1954", 1960),
        ("E", "", 1955), ("e", "", 1956), ("F of 1957", "", 1957), ("G", "May 4", 1958),
    ]  # fmt: skip
    events = read_events(write_csv(tmp_path / "events.csv", [("text", "date", "year"), *rows]))
    assert [(each.text, each.year) for each in events.usable] == [("A", 1952), ("B", 1953), ("G", 1958)]
    assert events.dropped == {"not_one_year": 2, "repeated": 3, "year_in_text": 1}
    with pytest.raises(InputError, match="date or year"):
        read_events(write_csv(tmp_path / "events.csv", [("text", "when"), ("A", 1952)]))
