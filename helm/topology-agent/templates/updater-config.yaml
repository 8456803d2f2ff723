{{- if and .Values.topologyUpdater.enable .Values.topologyUpdater.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "updater.name" . }}
  namespace: {{ include "topology-agent.namespace" . | quote }}
  labels:
    {{- include "updater.labels" . | nindent 4 }}
data:
  nfd-topology-updater.conf: |
    {{- toYaml .Values.topologyUpdater.config | nindent 4 }}
{{- end }}
