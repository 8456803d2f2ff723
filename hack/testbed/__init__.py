"""Real Kubernetes programs and made-up hardware, for the demo, the tests and the benchmarks."""
