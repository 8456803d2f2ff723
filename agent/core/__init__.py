"""Pure types and decisions. Nothing here does I/O."""
