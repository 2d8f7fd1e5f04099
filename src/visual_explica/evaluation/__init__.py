"""Runs a recipe's tasks through a model, or scores answers to them."""
