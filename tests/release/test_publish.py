import base64
import json
import shutil

import huggingface_hub
import pytest
from aiohttp import web

import visual_explica
from benchmarks.mock_web import mock_web
from tests.support.commands import cli


@pytest.fixture(autouse=True)
def private_caches(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))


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


def test_a_damaged_release_is_not_published(release, tmp_path):
    damaged = shutil.copytree(release, tmp_path / "damaged")
    (damaged / "images.parquet").write_bytes(b"")
    assert "images.parquet" in cli("publish", damaged, tmp_path / "out", expect=2).err
    assert not (tmp_path / "out").exists()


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
            case [*_, "resolve", _, name]:
                headers = {"X-Repo-Commit": self.COMMIT, "ETag": '"1"', "Content-Length": str(len(self.files[name]))}
                return web.Response(body=b"" if request.method == "HEAD" else self.files[name], headers=headers)
        return web.json_response(reply)


def test_a_release_goes_to_the_hub_privately_with_a_version_tag(release, monkeypatch):
    hub, address = Hub(), "hf://datasets/lab/ours"
    with mock_web(hub.serve) as sites:
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", sites.origins[0])
        template = f"{sites.origins[0]}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        cli("publish", release, address, "--dry-run")
        assert hub.private is None
        assert f"{address}@v1.0.0" in cli("publish", release, address).out
        sent = {
            path.relative_to(release).as_posix(): path.read_bytes() for path in release.rglob("*") if path.is_file()
        }
        assert (hub.private, hub.tags, hub.files == sent) == (True, {"v1.0.0": hub.COMMIT}, True)
        assert "already" in cli("publish", release, address).out

        hub.private, hub.tags, hub.files["data/default/test-00009-of-00010.parquet"] = False, {}, b"old"
        assert "Add --public" in cli("publish", release, address, expect=2).err
        cli("publish", release, address, "--public")
        assert hub.files.keys() == sent.keys()
