from pathlib import Path

import pytest

from tests.support.pictures import write_csv
from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.kinds import open_corpora
from visual_explica.corpus.licenses import parse_license


def catalog(*folders, **options):
    config = CorpusConfig(paths=list(map(str, folders)), **options)
    return Catalog(open_corpora(config, Cache(None)), config)


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("by-sa", "by-sa"), ("CC BY-SA 4.0", "by-sa"), ("cc_by_sa", "by-sa"), ("CC-BY-4.0", "by"),
        ("https://creativecommons.org/licenses/by-nc-nd/2.0/deed.en", "by-nc-nd"),
        ("http://creativecommons.org/licenses/by-nd-nc/1.0/", "by-nc-nd"),
        ("Creative Commons Attribution-NonCommercial-ShareAlike 4.0 International", "by-nc-sa"),
        ("Attribution-NoDerivs License", "by-nd"), ("CC0 1.0", "cc0"), ("Public Domain", "public-domain"),
        ("https://creativecommons.org/publicdomain/zero/1.0/", "cc0"), ("public-domain", "public-domain"),
        ("", "unknown"), ("All rights reserved", "unknown"), ("by permission only", "unknown"),
        ("not public domain", "unknown"), ("https://elsewhere.example/licenses/by/4.0/", "unknown"),
    ],
)  # fmt: skip
def test_a_license_is_recognised_however_it_is_typed(typed, code):
    assert parse_license(typed).code == code


@pytest.fixture
def folder(tmp_path):
    licenses = {"a.jpg": "CC BY 4.0", "nd.jpg": "by-nd", "mine.jpg": "ask me", "gone.jpg": "by", "e\u0301.jpg": "by"}
    write_csv(tmp_path / "one/metadata.csv", [("File Name", "Licence"), *licenses.items()])
    for name in ("a.jpg", "nd.jpg", "mine.jpg", "unlisted.png", "\u00e9.jpg", "._a.jpg"):
        (tmp_path / "one" / name).write_bytes(name.encode())
    return tmp_path / "one"


def test_every_row_of_several_corpora_is_used_or_dropped_with_a_reason(folder, tmp_path):
    write_csv(tmp_path / "two/metadata.csv", [("file_name", "license"), ("sub\\copy.jpg", "by")])
    (tmp_path / "two/sub").mkdir()
    (tmp_path / "two/sub/copy.jpg").write_bytes(b"a.jpg")
    found = catalog(folder, tmp_path / "two")
    assert sorted(Path(each.path).name for each in found.usable.values()) == ["a.jpg", "\u00e9.jpg"]
    assert found.dropped == {"no_derivatives": 1, "unknown_license": 2, "missing_file": 1, "duplicate": 1}
    assert found.listings[next(iter(found.usable))].license_url == "https://creativecommons.org/licenses/by/4.0/"


def test_the_config_can_allow_any_license(folder):
    assert len(catalog(folder, allow_no_derivatives=True, allow_unknown_licenses=True).usable) == 5


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (("../secret.jpg", "by", ""), "row 2: '../secret.jpg' is outside"),
        (("a.jpg", "by", "https://creativecommons.org/licenses/by-nd/4.0/"), "row 2: license says by but"),
    ],
)
def test_a_wrong_row_is_refused(tmp_path, row, cause):
    write_csv(tmp_path / "metadata.csv", [("file_name", "license", "license_url"), row])
    with pytest.raises(InputError, match=cause):
        catalog(tmp_path)


def test_a_file_may_be_listed_twice_but_not_with_two_licenses(tmp_path):
    (tmp_path / "a.jpg").touch()
    rows = [("file_name", "license", "author"), ("a.jpg", "by", "Ann\u00a0Lee"), ("a.jpg", "CC BY 4.0", "")]
    write_csv(tmp_path / "metadata.csv", rows)
    assert [picture.author for picture in catalog(tmp_path).listings.values()] == ["Ann Lee"]
    write_csv(tmp_path / "metadata.csv", [*rows, ("a.jpg", "by-nd", "")])
    with pytest.raises(InputError, match=r"row 4: row 2 gives a\.jpg another license"):
        catalog(tmp_path)


def test_the_sample_photos_lose_only_their_restricted_ones(data):
    found = catalog(data / "photos", data / "more-photos")
    assert (len(found.usable), found.dropped) == (1594, {"no_derivatives": 100, "unknown_license": 4})
