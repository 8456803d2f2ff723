# Whether running GPU pods are placed well. The metrics name no pod; `topology-agent show` on the node does.
groups:
  - name: topology-agent-alignment
    rules:
      - alert: GpuPodsMisaligned
        expr: topology_agent_gpu_pods{alignment="misaligned"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "GPU pods on {{ $labels.node }} use more NUMA zones than they need: {{ $value }}"
          description: "`kubectl exec -n {{ $labels.namespace }} {{ $labels.pod }} -- topology-agent show` names them."
      - alert: GpuPodsFarFromNic
        expr: topology_agent_gpu_pods_by_nic_path{path="SYS"} > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "GPU pods on {{ $labels.node }} reach their NIC only through another NUMA node: {{ $value }}"
          description: "`kubectl exec -n {{ $labels.namespace }} {{ $labels.pod }} -- topology-agent show` names them."
