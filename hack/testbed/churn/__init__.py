"""Random churn on the real kubelet, with the NRT compared to its checkpoints after every step."""
