"""The steps of a build as plain functions. This is the only place where stages meet."""
