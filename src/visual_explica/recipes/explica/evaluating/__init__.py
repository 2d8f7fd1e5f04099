"""Runs a release through a model, or scores answers to it."""
