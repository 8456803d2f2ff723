"""Faults to cause under a running agent. The tests and the benchmark share them."""
