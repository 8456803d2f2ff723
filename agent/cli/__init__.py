"""One file per command: parse, call, print. Imports are lazy, so that each command starts fast."""
