"""Builds a benchmark of causal and temporal reasoning for vision-language models.

The stable interfaces are the command line, the Prefect deployment, the Inspect tasks, the file formats and the names
in `__all__`. Every submodule is internal.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from visual_explica.core.errors import DamagedReleaseError, ExplainedError, InputError, ServiceError

if TYPE_CHECKING:
    import datasets

    from visual_explica.api import (
        BuildStatus,
        Estimate,
        Publication,
        Results,
        Scores,
        Submission,
        Verification,
        build,
        evaluate,
        publish,
        results,
        score,
        status,
        verify,
    )

__all__ = [
    "BuildStatus",
    "DamagedReleaseError",
    "Estimate",
    "ExplainedError",
    "InputError",
    "Publication",
    "Results",
    "Scores",
    "ServiceError",
    "Submission",
    "Verification",
    "build",
    "evaluate",
    "load",
    "publish",
    "results",
    "score",
    "status",
    "verify",
]


def load(path_or_url: str | os.PathLike[str], config: str = "default", split: str = "test") -> "datasets.Dataset":
    """Opens a release, with its pictures decoded.

    Args:
        path_or_url: Its folder, or an address such as `s3://bucket/1.0.0` or `hf://datasets/owner/name@v1.0.0`.
        config: Of an explica release, "default" has a row for each item, and "shortcut" one for each item and
            grayscale condition. A chronology release has one for each task, such as "era". So does an edition with
            hidden answers, whose "default" has the questions of all tasks.
        split: "train", where a chronology release has one, or "validation" for a hidden edition's labelled part.
    """
    from visual_explica.core.environment import prepared_environment
    from visual_explica.recipes.registry import recipe_named
    from visual_explica.release.loading import load_release

    location = os.fspath(path_or_url)
    with prepared_environment():
        return load_release(location, config, split, lambda manifest: recipe_named(manifest.recipe).layout)


def __getattr__(name: str) -> object:
    """Imports the rest of the interface when it is first used, so that importing a submodule stays fast."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("visual_explica.api"), name)


def __dir__() -> list[str]:
    return __all__
