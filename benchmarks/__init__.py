"""Measurements. They need third-party data, take minutes, and are no part of the tests."""
