"""Three families of vision-language model, tiny and with random weights, against one plain forward pass."""

import string

import pytest
import torch
import transformers as hf
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import visual_explica
from tests.support.pictures import photo
from visual_explica.core.errors import InputError
from visual_explica.evaluation.local_model import Habits, LocalModel, read_habits

TEXT = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
}
TEXT |= {"vocab_size": 128, "initializer_range": 0.5, "pad_token_id": 2, "bos_token_id": 0, "eos_token_id": 1}
IMAGE = 3


def tokenizer(image, adds_first):
    special = ["<s>", "</s>", "<pad>", image, "<|vision_start|>", "<|vision_end|>", "<|video_pad|>"]
    letters = Tokenizer(models.WordLevel({t: n for n, t in enumerate([*special, *string.printable])}, "<pad>"))
    letters.pre_tokenizer, letters.decoder = pre_tokenizers.Split("", "isolated"), decoders.Fuse()
    if adds_first:
        letters.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    first = {"bos_token": "<s>"} if adds_first else {}
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=letters, eos_token="</s>", pad_token="<pad>", extra_special_tokens=special[3:], **first
    )


def template(start, image):
    parts = "{% for p in messages[0].content %}{{ '" + image + "' if p.type == 'image' else p.text }}{% endfor %}"
    return f"{start}USER: {parts} ASSISTANT:"


def llava():
    """Its template leaves the first token to the tokenizer."""
    vision = hf.CLIPVisionConfig(
        hidden_size=16, intermediate_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=32, patch_size=16
    )
    config = hf.LlavaConfig(vision_config=vision, text_config=hf.LlamaConfig(**TEXT), image_token_index=IMAGE)
    images = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})
    options = {"patch_size": 16, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    return hf.LlavaForConditionalGeneration(config), hf.LlavaProcessor(
        images, tokenizer("<image>", True), chat_template=template("", "<image>"), **options
    )


def llama():
    """Its gates start shut, which would hide the pictures, and so any fault in their mask."""
    vision = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_global_layers": 1,
        "attention_heads": 2,
    }
    vision |= {
        "image_size": 32,
        "patch_size": 16,
        "intermediate_layers_indices": [0],
        "vision_output_dim": 32,
        "initializer_range": 0.5,
    }
    config = hf.MllamaConfig(
        vision_config=vision, text_config=TEXT | {"cross_attention_layers": [1]}, image_token_index=IMAGE
    )
    model = hf.MllamaForConditionalGeneration(config)
    for name, weight in model.named_parameters():
        if name.endswith("gate"):
            weight.data.fill_(1)
    images = hf.MllamaImageProcessor(size={"height": 32, "width": 32})
    return model, hf.MllamaProcessor(images, tokenizer("<|image|>", True), chat_template=template("<s>", "<|image|>"))


def qwen():
    vision = {
        "depth": 1,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_heads": 2,
        "out_hidden_size": 32,
        "fullatt_block_indexes": [0],
    }
    text = TEXT | {"rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}}
    marks = {"image_token_id": IMAGE, "vision_start_token_id": 4, "vision_end_token_id": 5, "video_token_id": 6}
    model = hf.Qwen2_5_VLForConditionalGeneration(hf.Qwen2_5_VLConfig(vision_config=vision, text_config=text, **marks))
    images, chat = (
        hf.Qwen2VLImageProcessor(min_pixels=56 * 56, max_pixels=112 * 112),
        template("", "<|vision_start|><|image_pad|><|vision_end|>"),
    )
    return model, hf.Qwen2_5_VLProcessor(
        images, tokenizer("<|image_pad|>", False), hf.Qwen2VLVideoProcessor(), chat_template=chat
    )


@pytest.mark.parametrize("family", [llava, llama, qwen])
@torch.inference_mode()
@pytest.mark.slow
def test_replies_and_likelihoods_are_those_of_a_plain_pass(family, tmp_path):
    torch.manual_seed(0)
    plain, processor = family()
    for part in (plain.eval(), processor):
        part.save_pretrained(tmp_path)
    model = LocalModel(str(tmp_path), "cpu")
    for images in (
        [photo("chelsea").resize((32 if family is llava else 64, 32)), photo("coffee").resize((32, 32))],
        [],
    ):
        content = [*({"type": "image", "image": each} for each in images), {"type": "text", "text": "Which?"}]
        chat = [{"role": "user", "content": content}]
        inputs = processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
        assert (
            model._inputs(images, model._chat(images, "Which?"))["input_ids"].tolist() == inputs["input_ids"].tolist()
        )
        first = processor.decode(plain(**inputs).logits[0, -1].argmax(), skip_special_tokens=True)
        assert model.reply(images, "Which?", 0, 1, seed=0)[0] == first.strip()

        for option, found in model.log_likelihoods(images, "Which?", ["left", "right"]).items():
            whole, count = model._inputs(images, f"{model._chat(images, 'Which?')} Answer: {option}"), len(option) + 1
            log_odds = plain(**whole).logits[0, -count - 1 : -1].log_softmax(dim=-1)
            assert found == pytest.approx(float(log_odds[range(count), whole["input_ids"][0, -count:]].sum()), abs=1e-3)


def saved(family, folder):
    torch.manual_seed(0)
    for part in family():
        part.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("resized_to", [32, 40])
def test_a_model_that_crops_to_the_centre_still_sees_every_corner(tmp_path, resized_to):
    model = LocalModel(saved(llava, tmp_path), "cpu")
    model._processor.image_processor.size = {"shortest_edge": resized_to}
    plain = Image.new("RGB", (1040, 512), "gray")

    def seen(image):
        return model._inputs([image], model._chat([image], "Which?"))["pixel_values"]

    for x, y in [(0, 0), (1000, 0), (0, 472), (1000, 472)]:
        marked = plain.copy()
        marked.paste("red", (x, y, x + 40, y + 40))
        assert (seen(marked) - seen(plain)).abs().max() > 0.2
    assert read_habits(str(tmp_path)) == Habits(crops=True, ignores_temperature=False)


def test_a_temperature_acts_although_the_models_own_top_k_is_one(tmp_path):
    folder = saved(qwen, tmp_path)
    hf.GenerationConfig(do_sample=True, top_k=1, top_p=0.001, eos_token_id=1).save_pretrained(folder)
    model = LocalModel(folder, "cpu")
    assert len({model.reply([], "Which?", 1.0, 8, seed=seed)[0] for seed in range(4)}) > 1
    assert read_habits(folder) == Habits(crops=False, ignores_temperature=True)


def test_a_dtype_makes_a_run_of_its_own_and_running_out_of_memory_says_so(release, tmp_path, monkeypatch):
    options = {"model": f"transformers/{saved(llava, tmp_path / 'tiny')}", "task": "direction", "out": tmp_path / "out"}
    visual_explica.evaluate(release, **options, limit=1, likelihood=True, dtype="bfloat16", device="spread")
    [methods] = tmp_path.glob("out/*/methods.txt")
    assert "ran locally as tiny in bfloat16." in methods.read_text()
    assert visual_explica.evaluate(release, **options, limit=1, likelihood=True, dry_run=True).requests == 1
    with pytest.raises(InputError, match="no switch for image splitting"):
        visual_explica.evaluate(release, **options, image_splitting=True)

    monkeypatch.setattr(LocalModel, "_inputs", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(InputError, match="ran out of memory"):
        visual_explica.evaluate(release, **options)
