"""Builds a benchmark of causal and temporal reasoning for vision-language models.

The stable interfaces are the command line, the Prefect deployment, the file formats and the names in `__all__`.
Every submodule is internal.
"""

__all__: list[str] = []
