from pathlib import Path

import pytest

from tests.support.pictures import write_csv
from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.kinds import open_corpora


def catalog(*folders, seen=(), **options):
    config = CorpusConfig(paths=list(map(str, folders)), **options)
    return Catalog(open_corpora(config, Cache(None)), seen, config)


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


def test_a_file_outside_the_folder_is_refused(tmp_path):
    write_csv(tmp_path / "metadata.csv", [("file_name", "license"), ("../secret.jpg", "by")])
    with pytest.raises(InputError, match=r"row 2: '\.\./secret\.jpg' is outside"):
        catalog(tmp_path)


def with_files(folder, rows, table="metadata.csv"):
    """Each file holds its own name."""
    write_csv(folder / table, rows)
    for name, *_ in rows[1:]:
        (folder / name).write_text(name)
    return folder


def credited(found):
    return {Path(each.path).name: (each.license, each.author) for each in found.usable.values()}


def test_rows_for_one_picture_pool_their_credits_unless_their_licenses_differ(tmp_path):
    header = ("file_name", "license", "author")
    one = with_files(tmp_path / "one", [header, ("a.jpg", "by", "NA"), ("b.jpg", "cc0", ""), ("c.jpg", "by", "")])
    rows = [("a.jpg", "CC BY 4.0", "Ann\u00a0Lee"), ("b.jpg", "by-nd", ""), ("c.jpg", "by-nc", "")]
    found = catalog(one, with_files(tmp_path / "two", [header, *rows]), allow_unknown_licenses=True)
    assert (credited(found), found.dropped) == ({"a.jpg": ("by", "Ann Lee")}, {"duplicate": 1, "license_conflict": 4})
    assert f"cc0 in {one}/metadata.csv, row 3 but by-nd in {tmp_path}/two/metadata.csv, row 3" in found.left_out[0]


def test_each_subfolder_may_have_its_own_table(tmp_path):
    for split, license in (("train", "by"), ("test", "by-nd")):
        (tmp_path / split).mkdir()
        (tmp_path / split / "metadata.jsonl").write_text(f'{{"file_name": "{split}.jpg", "license": "{license}"}}')
        (tmp_path / split / f"{split}.jpg").write_text(split)
    for allowed in (False, True):
        found = catalog(tmp_path, allow_unknown_licenses=allowed)
        assert (list(credited(found)), found.dropped) == (["train.jpg"], {"no_derivatives": 1})


def test_a_misnamed_table_is_pointed_out_instead_of_allowing_unknown_licenses(tmp_path):
    with pytest.raises(InputError, match=r"rename \S+licenses\.csv"):
        catalog(with_files(tmp_path, [("file_name", "license"), ("a.jpg", "by-nd")], "licenses.csv"))


def test_a_file_is_found_whatever_the_case_of_its_name(tmp_path):
    (with_files(tmp_path, [("file_name", "license"), ("a.jpg", "by")]) / "a.jpg").rename(tmp_path / "A.JPG")
    assert (list(credited(catalog(tmp_path))), catalog(tmp_path).dropped) == (["A.JPG"], {})


def test_the_sample_photos_lose_only_their_restricted_ones(data):
    found = catalog(data / "photos", data / "more-photos")
    assert (len(found.usable), found.dropped) == (1594, {"no_derivatives": 100, "unknown_license": 4})


@pytest.mark.parametrize("has_moved", [False, True])
def test_missing_files_of_one_name_keep_their_own_rows(tmp_path, has_moved):
    rows = [("file_name", "license", "author"), ("train/x/1.jpg", "by-nc", "Ann"), ("test/x/1.jpg", "cc0", "Bo")]
    for name, *_ in rows[1:]:
        (tmp_path / "c" / name).parent.mkdir(parents=True)
    before = catalog(folder := with_files(tmp_path / "c", rows))
    for name, *_ in rows[1:]:
        (folder / name).unlink()
    after = catalog(folder.rename(tmp_path / "d") if has_moved else folder, seen=before.usable.values())
    assert {each: after.usable[each].author for each in after.away} == {k: v.author for k, v in before.usable.items()}


def test_a_table_about_something_else_is_passed_over_below_the_real_one(folder):
    write_csv(folder / "raw/metadata.csv", [("SourceFile", "ISO"), ("a.jpg", 200)])
    assert len(catalog(folder).usable) == 2
