"""Where a pod fits and why not, judged from NRTs with the admission model."""
