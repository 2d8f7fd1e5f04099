"""Dates and date columns as collections really give them. The cases are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import cli
from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.corpus.kinds import open_corpora
from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dates.spans import DateError, Span
from visual_explica.recipes.chronology.dating import date_picture
from visual_explica.recipes.chronology.settings import DatedCorpusConfig

READ = {
    "107/11/03": (2018, 2018), "186-187-": (1860, 1879), "[192-] or [193-]": (1920, 1939), "187-1885": (1870, 1885),
    "16-- or 17--": (1600, 1799), "Safar 1031 [December 1621]": (1621, 1621), "1245 AH (1829-30 CE)": (1829, 1830),
    "AD 1684/7192 AM": (1684, 1684), "10th century AH/AD 16th century": (1500, 1600), "Showa 12 (1937)": (1937, 1937),
    "880 AH/AD 1475-890 AH/AD 1485": (1475, 1485), "1845 (1261 AH)": (1845, 1845), "an VIII": (1799, 1800),
    "1900-1950 (bulk 1920-1930)": (1900, 1950), "1912-[19]13": (1912, 1913), "15-16th century": (1400, 1600),
    "18th Dynasty, 1550-1295 BCE": (-1550, -1295), "-330 - -300": (-330, -300), "-50 to 100": (-50, 100),
    "1952 (designed) 1960 (manufactured)": (1952, 1960), "1500, with additions 1540": (1500, 1540),
    "um 1750": (1740, 1760), "18./19. Jh.": (1700, 1900), "3. März 1901": (1901, 1901), "1920er Jahre": (1920, 1929),
    "2. Hälfte des 17. Jahrhunderts": (1650, 1700), "300 v. Chr.": (-300, -300), "zwischen 1880 und 1890": (1880, 1890),
    "vers 1780": (1770, 1790), "fin du XVIIIe siècle": (1760, 1800), "1er août 1914": (1914, 1914),
    "IIe siècle av. J.-C.": (-200, -100), "eerste helft 18de eeuw": (1700, 1750), "1650 of 1651": (1650, 1651),
    "30 December 1899": (1899, 1899), "2000-01-01": (2000, 2000), "1970-01-01/1975-12-31": (1970, 1975),
}  # fmt: skip
UNSET = [
    "1970-01-01", "January 1, 1970 12:00 AM", "1969:12:31 19:00:00", "{{According to EXIF data|1980-01-01}}",
    "1 January 2004, 00:00:03 (according to Exif data)", "00/01/1900", "0-Jan-1900", "30.12.1899", "12/30/1899 0:00",
    "1900-01-01 00:00:00",
    '1 January 1970, 00:00:00<div style="display: none;">date QS:P571,+1970-01-01T00:00:00Z/11</div>',
]  # fmt: skip


@pytest.mark.parametrize(("text", "years"), READ.items())
def test_other_calendars_notations_and_languages_are_read(text, years):
    assert read_date(text) == Span(*years)


@pytest.mark.parametrize("text", UNSET)
def test_an_unset_clock_is_no_date(text):
    with pytest.raises(DateError, match="a clock or a database"):
        read_date(text)


@pytest.mark.parametrize(
    "text", ["1261 AH", "1119/1120 AH", "AH 1119/1120", "vor 1900", "nach 1850", "1900 hochgeladen"]
)
def test_what_gives_no_sure_common_era_years_is_refused(text):
    with pytest.raises(DateError):
        read_date(text)


def test_years_that_were_copied_from_an_unset_clock_are_doubted():
    assert date_picture([{"date": "1899-12-30", "year_from": "1899", "year_to": "1899"}], None).doubt
    assert date_picture([{"date": "1899-12-30", "year_from": "1850", "year_to": "1860"}], None).span == Span(1850, 1860)


@pytest.mark.parametrize("text", ["9" * 10**6, "&#" + "9" * 10**4, "<div " * 10**5, "1900-" * 10**5], ids=len)
def test_a_huge_date_is_refused_with_our_own_error(text):
    with pytest.raises(DateError):
        read_date(text)


ONE_YEAR = [
    "{a}", "ca. {a}", "?c.{a}", "[{a}?]", "{a}-05-17", "17 May {a}", "17. Mai {a}", "um {a}", "vers {a}", "{a} CE",
    "omstreeks {a}", "{hijri} AH/AD {a}", "{hijri} AH ({a} CE)", "{decade}0s", "{century}th century", "{century}. Jh.",
    "{century}e eeuw", "{{{{circa|{a}}}}}", "{a}年", "{decade}X",
]  # fmt: skip
TWO_YEARS = [
    "{a}-{b}", "{a}/{b}", "between {a} and {b}", "entre {a} et {b}", "{a} bis {b}", "tussen {a} en {b}", "c.{a}-{b}",
    "{a}, printed {b}", "{a} or {b}", "{a}-{b} (bulk {a})", "{a} (designed) {b} (manufactured)",
]  # fmt: skip


@settings(derandomize=True, max_examples=600, deadline=None)
@given(st.sampled_from(ONE_YEAR + TWO_YEARS), st.integers(1000, 1960), st.integers(1, 60), st.integers(1, 25))
def test_a_date_written_from_known_years_reads_as_a_range_that_holds_them(form, year, length, circa):
    parts = {"hijri": (year - 622) * 33 // 32, "decade": year // 10, "century": (year - 1) // 100 + 1}
    known = Span(year, year + length if "{b}" in form else year)
    span = read_date(form.format(a=year, b=year + length, **parts), circa)
    assert span.holds(known)
    assert span.last - span.first <= length + 100


def test_the_width_of_circa_is_a_setting():
    [line] = cli("dates", "--circa-years", 25, "ca. 1800").lines
    assert (line["year_from"], line["year_to"]) == (1775, 1825)
    assert date_picture([{"date": "ca. 1800"}], None, 5).span == Span(1795, 1805)
    assert read_date("ca. 1800") == Span(1790, 1810)


@pytest.fixture(params=["folder", "urls"])
def dating_of(request, tmp_path):
    """Takes a row's cells and settings, and returns its dating."""

    def dating(cells, **settings):
        is_folder = request.param == "folder"
        row = ({"file_name": "1.jpg"} if is_folder else {"url": "http://127.0.0.1:9/1"}) | {"license": "cc0"} | cells
        (tmp_path / ("metadata.tsv" if is_folder else "t.tsv")).write_text(
            "\t".join(row) + "\n" + "\t".join(row.values())
        )
        [corpus] = open_corpora(DatedCorpusConfig(paths=[str(tmp_path)], **settings), Cache(None))
        [(_, listing)] = corpus.rows()
        return date_picture([dict(details) for details in listing.details], None)

    return dating


def test_a_date_in_words_wins_over_a_column_with_only_its_first_year(dating_of):
    dating = dating_of({"year": "1790", "dateText": "?c.1790"})
    assert (dating.span, dating.is_exact) == (Span(1780, 1800), False)


@pytest.mark.parametrize(
    "names", [("DateText", "DateBeginYear", "DateEndYear"), ("displaydate", "beginyear", "endyear")]
)
def test_a_date_and_years_that_agree_win_over_an_era(dating_of, names):
    cells = dict(zip(names, ["1450-1550", "1450", "1550"], strict=True))
    assert dating_of(cells | {"Period": "early Edo"}).span == Span(1450, 1550)


def test_a_column_that_looks_like_a_date_is_named_until_the_user_has_it_read(dating_of, caplog):
    caplog.set_level("WARNING", "visual_explica")
    cells = {"year": "1990", "Datierung": "um 1900"}
    assert dating_of(cells).span == Span(1990, 1990)
    assert "'Datierung'" in caplog.text
    assert dating_of(cells, date_column="datierung").span == Span(1890, 1910)
    with pytest.raises(InputError, match="no column 'made'"):
        dating_of(cells, date_column="made")
