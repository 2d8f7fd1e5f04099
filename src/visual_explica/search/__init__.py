"""Embeds pictures and queries, and finds each query's nearest pictures."""
