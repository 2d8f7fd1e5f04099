"""The environment of every process that the product starts."""

import gc
import os
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "ORT_DISABLE_TELEMETRY": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}

_DEFAULTS = {
    # Loading a model otherwise prints a page of notes that no user can act on.
    "TRANSFORMERS_VERBOSITY": "error",
    "DIFFUSERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    # By default torch's idle threads spin, and on a busy machine they keep the working ones from their cores.
    "OMP_WAIT_POLICY": "PASSIVE",
    # Creating Prefect's database takes 19 s on two cores, and its own limit is 20 s.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
}

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_garbage_less_often() -> None:
    """By default, importing Prefect or a model library spends a tenth of its time collecting nothing."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def prepare_environment() -> None:
    """Turns off the libraries' telemetry and their needless notes, for this process and those that it starts."""
    os.environ.update(_NO_TELEMETRY)
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    _bypass_proxy_for_loopback()


@contextmanager
def prepared_environment() -> Iterator[None]:
    """Prepares the environment, and afterwards puts all of it back as it was. This is for someone else's process."""
    before = dict(os.environ)
    prepare_environment()
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _bypass_proxy_for_loopback() -> None:
    """A proxy is another machine, and cannot reach the servers that we start."""
    proxies = urllib.request.getproxies_environment()
    if proxies.keys() - {"no"} and proxies.get("no") != "*":
        hosts = dict.fromkeys([*filter(None, proxies.get("no", "").split(",")), "127.0.0.1", "localhost", "::1"])
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(hosts)


def user_cache() -> Path:
    """Where downloads that all workspaces share are kept."""
    return Path(os.environ.get("VISUAL_EXPLICA_CACHE") or platformdirs.user_cache_path("visual-explica")).resolve()
