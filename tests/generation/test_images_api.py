"""Generating through a server, and editing. No real generator has run."""

import re

import pytest

from tests.support.images_api import ERROR_BODIES
from visual_explica.core.cache import Cache, Notes
from visual_explica.core.errors import InputError
from visual_explica.core.settings import GenerationConfig
from visual_explica.evaluation.asked_model import credited_name
from visual_explica.generation.errors import CannotEditError, RefusedError
from visual_explica.generation.generator import Generator
from visual_explica.pictures.store import ImageStore


@pytest.fixture
def store(tmp_path):
    return ImageStore(tmp_path / "images")


@pytest.fixture
def generator(store, images_server, tmp_path):
    """Each call is a new run, with an empty cache."""

    def new(**settings):
        config = GenerationConfig(**{"url": f"{images_server.origin}/v1", "model": "m", "candidates": 2} | settings)
        return Generator(config, store, Notes(tmp_path / "notes", Cache(None)), Cache(None))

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
    assert (stopped.generate("A cat sat.", "a cat"), "status 503" in stopped.problem) == (None, True)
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


def test_stable_diffusion_cpp_gets_its_seed_in_the_prompt_and_no_tag_of_a_users(generator, store, images_server):
    pictures = generator(model="SSD-1B on sd.cpp").generate("A cat sat.", "a cat <lora:x:1>")
    seeds = [store.picture(image_id).seed % 2**31 for image_id in pictures]
    tags = [re.findall("<(.*?)>([^<]*)", fields["prompt"])[0] for _, fields in images_server.made]
    assert tags == [("sd_cpp_extra_args", f'{{"seed": {seed}}}') for seed in seeds]
