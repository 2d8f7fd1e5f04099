"""A language model without vision, run in this process with transformers."""

import torch

from visual_explica.core.models import choose_device, loading


def takes_pictures(name: str) -> bool:
    """Says whether a model is a vision-language model, without loading its weights."""
    from transformers import AutoConfig

    with loading(name):
        return hasattr(AutoConfig.from_pretrained(name), "vision_config")


class LocalTextModel:
    def __init__(self, name: str) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        device = choose_device("auto")
        dtype = torch.float32 if device == "cpu" else "auto"
        with loading(name):
            self._model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(device).eval()
            self._tokenizer = AutoTokenizer.from_pretrained(name)

    @torch.inference_mode()
    def reply(self, prompt: str, max_tokens: int) -> str:
        """Returns the likeliest reply. A model that can think first is asked not to."""
        inputs = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            enable_thinking=False,
            return_tensors="pt",
            return_dict=True,
        ).to(self._model.device)
        sequences = self._model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        return str(self._tokenizer.decode(sequences[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
