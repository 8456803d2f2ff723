{{/*
A role and its binding to one of the release's accounts. Takes a dict:
root, name, account, labels (YAML), rules (YAML), and namespace, without which the role is cluster-wide.
*/}}
{{- define "topology-agent.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range $object := list $kind (printf "%sBinding" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ $.name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- $.labels | nindent 4 }}
{{- if eq $object $kind }}
rules:
  {{- $.rules | trim | nindent 2 }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $.name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $.account }}
    namespace: {{ include "topology-agent.namespace" $.root | quote }}
{{- end }}
{{- end }}
{{- end }}
