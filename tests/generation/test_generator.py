"""The real SDXL pipeline class, on tiny random weights."""

import numpy as np
import pytest
import torch

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.settings import GenerationConfig
from visual_explica.generation import generator as generator_module
from visual_explica.generation.diffusion import Diffusion, load_pipeline, precision_for
from visual_explica.generation.generator import Generator
from visual_explica.pictures.store import ImageStore
from visual_explica.workspace.store import Notes, Store


@pytest.fixture
def config(tiny_sdxl):
    return GenerationConfig(model=str(tiny_sdxl), allow_cpu=True, device="cpu", size=64, steps=2)


@pytest.fixture
def pipeline(config):
    return load_pipeline(config, None, "cpu")


def sampled(pipeline, config, seeds):
    return np.stack([np.asarray(image, int) for _, image in Diffusion(pipeline, config).sample("a cat", seeds)])


def test_a_recorded_seed_gives_its_picture_again_whatever_the_batch(pipeline, config):
    batch = sampled(pipeline, config, [1, 2, 3])
    assert np.abs(batch[1] - sampled(pipeline, config, [2])[0]).max() <= 1
    assert np.abs(batch[1] - batch[0]).mean() > 5


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated")])
def test_running_out_of_memory_halves_the_batch(pipeline, config, error):
    expected, sizes, limit = sampled(pipeline, config, [1, 2, 3, 4]), [], 1

    def small_gpu(_module, inputs):
        sizes.append(len(inputs[0]) // 2)  # Guidance doubles the batch.
        if sizes[-1] > limit:
            raise error

    pipeline.unet.register_forward_pre_hook(small_gpu)
    assert np.abs(sampled(pipeline, config, [1, 2, 3, 4]) - expected).max() <= 1
    assert sizes[:3] == [4, 2, 1]
    limit = 0
    with pytest.raises(InputError, match="too little memory"):
        sampled(pipeline, config, [1])


@pytest.mark.parametrize("broken", [float("nan"), -1.0], ids=["non-finite", "black"])
def test_a_failed_half_precision_picture_is_made_again_in_float32(pipeline, config, broken):
    pipeline.to(dtype=torch.float16)

    def overflow(_module, _inputs, output):
        return torch.full_like(output, broken) if pipeline.unet.dtype == torch.float16 else output

    pipeline.vae.decoder.register_forward_hook(overflow)
    assert sampled(pipeline, config, [1]).std() > 5
    assert pipeline.unet.dtype == torch.float16


def test_finished_pictures_survive_an_interruption_and_need_no_gpu_afterwards(config, tmp_path, monkeypatch):
    store, cache, real, asked = ImageStore(tmp_path, Store(None)), Cache(None), Diffusion.sample, []
    notes = Notes(Store(None))

    def interrupted_once(self, prompt, seeds, parent):
        asked.append(len(seeds))
        for number, finished in enumerate(real(self, prompt, seeds)):
            if len(asked) == 1 and number == 3:
                raise KeyboardInterrupt
            yield finished

    monkeypatch.setattr(Diffusion, "sample", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        Generator(config, store, notes, cache).generate("A cat sat.", "a cat")
    image_ids = Generator(config, store, notes, cache).generate("A cat sat.", "a cat")
    assert asked == [4, 1]
    assert len({store.picture(image_id).seed for image_id in image_ids}) == 4

    monkeypatch.setattr(generator_module, "choose_device", lambda _: "cpu")
    laptop = Generator(config.model_copy(update={"allow_cpu": False}), store, notes, Cache(None))
    assert laptop.generate("A cat sat.", "a cat") == image_ids
    assert laptop.generate("Another cat sat.", "a cat") is None


def test_running_out_of_memory_while_decoding_leaves_the_vae_in_half_precision(pipeline, config):
    pipeline.to(dtype=torch.float16)
    seen = []

    def small_gpu(_module, inputs):
        if len(inputs[0]) > 1:
            raise torch.OutOfMemoryError

    pipeline.vae.decoder.register_forward_pre_hook(small_gpu)
    pipeline.unet.register_forward_pre_hook(lambda *_: seen.append(pipeline.vae.dtype))
    assert len(sampled(pipeline, config, [1, 2])) == 2
    assert set(seen) == {torch.float16}


def test_a_retry_that_has_no_room_stores_nothing_and_is_made_later(pipeline, config, tmp_path, monkeypatch):
    def overflow_or_no_room(_module, _inputs, output):
        if pipeline.unet.dtype == torch.float32:
            raise torch.OutOfMemoryError
        return torch.full_like(output, -1)

    hook = pipeline.to(dtype=torch.float16).vae.decoder.register_forward_hook(overflow_or_no_room)
    monkeypatch.setattr("visual_explica.generation.diffusion.load_pipeline", lambda *_: pipeline)
    store, cache = ImageStore(tmp_path, Store(None)), Cache(None)
    generator = Generator(config, store, Notes(Store(None)), cache)
    assert (generator.generate("A cat sat.", "a cat"), store.ids()) == (None, [])
    hook.remove()
    assert len(generator.generate("A cat sat.", "a cat")) == 4


def test_each_kind_of_pipeline_gets_its_own_precision(config):
    assert precision_for(config, ["unet", "vae"], "cuda") == torch.float16
    assert precision_for(config, ["transformer", "vae"], "cuda") == torch.bfloat16
    assert precision_for(config, ["transformer", "vae"], "cpu") == torch.float32
    assert precision_for(config.model_copy(update={"dtype": "float32"}), ["unet"], "cuda") == torch.float32


def test_a_small_gpu_gets_a_part_or_a_layer_at_a_time_and_a_full_one_is_explained(config, pipeline, monkeypatch):
    """No GPU is used: its free memory is made up, and the calls that would fill it are only noted."""
    weights = sum(each.nbytes for each in pipeline.unet.parameters())
    calls = []
    for name in ("enable_model_cpu_offload", "enable_sequential_cpu_offload"):
        monkeypatch.setattr(type(pipeline), name, lambda _, name=name: calls.append(name))
    for free in (weights // 2, weights):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda free=free: (4 * 2**30 + free, 0))
        load_pipeline(config.model_copy(update={"dtype": "float32"}), None, "cuda")
    assert calls == ["enable_sequential_cpu_offload", "enable_model_cpu_offload"]

    def fill(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (2**40, 0))
    monkeypatch.setattr(type(pipeline), "to", fill)
    with pytest.raises(InputError, match="ran out of memory while loading"):
        load_pipeline(config, None, "cuda")
