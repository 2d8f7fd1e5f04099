"""Rounds of picking, by people in Label Studio or by score."""
