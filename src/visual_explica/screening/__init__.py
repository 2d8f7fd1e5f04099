"""Decides which candidates are fit to be shown, and says why the others are not."""
