"""A real kubelet on made-up hardware. Start from `testbed.lab.lab.Lab`; docs/lab.md has the tour."""
