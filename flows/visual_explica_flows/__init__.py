"""Prefect flows, the Python interface and the command line: all that starts a run. Every submodule is internal."""
