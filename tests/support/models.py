"""Models that the tests build themselves."""

import pytest

from benchmarks.models import letter_tokenizer, write_cheap_encoder, write_open_clip_siglip, write_paper_encoder
from visual_explica.core.errors import ExplainedError
from visual_explica.core.models import loading
from visual_explica.core.settings import CLIP


@pytest.fixture(scope="session")
def tiny_sdxl(tmp_path_factory):
    """SSD-1B's pipeline class and kinds of block, tiny and with random weights."""
    import torch
    from diffusers import AutoencoderKL, EulerDiscreteScheduler, StableDiffusionXLPipeline, UNet2DConditionModel
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

    torch.manual_seed(0)
    tokenizer = letter_tokenizer()
    text = CLIPTextConfig(
        vocab_size=len(tokenizer), hidden_size=16, intermediate_size=16, num_hidden_layers=2, num_attention_heads=2,
        projection_dim=16, bos_token_id=0, pad_token_id=1, eos_token_id=2,
    )  # fmt: skip
    unet = UNet2DConditionModel(
        block_out_channels=(8, 16), layers_per_block=1, norm_num_groups=4, sample_size=32, cross_attention_dim=32,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"), mid_block_type="UNetMidBlock2D",
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"), attention_head_dim=(2, 4), use_linear_projection=True,
        addition_embed_type="text_time", addition_time_embed_dim=8, projection_class_embeddings_input_dim=64,
    )  # fmt: skip
    vae = AutoencoderKL(
        block_out_channels=(8,) * 4, norm_num_groups=4, latent_channels=4,
        down_block_types=("DownEncoderBlock2D",) * 4, up_block_types=("UpDecoderBlock2D",) * 4,
    )  # fmt: skip
    encoders = CLIPTextModel(text), CLIPTextModelWithProjection(text)
    folder = tmp_path_factory.mktemp("models") / "tiny-sdxl"
    StableDiffusionXLPipeline(vae, *encoders, tokenizer, tokenizer, unet, EulerDiscreteScheduler()).save_pretrained(
        folder
    )
    return folder


def tiny_generation(model):
    """Random weights paint colored noise, which is rightly no photo."""
    generation = {"model": model, "allow_cpu": True, "size": 256, "steps": 2}
    return {f"generation__{key}": value for key, value in generation.items()} | {"screening__not_a_photo": False}


@pytest.fixture(scope="session")
def open_clip_siglip(tmp_path_factory):
    return write_open_clip_siglip(tmp_path_factory.mktemp("models") / "open-clip-siglip")


@pytest.fixture(scope="session")
def openai_clip(tmp_path_factory):
    """CLIP ViT-B/32 with OpenAI's weights, as an open_clip model folder."""
    try:
        with loading(CLIP):
            return write_paper_encoder(tmp_path_factory.mktemp("models") / "vit-b-32")
    except ExplainedError as error:
        pytest.skip(f"OpenAI's CLIP weights cannot be had: {error}")


@pytest.fixture(scope="session")
def cheap_encoder(tmp_path_factory):
    return write_cheap_encoder(tmp_path_factory.mktemp("models") / "cheap-clip")


@pytest.fixture(scope="session")
def tiny_editor(tmp_path_factory):
    """FLUX.2 klein's pipeline class, which generates and edits, tiny and with random weights."""
    import diffusers
    import torch
    from transformers import Qwen2Tokenizer, Qwen3Config, Qwen3ForCausalLM

    torch.manual_seed(0)
    tokenizer = Qwen2Tokenizer(
        vocab={word: number for number, word in enumerate(["<|endoftext|>", *"acdgot"])}, merges=[]
    )
    tokenizer.chat_template = "{{ messages[0].content }}"
    text = Qwen3Config(
        vocab_size=len(tokenizer), hidden_size=8, intermediate_size=8, num_hidden_layers=28, num_attention_heads=1,
        num_key_value_heads=1, head_dim=8,
    )  # fmt: skip
    transformer = diffusers.Flux2Transformer2DModel(
        in_channels=16, num_layers=1, num_single_layers=1, attention_head_dim=16, num_attention_heads=1,
        joint_attention_dim=24, axes_dims_rope=(4, 4, 4, 4), guidance_embeds=False,
    )  # fmt: skip
    vae = diffusers.AutoencoderKLFlux2(block_out_channels=(8,) * 4, norm_num_groups=4, latent_channels=4)
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler()
    folder = tmp_path_factory.mktemp("models") / "tiny-klein"
    diffusers.Flux2KleinPipeline(scheduler, vae, Qwen3ForCausalLM(text), tokenizer, transformer, True).save_pretrained(
        folder
    )
    return folder
