import base64
import json
import os
import re
import shutil

import huggingface_hub
import mlcroissant
import pytest
import yaml
from aiohttp import web
from etils import epath

import visual_explica
from benchmarks.mock_web import mock_web
from tests.support.commands import cli
from tests.support.made_up import write_made_up
from tests.support.workspaces import FIXTURES, contents
from visual_explica.core.files import write_atomically
from visual_explica.core.license_ids import hub_license
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.recipes.explica.settings import ExplicaConfig


@pytest.fixture(autouse=True)
def private_caches(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("mlcroissant._src.core.constants.DOWNLOAD_PATH", epath.Path(tmp_path / "croissant"))


def records_alone(croissant, folder):
    """Returns the size of each record set, as mlcroissant reads it from a file with nothing beside it."""
    (folder / "alone").mkdir(exist_ok=True)
    (folder / "alone/croissant.json").write_bytes(croissant)
    dataset = mlcroissant.Dataset(folder / "alone/croissant.json")
    return {each.id: len(list(dataset.records(each.id))) for each in dataset.metadata.record_sets}


def test_the_croissant_file_loads_alone_with_a_url_also_from_several_files(dated_release, tmp_path, monkeypatch):
    async def serve(request):
        return web.Response(body=(tmp_path / request.path[1:]).read_bytes())

    monkeypatch.setattr("visual_explica.release.data_files.ROWS_PER_FILE", 10)
    with mock_web(serve) as sites:
        config = ExplicaConfig.model_validate({"release": {"url": f"{sites.origins[0]}/site/"}})
        release = write_made_up(tmp_path / "releases", 3, config=config)
        cli("publish", release, tmp_path / "site")
        found = records_alone((release / "croissant.json").read_bytes(), tmp_path)
        assert found == {"default": 6, "shortcut-1": 10, "shortcut-2": 8}

        cli("publish", release, tmp_path / "hidden", "--hide-answers", "--url", f"{sites.origins[0]}/hidden")
        found = records_alone((tmp_path / "hidden/1.0.0/croissant.json").read_bytes(), tmp_path)
        assert (found["direction"], found["validation-direction"]) == (4, 2)

        cli("publish", dated_release, tmp_path / "dated", "--url", f"{sites.origins[0]}/dated")
        assert all(records_alone((tmp_path / "dated/1.0.0/croissant.json").read_bytes(), tmp_path).values())
    cli("verify", tmp_path / "dated/1.0.0")
    assert "already" in cli("publish", dated_release, tmp_path / "dated").out


@pytest.mark.parametrize(
    ("name", "hub_id"),
    [
        ("CC BY-SA 4.0", "cc-by-sa-4.0"), ("cc_by_nc_4", "cc-by-nc-4.0"), ("CC0", "cc0-1.0"), ("cc0-1.0", "cc0-1.0"),
        ("Creative Commons Attribution-NonCommercial-ShareAlike 4.0 International (CC BY-NC-SA)", "cc-by-nc-sa-4.0"),
        ("https://creativecommons.org/licenses/by/4.0/deed.en", "cc-by-4.0"),
        ("Apache License, Version 2.0", "apache-2.0"),
        ("The MIT License", "mit"), ("GPLv3", "gpl-3.0"), ("ODbL 1.0", "odbl"), ("Unlicense", "unlicense"),
        ("CC BY", None), ("CC BY 5.0", None), ("ours", None),
    ],
)  # fmt: skip
def test_a_license_is_known_by_its_usual_spellings(name, hub_id):
    assert hub_license(name) == hub_id


def test_a_license_that_the_hub_lacks_is_refused_before_anything_is_made(tmp_path):
    assert "with its version" in cli("build", tmp_path / "ws", "--set", "release.license=CC BY", expect=2).err
    stored = write_made_up(
        tmp_path / "releases", 2, config=ExplicaConfig.model_validate({"release": {"license": "ours"}})
    )
    assert "no such license" in cli("publish", stored, "hf://datasets/lab/ours", "--dry-run", expect=2).err


def test_the_card_has_the_hubs_license_changed_settings_bibtex_and_a_canary_that_stays(tmp_path):
    settings = {"release": {"license": "CC BY-SA 4.0", "name": "Cause & 100% {effect}"}, "search": {"candidates": 5}}
    first = write_made_up(tmp_path, 2, config=ExplicaConfig.model_validate(settings))
    card = (first / "README.md").read_text()
    assert "\nlicense: cc-by-sa-4.0\n" in card
    assert re.findall("- `(.*)` = (.*)", card) == [("search.candidates", "5")]
    assert r"title = {{Cause \& 100\% \{effect\}}}," in card
    assert [words for words in ("Fondant", " 0 pairs", "ExpliCa}") if words in card] == []
    canary = json.loads((first / "manifest.json").read_text())["canary"]
    write_made_up(tmp_path, 3)
    assert all(
        canary in (tmp_path / "1.1.0" / name).read_text() for name in ("README.md", "croissant.json", "index.html")
    )


def test_load_opens_a_folder(release):
    assert visual_explica.load(release)[0]["image_a"].mode == "RGB"
    assert len(visual_explica.load(str(release), "shortcut")) == 18


def test_a_release_goes_to_s3_once_loads_from_there_and_is_never_overwritten(release, s3, tmp_path):
    assert "data/default/test" in cli("publish", release, "s3://bucket/ours", "--dry-run").out
    assert not s3.find("bucket/ours")
    cli("publish", release, "s3://bucket/ours")
    assert len(visual_explica.load("s3://bucket/ours/1.0.0")) == 6
    s3.get("bucket/ours/1.0.0", str(tmp_path / "pulled"), recursive=True)
    cli("verify", tmp_path / "pulled")
    assert "already" in cli("publish", release, "s3://bucket/ours").out
    s3.pipe("bucket/ours/1.0.0/manifest.json", b"{}")
    assert "never overwritten" in cli("publish", release, "s3://bucket/ours", expect=2).err


def test_only_a_releases_manifest_says_which_files_are_sent(release, tmp_path):
    copy = shutil.copytree(release, tmp_path / "copy")
    (tmp_path / "private.txt").write_text("private")
    (copy / "questions.json").write_text(json.dumps({"version": "1.0.0", "files": {"../private.txt": ""}}))
    listed = json.loads((release / "manifest.json").read_text())["files"]
    assert visual_explica.publish(copy, tmp_path / "out", dry_run=True).files == [*listed, "manifest.json"]


def test_a_damaged_release_is_not_published(release, tmp_path):
    damaged = shutil.copytree(release, tmp_path / "damaged")
    (damaged / "images.parquet").write_bytes(b"")
    assert "images.parquet" in cli("publish", damaged, tmp_path / "out", expect=2).err
    assert not (tmp_path / "out").exists()


def card_fault(card):
    """Returns why the Hub would refuse a card's header, if it would."""
    header = yaml.safe_load(card.split("---\n")[1])
    if hub_license(header["license"]) != header["license"]:
        return '"license" must be one of the listed ids'
    if not re.fullmatch(r"LICENSE|LICENSE\.md|https://\S+", header.get("license_link", "LICENSE")):
        return '"license_link" must be a valid uri with a scheme matching the https pattern'
    if not re.fullmatch("[a-z0-9.-]+", header.get("license_name", "none")):
        return '"license_name" must be in lower case'
    return None


class Hub:
    """The routes that huggingface_hub uses for one dataset."""

    COMMIT = "c" * 40

    def __init__(self):
        self.private, self.files, self.tags = None, {}, {}

    async def serve(self, request):
        body, origin = await request.content.read(), f"http://{request.host}"
        match request.path.strip("/").split("/"):
            case ["api", "repos", "create"]:
                asked = json.loads(body)
                self.private = asked.get("private", asked.get("visibility") == "private")
                reply = {"url": f"{origin}/datasets/lab/ours"}
            case ["api", "validate-yaml"]:
                if fault := card_fault(json.loads(body)["content"]):
                    return web.json_response({"errors": [{"message": fault}]}, status=400)
                reply = {}
            case _ if self.private is None:
                return web.json_response({}, status=404, headers={"X-Error-Code": "RepoNotFound"})
            case ["api", "datasets", "lab", "ours"]:
                reply = {
                    "id": "lab/ours",
                    "private": self.private,
                    "siblings": [{"rfilename": name} for name in self.files],
                }
            case [*_, "refs"]:
                tags = [{"name": name, "ref": name, "targetCommit": commit} for name, commit in self.tags.items()]
                reply = {"branches": [], "converts": [], "tags": tags}
            case [*_, "preupload", _]:
                reply = {
                    "files": [
                        each | {"uploadMode": "regular", "shouldIgnore": False} for each in json.loads(body)["files"]
                    ]
                }
            case [*_, "commit", _]:
                for change in map(json.loads, body.splitlines()):
                    if change["key"] == "file":
                        self.files[change["value"]["path"]] = base64.b64decode(change["value"]["content"])
                    elif change["key"] == "deletedFile":
                        del self.files[change["value"]["path"]]
                reply = {"commitUrl": f"{origin}/datasets/lab/ours/commit/{self.COMMIT}", "commitOid": self.COMMIT}
            case [*_, "tag", commit]:
                self.tags[json.loads(body)["tag"]], reply = commit, {}
            case ["datasets", "lab", "ours", "resolve", _, *parts]:
                name = "/".join(parts)
                headers = {"X-Repo-Commit": self.COMMIT, "ETag": '"1"', "Content-Length": str(len(self.files[name]))}
                return web.Response(body=b"" if request.method == "HEAD" else self.files[name], headers=headers)
        return web.json_response(reply)


ADDRESS = "hf://datasets/lab/ours"


@pytest.fixture
def hub(monkeypatch):
    hub = Hub()
    with mock_web(hub.serve) as sites:
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", sites.origins[0])
        template = f"{sites.origins[0]}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        yield hub


def test_a_release_goes_to_the_hub_privately_with_a_version_tag(release, hub, tmp_path):
    cli("publish", release, ADDRESS, "--dry-run")
    assert hub.private is None
    assert f"{ADDRESS}@v1.0.0" in cli("publish", release, ADDRESS).out
    sent = contents(release)
    assert (hub.private, hub.tags) == (True, {"v1.0.0": hub.COMMIT})
    assert {name for name in sent if hub.files[name] != sent[name]} == {"croissant.json", "manifest.json"}
    assert records_alone(hub.files["croissant.json"], tmp_path) == {"default": 6, "shortcut": 18}
    assert "all its answers" in cli("publish", release, ADDRESS, "--hide-answers", expect=2).err
    assert "already" in cli("publish", release, ADDRESS).out

    hub.private, hub.tags, hub.files["data/default/test-00009-of-00010.parquet"] = False, {}, b"old"
    assert "Add --public" in cli("publish", release, ADDRESS, expect=2).err
    cli("publish", release, ADDRESS, "--public")
    assert hub.files.keys() == sent.keys()


@pytest.mark.parametrize("options", [[], ["--hide-answers"]])
@pytest.mark.parametrize("is_stored", [False, True])
def test_the_hub_takes_a_card_with_mixed_licenses(released, hub, tmp_path, is_stored, options):
    release = visual_explica.build(released, settings={"release.license": "cc0-1.0"}).release_path
    release = FIXTURES / "generated-format-1/releases/1.0.0" if is_stored else release
    cli("publish", release, ADDRESS, *options)
    link = re.search("license_link: (.*)", hub.files["README.md"].decode())[1]
    assert link.rpartition("/")[2] in hub.files
    assert "already" in cli("publish", release, ADDRESS, *options).out
    if options:
        hub.tags = {}  # As for a later version.
        assert "Add --hide-answers" in cli("publish", release, ADDRESS, expect=2).err
    else:
        for name, data in hub.files.items():
            write_atomically(tmp_path / "pulled" / name, data)
        cli("verify", tmp_path / "pulled")


@pytest.mark.parametrize("written", [0, 200])
@pytest.mark.parametrize("listing", ["manifest.json", "questions.json"])
def test_publishing_again_mends_a_listing_that_a_full_disk_cut_off(release, tmp_path, listing, written):
    options = ["--url", "https://lab.example/data", *(["--hide-answers"] if listing == "questions.json" else [])]
    cli("publish", release, tmp_path, *options)
    whole = contents(tmp_path)
    os.truncate(tmp_path / "1.0.0" / listing, written)
    assert "Published" in cli("publish", release, tmp_path, *options).out
    assert contents(tmp_path) == whole


def test_a_release_with_a_banned_or_reported_picture_does_not_go_out(released, tmp_path):
    release = released / "releases/1.0.0"
    [first, *_] = log = PickLog(released / "annotations/decisions.jsonl").decisions
    PickLog(released / "annotations/decisions.jsonl").append([first.model_copy(update={"reported": (first.pick,)})])
    assert first.pick[:12] in cli("publish", release, tmp_path / "out", expect=2).err
    cli("allow", released, first.pick)
    cli("publish", release, tmp_path / "out", "--dry-run")
    cli("ban", released, log[1].pick)
    (released / "visual-explica.toml").write_text("not settings")
    (tmp_path / "latest").symlink_to(release)
    for command in (["publish", "--hide-answers"], ["publish"], ["export", "--format", "lmms-eval"]):
        assert "banned or reported" in cli(*command, tmp_path / "latest", tmp_path / "out", expect=2).err
    assert not (tmp_path / "out").exists()


def test_a_release_with_the_votes_of_a_rater_who_withdrew_does_not_go_out(tmp_path):
    workspace = shutil.copytree(FIXTURES / "generated-format-1", tmp_path / "ws")
    cli("rater", workspace, "scripted-1", "--drop")
    assert "rater-1, whom you" in cli("publish", workspace / "releases/1.0.1", tmp_path / "out", expect=2).err
    cli("publish", workspace / "releases/1.0.0", tmp_path / "out")
