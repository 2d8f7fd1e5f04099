"""Writes, versions and verifies releases."""
