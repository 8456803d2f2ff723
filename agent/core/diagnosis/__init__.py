"""What `doctor` concludes from what was read."""
