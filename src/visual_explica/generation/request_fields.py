"""The fields of a request for a picture, as each kind of server wants them."""

import json
import re
from collections.abc import Collection
from typing import Any

from visual_explica.core.errors import InputError
from visual_explica.core.settings import GenerationConfig

# These models refuse every field that OpenAI does not document, and so take no seed.
OPENAIS_MODELS = re.compile(r"(^|/)(gpt-image|chatgpt-image|dall-e)")
# Servers read a seed as a signed 32-bit number.
SEED_LIMIT = 2**31
# The fields that a server may refuse, with the settings that they come from.
OPTIONAL_FIELDS = {
    "response_format": None,
    "input_fidelity": None,
    "seed": None,
    "num_inference_steps": "generation.steps",
    "step": "generation.steps",
    "guidance_scale": "generation.guidance",
    "negative_prompt": "generation.negative_prompt",
}

# stable-diffusion.cpp lists its model as sd-cpp-local.
_SD_CPP_MODEL = re.compile(r"(sd|stable-diffusion)\W?cpp", re.IGNORECASE)


def request_fields(
    config: GenerationConfig, prompt: str, seed: int, *, is_edit: bool, refused: Collection[str]
) -> tuple[dict[str, Any], int | None]:
    """Returns a request's fields, other than those that the server has `refused`, and the seed if they carry it."""
    # LocalAI takes what follows a vertical bar for a negative prompt, and stable-diffusion.cpp obeys tags.
    fields: dict[str, Any] = {"model": config.model, "prompt": _plain(prompt), "n": 1}
    fields["size"] = f"{config.size}x{config.size}"
    # Our defaults suit SSD-1B, so the server's own are left alone unless the user has set others.
    changed = config.model_dump(include={"steps", "guidance", "negative_prompt"}, exclude_defaults=True)
    seed %= SEED_LIMIT
    server = _server_of(config)

    if server == "stable-diffusion.cpp":
        fields["prompt"] += f" <sd_cpp_extra_args>{json.dumps(_sd_cpp_arguments(seed, changed))}</sd_cpp_extra_args>"
        return fields, seed
    optional: dict[str, Any] = {"response_format": "b64_json", "seed": seed}
    if server == "localai":
        if "guidance" in changed:
            raise InputError(
                "LocalAI takes no guidance in a request. Unset generation.guidance, and set its cfg_scale."
            )
        if "negative_prompt" in changed:
            fields["prompt"] += f"|{_plain(changed['negative_prompt'])}"
        optional["step"] = changed.get("steps")
    elif OPENAIS_MODELS.search(config.model):
        # A high fidelity keeps faces as they are in the parent.
        takes_fidelity = is_edit and "gpt-image-1" in config.model and "mini" not in config.model
        optional = {"input_fidelity": "high" if takes_fidelity else None}
    else:
        optional["num_inference_steps"] = changed.get("steps")
        optional["guidance_scale"] = changed.get("guidance")
        optional["negative_prompt"] = changed.get("negative_prompt")
    fields |= {name: value for name, value in optional.items() if value is not None and name not in refused}
    return fields, fields.get("seed")


def _server_of(config: GenerationConfig) -> str:
    if config.server == "auto" and _SD_CPP_MODEL.search(config.model):
        return "stable-diffusion.cpp"
    return config.server


def _sd_cpp_arguments(seed: int, changed: dict[str, Any]) -> dict[str, Any]:
    arguments: dict[str, Any] = {"seed": seed}
    if "negative_prompt" in changed:
        arguments["negative_prompt"] = _plain(changed["negative_prompt"])
    if "steps" in changed:
        arguments.setdefault("sample_params", {})["sample_steps"] = changed["steps"]
    if "guidance" in changed:
        arguments.setdefault("sample_params", {})["guidance"] = {"txt_cfg": changed["guidance"]}
    return arguments


def _plain(text: str) -> str:
    return re.sub("[|<>]", " ", text)
