"""Gets a form answered in Label Studio."""
