"""Reads the kubelet's pod-resources socket and its configuration."""
