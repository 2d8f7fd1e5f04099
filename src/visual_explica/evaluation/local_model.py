"""A vision-language model run in this process with transformers."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.core.models import choose_device, hub_revision, is_out_of_memory, loading, public_name
from visual_explica.evaluation.local_options import OUT_OF_MEMORY, SPREAD

_ANSWER = "Answer:"
_THINK = "<think>"


@dataclass(frozen=True)
class Habits:
    """What a model does if it is left to its own settings. `LocalModel` prevents the first two.

    `splits_images` is None if its processor has no switch for that.
    """

    crops: bool
    ignores_temperature: bool
    splits_images: bool | None = None


def read_habits(name: str) -> Habits:
    """Reads a model's settings, without loading its weights."""
    from transformers import AutoProcessor, GenerationConfig

    with loading(name):
        processor = AutoProcessor.from_pretrained(name).image_processor
        try:
            sampling = GenerationConfig.from_pretrained(name)
        except OSError:  # A model need not have such a file.
            sampling = GenerationConfig()
    # Qwen2-VL has top_k=1 and top_p=0.001, either of which leaves only the likeliest token.
    return Habits(
        crops=_crops(processor),
        ignores_temperature=sampling.top_k == 1 or (sampling.top_p or 1) < 0.1,
        splits_images=getattr(processor, "do_image_splitting", None),
    )


class LocalModel:
    """Loads a vision-language model by its name or folder, and has it write replies or score options."""

    def __init__(
        self, name: str, device: str = "auto", dtype: str = "auto", *, image_splitting: bool | None = None
    ) -> None:
        """The options are as in `LocalOptions`."""
        from transformers import AutoModelForImageTextToText, AutoProcessor

        chosen = choose_device("auto" if device == SPREAD else device)
        if dtype == "auto" and chosen == "cpu":
            dtype = "float32"
        try:
            with loading(name):
                device_map = "auto" if device == SPREAD else chosen
                self._model = AutoModelForImageTextToText.from_pretrained(
                    name, dtype=dtype, device_map=device_map
                ).eval()
                self._processor = AutoProcessor.from_pretrained(name)
        except ExplainedError as error:
            if is_out_of_memory(repr(error.__cause__)):
                raise InputError(f"Loading {name} {OUT_OF_MEMORY}") from error
            raise
        self._device = self._model.device
        has_switch = hasattr(self._processor.image_processor, "do_image_splitting")
        if has_switch and image_splitting is not None:
            self._processor.image_processor.do_image_splitting = image_splitting
        elif image_splitting:
            raise InputError(f"{name} has no switch for image splitting, so leave out --image-splitting.")
        self._name = name

    def snapshot(self) -> str:
        """Returns the model's name, with its commit if it is from the hub, and the type of its weights."""
        commit = "" if Path(self._name).is_dir() else f"@{hub_revision(self._name, 'config.json')[:12]}"
        return f"{public_name(self._name)}{commit} in {str(self._model.dtype).removeprefix('torch.')}"

    @torch.inference_mode()
    def reply(
        self, images: Sequence[Image.Image], prompt: str, temperature: float, max_tokens: int, seed: int
    ) -> tuple[str, bool]:
        """Returns the model's reply, and whether `max_tokens` cut it off."""
        chat = self._chat(images, prompt)
        inputs = self._inputs(images, chat)
        torch.manual_seed(seed)
        sampling: dict[str, Any] = {"do_sample": False}
        if temperature:
            # A model's own top_k or top_p could leave the temperature nothing to act on.
            sampling = {"do_sample": True, "temperature": temperature, "top_k": 0, "top_p": 1.0}
        sequences = self._model.generate(**inputs, max_new_tokens=max_tokens, **sampling)
        prompt_length = inputs["input_ids"].shape[1]
        tokens = sequences[0, prompt_length:]

        text = str(self._processor.decode(tokens, skip_special_tokens=True)).strip()
        if _opens_thought(chat):
            # The tag is put back, so that a thought that is cut off does not pass for an answer.
            text = _THINK + text
        end_tokens = torch.tensor(self._model.generation_config.eos_token_id or [], device=tokens.device)
        is_cut_off = len(tokens) == max_tokens and not bool((tokens[-1] == end_tokens).any())
        return text, is_cut_off

    @torch.inference_mode()
    def log_likelihoods(self, images: Sequence[Image.Image], prompt: str, options: Sequence[str]) -> dict[str, float]:
        """Returns the log-likelihood of each option as the word after "Answer:".

        The pictures and the prompt go through the model only once.
        """
        chat = self._chat(images, prompt)
        if _opens_thought(chat):
            chat += "\n</think>\n\n"
        elif not chat[-1].isspace():
            chat += " "
        inputs = self._inputs(images, chat + _ANSWER)
        prompt_output = self._model(**inputs, use_cache=True)

        tokens_by_option = {option: self._option_tokens(option) for option in options}
        scores = {}
        for option, tokens in tokens_by_option.items():
            option_logits = self._logits_after(inputs, prompt_output.cache, tokens)
            # Row i predicts the option's token i, and the last row predicts what follows the option.
            log_probs = torch.cat([prompt_output.logits[0, -1:], option_logits]).float().log_softmax(dim=-1)
            log_prob_of_tokens = log_probs[range(len(tokens)), tokens].sum()
            # "1" is the start of "10", and must not be credited with its probability.
            continuations = _continuations(tokens, tokens_by_option.values())
            log_prob_of_ending = torch.log1p(-log_probs[-1, continuations].exp().sum())
            scores[option] = float(log_prob_of_tokens + log_prob_of_ending)
        return scores

    def _option_tokens(self, option: str) -> list[int]:
        """Returns the tokens that spell the option when it follows "Answer:"."""
        tokenizer = self._processor.tokenizer
        marker_length = len(tokenizer.encode(_ANSWER, add_special_tokens=False))
        tokens: list[int] = tokenizer.encode(f"{_ANSWER} {option}", add_special_tokens=False)
        return tokens[marker_length:]

    def _logits_after(self, inputs: Any, cache: Any, tokens: list[int]) -> Any:
        """Returns the logits after each of the tokens, which continue the prompt in `cache`."""
        mask_argument = {}
        mask = inputs.get("cross_attention_mask")
        if mask is not None:
            # Llama's text sees only the pictures and tiles that this mask allows. New tokens see what the last one saw.
            mask_argument["cross_attention_mask"] = mask[:, -1:].expand(-1, len(tokens), -1, -1)
        input_ids = torch.tensor([tokens], device=self._device)
        return self._model(input_ids=input_ids, cache=copy.deepcopy(cache), **mask_argument).logits[0]

    def _chat(self, images: Sequence[Image.Image], prompt: str) -> str:
        """Returns the prompt in the model's chat template, up to where its reply starts."""
        content = [{"type": "image"} for _ in images]
        content.append({"type": "text", "text": prompt})
        messages = [{"role": "user", "content": content}]
        return str(self._processor.apply_chat_template(messages, add_generation_prompt=True))

    def _inputs(self, images: Sequence[Image.Image], text: str) -> Any:
        """Returns the tensors for a new prompt, on the model's device."""
        # Qwen keeps the position offset of the last picture that it saw, and would apply it even to plain text.
        if hasattr(self._model.base_model, "rope_deltas"):
            self._model.base_model.rope_deltas = None
        # Some chat templates write the first token themselves, and others leave it to the tokenizer.
        bos_token = self._processor.tokenizer.bos_token
        has_bos_token = bos_token and text.startswith(bos_token)
        inputs = self._processor(
            text=[text],
            images=[[_padded(image, self._processor.image_processor) for image in images]] if images else None,
            add_special_tokens=not has_bos_token,
            return_tensors="pt",
        )
        return inputs.to(self._device, self._model.dtype)


def _crops(processor: Any) -> bool:
    """Returns whether it keeps only a picture's centre, as LLaVA-1.5 does. LLaVA-NeXT's tiles cover all of it."""
    return bool(getattr(processor, "do_center_crop", False) and not getattr(processor, "image_grid_pinpoints", None))


def _padded(image: Image.Image, processor: Any) -> Image.Image:
    """Adds a white margin so wide that the processor's crop takes nothing of the picture itself."""
    if not _crops(processor):
        return image
    crop = processor.crop_size
    shortest_edge = processor.size.get("shortest_edge")
    # The processor first resizes the picture to this, and then crops it.
    width = shortest_edge or processor.size["width"]
    height = shortest_edge or processor.size["height"]
    padded_width = math.ceil(image.width * max(1, width / crop["width"]))
    padded_height = math.ceil(image.height * max(1, height / crop["height"]))
    if shortest_edge:
        padded_width = padded_height = max(padded_width, padded_height)
    canvas = Image.new("RGB", (padded_width, padded_height), "white")
    canvas.paste(image, ((padded_width - image.width) // 2, (padded_height - image.height) // 2))
    return canvas


def _opens_thought(chat: str) -> bool:
    """Returns whether the chat template has opened a thought, as that of a thinking model does."""
    return chat.rstrip().endswith(_THINK)


def _continuations(tokens: list[int], all_options: Iterable[list[int]]) -> list[int]:
    """Returns the next token of each longer option that starts with these tokens."""
    length = len(tokens)
    next_tokens = {other[length] for other in all_options if len(other) > length and other[:length] == tokens}
    return list(next_tokens)
