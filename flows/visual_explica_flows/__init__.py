"""The Prefect flows, their deployment, its runner, and clusters. Every submodule is internal.

`explica_flow.py` and `chronology_flow.py` are the recipes' DAGs.
"""
