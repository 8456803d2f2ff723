# Whether the agents are doing their job. The chart's PodMonitor supplies the labels job and node.
groups:
  - name: topology-agent
    rules:
      - alert: TopologyAgentDown
        expr: up{job="topology-agent"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} on {{ $labels.node }} does not answer"
          description: What it publishes may be out of date. See `kubectl describe pod`.
      - alert: TopologyAgentStale
        expr: topology_agent_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "What {{ $labels.pod }} on {{ $labels.node }} publishes is stale"
          description: The pod's log names the cause and the fix.
      - alert: TopologyAgentFailing
        expr: topology_agent_failing == 1 unless ignoring (part) topology_agent_stale == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.part }} keeps failing on {{ $labels.node }}"
          description: The pod is still ready. Its log names the cause and the fix.
      - alert: TopologyAgentRivalWriter
        expr: increase(topology_agent_rival_writes_total[15m]) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.manager }} keeps overwriting the NodeResourceTopology of {{ $labels.node }}"
          description: Run one updater per node.
