"""Importing this turns telemetry off. It is for the modules that Prefect or Dask may import in a new process."""

from visual_explica.core.environment import prepare_environment

prepare_environment()
