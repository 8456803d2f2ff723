{{- with .Values.prometheus.dashboard }}
{{- if .enable }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "topology-agent.fullname" $ }}-dashboard
  namespace: {{ .namespace | default (include "topology-agent.namespace" $) | quote }}
  labels:
    {{- merge (include "topology-agent.labels" $ | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
data:
  {{- ($.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
