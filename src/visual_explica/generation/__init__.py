"""Draws candidates for the sentences that no photo fits."""
