"""The kubelet's admission choice as a pure model: which NUMA nodes a pod gets, or why none."""
