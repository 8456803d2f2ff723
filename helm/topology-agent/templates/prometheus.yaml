{{- $labels := merge (include "topology-agent.labels" . | fromYaml) (.Values.prometheus.labels | default dict) }}
{{- if .Values.prometheus.enable }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "topology-agent.fullname" . }}
  namespace: {{ include "topology-agent.namespace" . | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- /* Every component with a port named http. */}}
  selector:
    matchLabels:
      {{- include "topology-agent.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ .Values.prometheus.scrapeInterval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: topology-agent}
        - {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        - {action: replace, targetLabel: component, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
{{- end }}
{{- if .Values.prometheus.rules.enable }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "topology-agent.fullname" . }}
  namespace: {{ include "topology-agent.namespace" . | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- /* Each file there is a plain Prometheus rule file. */}}
  groups:
    {{- range $path, $_ := .Files.Glob "files/alerts/*.yaml" }}
    {{- ($.Files.Get $path | fromYaml).groups | toYaml | nindent 4 }}
    {{- end }}
{{- end }}
