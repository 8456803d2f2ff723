"""Who holds what on this node, including what the kubelet's List leaves out."""
