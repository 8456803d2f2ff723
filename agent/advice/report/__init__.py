"""The cluster as one self-contained page."""
