"""Fabric sources and the controller that publishes them."""
