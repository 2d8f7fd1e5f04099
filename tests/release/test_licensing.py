"""A release never promises more than its pictures allow."""

import json

import pytest
import yaml

import visual_explica as ve
from tests.support.cards import card_says
from tests.support.chronology import edit_metadata, images_of
from tests.support.commands import cli
from visual_explica.index.evidence import _site
from visual_explica.release.licensing import header_license


def header_of(release):
    return yaml.safe_load((release / "README.md").read_text().split("---")[1])


@pytest.mark.parametrize(
    ("stated", "codes", "header"),
    [
        ("cc-by-4.0", ["by", "cc0"], "cc-by-4.0"), ("cc-by-4.0", ["by-sa"], "other"), ("cc0-1.0", ["by"], "other"),
        ("cc-by-nc-sa-4.0", ["by-nc", "by-sa"], "cc-by-nc-sa-4.0"), ("cc-by-4.0", ["unknown"], "other"),
        ("cc-by-nc-sa-4.0", ["by-nd"], "other"), (None, ["by-nc"], "unknown"),
    ],
)  # fmt: skip
def test_the_header_states_a_license_only_if_every_picture_allows_it(stated, codes, header):
    assert header_license(stated, [{"license": code} for code in codes])["license"] == header


def test_non_commercial_pictures_show_in_the_card_and_the_dry_run_and_can_be_left_out(dated, tmp_path):
    def every_third(rows):
        return rows.assign(license=["cc0" if number % 3 else "by-nc" for number in range(len(rows))], author="")

    edit_metadata(dated, every_third)
    release = ve.build(dated, settings={"release.license": "cc-by-4.0"}).release_path
    count = (images_of(release).license == "by-nc").sum()
    assert header_of(release)["license"] == "other"
    assert json.loads((release / "croissant.json").read_text())["license"] == "ATTRIBUTION.md"
    assert card_says(release, count, "not", "commercial")
    printed = cli("publish", release, tmp_path / "store", "--dry-run").out
    for note in ("is a draft", f"{count} pictures may not be used commercially", "and no author"):
        assert note in printed

    built = ve.build(dated, settings={"corpus.allow_non_commercial": False})
    assert built.details["corpus"]["dropped"]["non_commercial"] >= count
    assert set(images_of(built.release_path).license) == {"cc0"}
    assert header_of(built.release_path)["license"] == "cc-by-4.0"


def test_the_audit_counts_a_sites_hosts_as_one():
    hosts = ["www.loc.gov", "tile.loc.gov", "a.b.example.co.uk", "127.0.0.1:80", "www.photos.example", "localhost", ""]
    sites = ["loc.gov", "loc.gov", "example.co.uk", "127.0.0.1", "photos.example", "localhost", ""]
    assert [_site(host and f"https://{host}/x") for host in hosts] == sites
