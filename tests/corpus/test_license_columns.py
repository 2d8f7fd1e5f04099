"""Rows that say several things of one picture's license."""

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visual_explica.core.cache import Cache
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.kinds import open_corpora
from visual_explica.corpus.licenses import family, license_objection, parse_license

STATEMENTS = [
    "", "by", "CC BY 4.0", "CC BY-SA 3.0 de", "by-nc", "cc-by-nd", "CC0", "public domain", "No derivatives", "9",
    "NonCommercial", "ShareAlike", "ask me first", "All rights reserved", "https://museum.example/terms",
    "https://creativecommons.org/licenses/by/2.0/", "https://creativecommons.org/licenses/by-nc-sa/4.0/",
]  # fmt: skip
RESTRICTIONS = {"nd": "deriv|-nd", "nc": "commercial|-nc", "sa": "alike|-sa"}


def listing_of(folder, kind, cells):
    key = {"file_name": "1.jpg"} if kind == "folder" else {"url": "http://127.0.0.1:9/1"}
    row = key | cells
    (folder / ("metadata.csv" if kind == "folder" else "t.csv")).write_text(
        f"{','.join(row)}\n{','.join(row.values())}"
    )
    [corpus] = open_corpora(CorpusConfig(paths=[str(folder)]), Cache(None))
    [(_, listing)] = corpus.rows()
    return listing


@pytest.mark.parametrize("kind", ["folder", "urls"])
@pytest.mark.parametrize("restriction", ["No derivatives", "NonCommercial", "Share alike", "CC BY-NC"])
def test_a_restriction_in_any_license_column_is_never_lost(tmp_path, kind, restriction):
    names = ["license_type", "license", "licence", "license_url", "License Name"]
    for free, restricted in [*itertools.permutations(names, 2), ("license", "rights"), ("license", "Usage Terms")]:
        assert listing_of(tmp_path, kind, {free: "by", restricted: restriction}).license == "conflict", restricted


@pytest.mark.parametrize("kind", ["folder", "urls"])
def test_cells_that_agree_and_a_credit_line_leave_the_license_as_it_is(tmp_path, kind):
    cells = {"license_type": "by-nc", "license": "NonCommercial", "rights": "Gift of the artist"}
    assert listing_of(tmp_path, kind, cells).license == "by-nc"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(STATEMENTS), min_size=2, max_size=4))
def test_the_order_of_cells_never_loosens_a_license(cells):
    [code] = {family(parse_license(*order).code) for order in itertools.permutations(cells)}
    if code not in ("unknown", "conflict"):
        stated = {term for term, words in RESTRICTIONS.items() if re.search(words, " ".join(cells), re.IGNORECASE)}
        assert stated <= set(code.split("-"))
        assert "All rights reserved" not in cells


@pytest.mark.parametrize(("code", "objection"), [("by-nc", Reason.NON_COMMERCIAL), ("by-sa", None), ("cc0", None)])
def test_non_commercial_pictures_are_left_out_only_on_request(code, objection):
    assert license_objection(code, CorpusConfig()) is None
    assert license_objection(code, CorpusConfig(allow_non_commercial=False)) is objection
