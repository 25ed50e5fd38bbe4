"""Benchmarks; docs/performance.md says how each is run."""
