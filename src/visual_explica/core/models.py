"""What all pretrained models have in common: a device to run on, a name, and a download that can fail."""

import functools
import logging
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.files import digest, visible_files

log = logging.getLogger(__name__)

_HUB_SECONDS, _SILENT_SECONDS = 10, 300
# NVIDIA's, its Jetsons', AMD's, and that of Windows's Linux.
_GPU_DRIVERS = [Path("/dev", name) for name in ("nvidiactl", "nvmap", "kfd", "dxg")]
_SILENT_UNTIL: dict[str, float] = {}


def choose_device(setting: str) -> str:
    # torch takes seconds to load, and indexing in int8 needs it for nothing else.
    lacks_gpu = sys.platform == "linux" and "torch" not in sys.modules and not any(map(Path.exists, _GPU_DRIVERS))
    if setting == "cpu" or (setting == "auto" and lacks_gpu):
        return "cpu"
    import torch

    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if setting == "auto":
        device = next(device for device, present in available.items() if present)
        if device == "cpu" and _GPU_DRIVERS[0].exists() and "CUDA_VISIBLE_DEVICES" not in os.environ:
            _warn_of_unusable_gpu(torch.__version__, torch.version.cuda)
        return device
    if not available[setting]:
        raise InputError(f"This machine has no {setting} device. Use the device setting 'auto'.")
    return setting


@functools.cache
def _warn_of_unusable_gpu(torch_version: str, cuda_version: str | None) -> None:
    need = f"needs a driver for CUDA {cuda_version}" if cuda_version else "was built without CUDA"
    log.warning(
        "This machine has an NVIDIA GPU that cannot be used, so models run on the CPU. torch %s %s. "
        "Update the driver, or install a torch that fits it.",
        torch_version,
        need,
    )


def is_out_of_memory(error: str) -> bool:
    """Returns whether this is torch's error for a GPU or for the CPU."""
    return any(words in error.casefold() for words in ("out of memory", "can't allocate memory", "memoryerror"))


def public_name(model: str) -> str:
    """A model's name without the folders of this machine."""
    return Path(model).name if Path(model).is_absolute() else model


def model_name(model: str) -> str:
    """Like `public_name`, but also for a path behind a provider's prefix, as in vllm//home/me/model."""
    return Path(model).name if "//" in model else public_name(model)


def content_revision(model: str, cache: Cache) -> str | None:
    """A hash of a model that is a local file or folder; None for a model that goes by name."""
    path = Path(model)
    if not path.is_absolute():
        return None
    if not path.exists():
        raise InputError(f"There is no model at {path}.")
    files = [path] if path.is_file() else sorted(visible_files(path))
    return digest(*map(cache.file_sha256, files))


def hub_revision(model: str, filename: str) -> str:
    """The commit that a Hugging Face model is at."""
    from huggingface_hub import hf_hub_download

    with loading(model):
        return Path(hf_hub_download(model, filename)).parent.name


@contextmanager
def loading(model: str) -> Iterator[None]:
    """Uses the cache alone if the hub is out of reach, and explains the libraries' many kinds of error."""
    from huggingface_hub import constants
    from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError, RepositoryNotFoundError
    from huggingface_hub.utils.tqdm import enable_progress_bars
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()  # Its bars for loading weights would tear through ours.
    with warnings.catch_warnings(action="ignore"):
        enable_progress_bars()  # The call above also hides downloads, which are worth seeing.
    is_cut_off = not Path(model).is_absolute() and not constants.HF_HUB_OFFLINE and not _hub_answers(constants.ENDPOINT)
    try:
        constants.HF_HUB_OFFLINE |= is_cut_off
        yield
    except (HFValidationError, RemoteEntryNotFoundError, RepositoryNotFoundError) as error:
        raise InputError(f"{model!r} is neither a folder nor a model that Hugging Face lets you download.") from error
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        if is_out_of_memory(repr(error)):
            raise InputError(f"Memory ran out while loading {public_name(model)}. Name a smaller model.") from error
        if Path(model).is_absolute():
            raise InputError(f"Could not load the model at {model}: {cause}") from error
        cause = f"it is not in the cache, and {constants.ENDPOINT} does not answer." if is_cut_off else cause
        raise ServiceError(
            f"Could not load the model {model!r}: {cause}\nCheck its name and the network, or give a local folder."
        ) from error
    finally:
        constants.HF_HUB_OFFLINE &= not is_cut_off


def _hub_answers(endpoint: str) -> bool:
    """The libraries would retry each of a model's files for minutes before they look in their cache."""
    import httpx

    if time.monotonic() < _SILENT_UNTIL.get(endpoint, 0):
        return False
    with suppress(httpx.HTTPError):
        if (status := httpx.head(endpoint, timeout=_HUB_SECONDS).status_code) < 500 and status not in (407, 429):
            return True
    _SILENT_UNTIL[endpoint] = time.monotonic() + _SILENT_SECONDS
    log.warning("%s does not answer, so models come from the cache alone.", endpoint)
    return False
