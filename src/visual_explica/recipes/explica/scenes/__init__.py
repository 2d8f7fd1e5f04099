"""Scenes: for each sentence, the moment that a photo would show."""
