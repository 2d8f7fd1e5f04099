"""The benchmarks that can be built."""
