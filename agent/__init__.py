"""Keeps each Kubernetes GPU node's NodeResourceTopology right."""

__version__ = "0.1.0"
