"""The cases are model-written, but for the last test's."""

import csv
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import cli
from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dates.spans import DateError, Span


def stated(year):
    return f'<div style="display: none;">date QS:P571,+{year}-00-00T00:00:00Z/9</div>'


READ = {
    "1645": (1645, 1645), "1938.0": (1938, 1938), "ca. 1810": (1800, 1820), "c.1823–4": (1813, 1834),
    "?1791": (1781, 1801), "1847–56": (1847, 1856), "1899-01": (1899, 1901), "1404-10": (1404, 1410),
    "1910-08": (1910, 1910), "2024-12": (2024, 2024), "1750/51": (1750, 1751), "1645 or 1646": (1645, 1646),
    "between 1935 and 1942": (1935, 1942), "[1938?]": (1928, 1948), "[193-]": (1930, 1939), "[19--]": (1900, 1999),
    "1890s": (1890, 1899), "1890's": (1890, 1899), "1920s-30s": (1920, 1939), "early 1460s": (1460, 1464),
    "1800s": (1800, 1899), "late 1800s": (1859, 1899), "late 1900s": (1900, 1999), "19th century": (1800, 1900),
    "Nineteenth Century": (1800, 1900), "19th c.": (1800, 1900), "mid-19th century": (1825, 1875),
    "mid- to late 19th century": (1825, 1900), "late 18th–early 19th century": (1760, 1840),
    "second half of the 2nd century": (150, 200), "last third of the 16th century": (1566, 1600),
    "1st century": (1, 100), "5th–4th century B.C.": (-500, -300), "early 5th century BCE": (-500, -460),
    "last quarter of the 1st century BC": (-25, -1), "3rd millennium BCE": (-3000, -2000), "30 BC–AD 14": (-30, 14),
    "A.D. 50–100": (50, 100), "500–450 BCE": (-500, -450), "12,000–10,000 B.C.": (-12000, -10000),
    "1st century BCE–1st century CE": (-100, 100), "dated 1119 AH/1707 CE": (1707, 1707), "June 1889": (1889, 1889),
    "January 26, 1952": (1952, 1952), "Sept. 3rd, 1939": (1939, 1939), "1942 Oct.": (1942, 1942),
    "3–5 May 1968": (1968, 1968), "December 1941 - March 1942": (1941, 1942), "winter 1942": (1941, 1943),
    "12/03/1974": (1974, 1974), "3.12.1974": (1974, 1974), "19380512": (1938, 1938),
    "1974:06:03 10:00:00": (1974, 1974),
    "2015-09-12T11:11:40Z": (2015, 2015), "1776, published 1800–07": (1776, 1807),
    "1895; reworked by 1901": (1895, 1901), "1938, scanned 2011": (1938, 1938), "0275~/0400": (250, 400),
    "159X": (1590, 1599), "-0030/-0010": (-31, -10), "[1667..1672, 1680]": (1667, 1680),
    '1960s<div style="display: none;">date QS:P571,+1960-00-00T00:00:00Z/8</div>': (1960, 1969),
    "x date QS:P,+1950-00-00T00:00:00Z/7,P1319,+1945-00-00T00:00:00Z/9,P1326,+1967-00-00T00:00:00Z/9": (1945, 1967),
    "17th century date QS:P571,+1650-00-00T00:00:00Z/7": (1600, 1700),
    '<time class="dtstart" datetime="2013-06-25">25 June 2013</time>': (2013, 2013),
    "Qing dynasty": (1644, 1912), "Ming": (1368, 1644), "Song–Yuan dynasty": (960, 1368), "Meiji period": (1868, 1912),
    "Qing dynasty (1644–1911), Qianlong period (1736–95)": (1736, 1795), "Ming dynasty, 15th century": (1400, 1500),
    "Kamakura period (1185–1333)": (1185, 1333), "Jin dynasty (1115–1234)": (1115, 1234),
    "清 乾隆": (1736, 1795), "清乾隆元年": (1736, 1736), "清光绪二十四年": (1898, 1898), "明嘉靖元年": (1522, 1522),
    "唐玄宗開元十三年": (725, 725), "元順帝至元五年（1339）": (1339, 1339), "元至元五年": (1268, 1339),
    "元至正": (1341, 1368),
    "宋至元": (960, 1368), "宋至和": (1054, 1056), "宋金至元": (960, 1368), "明末清初": (1368, 1912),
    "遼或北宋": (907, 1127), "日本 明治時代": (1868, 1912), "明治三年": (1870, 1870), "民國38年": (1949, 1949),
    "戰國中晚期": (-475, -221), "1925年1月": (1925, 1925), "西元前206年": (-206, -206), "18-19世紀": (1700, 1900),
    "清 18世紀": (1700, 1800), "20世紀30年代": (1930, 1939), "宋徽宗": (960, 1279),
    "1887/88–89": (1887, 1889), "1850/55/60": (1850, 1860), "c. 1510/15–40": (1500, 1550), "1938/5/12": (1938, 1938),
    "189?": (1890, 1899), "[196?]": (1960, 1969), "18??": (1800, 1899), "1850--1860": (1850, 1860),
    "1850 ca.": (1840, 1860), "n.d. [ca. 1900]": (1890, 1910), "BC 500": (-500, -500), "Nov–Feb 1943": (1942, 1944),
    "1938 Sept.-Oct.": (1938, 1938), "10:11, 12 June 2005 (UTC)": (2005, 2005), "1938 (scanned 2011)": (1938, 1938),
    "1936, printed later": (1936, 1936), "1936 (printed 1970)": (1936, 1970), "begun 1850, finished 1860": (1850, 1860),
    "1480, transferred to canvas": (1480, 1480), "second–third quarter 16th century": (1525, 1575),
    "19<sup>th</sup> century": (1800, 1900), "{{circa|1900}}": (1890, 1910), "{{Taken on|2011-05-03}}": (2011, 2011),
    "{{other date|between|1900|1910}}": (1900, 1910), f"circa 1880{stated(1880)}": (1870, 1890),
    f"1880{stated(1880)} - 1895{stated(1895)}": (1880, 1895), "Eastern Han dynasty (25–220)": (25, 220),
    "Qing dynasty (1644–1911), Qianlong mark and period (1736–95)": (1736, 1795), "Xin dynasty (9–23)": (9, 23),
    "Ming (1368–1644) or Qing (1644–1911) dynasty": (1368, 1911), "Six Dynasties": (220, 589),
}  # fmt: skip
REFUSED = {
    "no date": ["", "n.d.", "Unknown date", "?"],
    "open at one end": [
        "after 1754", "before 1402", "by 1894", "1635 or earlier", "begun 1795", "1985/..", "1950-",
        "{{other date|before|1900}}", f"after 1880{stated(1880)}",
        "before 1900 date QS:P,+1900-00-00T00:00:00Z/7,P1326,+1900-00-00T00:00:00Z/9",
    ],
    "upload or a scan": [
        "2009-03-17 (original upload date)", "Scanned 2011", "2011, scan", "digitized 2004",
        "Scanned by me, 12 May 2008", "Uploaded: 10:11, 3 May 2011",
    ],
    "only when it was": ["published 1834", "printed 1988"],
    "backwards": ["1750–1600", "1880-1790", "450–500 BCE", "1880–40", "清至明"],
    "future": ["2950", "9999"],
    "clock": ["0000-00-00", "1970-01-01 00:00:00", "0001-01-01"],
    "not a date": [
        "98", "12/03/74", "43831", "AH 1020", "3000 BP", "turn of the 20th century", "Jin dynasty", "No. 1850",
        "in the style of the Ming dynasty (1368–1644)", "Qianlong mark", "60s", "19th", "1850 x 1200",
        "Copy of Song dynasty (960–1279)",
    ],
    "known here": ["仿明嘉靖", "明乾隆", "元年", "日本 戰國時代", "清明", "宋武帝", "周世宗", "清太宗", "元太祖"],
    "no such year": ["清雍正二十年"],
    "is not in": ["清乾隆三年（1838）", "明 19世紀"],
    "counted": ["105年", "38年"],
    "before the common era": ["500 BC–200"],
}  # fmt: skip


@pytest.mark.parametrize("text", READ)
def test_a_date_gives_the_years_that_hold_it(text):
    assert read_date(text) == Span(*READ[text])


@pytest.mark.parametrize(("cause", "text"), [(cause, text) for cause, texts in REFUSED.items() for text in texts])
def test_what_is_not_surely_a_date_is_refused_with_its_cause(cause, text):
    with pytest.raises(DateError, match=cause):
        read_date(text)


@settings(derandomize=True, deadline=None, database=None, max_examples=1500)
@given(
    st.lists(
        st.sampled_from(sorted({word for text in READ for word in re.findall(r"\d+|[a-zA-Z]+|.", text)})), max_size=7
    )
)
def test_any_jumble_gives_years_in_order_or_a_refusal(words):
    with suppress(DateError):
        span = read_date("".join(words))
        assert 0 != span.first <= span.last != 0


def test_real_collections_dates_are_understood_and_none_wrongly(data):
    with (data / "dated/date-strings.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    found = cli("dates", "--", *(row["text"] for row in rows)).lines
    read = [(row, line) for row, line in zip(rows, found, strict=True) if line["problem"] is None]
    assert len(read) >= 0.9 * len(rows)
    spans = {
        row["text"]: [Span(int(each["year_from"]), int(each["year_to"])) for each in (row, line)] for row, line in read
    }
    # A source may give only outer bounds, such as the dynasty of a reign. Any other range must be held whole.
    not_nested = [text for text, (theirs, ours) in spans.items() if not (ours.holds(theirs) or theirs.holds(ours))]
    # The Met records the first as the year 9, and the second as 1832 to 1867.
    assert not_nested == ["ca. 9th–10th century CE", "probably 1861"]
    exact = {row["text"] for row, _ in read if "outer bounds" not in str(row)}
    narrower = [text for text in exact - set(not_nested) if not spans[text][1].holds(spans[text][0])]
    assert all(re.search("early|mid|late", text) for text in narrower)
