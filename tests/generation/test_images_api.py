"""Generating through a server, and editing. No real generator has run."""

import base64
import json
import re
import resource

import pytest
from aiohttp import web
from PIL import Image

from tests.support.chat import refusal
from tests.support.images_api import ERROR_BODIES
from tests.support.pictures import encoded, photo
from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.settings import GenerationConfig
from visual_explica.evaluation.asked_model import credited_name
from visual_explica.generation.errors import CannotEditError
from visual_explica.generation.generator import Generator
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.services.failures import RefusedError
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.store import Notes, Store


@pytest.fixture
def store(tmp_path):
    return ImageStore(tmp_path / "images", Store(tmp_path / "store.sqlite"))


@pytest.fixture
def generator(store, images_server, tmp_path):
    """Each call is a new run, with an empty cache."""

    def new(**settings):
        config = GenerationConfig(**{"url": f"{images_server.origin}/v1", "model": "m", "candidates": 2} | settings)
        return Generator(config, store, Notes(Store(tmp_path / "store.sqlite")), Cache(None))

    return new


@pytest.mark.parametrize("kind", ERROR_BODIES)
def test_each_server_generates_edits_or_says_that_it_cannot_and_refuses_only_once(
    generator, store, images_server, kind
):
    images_server.kind, images_server.refuses = kind, "a fight"
    parent, _ = generator().generate("A cat sat.", "a cat | a dog")
    assert "|" not in images_server.made[0][1]["prompt"]
    if kind == "localai":
        with pytest.raises(CannotEditError):
            generator().generate("It left.", "no cat", parent)
    else:
        assert {store.picture(edit).parent_id for edit in generator().generate("It left.", "no cat", parent)} == {
            parent
        }
    with pytest.raises(RefusedError):
        generator().generate("They fought.", "a fight")
    asked = images_server.requests
    with pytest.raises(RefusedError):
        generator().generate("They fought.", "a fight")
    assert generator().generate("A cat sat.", "a cat | a dog")[0] == parent
    assert images_server.requests == asked


def test_neither_an_outage_nor_a_failed_download_has_a_picture_paid_for_twice(generator, images_server):
    images_server.kind, images_server.fails_after = "sglang", 1
    stopped = generator()
    assert (stopped.generate("A cat sat.", "a cat"), "Status 503" in stopped.problem) == (None, True)
    images_server.fails_after, images_server.serves_files = None, False
    assert generator().generate("A cat sat.", "a cat") is None
    images_server.serves_files = True
    assert len(generator().generate("A cat sat.", "a cat")) == len(images_server.made) == 2


def test_the_cap_holds_across_runs(generator, images_server):
    assert generator(max_pictures=3).generate("A cat sat.", "a cat")
    capped = generator(max_pictures=3)
    assert (capped.generate("A dog sat.", "a dog"), len(images_server.made)) == (None, 2)
    assert "raise generation.max_pictures" in capped.problem


def test_a_wrong_key_is_named_and_not_shown(generator, monkeypatch):
    monkeypatch.setenv("GENERATION_API_KEY", "my-wrong-key")
    with pytest.raises(InputError, match="GENERATION_API_KEY") as refusal:
        generator().generate("A cat sat.", "a cat")
    assert "my-wrong-key" not in str(refusal.value)


def test_a_photo_is_never_edited(generator, store, images_server):
    parent, _ = generator().generate("A cat sat.", "a cat")
    store.describe(store.picture(parent).model_copy(update={"origin": "retrieved"}))
    with pytest.raises(CannotEditError):
        generator().generate("It left.", "no cat", parent)
    assert len(images_server.made) == 2


def test_a_local_pipeline_edits_if_it_takes_a_picture(generator, store, tiny_editor, tiny_sdxl):
    local = {"url": None, "allow_cpu": True, "size": 64, "steps": 2}
    editor = generator(model=str(tiny_editor), **local)
    one, other = editor.generate("A cat sat.", "a cat")
    edits = [editor.generate("A dog sat.", "a dog", parent) for parent in (one, other)]
    assert [store.picture(each[0]).parent_id for each in edits] == [one, other]
    assert edits[0] != edits[1]  # The prompt and the seeds are the same, so the parent made the difference.
    with pytest.raises(CannotEditError):
        generator(model=str(tiny_sdxl), **local).generate("A dog sat.", "a dog", one)


def test_a_server_that_has_edited_before_is_waited_for_if_it_refuses_edits(generator, images_server):
    parent, _ = generator().generate("A cat sat.", "a cat")
    edits = generator().generate("It left.", "no cat", parent)
    images_server.kind = "localai"
    assert generator().generate("It slept.", "a sleeping cat", parent) is None
    assert generator().generate("It left.", "no cat", parent) == edits


def test_a_models_folder_is_not_credited():
    names = ["vllm//home/me/m", "transformers//home/me/m", "hf/org/m", "openai/m"]
    assert [credited_name(name) for name in names] == ["m", "m", "org/m", "openai/m"]


CHANGED = {"steps": 4, "guidance": 1.5, "negative_prompt": "blur <b>"}


@pytest.mark.parametrize("named", [{"server": "stable-diffusion.cpp"}, {"model": "sd-cpp-local"}])
def test_stable_diffusion_cpp_gets_its_settings_in_the_prompt_and_no_tag_of_a_users(
    generator, store, images_server, named
):
    pictures = generator(**named, **CHANGED).generate("A cat sat.", "a cat <lora:x:1>")
    for image_id, (_, fields) in zip(pictures, images_server.made, strict=True):
        [(tag, arguments), _] = re.findall("<(.*?)>([^<]*)", fields["prompt"])
        assert (tag, json.loads(arguments)) == (
            "sd_cpp_extra_args",
            {
                "seed": store.picture(image_id).seed,
                "negative_prompt": "blur  b ",
                "sample_params": {"sample_steps": 4, "guidance": {"txt_cfg": 1.5}},
            },
        )


def test_localai_gets_its_steps_and_negative_prompt_and_guidance_is_refused(generator, images_server):
    generator(server="localai", steps=4, negative_prompt="blur").generate("A cat sat.", "a cat")
    assert {(fields["step"], fields["prompt"]) for _, fields in images_server.made} == {(4, "a cat|blur")}
    with pytest.raises(InputError, match=r"Unset generation\.guidance"):
        generator(server="localai", guidance=2).generate("A cat sat.", "a cat")


@pytest.mark.parametrize("kind", ["vllm", "sglang", "openai"])
def test_the_recorded_seed_is_the_one_that_was_sent_also_after_an_unrelated_error(
    generator, store, images_server, kind
):
    images_server.kind, images_server.replies = kind, [refusal("Invalid sampling parameter")]
    maker = generator(candidates=6)
    assert maker.generate("A dog sat.", "a dog") is None
    seeds = [store.picture(image_id).seed for image_id in maker.generate("A cat sat.", "a cat")]
    assert seeds == [fields.get("seed") for _, fields in images_server.made[-6:]]
    assert {seed is None for seed in seeds} == {kind == "openai"}


@pytest.mark.parametrize(
    ("said", "setting"),
    [("Unknown parameter: 'num_inference_steps'.", "generation.steps"), ("Invalid size 64x64", "generation.size")],
)
def test_a_setting_that_the_server_rejects_is_named_and_not_dropped(generator, images_server, said, setting):
    images_server.replies = [refusal(said)]
    with pytest.raises(InputError, match=f"Check {setting}"):
        generator(steps=4).generate("A cat sat.", "a cat")
    assert images_server.requests == 1


def delivery(field, data, prefix=""):
    return web.json_response({"data": [{field: prefix + base64.b64encode(data).decode()}]})


def test_only_a_whole_picture_is_stored_and_a_data_address_is_one(generator, store, images_server):
    cat, rocket = (encoded(photo(name), "PNG") for name in ("chelsea", "rocket"))
    images_server.replies = [delivery("b64_json", b"<html>Sign in</html>"), delivery("b64_json", cat[:5000])]
    images_server.replies.append(delivery("b64_json", encoded(Image.new("RGB", (64, 64)), "PNG")))
    assert (generator(candidates=3).generate("A cat sat.", "a cat"), store.ids()) == (None, [])
    prefix = "data:image/png;base64,"
    images_server.replies = [delivery("url", cat, prefix), delivery("b64_json", rocket, prefix)]
    assert list(map(store.read, generator().generate("A cat sat.", "a cat"))) == [cat, rocket]


@pytest.mark.parametrize(("passed", "said"), [(1, "moderation_blocked"), (0, "The generated image was flagged.")])
def test_a_filter_that_stops_one_picture_costs_only_that_candidate(generator, images_server, passed, said):
    cat = delivery("b64_json", encoded(photo("chelsea"), "PNG"))
    images_server.replies = [*[cat] * passed, refusal(said)]
    candidates = generator(candidates=4).generate("A cat sat.", "a cat")
    assert len(candidates) == 3
    assert generator(candidates=4).generate("A cat sat.", "a cat") == candidates
    assert images_server.requests == 4


def test_a_prompt_is_refused_once_each_of_its_pictures_has_been_stopped(generator, images_server):
    images_server.replies = [refusal("The generated image was flagged.") for _ in range(2)]
    for _ in range(2):
        with pytest.raises(RefusedError, match="flagged"):
            generator().generate("A cat sat.", "a cat")
    assert images_server.requests == 2


def test_equal_candidates_are_noticed_at_the_second(generator, images_server):
    images_server.replies = [delivery("b64_json", encoded(photo("chelsea").rotate(9), "PNG")) for _ in range(2)]
    with pytest.raises(InputError, match=r"same picture.*generation\.server"):
        generator(candidates=4).generate("A cat sat.", "a cat")
    assert images_server.requests == 2
    assert len(generator(candidates=4, server="stable-diffusion.cpp").generate("A cat sat.", "a cat")) == 4


def test_nothing_is_bought_that_the_disk_has_no_room_for(generator, images_server):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match="Cannot write"):
            generator().generate("A cat sat.", "a cat")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert images_server.requests == 0


def test_a_servers_model_is_a_name_even_if_a_folder_has_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("flux", "ws/flux"):
        (tmp_path / folder).mkdir(parents=True)
    workspace = Workspace.create(tmp_path / "ws", ExplicaConfig, {"generation.url": "http://127.0.0.1:9/v1"})
    Workspace.create(tmp_path / "ws", ExplicaConfig, {"generation.model": "flux"})
    assert workspace.config(ExplicaConfig).generation.model == "flux"
    assert workspace.config(ExplicaConfig, {"generation.url": None}).generation.model == str(tmp_path / "ws/flux")


def test_a_black_picture_is_no_result_when_it_comes_by_its_address_either(generator, images_server):
    images_server.files["/black.png"] = encoded(Image.new("RGB", (64, 64)), "PNG")
    images_server.replies = [web.json_response({"data": [{"url": "/black.png"}]})]
    first = generator(candidates=1)
    assert first.generate("A cat sat.", "a cat") is None
    assert "all black" in first.problem
    assert len(generator(candidates=1).generate("A cat sat.", "a cat")) == 1
