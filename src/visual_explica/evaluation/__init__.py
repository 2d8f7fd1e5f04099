"""The benchmark's tasks and metrics, independent of any evaluation framework."""
