"""Masks names, and writes search queries and generation prompts."""
