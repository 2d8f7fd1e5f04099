"""Licenses and credits, read alike from a folder's table and from a table of URLs."""

import re

import pytest

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.kinds import open_corpora
from visual_explica.corpus.licenses import parse_license

DEEDS = "https://creativecommons.org"


@pytest.fixture(params=["folder", "urls"])
def read(request, tmp_path):
    """Takes a table's text, whose first column is `KEY` and names files as `FILE1`. Returns the listings."""

    def listings(text, suffix="csv"):
        if request.param == "folder":
            (tmp_path / f"metadata.{suffix}").write_text(
                re.sub(r"FILE(\d)", r"\1.jpg", text.replace("KEY", "file_name"))
            )
        else:
            (tmp_path / f"t.{suffix}").write_text(text.replace("KEY", "url").replace("FILE", "http://127.0.0.1:9/"))
        [corpus] = open_corpora(CorpusConfig(paths=[str(tmp_path)]), Cache(None))
        return [listing for _, listing in corpus.rows()]

    return listings


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("by-sa", "by-sa"), ("CC BY-SA 4.0", "by-sa"), ("cc_by_sa", "by-sa"), ("CC-BY-4.0", "by"),
        ("https://creativecommons.org/licenses/by-nc-nd/2.0/deed.en", "by-nc-nd"),
        ("http://creativecommons.org/licenses/by-nd-nc/1.0/", "by-nc-nd"),
        ("Creative Commons Attribution-NonCommercial-ShareAlike 4.0 International", "by-nc-sa"),
        ("Attribution-NoDerivs License", "by-nd"), ("CC0 1.0", "cc0"), ("Public Domain", "public-domain"),
        ("https://creativecommons.org/publicdomain/zero/1.0/", "cc0"), ("public-domain", "public-domain"),
        ("CC BY-SA 2.5 nl", "by-sa"), ("CC-BY-NC-2.1-JP", "by-nc"), ("CC BY 3.0 IGO", "by"), ("CC BY 3.0 no", "by"),
        ("Creative Commons Attribution-Share Alike 3.0 Germany", "by-sa"), ("cc-by-sa-3.0,2.5,2.0,1.0", "by-sa"),
        ("Attribution 2.0 UK: England & Wales", "by"), ("CC BY-ND 3.0 DE", "by-nd"), ("CC BY-ND 3.0 Mars", "by-nd"),
        ("PD-USGov-NASA", "public-domain"), ("PD-old-70", "public-domain"), ("pdm", "public-domain"), ("CCBY4.0", "by"),
        ("CC0 1.0 Universal (CC0 1.0) Public Domain Dedication", "cc0"), ("CC BY v4", "by"), ("cc-zero", "cc0"),
        (f"CC BY 4.0 ({DEEDS}/licenses/by/4.0/)", "by"), (f"CC BY ({DEEDS}/licenses/by-nd/4.0/)", "conflict"),
        ("CC BY 2.0 no commercial use", "unknown"), ("PD-maybe", "unknown"), ("4", "unknown"), ("CC", "unknown"),
        ("", "unknown"), ("All rights reserved", "unknown"), ("by permission only", "unknown"),
        ("not public domain", "unknown"), ("https://elsewhere.example/licenses/by/4.0/", "unknown"),
    ],
)  # fmt: skip
def test_a_license_is_recognised_however_it_is_typed(typed, code):
    assert parse_license(typed).code == code


@pytest.mark.parametrize(
    ("named", "link", "code"),
    [
        ("9", "publicdomain/zero/1.0/", "cc0"), ("", "licenses/by/2.0/", "by"),
        ("public domain", "publicdomain/zero/1.0/", "cc0"), ("CC BY-SA 4.0", "licenses/by-nc/4.0/", "conflict"),
        ("All rights reserved", "licenses/by/4.0/", "conflict"), ("ask me", "licenses/by/4.0/", "unknown"),
        ("ask me", "licenses/by-nd/4.0/", "by-nd"), ("Creative Commons", "licenses/by/2.0/", "by"),
    ],
)  # fmt: skip
def test_a_license_and_its_link_are_read_together(read, named, link, code):
    assert [each.license for each in read(f"KEY,license,license_url\nFILE1,{named},{DEEDS}/{link}")] == [code]


def test_a_port_keeps_its_own_deed():
    assert parse_license("CC-BY-SA-3.0-DE").url == f"{DEEDS}/licenses/by-sa/3.0/de/"


def test_openverses_columns_and_authors_in_html_give_whole_credits(read):
    rows = [
        'FILE1,by-sa,2.0,https://site.example/1,"<a href=""//x"">Ann &amp; Bo</a>"',
        "FILE2,by,NA,,Cy <cy@x.example>",
    ]
    first, second = read("\n".join(["KEY,license,license_version,foreign_landing_url,creator", *rows]))
    assert (first.license_url, first.webpage_url) == (f"{DEEDS}/licenses/by-sa/2.0/", "https://site.example/1")
    assert (first.author, second.author, second.license_url) == ("Ann & Bo", "Cy <cy@x.example>", None)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "titles",
    [['"oh', "b", 'a 9" pie'], ['"oh', "b", 'size 9"'], ['"oh', '9"', "c"], ['"oh', "b", "c"]],
    ids=["closed within a cell", "closed at a cell's end", "closed in the next row", "never closed"],
)
@pytest.mark.parametrize("row", ["FILE{0},{1},by-nd", "FILE{0},by-nd,{1}"])
def test_a_stray_quote_is_refused_by_its_row(read, separator, titles, row):
    lines = [row.format(0, "title").replace("FILE0", "KEY").replace("by-nd", "license"), row.format(9, "fine")]
    lines += [row.format(*each) for each in enumerate(titles)]
    with pytest.raises(InputError, match="row 3: a quote"):
        read("\n".join(lines).replace(",", separator))


def test_a_stray_quote_within_one_row_is_refused(read):
    with pytest.raises(InputError, match="row 2: a quote joins"):
        read('KEY\ttitle\tlicense\tsize\tauthor\nFILE1\t"oh\tby-nd\t9"\tCC0', "tsv")


@pytest.mark.parametrize("separator", ",;\t")
def test_real_quoted_cells_keep_their_line_breaks_quotes_and_separators(read, separator):
    text = 'KEY,title,license\nFILE1,"a,b,c\nd,""e"",f\ng,h,i",by\nFILE2,my 12" pizza,cc0\nFILE3,"Dusk" at sea,by-sa\n'
    found = read(text.replace(",", separator))
    assert [(each.license, len(each.title)) for each in found] == [("by", 19), ("cc0", 12), ("by-sa", 11)]


def test_a_table_without_a_header_is_told_so(read):
    with pytest.raises(InputError, match="no header row"):
        read("FILE1,by\nFILE2,by\n")


@pytest.mark.parametrize(
    "text",
    [
        'KEY\ttitle\tlicense\tauthor\nFILE1\t"oh\tby-nd\tAnn\nFILE2\tpie 12"\tcc0',
        'KEY,title,license,author,size\nFILE1,"oh,by-nd\nFILE2,pie 12",cc0,Bo,1',
        'title,KEY,license,author\n"oh, no,FILE1,by-nd\npie 12",FILE2,cc0,Bo',
    ],
)
def test_a_stray_quote_is_refused_in_short_and_shifted_rows_too(read, text):
    with pytest.raises(InputError, match="row 2: a quote"):
        read(text)


def test_a_short_row_and_a_cell_of_several_lines_may_hold_commas_and_addresses(read):
    rows = ['FILE1,by,"Smith, J."', 'FILE2,cc0,Bo,"See,\nexample.com, or, https://x.example/a.jpg"']
    found = read("\n".join(["KEY,license,author,title", *rows]))
    assert [(each.license, each.author) for each in found] == [("by", "Smith, J."), ("cc0", "Bo")]


@pytest.mark.parametrize(
    ("link", "code"),
    [
        (f"{DEEDS}/licenses/nd/1.0/", "conflict"), (f"{DEEDS}/licenses/nc/1.0/", "conflict"),
        ("http://rightsstatements.org/vocab/NoC-NC/1.0/", "conflict"), ("https://www.gnu.org/copyleft/fdl", "conflict"),
        ("http://rightsstatements.org/vocab/NoC-US/1.0/", "cc0"), ("https://museum.example/open-access", "cc0"),
    ],
)  # fmt: skip
def test_a_link_to_other_terms_contradicts_a_license(link, code):
    assert parse_license("CC0", link).code == code
