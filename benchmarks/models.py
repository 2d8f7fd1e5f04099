"""Models that tests and benchmarks build for themselves."""

import json
import re
import shutil
import string
from pathlib import Path

from visual_explica.core.settings import CLIP, CLIP_WEIGHTS

SIGLIP = "google/siglip-base-patch16-224"


def write_cheap_encoder(folder: Path, width: int = 768) -> Path:
    """A real CLIP with a few thousand random weights, whose vectors are as wide as a full model's."""
    import torch
    from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel, CLIPProcessor

    torch.manual_seed(0)
    tokenizer = letter_tokenizer()
    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = small | {"vocab_size": len(tokenizer), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    vision = small | {"image_size": 32, "patch_size": 8}
    CLIPModel(CLIPConfig(text_config=text, vision_config=vision, projection_dim=width)).save_pretrained(folder)
    images = CLIPImageProcessor(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})
    CLIPProcessor(images, tokenizer).save_pretrained(folder)
    return folder


def write_siglip_sized_encoder(folder: Path) -> Path:
    """SigLIP B/16 with random weights."""
    from transformers import SiglipConfig, SiglipImageProcessor, SiglipModel, SiglipProcessor

    SiglipModel(SiglipConfig()).save_pretrained(folder)
    SiglipProcessor(SiglipImageProcessor(), letter_tokenizer()).save_pretrained(folder)
    return folder


def write_paper_encoder(folder: Path) -> Path:
    """The `paper` preset's ViT-B/32 with OpenAI's weights, as an open_clip model folder."""
    import open_clip
    from safetensors.torch import save_file

    model = open_clip.create_model(CLIP, pretrained=CLIP_WEIGHTS)
    folder.mkdir(parents=True)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    preprocess = {key: model.visual.preprocess_cfg[key] for key in ("mean", "std", "interpolation", "resize_mode")}
    described = {"model_cfg": open_clip.get_model_config(CLIP), "preprocess_cfg": preprocess}
    (folder / "open_clip_config.json").write_text(json.dumps(described))
    return folder


def ssd_sized_pipeline():
    """SDXL's text encoders and VAE, and a UNet with SSD-1B's 1.3 billion weights, all random."""
    from diffusers import AutoencoderKL, EulerDiscreteScheduler, StableDiffusionXLPipeline, UNet2DConditionModel
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

    def text(width: int, layers: int) -> CLIPTextConfig:
        return CLIPTextConfig(
            hidden_size=width, intermediate_size=4 * width, num_hidden_layers=layers, num_attention_heads=width // 64,
            projection_dim=width, bos_token_id=0, pad_token_id=1, eos_token_id=2,
        )  # fmt: skip

    unet = UNet2DConditionModel(
        block_out_channels=(320, 640, 1280), sample_size=128, cross_attention_dim=2048, attention_head_dim=(5, 10, 20),
        down_block_types=("DownBlock2D", *["CrossAttnDownBlock2D"] * 2), mid_block_type="UNetMidBlock2D",
        up_block_types=(*["CrossAttnUpBlock2D"] * 2, "UpBlock2D"), transformer_layers_per_block=[1, [2, 2], [4, 4]],
        reverse_transformer_layers_per_block=[[4, 4, 10], [2, 1, 1], 1], use_linear_projection=True,
        addition_embed_type="text_time", addition_time_embed_dim=256, projection_class_embeddings_input_dim=2816,
    )  # fmt: skip
    vae = AutoencoderKL(
        block_out_channels=(128, 256, 512, 512), layers_per_block=2, sample_size=1024, scaling_factor=0.13025,
        down_block_types=("DownEncoderBlock2D",) * 4, up_block_types=("UpDecoderBlock2D",) * 4,
    )  # fmt: skip
    encoders, tokenizer = (
        (CLIPTextModel(text(768, 12)), CLIPTextModelWithProjection(text(1280, 32))),
        letter_tokenizer(),
    )
    return StableDiffusionXLPipeline(vae, *encoders, tokenizer, tokenizer, unet, EulerDiscreteScheduler())


def letter_tokenizer():
    from transformers import CLIPTokenizer

    letters = [*string.ascii_lowercase, *".,:"]
    words = ["<|startoftext|>", "<|pad|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    return CLIPTokenizer(vocab={word: number for number, word in enumerate(words)}, merges=[], model_max_length=77)


def write_open_clip_siglip(folder: Path) -> Path:
    """Google's real SigLIP weights, as an open_clip model folder."""
    import open_clip
    import torch
    from huggingface_hub import hf_hub_download
    from open_clip.pretrained import get_pretrained_cfg
    from safetensors.torch import load_file, save_file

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
    for name in ("spiece.model", "tokenizer_config.json", "special_tokens_map.json"):
        shutil.copy(hf_hub_download(SIGLIP, name), folder)
    architecture = open_clip.get_model_config("ViT-B-16-SigLIP")
    architecture["text_cfg"]["hf_tokenizer_name"] = str(folder)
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
