"""Joins the corpora to the search: makes shards, searches their rows, and fetches the pictures that are found."""
