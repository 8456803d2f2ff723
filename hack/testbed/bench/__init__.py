"""Benchmarks. Each prints its table."""
