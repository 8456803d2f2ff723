"""Reads sysfs and NVML."""
