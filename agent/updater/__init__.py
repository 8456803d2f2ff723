"""The per-node daemon: start-up order, triggers, publishing."""
