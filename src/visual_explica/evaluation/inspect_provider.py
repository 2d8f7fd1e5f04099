"""The Inspect model provider `transformers`, which exists because Inspect's own `hf` refuses pictures."""

import base64
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anyio
from inspect_ai.model import ChatMessage, ContentImage, GenerateConfig, ModelAPI, ModelOutput, modelapi
from PIL import Image

from visual_explica.core.files import digest
from visual_explica.pictures.decoder import decode

PROVIDER = "transformers"

_DEFAULT_MAX_TOKENS = 256


@modelapi(name=PROVIDER)
class TransformersProvider(ModelAPI):
    """Answers Inspect's requests with a `LocalModel`.

    With `likelihood`, the reply is the likeliest option, and its metadata has every option's log-likelihood. A question
    without options is still answered by generating text.
    """

    def __init__(
        self,
        model_name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        config: GenerateConfig | None = None,
        *,
        likelihood: bool = False,
        device: str = "auto",
        dtype: str = "auto",
        image_splitting: bool | None = None,
    ) -> None:
        from visual_explica.evaluation.local_model import LocalModel

        super().__init__(model_name, base_url, api_key, [], config or GenerateConfig())
        self._model = LocalModel(model_name, device, dtype, image_splitting=image_splitting)
        self._snapshot = self._model.snapshot()
        self._likelihood = likelihood
        self._lock = threading.Lock()

    def max_connections(self) -> int:
        """Returns 1, since the model answers one question at a time."""
        return 1

    async def generate(
        self, input: list[ChatMessage], tools: Any, tool_choice: Any, config: GenerateConfig
    ) -> ModelOutput:
        """Answers the last message, in a worker thread. Earlier messages and tools are ignored."""
        return await anyio.to_thread.run_sync(self._answer, input[-1], config)

    def _answer(self, message: ChatMessage, config: GenerateConfig) -> ModelOutput:
        sources = [part.image for part in message.content if isinstance(part, ContentImage)]
        images = [decode(_picture_bytes(source)) for source in sources]
        options = (message.metadata or {}).get("options")
        with self._lock:
            if self._likelihood and options:
                return self._likeliest_option(images, message.text, options)
            return self._generated_reply(images, message.text, config)

    def _generated_reply(self, images: Sequence[Image.Image], prompt: str, config: GenerateConfig) -> ModelOutput:
        text, is_cut_off = self._model.reply(
            images,
            prompt,
            temperature=config.temperature or 0,
            max_tokens=config.max_tokens or _DEFAULT_MAX_TOKENS,
            seed=int(digest(config.seed, prompt, config.temperature)[:8], 16),
        )
        return ModelOutput.from_content(self._snapshot, text, "max_tokens" if is_cut_off else "stop")

    def _likeliest_option(self, images: Sequence[Image.Image], prompt: str, options: Sequence[str]) -> ModelOutput:
        scores = self._model.log_likelihoods(images, prompt, options)
        likeliest = max(scores, key=lambda option: scores[option])
        output = ModelOutput.from_content(self._snapshot, f"Answer: {likeliest}")
        return output.model_copy(update={"metadata": {"log_likelihoods": scores}})


def _picture_bytes(source: str) -> bytes:
    """Reads a picture that Inspect gives as a data URL or as a path."""
    if source.startswith("data:"):
        return base64.b64decode(source.partition(",")[2])
    return Path(source).read_bytes()
