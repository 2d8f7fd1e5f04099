"""Keeps loaded models from one run to the next, in a process that asks for that.

A kept model holds nothing of a workspace, so it changes only how long a run takes. A service's waits are kept so too.
"""

import threading
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

T = TypeVar("T")

# Loading one model may load another.
_lock = threading.RLock()
_models: dict[Hashable, object] | None = None
_settings: object = None


def keep_models(settings: object) -> None:
    """Has this process keep its models from now on. It drops those that it has if `settings` differ from last time."""
    global _models, _settings
    with _lock:
        if _models is None or settings != _settings:
            _models = {}
        _settings = settings


def kept_model(key: Hashable, load: Callable[[], T]) -> T:
    """Returns the model that is kept under `key`, or else loads it. The key must hold all that `load` depends on."""
    if _models is None:
        return load()
    with _lock:
        if key not in _models:
            _models[key] = load()
        return cast(T, _models[key])
