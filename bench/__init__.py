"""Benchmarks. The docs give each one's command beside its figures."""
