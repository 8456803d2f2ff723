"""Platform overlays as data, and their resolver."""
