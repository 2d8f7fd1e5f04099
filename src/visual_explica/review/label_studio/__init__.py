"""Picking by people, in Label Studio."""
