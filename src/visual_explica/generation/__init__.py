"""Generates candidates where no photo fits."""
