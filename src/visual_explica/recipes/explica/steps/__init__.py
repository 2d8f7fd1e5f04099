"""The steps of a build, as plain functions in the order of the flow."""
