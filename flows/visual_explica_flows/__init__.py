"""Prefect flows and the command line: everything that starts a run. Every submodule is internal."""

from visual_explica.core.environment import prepare_environment

# Here, because a deployment's run imports the flow without passing through the command line.
prepare_environment()
