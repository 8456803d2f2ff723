{{- $policy := .Values.topologyUpdater.networkPolicy }}
{{- if and .Values.topologyUpdater.enable $policy.enabled }}
{{- $egress := $policy.egress | default list }}
{{- if include "updater.readsConfigz" . }}
{{- $egress = append $egress (dict "ports" (list (dict "protocol" "TCP" "port" 10250))) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "updater.name" . }}
  namespace: {{ include "topology-agent.namespace" . | quote }}
  labels:
    {{- include "updater.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "updater.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- toYaml ($policy.ingress | default list) | nindent 4 }}
  egress:
    {{- toYaml $egress | nindent 4 }}
{{- end }}
