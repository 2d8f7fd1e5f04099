"""Builds a benchmark of causal and temporal reasoning for vision-language models.

The stable interfaces are the command line, the Prefect deployment, the Inspect tasks, the file formats and the names
in `__all__`. Every submodule is internal.
"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import datasets

__all__ = ["load"]


def load(path_or_url: str | os.PathLike[str], config: str = "default", split: str = "test") -> "datasets.Dataset":
    """Opens a release, with its pictures decoded.

    Args:
        path_or_url: Its folder, or an address such as `s3://bucket/1.0.0` or `hf://datasets/owner/name@v1.0.0`.
        config: Of an explica release, "default" has a row for each item, and "shortcut" one for each item and
            grayscale condition. A chronology release has one for each task, such as "era".
        split: "train", where a chronology release has one.
    """
    from visual_explica.recipes.registry import recipe_named
    from visual_explica.release.loading import load_release

    return load_release(os.fspath(path_or_url), config, split, lambda manifest: recipe_named(manifest.recipe).layout)
