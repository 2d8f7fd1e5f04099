"""Corpus and search together: makes shards, searches their rows, and gets at the pictures."""
