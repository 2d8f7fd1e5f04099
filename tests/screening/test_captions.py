from random import Random

import pytest

from benchmarks.drawings import FONTS
from benchmarks.subtitles import STYLES, with_caption, with_sign
from tests.support.pictures import photo
from visual_explica.screening.captions import has_caption
from visual_explica.screening.ocr import TextReader

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("text", ["Careful, it is going to drop!", "Told you. Too late now."])
def test_a_subtitle_is_a_caption_in_any_style(text, style):
    assert has_caption(TextReader().read(with_caption(photo("chelsea"), text, style, FONTS[0], Random(0))))


@pytest.mark.parametrize("text", ["JOE'S BAKERY", "The Red Lion", "Bed and Breakfast", "OPEN"])
def test_a_shops_sign_is_none(text):
    read = TextReader().read(with_sign(photo("china"), text, FONTS[0], Random(text)))
    assert (bool(read.lines), has_caption(read)) == (True, False)
