"""The Inspect model provider `transformers`, since Inspect's own `hf` refuses pictures."""

import base64
import threading
from pathlib import Path
from typing import Any

import anyio
from inspect_ai.model import ChatMessage, ContentImage, GenerateConfig, ModelAPI, ModelOutput, modelapi

from visual_explica.core.files import digest
from visual_explica.pictures.decoder import decode

PROVIDER = "transformers"

_MAX_TOKENS = 256


@modelapi(name=PROVIDER)
class TransformersProvider(ModelAPI):
    """With `likelihood`, the reply is the likeliest option, followed by every option's log-likelihood as metadata.

    A question without options is answered in the usual way.
    """

    def __init__(
        self,
        model_name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        config: GenerateConfig | None = None,
        likelihood: bool = False,
        device: str = "auto",
    ) -> None:
        from visual_explica.evaluation.local_model import LocalModel

        super().__init__(model_name, base_url, api_key, [], config or GenerateConfig())
        self._model = LocalModel(model_name, device)
        self._likelihood = likelihood
        self._lock = threading.Lock()

    def max_connections(self) -> int:
        return 1

    async def generate(
        self, input: list[ChatMessage], tools: Any, tool_choice: Any, config: GenerateConfig
    ) -> ModelOutput:
        return await anyio.to_thread.run_sync(self._answer, input[-1], config)

    def _answer(self, message: ChatMessage, config: GenerateConfig) -> ModelOutput:
        sources = [part.image for part in message.content if isinstance(part, ContentImage)]
        images = [decode(_read(source)) for source in sources]
        options = (message.metadata or {}).get("options")
        with self._lock:
            if not self._likelihood or not options:
                seed = int(digest(config.seed, message.text, config.temperature)[:8], 16)
                text, is_cut_off = self._model.reply(
                    images, message.text, config.temperature or 0, config.max_tokens or _MAX_TOKENS, seed
                )
                return ModelOutput.from_content(self.model_name, text, "max_tokens" if is_cut_off else "stop")
            scores = self._model.log_likelihoods(images, message.text, options)
        output = ModelOutput.from_content(self.model_name, f"Answer: {max(scores, key=scores.__getitem__)}")
        return output.model_copy(update={"metadata": {"log_likelihoods": scores}})


def _read(source: str) -> bytes:
    return base64.b64decode(source.partition(",")[2]) if source.startswith("data:") else Path(source).read_bytes()
