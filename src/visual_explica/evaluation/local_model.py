"""A vision-language model run in this process with transformers."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image

from visual_explica.core.models import choose_device, loading

_ANSWER = "Answer:"
_THINK = "<think>"


class LocalModel:
    def __init__(self, name: str, device: str = "auto") -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        self._device = choose_device(device)
        dtype = torch.float32 if self._device == "cpu" else "auto"
        with loading(name):
            self._model = AutoModelForImageTextToText.from_pretrained(name, dtype=dtype).to(self._device).eval()
            self._processor = AutoProcessor.from_pretrained(name)
        # SmolVLM would cut each picture into as many as 17 tiles, which takes minutes on a CPU.
        if hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False

    @torch.inference_mode()
    def reply(
        self, images: Sequence[Image.Image], prompt: str, temperature: float, max_tokens: int, seed: int
    ) -> tuple[str, bool]:
        """The text, and whether it ran into the limit."""
        chat = self._chat(images, prompt)
        inputs = self._inputs(images, chat)
        torch.manual_seed(seed)
        sampling = {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}
        tokens = self._model.generate(**inputs, max_new_tokens=max_tokens, **sampling)[
            0, inputs["input_ids"].shape[1] :
        ]
        ends = torch.tensor(self._model.generation_config.eos_token_id or [], device=tokens.device)
        # The template of a thinking model opens the thought, which must not pass for an answer if it is cut off.
        opened = _THINK if chat.rstrip().endswith(_THINK) else ""
        text = opened + str(self._processor.decode(tokens, skip_special_tokens=True)).strip()
        return text, len(tokens) == max_tokens and not bool((tokens[-1] == ends).any())

    @torch.inference_mode()
    def log_likelihoods(self, images: Sequence[Image.Image], prompt: str, options: Sequence[str]) -> dict[str, float]:
        """Of each option as the word after "Answer:", with the pictures and the prompt read only once."""
        chat = self._chat(images, prompt)
        chat += "\n</think>\n\n" if chat.rstrip().endswith(_THINK) else "" if chat[-1].isspace() else " "
        inputs = self._inputs(images, chat + _ANSWER)
        start = self._model(**inputs, use_cache=True)
        tokenizer = self._processor.tokenizer
        skipped = len(tokenizer.encode(_ANSWER, add_special_tokens=False))
        spelled = {
            option: tokenizer.encode(f"{_ANSWER} {option}", add_special_tokens=False)[skipped:] for option in options
        }
        scores = {}
        for option, tokens in spelled.items():
            following = torch.tensor([tokens], device=self._device)
            rest = self._continue(inputs, start.cache, following)
            log_odds = torch.cat([start.logits[0, -1:], rest]).float().log_softmax(dim=-1)
            # "1" begins "10", and must not be credited with it.
            longer = {
                other[len(tokens)] for other in spelled.values() if other[: len(tokens)] == tokens and other != tokens
            }
            ends_here = torch.log1p(-log_odds[-1, list(longer)].exp().sum())
            scores[option] = float(log_odds[range(len(tokens)), tokens].sum() + ends_here)
        return scores

    def _continue(self, inputs: Any, cache: Any, tokens: torch.Tensor) -> Any:
        """The logits after each token. Llama's text sees only the pictures and tiles that its mask lets it."""
        mask = inputs.get("cross_attention_mask")
        seen = {} if mask is None else {"cross_attention_mask": mask[:, -1:].expand(-1, tokens.shape[1], -1, -1)}
        return self._model(input_ids=tokens, cache=copy.deepcopy(cache), **seen).logits[0]

    def _chat(self, images: Sequence[Image.Image], prompt: str) -> str:
        content = [*({"type": "image"} for _ in images), {"type": "text", "text": prompt}]
        return str(
            self._processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        )

    def _inputs(self, images: Sequence[Image.Image], text: str) -> Any:
        """Some chat templates write the first token themselves, and others leave it to the tokenizer."""
        if hasattr(self._model.base_model, "rope_deltas"):  # Qwen keeps the last picture's offset, also for plain text.
            self._model.base_model.rope_deltas = None
        first = self._processor.tokenizer.bos_token
        inputs = self._processor(
            text=[text],
            images=[list(images)] if images else None,
            add_special_tokens=not (first and text.startswith(first)),
            return_tensors="pt",
        )
        return inputs.to(self._device, self._model.dtype)
