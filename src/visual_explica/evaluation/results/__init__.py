"""Keeps every reply to a release's tasks, and writes tables, figures and pages from them."""
