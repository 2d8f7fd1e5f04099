"""Models that the tests build themselves."""

import re
import string

import pytest

SIGLIP = "google/siglip-base-patch16-224"


@pytest.fixture(scope="session")
def tiny_sdxl(tmp_path_factory):
    """SSD-1B's pipeline class and kinds of block, tiny and with random weights."""
    import torch
    from diffusers import AutoencoderKL, EulerDiscreteScheduler, StableDiffusionXLPipeline, UNet2DConditionModel
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

    torch.manual_seed(0)
    letters = [*string.ascii_lowercase, *".,:"]
    words = ["<|startoftext|>", "<|pad|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    tokenizer = CLIPTokenizer(vocab={word: n for n, word in enumerate(words)}, merges=[], model_max_length=77)
    text = CLIPTextConfig(
        vocab_size=len(words), hidden_size=16, intermediate_size=16, num_hidden_layers=2, num_attention_heads=2,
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


def write_open_clip_siglip(folder):
    """Google's real SigLIP weights, as an open_clip model folder."""
    import json

    import open_clip
    import torch
    from huggingface_hub import hf_hub_download
    from open_clip.pretrained import get_pretrained_cfg
    from safetensors.torch import load_file, save_file
    from transformers import AutoTokenizer

    source = load_file(hf_hub_download(SIGLIP, "model.safetensors"))
    for key in [key for key in source if ".q_proj." in key]:
        parts = [source.pop(key.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        source[key.replace("q_proj", "qkv")] = torch.cat(parts)
    for kind in ("weight", "bias"):
        query, *rest = source.pop(f"vision_model.head.attention.in_proj_{kind}").chunk(3)
        source |= {f"vision_model.head.q.{kind}": query.clone(), f"vision_model.head.kv.{kind}": torch.cat(rest)}
    weights = {}
    for key, value in source.items():
        for pattern, replacement in _RENAMES:
            key = re.sub(pattern, replacement, key)
        weights[key] = value[None] if key.endswith("pos_embed") else value.squeeze() if "logit" in key else value

    folder.mkdir(parents=True)
    save_file(weights, folder / "open_clip_model.safetensors")
    AutoTokenizer.from_pretrained(SIGLIP).save_pretrained(folder)
    architecture = open_clip.get_model_config("ViT-B-16-SigLIP")
    architecture["text_cfg"]["hf_tokenizer_name"] = SIGLIP
    pretrained = get_pretrained_cfg("ViT-B-16-SigLIP", "webli")
    preprocess = {key: pretrained[key] for key in ("mean", "std", "interpolation", "resize_mode")}
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": architecture, "preprocess_cfg": preprocess}))
    return folder


_RENAMES = [
    (r"^vision_model.embeddings.patch_embedding", "visual.trunk.patch_embed.proj"),
    (r"^vision_model.embeddings.position_embedding.weight", "visual.trunk.pos_embed"),
    (r"^vision_model.encoder.layers", "visual.trunk.blocks"),
    (r"^vision_model.post_layernorm", "visual.trunk.norm"),
    (r"^vision_model.head", "visual.trunk.attn_pool"),
    (r"attn_pool.probe", "attn_pool.latent"),
    (r"attn_pool.attention.out_proj", "attn_pool.proj"),
    (r"attn_pool.layernorm", "attn_pool.norm"),
    (r"self_attn", "attn"),
    (r"^(visual.*)out_proj", r"\1proj"),
    (r"^(visual.*)layer_norm", r"\1norm"),
    (r"^text_model.embeddings.token_embedding", "text.token_embedding"),
    (r"^text_model.embeddings.position_embedding.weight", "text.positional_embedding"),
    (r"^text_model.encoder.layers", "text.transformer.resblocks"),
    (r"^text_model.final_layer_norm", "text.ln_final"),
    (r"^text_model.head", "text.text_projection"),
    (r"^(text.*)layer_norm", r"\1ln_"),
    (r"^(text.*)qkv\.", r"\1in_proj_"),
    (r"^(text.*)fc1", r"\1c_fc"),
    (r"^(text.*)fc2", r"\1c_proj"),
]
