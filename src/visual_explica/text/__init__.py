"""Reads sentence pairs, masks names, and writes search queries and generation prompts."""
