"""Rounds of picking a picture for each sentence, by people or by score."""
